import { Halt } from "../takedown/halt";
import { ask, canStepDown } from "../takedown/request";
import type { Session } from "./session";
import type { Step } from "./steps";

/** For a takedown in which no successor runs beside the server. One that does asks by itself. */
export async function stepDown(session: Session, server: string, remaining: readonly Step[]): Promise<void> {
  const { servers } = await session.look();
  const instance = servers.find(({ name }) => name === server)?.instance;
  if (!canStepDown(instance)) return;
  const peers = servers
    .filter(({ name, health }) => health === "up" && session.isNew(name) && !remaining.some((it) => it.server === name))
    .map(({ name }) => name);

  // A recycling that halts here has to go on at the next roll.
  await session.beginReplacing();
  session.log(`${server}: stepping down`);
  const refusal = await ask(session.aws, instance, { request: "step-down", peers }, session.signal);
  if (refusal === undefined) return;
  const cause = `${server} has not stepped down: ${refusal.replace(/\.$/, "")}.`;
  if (session.overridesCluster) return session.log(cause);
  throw new Halt(
    `${cause}\nIt is left as it is. Repair the cluster, or pass --ignore-ready to take it down all the same.`,
  );
}
