// Arguments of a server that something else sets too.
import { indexBy, once } from "../../collections";
import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { forOwnerOf, throughInputs } from "../advice";
import type { RuleFinding } from "../finding";
import { soleReferentOf } from "./referents";

type Dispute = (plan: Plan, resource: Resource) => Omit<RuleFinding, "resource"> | undefined;

const sourceDestCheck: Dispute = (plan, instance) => {
  if (!instance.updates || !instance.changes("source_dest_check")) return undefined;
  const primary = plan.withId("aws_network_interface", instance.was("primary_network_interface_id"));
  if (primary && primary.willBe("source_dest_check") !== instance.willBe("source_dest_check")) {
    return {
      related: [primary],
      message: `It changes source_dest_check, which ${primary} sets the other way. The flag flips at every apply.`,
      fix: forOwnerOf(
        plan,
        instance,
        "Leave the flag to the interface: ignore_changes = [source_dest_check] on the instance.",
        (call) => `Give ${call} the same source_dest_check as the interface.`,
      ),
    };
  }
  const others = plan.where("aws_network_interface_attachment", "instance_id", instance.was("id"));
  if (!others.some((it) => it.was("id") && !it.destroys)) return undefined;
  return {
    related: others,
    message: "It changes source_dest_check on an instance with several interfaces. AWS refuses with InvalidInstanceID.",
    fix:
      "Set source_dest_check on each aws_network_interface, and " +
      forOwnerOf(
        plan,
        instance,
        "list it in the instance's ignore_changes.",
        (call) => `give ${call} the value that the first has.`,
      ),
  };
};

const securityGroupNames: Dispute = (plan, instance) => {
  const hasIds = instance.creates && instance.after("security_groups").some((group) => group.startsWith("sg-"));
  const isNeverRead = instance.replacedBy.includes("security_groups") && instance.was("security_groups") === undefined;
  if (!hasIds && !isNeverRead) return undefined;
  return {
    message: "security_groups takes names, and in a VPC it never reads back as set. Every apply replaces the instance.",
    fix: throughInputs(plan, instance, ["vpc_security_group_ids"], "Use vpc_security_group_ids."),
  };
};

const inlineDisks: Dispute = (plan, instance) => {
  if (!instance.replacedBy.some((path) => path.startsWith("ebs_block_device"))) return undefined;
  const declared = instance.after("ebs_block_device.device_name");
  if (instance.before("ebs_block_device.device_name").every((device) => declared.includes(device))) return undefined;
  return {
    related: plan.where("aws_volume_attachment", "instance_id", instance.was("id")),
    message:
      "It is replaced because it has a disk that ebs_block_device does not list. If an attachment or the image " +
      "brings that disk, every apply replaces the instance again.",
    fix: "Declare all data disks as aws_ebs_volume with aws_volume_attachment, and drop ebs_block_device.",
  };
};

const volumeTags: Dispute = (plan, resource) => {
  const isInstance = resource.type === "aws_instance";
  if (!resource.updates || !resource.changes(isInstance ? "volume_tags" : "tags")) return undefined;
  for (const link of plan.where(
    "aws_volume_attachment",
    isInstance ? "instance_id" : "volume_id",
    resource.was("id"),
  )) {
    const instance = plan.withId("aws_instance", link.was("instance_id"));
    const volume = plan.withId("aws_ebs_volume", link.was("volume_id"));
    const wanted = instance && plan.configuration.isSet(instance.block, "volume_tags") && instance.after("volume_tags");
    if (!volume || !wanted || wanted.length === 0 || wanted.join() === volume.after("tags").join()) continue;
    // Where both change, the instance tells it.
    if (!isInstance && instance.updates && instance.changes("volume_tags")) continue;
    return {
      related: [instance, volume],
      message: `volume_tags of ${instance} covers ${volume} too, which has tags of its own. Each overwrites the other.`,
      fix: throughInputs(
        plan,
        instance,
        ["volume_tags"],
        "Drop volume_tags, and tag the root disk in root_block_device.",
      ),
    };
  }
  return undefined;
};

const inlineAttachment: Dispute = (plan, eni) => {
  if (!eni.updates || eni.was("attachment.instance") === undefined || !eni.changes("attachment.instance")) return;
  const instance = plan.withId("aws_instance", eni.was("attachment.instance"));
  if (instance && !instance.destroys) return undefined;
  return {
    related: [instance],
    message: instance
      ? `Its attachment block is updated after ${instance} is gone, so it detaches what no longer exists ` +
        "(InvalidAttachmentID.NotFound)."
      : "It is detached from an instance that Terraform does not manage, such as one that attached it at boot.",
    fix: "Drop the attachment block. Use aws_network_interface_attachment, or leave attaching to the instance.",
  };
};

const PUBLIC = "associate_public_ip_address";

const publicAddressFlag: Dispute = (plan, instance) => {
  if (!instance.creates || instance.willBe(PUBLIC) !== "false") return undefined;
  const isFlipped = instance.replacedBy.includes(PUBLIC) && instance.was(PUBLIC) === "true";
  const addresses = elasticAddressesOf(plan).get(instance) ?? [];
  const isElastic = plan.where("aws_eip", "public_ip", instance.was("public_ip")).length > 0;
  if (addresses.length === 0 && !(isFlipped && isElastic)) return undefined;
  return {
    related: addresses,
    message:
      `With an Elastic IP, ${PUBLIC} reads back as true. It is set to false, so ` +
      `${isFlipped ? "this apply and every later one" : "every later apply"} replaces the instance.`,
    fix: throughInputs(plan, instance, [PUBLIC], `Leave ${PUBLIC} unset or null, and let the subnet decide.`),
  };
};

/** By the new instance that they will be on. */
const elasticAddressesOf = once((plan: Plan) =>
  indexBy(plan.ofType("aws_eip", "aws_eip_association"), (it) => [
    soleReferentOf(plan, it, it.type === "aws_eip" ? "instance" : "instance_id", "aws_instance"),
  ]),
);

export const DISPUTES: readonly (readonly [string, Dispute])[] = [
  ["aws_instance", sourceDestCheck],
  ["aws_instance", securityGroupNames],
  ["aws_instance", inlineDisks],
  ["aws_instance", volumeTags],
  ["aws_ebs_volume", volumeTags],
  ["aws_network_interface", inlineAttachment],
  ["aws_instance", publicAddressFlag],
];
