import { type Aws, ignoring } from "../aws";
import { TAG } from "../protocol";
import type { AutoScalingGroupStatus, GroupStatus } from "../status";
import { epochSecondIn, setTag } from "../takedown/tags";

// How --ignore-ready reaches the successors' agents. It is on every Auto Scaling group, since a step may delete any.

/** A roll renews it each time that it looks, so this is only how long a killed roll's tag stays. */
const TAG_SECONDS = 300;

export async function renewIgnoreReady(aws: Aws, status: GroupStatus): Promise<void> {
  const isFresh = ({ ignoresReadyUntil = "" }: AutoScalingGroupStatus): boolean =>
    Date.parse(ignoresReadyUntil) > Date.now() + (TAG_SECONDS / 2) * 1000;
  await tagAll(
    aws,
    groupsOf(status).filter((group) => !isFresh(group)),
    epochSecondIn(TAG_SECONDS),
  );
}

/** From every group, since a read may not show a tag that has just been written. */
export async function withdrawIgnoreReady(aws: Aws, status: GroupStatus): Promise<void> {
  await tagAll(aws, groupsOf(status), undefined);
}

const groupsOf = ({ servers }: GroupStatus): AutoScalingGroupStatus[] => servers.flatMap((it) => it.autoScalingGroups);

async function tagAll(aws: Aws, groups: readonly AutoScalingGroupStatus[], until: string | undefined): Promise<void> {
  // Terraform may be deleting the group.
  const gone = ignoring(/^(ValidationError|ResourceInUse)/);
  for (const { name } of groups) await setTag(aws, name, TAG.ignoreReady, until).catch(gone);
}
