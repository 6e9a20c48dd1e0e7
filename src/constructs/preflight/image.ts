import { DataAwsAmi } from "@cdktf/provider-aws/lib/data-aws-ami";
import { DataAwsAmiIds } from "@cdktf/provider-aws/lib/data-aws-ami-ids";
import { call, choose, concat, Expression, hcl, text, type Value } from "../../hcl";
import { labelOf, type Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { addRecord, builderOf } from "../core/stamps";
import { imageOf, variableSettingsOf } from "../servers/machine";
import type { LaunchStamp } from "./launch-stamp";

const ROOT_SIZES = hcl`[
  for disk in image.block_device_mappings :
  lookup(disk.ebs, "volume_size", 0) if disk.device_name == image.root_device_name
]`;
const FACTS = {
  architecture: hcl`image.architecture`,
  boot_mode: hcl`image.boot_mode`,
  root_device: hcl`image.root_device_name`,
  root_gib: hcl`max(0, ${ROOT_SIZES}...)`,
};

/**
 * What is known of the server's image from its launch, as a list of one. It is empty if an apply failed to find the
 * image, or if the server was adopted without it.
 */
export function addImageRecord(context: Context, server: Server, stamp: LaunchStamp): Value {
  const build = builderOf(context, server);
  const label = labelOf(server.name, "image");
  const found = lookUp(context, server, stamp);
  const facts = hcl`[for image in [${found.all}] : ${FACTS} if image.id == ${imageOf(context, server)}]`;
  const fix = `Name one that is available. If it is, apply with -replace on terraform_data.${labelOf(server.name, "launch")}.`;
  const isFound = {
    condition: hcl`length(self.input) == 1`,
    errorMessage: `The image of server ${server.name} was not found. ${fix}`,
  };
  const comment = "Kept from the launch, so that the image may be deregistered while the server runs.";
  const conditions = context.group.lifecycle !== "instance" ? [isFound] : undefined;
  return build.local(label, addRecord(build, label, facts, comment, stamp.id, conditions).get("input"));
}

const must = (list: Value, test: Value): Expression => hcl`alltrue([for image in ${list} : ${test}])`;
const factOf = (list: Value, name: keyof typeof FACTS): Expression =>
  call("join", "", hcl`${list}[*].${new Expression(name)}`);

export function imageConditions(server: Server, list: Value, type: Ref): Condition[] {
  const subject = `The image of server ${server.name}`;
  const [name, architectures] = [type.get("instance_type"), type.get("supported_architectures")];
  const either = "Change the image or the instance type.";
  return [
    {
      condition: must(list, hcl`contains(${architectures}, image.architecture)`),
      errorMessage: text`${subject} is for ${factOf(list, "architecture")}, and ${name} runs ${call("join", " or ", architectures)}. ${either}`,
    },
    {
      condition: must(
        list,
        hcl`contains(setunion(["", "uefi-preferred"], ${type.get("boot_modes")}), image.boot_mode)`,
      ),
      errorMessage: text`${subject} boots by ${factOf(list, "boot_mode")}, which ${name} cannot. ${either}`,
    },
  ];
}

export function rootSizeConditions(context: Context, server: Server, list: Value): Condition[] {
  const sizeGib = variableSettingsOf(context).root_size;
  if (sizeGib === undefined) return [];
  const size = hcl`${sizeGib}`;
  const errorMessage = text`The image of server ${server.name} needs a root disk of ${factOf(list, "root_gib")} GiB, and rootVolume.sizeGib is ${size}. Raise it.`;
  return [{ condition: must(list, hcl`image.root_gib <= ${size}`), errorMessage }];
}

/** EC2 takes the settings of another device for a second disk, and fails the launch if they lack a size. */
export function rootDeviceConditions({ group }: Context, server: Server, list: Value): Condition[] {
  const { deviceName } = group.spec.rootVolume;
  if (deviceName === undefined || group.lifecycle === "instance") return [];
  const errorMessage = text`The image of server ${server.name} boots from ${factOf(list, "root_device")}, and rootVolume.deviceName is ${deviceName}. Remove that key.`;
  return [{ condition: must(list, hcl`image.root_device == ${deviceName}`), errorMessage }];
}

export function rootDeviceOf(list: Value): Value {
  return call("one", hcl`${list}[*].root_device`);
}

/** A lookup fails once its image is deregistered, and a `count` to skip it would break the command `terraform import`. */
function lookUp(context: Context, server: Server, { launches }: LaunchStamp): Ref {
  const ids = concat([imageOf(context, server)], choose(launches, [], standIn(context)));
  const filter = [
    { name: "image-id", values: ids },
    { name: "state", values: ["available"] },
  ];
  // The provider's error says only that it found nothing, and where.
  const label = labelOf(server.name, "image_must_be_available");
  const comment =
    "No results: the id is mistyped, or the image is deregistered, unfinished, not shared or in another region.";
  return builderOf(context, server).add(
    DataAwsAmi,
    label,
    { includeDeprecated: true, mostRecent: true, filter },
    { comment },
  );
}

function standIn(context: Context): Value {
  return context.once("stand-in image", () => {
    const build = context.main.in("preflight.tf");
    const filter = [{ name: "name", values: ["al2023-ami-minimal-*-x86_64"] }];
    const comment =
      "Never launched. A plan that launches nothing looks one of these up beside the server's image, so that the " +
      "lookup finds something even if that image has been deregistered.";
    const config = { owners: ["amazon"], sortAscending: true, filter };
    const ids = build.add(DataAwsAmiIds, "stand_in", config, { comment }).get("ids");
    return build.local("stand_in_image", hcl`slice(${ids}, 0, min(1, length(${ids})))`);
  });
}
