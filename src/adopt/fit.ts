import { tagsOf } from "../aws/listing";
import { UserError } from "../errors";
import { TAG } from "../protocol";
import { diskSettingsOf } from "./disks";
import { type FoundInstance, pinnableInterfaces, pinnableVolumes } from "./found";

/** What a spec says once for all its servers, and what a first apply would otherwise change on a running one. */
const TRAITS: Record<string, (found: FoundInstance) => unknown> = {
  VPC: ({ instance }) => instance.VpcId,
  "membership of an Auto Scaling group": ({ autoScalingGroup }) => autoScalingGroup !== undefined,
  "device indexes of the interfaces": (found) => pinnableInterfaces(found).map(({ deviceIndex }) => deviceIndex),
  "devices of the volumes": (found) => pinnableVolumes(found).map(({ device }) => device),
  "instance profile": ({ profile }) => profile?.name,
  "type, speed or key of the root disk": ({ root }) => root && diskSettingsOf(root),
  "metadata options": ({ instance: { MetadataOptions: it } }) => [it?.HttpTokens, it?.HttpPutResponseHopLimit],
  "detailed monitoring": ({ instance }) => instance.Monitoring?.State,
};

/** Throws unless the instances can become one group with none of them disturbed. */
export function requireFit(instances: readonly FoundInstance[]): void {
  const refusals = instances.flatMap((found) => refusalOf(found) ?? []);
  if (refusals.length > 0) throw new UserError([...new Set(refusals)].join("\n"));

  const differences = Object.entries(TRAITS).filter(
    ([, read]) => new Set(instances.map((found) => JSON.stringify(read(found)))).size > 1,
  );
  if (differences.length === 0) return;
  const alike = new Map<string, string[]>();
  for (const found of instances) {
    const key = JSON.stringify(differences.map(([, read]) => read(found)));
    alike.set(key, [...(alike.get(key) ?? []), found.id]);
  }
  throw new UserError(
    [
      `The servers of a group are alike, and these differ in: ${differences.map(([trait]) => trait).join("; ")}.`,
      "Make them alike, or adopt each line as a group of its own:",
      ...[...alike.values()].map((ids) => `  ${ids.join(" ")}`),
    ].join("\n"),
  );
}

function refusalOf(found: FoundInstance): string | undefined {
  const { id, instance, interfaces, volumes, root, autoScalingGroup: group } = found;
  // A server that waits to be taken over has Berth's tags on its parts only.
  const tags = [instance.Tags, ...interfaces.map(({ eni }) => eni.TagSet), ...volumes.map(({ volume }) => volume.Tags)];
  const owner = tags.map((list) => tagsOf(list)[TAG.group]).find(Boolean);
  if (owner) return `${id} already belongs to the Berth group ${owner}. Leave it out.`;
  if (!root) return `${id} has no EBS root disk, and a server must be able to stop. Leave it out.`;
  if (group && Math.max(group.DesiredCapacity ?? 0, group.Instances?.length ?? 0) > 1) {
    return (
      `The Auto Scaling group ${group.AutoScalingGroupName} holds several instances, and a takeover scales the old ` +
      "group to zero. Adopt groups of one, or detach the instances from it first."
    );
  }
  return undefined;
}
