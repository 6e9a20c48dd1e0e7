import type { Tag } from "@aws-sdk/client-ec2";
import { XMLBuilder } from "fast-xml-parser";
import type { Inventory } from "../../../src/status/inventory";

/** What AWS would answer to a query about this inventory. It honours ids, names and filters on tags. */
export function replyTo(query: URLSearchParams, { groups, interfaces, volumes, instances }: Inventory): string {
  const valuesOf = (prefix: string) => [...query].flatMap(([key, value]) => (key.startsWith(prefix) ? value : []));
  const [tagName] = [...valuesOf("Filters.member.1.Name"), ...valuesOf("Filter.1.Name")];
  const [tagValue] = [...valuesOf("Filters.member.1.Values"), ...valuesOf("Filter.1.Value")];
  const ids = ["AutoScalingGroupNames.", "NetworkInterfaceId.", "VolumeId.", "InstanceId."].flatMap(valuesOf);
  const isAsked = (id: string | undefined, tags: Tag[] = []) =>
    tagName ? tags.some(({ Key, Value }) => `tag:${Key}` === tagName && Value === tagValue) : ids.includes(id!);
  const tagSet = (tags: Tag[] = []) => ({ item: tags.map(({ Key, Value }) => ({ key: Key, value: Value })) });

  const member = groups
    .filter((it) => isAsked(it.AutoScalingGroupName, it.Tags))
    .map((group) => ({
      ...group,
      CreatedTime: group.CreatedTime!.toISOString(),
      Instances: { member: group.Instances },
      Tags: { member: group.Tags },
    }));
  const enis = interfaces
    .filter((it) => isAsked(it.NetworkInterfaceId, it.TagSet))
    .map(({ NetworkInterfaceId, Attachment, Association, TagSet, VpcId, PrivateIpAddress }) => ({
      vpcId: VpcId,
      privateIpAddress: PrivateIpAddress,
      networkInterfaceId: NetworkInterfaceId,
      attachment: Attachment && { instanceId: Attachment.InstanceId },
      association: Association && { publicIp: Association.PublicIp },
      tagSet: tagSet(TagSet),
    }));
  const disks = volumes
    .filter((it) => isAsked(it.VolumeId, it.Tags))
    .map(({ VolumeId, Attachments = [], Tags }) => ({
      volumeId: VolumeId,
      attachmentSet: {
        item: Attachments.map((it) => ({ instanceId: it.InstanceId, deleteOnTermination: it.DeleteOnTermination })),
      },
      tagSet: tagSet(Tags),
    }));
  const machines = instances
    .filter((it) => isAsked(it.InstanceId, it.Tags))
    .map(({ InstanceId, State, LaunchTime, Tags, VpcId }) => ({
      instanceId: InstanceId,
      vpcId: VpcId,
      instanceState: { name: State!.Name },
      launchTime: LaunchTime!.toISOString(),
      tagSet: tagSet(Tags),
    }));
  const replies: Record<string, object> = {
    DescribeAutoScalingGroups: { AutoScalingGroups: { member } },
    DescribeNetworkInterfaces: { networkInterfaceSet: { item: enis } },
    DescribeVolumes: { volumeSet: { item: disks } },
    DescribeInstances: { reservationSet: { item: { instancesSet: { item: machines } } } },
  };
  return new XMLBuilder({ format: true }).build({ Response: replies[query.get("Action")!] ?? {} });
}

export const refusal = (code: string, message = "No."): string =>
  `<Response><Error><Code>${code}</Code><Message>${message}</Message></Error></Response>`;
