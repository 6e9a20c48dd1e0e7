import type { Instance } from "@aws-sdk/client-ec2";
import { type Tags, tagsOf } from "../aws";
import { TAG } from "../protocol";
import { type Tagged, TEMPLATE_TAG, templateIdOf } from "./tagged";

/**
 * What the ids in a Terraform state lead to. That includes what a killed apply made and never recorded: it has the
 * deployment's id, comes from one of its launch templates, or was launched on one of its interfaces.
 */
export function ownedBy(ids: ReadonlySet<string>, all: Tagged): Tagged {
  const owns = (tags: Tags, ...own: (string | undefined)[]): boolean =>
    [tags[TAG.deployment], ...own].some((id) => id !== undefined && ids.has(id));

  const interfaces = all.interfaces.filter((eni) => owns(tagsOf(eni.TagSet), eni.NetworkInterfaceId));
  const volumes = all.volumes.filter((volume) => owns(tagsOf(volume.Tags), volume.VolumeId));
  const groups = all.groups.filter((it) => owns(tagsOf(it.Tags), it.AutoScalingGroupName, templateIdOf(it)));

  const isOwn = ({ InstanceId, Tags }: Instance): boolean => {
    const tags = tagsOf(Tags);
    const home = tags[TAG.autoScalingGroup];
    if (owns(tags, InstanceId, home, tags[TEMPLATE_TAG])) return true;
    if (home) return groups.some(({ AutoScalingGroupName }) => AutoScalingGroupName === home);
    // Berth 0.1.0 wrote no deployment. Anyone may attach a secondary interface, so only eth0 is proof.
    const onOwnEth0 = interfaces.some(({ Attachment: it }) => it?.InstanceId === InstanceId && it?.DeviceIndex === 0);
    return onOwnEth0 && !tags[TAG.deployment];
  };
  return { interfaces, volumes, groups, instances: all.instances.filter(isOwn) };
}
