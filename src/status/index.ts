import type { Aws } from "../aws";
import { UserError } from "../errors";
import type { PlannedGroup } from "../terraform";
import { assess } from "./assess";
import { readInventory, type Scope } from "./inventory";
import type { GroupStatus, InstanceStatus, ServerStatus } from "./model";

export { instancesOf, isLeaving } from "./assess";
export { readConsole } from "./console";
export type * from "./model";
export { align, formatGroup } from "./table";

/** From AWS alone: needs neither Terraform nor its state. */
export async function readStatus(aws: Aws, scope: Scope, launchTimeoutSeconds = 900): Promise<GroupStatus[]> {
  const groups = assess(await readInventory(aws, scope), { now: Date.now(), launchTimeoutSeconds });
  return groups.filter(({ servers }) => servers.length > 0);
}

/** From AWS and a plan, which also knows of changes that nobody has begun to apply. */
export async function readPlannedStatus(aws: Aws, planned: PlannedGroup): Promise<GroupStatus> {
  const [found] = await readStatus(aws, { group: planned.deployedName }, planned.launchTimeoutSeconds);
  const servers = found?.servers ?? [];

  const seen = new Set(servers.flatMap(({ interfaces }) => interfaces.map(({ id }) => id)));
  const inState = planned.resources.filter((it) => it.type === "aws_network_interface" && it.existsBefore);
  if (inState.length > 0 && !inState.some((it) => seen.has(it.was("id") ?? ""))) {
    throw new UserError(
      `Terraform sees the interfaces of ${planned.deployedName}, but Berth finds none of them in ${aws.region}. ` +
        "Give Berth the account and region that the provider uses, with --profile and --region.",
    );
  }

  const revised = servers.map((it): ServerStatus => ({ ...it, revision: isStale(it, planned) ? "stale" : "current" }));
  return { name: planned.deployedName, servers: revised };
}

function isStale({ name, instance, revision }: ServerStatus, planned: PlannedGroup): boolean {
  if (planned.pendingOf(name).length > 0) return true;
  const template = planned.templateOf(name);
  if (!template || !template.isChanged || !instance) return revision === "stale";
  // AWS compared the instance with a version that is about to be superseded, perhaps by the old values.
  if (!runsPlannedRevision(planned, name, instance)) return true;
  // A stack may override these two, which the revision does not see.
  const image_id = template.willBe("image_id") ?? instance.image;
  const instance_type = template.willBe("instance_type") ?? instance.type;
  return (String(image_id).startsWith("ami-") && image_id !== instance.image) || instance_type !== instance.type;
}

/** The name of an Auto Scaling group starts with its revision, which is a hash of every launch input. */
function runsPlannedRevision(planned: PlannedGroup, server: string, { autoScalingGroup }: InstanceStatus): boolean {
  const kept = planned.computeOf(server).find(({ isDeposed }) => !isDeposed);
  return (autoScalingGroup ?? "").startsWith(kept?.willBe("name_prefix") ?? "");
}
