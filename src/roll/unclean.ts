import { DeleteTagsCommand } from "@aws-sdk/client-ec2";
import { TAG } from "../protocol";
import { readConsole, uncleanShutdownIn } from "../status";
import { Halt } from "../takedown/halt";
import type { Session } from "./session";
import type { Step } from "./steps";

/** Halts if the instance that the step has replaced was not stopped cleanly. The next roll goes on from there. */
export async function requireCleanStop(session: Session, { server, instanceId, health }: Step): Promise<void> {
  if (!instanceId || (health !== "up" && health !== "unready")) return;
  const { aws, group } = session;
  const record = (await session.lookAt(server))?.uncleanStop;
  if (record)
    await aws.ec2.send(new DeleteTagsCommand({ Resources: [record.interfaceId], Tags: [{ Key: TAG.unclean }] }));
  // Without a termination hook, the service stops only at the shutdown.
  const onConsole = group.lifecycle !== "handover" && uncleanShutdownIn(await readConsole(aws, instanceId));
  const cause = record?.instanceId === instanceId ? record.cause : onConsole;
  if (!cause) return;
  throw new Halt(
    `${server} is up again, but ${instanceId} was not stopped cleanly, since ${cause}.\n` +
      "Check its data. If the service needs longer to stop, raise rollout.stopTimeoutSeconds, which replaces no server.",
  );
}
