import * as ec2 from "@aws-sdk/client-ec2";
import { type Aws, collect, ignoring, LARGEST_PAGE, mapGently, type Tags, tagsOf } from "../aws";
import { TAG } from "../protocol";
import type { GroupPlan } from "../terraform";
import type { GroupStatus } from "./model";
import { filtersOf, type Names, type Tagged, templateOf } from "./tagged";

// An apply that fails while it replaces a pinned eth0 leaves a server without an instance, a group or an interface.

/** Adds those of the servers that the group does not show, as down. */
export function withVanished(group: GroupStatus, names: readonly string[]): GroupStatus {
  const missing = names.filter((name) => !group.servers.some((it) => it.name === name));
  const vanished = missing.map((name) => ({
    name,
    health: "down" as const,
    revision: "unknown" as const,
    instance: null,
    otherInstances: [],
    interfaces: [],
    volumes: [],
    keptVolumes: [],
    targets: [],
    autoScalingGroups: [],
    staleFor: [],
    isChanging: false,
    notices: [],
    concerns: [],
    problems: ["it has no instance and no interface"],
  }));
  return { ...group, servers: [...group.servers, ...vanished].sort((a, b) => (a.name < b.name ? -1 : 1)) };
}

/** The servers of which the state has only the rest. One that was never applied has nothing. */
export function vanishedIn(planned: GroupPlan): string[] {
  return planned.servers.filter((server) => {
    const existing = planned.resourcesOf(server).filter(({ existsBefore }) => existsBefore);
    const hasInterface = existing.some(({ type }) => type === "aws_network_interface");
    return existing.length > 0 && !hasInterface && planned.recordedIdsOf(server).length === 0;
  });
}

/** Adds the servers of which AWS has only a launch template or a volume. */
export async function addVanished(
  aws: Aws,
  names: Names,
  tagged: Tagged,
  found: readonly GroupStatus[],
): Promise<GroupStatus[]> {
  const groups = [...found];
  const homeOf = (tags: Tags): number => groups.findIndex(({ deployment }) => deployment === tags[TAG.deployment]);
  const templates = await readIdleTemplates(aws, names, tagged);
  // A volume may have been kept from a deployment that is gone, so it counts only beside other servers.
  const volumes = tagged.volumes
    .map(({ Tags }) => tagsOf(Tags))
    .filter((tags) => tags[TAG.volume] && homeOf(tags) >= 0);

  for (const tags of [...templates, ...volumes]) {
    const { [TAG.group]: name, [TAG.server]: server, [TAG.deployment]: deployment } = tags;
    if (!name || !server || !deployment) continue;
    const index = homeOf(tags);
    const group = withVanished(groups[index] ?? { name, deployment, servers: [] }, [server]);
    groups[index < 0 ? groups.length : index] = group;
  }
  return groups;
}

/** For each launch template that no Auto Scaling group uses, the tags that it gives an instance. */
async function readIdleTemplates(aws: Aws, names: Names, { groups }: Tagged): Promise<Tags[]> {
  const pages = ec2.paginateDescribeLaunchTemplates(
    { client: aws.ec2, pageSize: LARGEST_PAGE.launchTemplates },
    { Filters: filtersOf(names) },
  );
  const all = await collect(pages, (page) => page.LaunchTemplates);
  const used = new Set(groups.map((group) => templateOf(group)?.LaunchTemplateId));
  const idle = all.filter(({ LaunchTemplateId }) => !used.has(LaunchTemplateId));
  return mapGently(idle, async ({ LaunchTemplateId }) => {
    const command = new ec2.DescribeLaunchTemplateVersionsCommand({ LaunchTemplateId, Versions: ["$Latest"] });
    const reply = await aws.ec2.send(command).catch(ignoring(/NotFound/));
    const specifications = reply?.LaunchTemplateVersions?.[0]?.LaunchTemplateData?.TagSpecifications;
    return tagsOf(specifications?.find(({ ResourceType }) => ResourceType === "instance")?.Tags);
  });
}
