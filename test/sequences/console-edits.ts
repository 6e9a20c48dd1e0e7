import { AwsError, type Params } from "../lab";
import { homeOf } from "../simulation/clients";
import type { Operator } from "./operator";
import type { ConsoleEdit } from "./sequence";

/** Does nothing where the server has no such thing, or AWS refuses. */
export async function editInConsole(operator: Operator, edit: ConsoleEdit, server: string): Promise<void> {
  const { lab } = operator.site;
  const guest = operator.clients.holderOf(server);
  if (!guest) return;
  const { instance } = guest.machine;
  const group = lab.world.groups.get(homeOf(instance.tags));
  const interfaces = guest.machine.interfaces().filter(({ tags }) => tags["berth:interface"]);
  const address = [...lab.world.addresses.values()].find(({ association }) =>
    interfaces.some(({ id }) => id === association?.interfaceId),
  );
  const [volume] = guest.machine.volumes();
  const attachment = interfaces.findLast((eni) => eni.attachment!.deviceIndex > 0)?.attachment;
  const AutoScalingGroupName = group?.name;
  const keys = Object.keys(group?.tags ?? {}).filter((key) => key !== "berth:state:maintenance");

  const calls: Record<ConsoleEdit, [service: string, action: string, params: Params] | undefined> = {
    "terminate the instance": ["ec2", "TerminateInstances", { InstanceId: [instance.id] }],
    "stop the instance": ["ec2", "StopInstances", { InstanceId: [instance.id] }],
    "delete the Auto Scaling group": group && [
      "autoscaling",
      "DeleteAutoScalingGroup",
      { AutoScalingGroupName, ForceDelete: true },
    ],
    "scale it to zero": group && ["autoscaling", "SetDesiredCapacity", { AutoScalingGroupName, DesiredCapacity: 0 }],
    "remove its tags": group && [
      "autoscaling",
      "DeleteTags",
      { Tags: keys.map((Key) => ({ ResourceId: group.name, Key })) },
    ],
    "disassociate an Elastic IP": address && ["ec2", "DisassociateAddress", { AssociationId: address.association!.id }],
    "grow a volume": volume && ["ec2", "ModifyVolume", { VolumeId: volume.id, Size: volume.sizeGib + 5 }],
    "detach an interface": attachment && [
      "ec2",
      "DetachNetworkInterface",
      { AttachmentId: attachment.id, Force: true },
    ],
  };
  const call = calls[edit];
  if (!call) return;
  operator.transcript += `$ in the console, of ${server}: ${edit}\n`;
  operator.judge.strike(server)();
  await lab.call(...call).catch((error) => {
    if (!(error instanceof AwsError)) throw error;
  });
}
