import { DataAwsAmi } from "@cdktf/provider-aws/lib/data-aws-ami";
import { call, choose, Expression, hcl, text, type Value } from "../hcl";
import { labelOf, type Server } from "../spec";
import type { Condition, Options, Ref } from "./builder";
import type { Context } from "./context";
import { imageOf } from "./machine";
import type { LaunchStamp } from "./preflight-launch-stamp";
import { addRecord, builderOf } from "./preflight-stamps";

export interface ImageRecord {
  readonly record: Ref;
  /** A list of one image. It is empty where the server's last launch went without the lookup. */
  readonly list: Value;
}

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

/** A lookup fails once its image is deregistered, which is no concern of a server that already runs. */
export function addImageRecord(context: Context, server: Server, { launches, id }: LaunchStamp): ImageRecord {
  const build = builderOf(context, server);
  const label = labelOf(server.name, "image");
  // The provider's error says only that it found nothing, and where.
  const found = lookUp(context, server, `${label}_must_be_available`, {
    count: choose(launches, 1, 0),
    notes: { count: "The command terraform import cannot work this out. Use an import block." },
    comment:
      "No results: the id is mistyped, or the image is deregistered, unfinished, not shared or in another region.",
  });
  const comment = "Kept from the launch, so that the image may be deregistered while the server runs.";
  const record = addRecord(build, label, hcl`[for image in ${found.all} : ${FACTS}]`, comment, id);
  return { record, list: build.local(label, call("flatten", record.get("[*].input"))) };
}

export function imageConditions(context: Context, server: Server, { list }: ImageRecord, type: Ref): Condition[] {
  const { sizeGib } = context.group.spec.rootVolume;
  const must = (test: Value): Expression => hcl`alltrue([for image in ${list} : ${test}])`;
  const fact = (name: keyof typeof FACTS): Expression => call("join", "", hcl`${list}[*].${new Expression(name)}`);
  const subject = `The image of server ${server.name}`;
  const [name, architectures] = [type.get("instance_type"), type.get("supported_architectures")];
  const either = "Change the image or the instance type.";

  const conditions: Condition[] = [
    {
      condition: must(hcl`contains(${architectures}, image.architecture)`),
      errorMessage: text`${subject} is for ${fact("architecture")}, and ${name} runs ${call("join", " or ", architectures)}. ${either}`,
    },
    {
      condition: must(hcl`contains(setunion(["", "uefi-preferred"], ${type.get("boot_modes")}), image.boot_mode)`),
      errorMessage: text`${subject} boots by ${fact("boot_mode")}, which ${name} cannot. ${either}`,
    },
  ];
  if (sizeGib === undefined) return conditions;
  const size = hcl`${sizeGib}`;
  const errorMessage = text`${subject} needs a root disk of ${fact("root_gib")} GiB, and rootVolume.sizeGib is ${size}. Raise it.`;
  return [...conditions, { condition: must(hcl`image.root_gib <= ${size}`), errorMessage }];
}

export function rootDeviceOf(context: Context, server: Server, { record, list }: ImageRecord): Value {
  const again = lookUp(context, server, labelOf(server.name), {
    count: builderOf(context, server).local(
      labelOf(server.name, "unrecorded"),
      hcl`length(${record.all}) - length(${list})`,
    ),
    comment: "Only after an apply that stopped before it had recorded the image.",
  });
  return call("one", call("concat", hcl`${list}[*].root_device`, again.get("[*].root_device_name")));
}

function lookUp(context: Context, server: Server, label: string, options: Options): Ref {
  const filter = [
    { name: "image-id", values: [imageOf(context, server)] },
    { name: "state", values: ["available"] },
  ];
  return builderOf(context, server).add(DataAwsAmi, label, { includeDeprecated: true, filter }, options);
}
