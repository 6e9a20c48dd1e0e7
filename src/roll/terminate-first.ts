// The AWS provider polls for two and a half minutes after it has detached an interface, and Terraform always removes an
// attachment before its instance. A terminated instance lets go of everything at once, and leaves it nothing to detach.
import { TerminateInstancesCommand } from "@aws-sdk/client-ec2";
import { ignoring } from "../aws";
import type { ServerStatus } from "../status";
import { Halt } from "../takedown/halt";
import type { GroupPlan, Resource } from "../terraform";
import { addressesOf, type InspectedPlan, type Session } from "./session";

const DRAINING = ["time_sleep", "aws_lb_target_group_attachment", "aws_ec2_tag"];

/** Whether the plan would detach an interface from an instance that it goes on to replace, and the roll may end that first. */
export function canTerminateFirst(group: GroupPlan, { name, instance, interfaces, volumes }: ServerStatus): boolean {
  const resources = group.resourcesOf(name);
  const compute = resources.find((it) => it.type === "aws_instance" && it.was("id") === instance?.id);
  if (!compute?.isReplaced || compute.isReplacedCreateFirst) return false;
  return (
    resources.some(({ type, destroys }) => type === "aws_network_interface_attachment" && destroys) &&
    // A persistent request would launch another instance. The provider cancels it first.
    !compute.was("spot_instance_request_id") &&
    // The plan is made again with the server down, when a check that comes with a new resource may answer otherwise.
    resources.every(({ creates, destroys }) => destroys || !creates) &&
    ![...interfaces, ...volumes].some(({ deleteOnTermination }) => deleteOnTermination)
  );
}

/**
 * A plan that deregisters and drains the server. Without targets it changes only the state, which still makes every other
 * roll's plan stale. Missing if it would do more, as when something outside the group depends on the whole module.
 */
export async function planDrain(
  session: Session,
  group: GroupPlan,
  server: string,
): Promise<InspectedPlan | undefined> {
  const isDrain = ({ type, name }: Resource): boolean => type === "time_sleep" && name.endsWith("_drain");
  const targets = addressesOf(group.resourcesOf(server).filter((it) => isDrain(it) && it.existsBefore));
  if (targets.length === 0) return session.plan(session.markerOnly, []);
  try {
    const plan = await session.plan({ targets, destroy: true }, [server]);
    return plan.group.resources.every((it) => !it.isChanged || DRAINING.includes(it.type)) ? plan : undefined;
  } catch (error) {
    if (error instanceof Halt) return undefined;
    throw error;
  }
}

/** Leaves an instance that it may not terminate to Terraform. */
export async function terminate(session: Session, server: ServerStatus): Promise<void> {
  const id = server.instance?.id ?? "";
  session.log(`${server.name}: terminating ${id}, which frees its interfaces sooner than Terraform would`);
  const command = new TerminateInstancesCommand({ InstanceIds: [id] });
  const reply = await session.aws.ec2.send(command).catch(ignoring(/^(UnauthorizedOperation|OperationNotPermitted)/));
  if (reply) await awaitRelease(session, server.name, [id]);
  else session.log(`${server.name}: AWS does not allow that, so Terraform detaches them`);
}

/** Waits until none of the instances holds anything of the server's, or is still shutting down. */
export async function awaitRelease(session: Session, server: string, ids: readonly string[]): Promise<void> {
  await session.until(async () => {
    const { interfaces = [], volumes = [], otherInstances = [] } = (await session.lookAt(server)) ?? {};
    const holders = [...interfaces, ...volumes].map(({ holder }) => holder);
    const ending = otherInstances.filter(({ state }) => state === "shutting-down").map(({ id }) => id);
    return !ids.some((id) => holders.includes(id) || ending.includes(id));
  });
}
