// What takes no server down comes first. It may cure the server, and if AWS refuses it, the instance still runs.
import { Halt } from "../takedown/halt";
import type { GroupPlan, Resource } from "../terraform";
import { addressesOf, type Session } from "./session";
import type { Step } from "./steps";

/** The policy is for the keys of its volumes. */
const IDENTITY = ["aws_ebs_volume", "aws_network_interface", "aws_eip", "aws_eip_association", "aws_iam_role_policy"];
/** These depend on the instance, so they can be put back only if that stays. */
const ATTACHMENTS = ["aws_network_interface_attachment", "aws_volume_attachment", "aws_lb_target_group_attachment"];
/** The guard and the gate depend on every server, so to target one is to apply them all. */
const AFTER_SERVERS = ["terraform_data", "aws_cloudformation_stack"];
/** For an agent to notice a repair, and to say so. */
const NOTICE_MS = 30_000;

const isHarmless = ({ isChanged, destroys }: Resource): boolean => isChanged && !destroys;

/** A new instance may need a new ingress rule or permission, though it does not depend on it. Removals can wait. */
export function sharedChangesOf(group: GroupPlan): Resource[] {
  return group.resourcesOf(undefined).filter((it) => isHarmless(it) && !AFTER_SERVERS.includes(it.type));
}

/**
 * The launch templates that can change with nothing else of their servers. By its template, `berth status` knows that a
 * server which a roll has not reached is stale.
 */
export function idleTemplatesOf(group: GroupPlan): Resource[] {
  const launchers = ["aws_launch_template", "aws_autoscaling_group", "aws_autoscaling_group_tag", "terraform_data"];
  return group.servers
    .filter((server) => group.resourcesOf(server).every((it) => !it.isChanged || launchers.includes(it.type)))
    .flatMap((server) => group.templateOf(server) ?? [])
    .filter(({ updates }) => updates);
}

/** The changes to a server's own parts that its instance outlives. */
export function mendingsOf(group: GroupPlan, server: string): Resource[] {
  const types = group.pendingOf(server).length > 0 ? IDENTITY : [...IDENTITY, ...ATTACHMENTS];
  return group.resourcesOf(server).filter((it) => isHarmless(it) && types.includes(it.type));
}

/** Applies a step's mendings. A server that was down then gets the time to show that they were enough. */
export async function mend(session: Session, { server, action }: Step): Promise<void> {
  const targets = addressesOf(mendingsOf(session.group, server));
  if (targets.length === 0) return;
  for (;;) {
    // A part may depend on something that takes a server down, which then has to wait for that one's turn.
    const plan = await session.plan({ targets }, []).catch((error: unknown) => {
      if (!(error instanceof Halt)) throw error;
    });
    if (!plan) return;
    if (await session.apply(plan)) break;
  }

  const patience = Date.now() + NOTICE_MS;
  await session.until(async () => {
    const found = action === "repair" ? await session.lookAt(server) : undefined;
    const isJoining = found?.targets.some(({ state }) => state === "initial");
    return found?.health !== "down" || !found.instance || (Date.now() > patience && !isJoining);
  });
}
