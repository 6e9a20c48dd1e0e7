import { DataAwsEc2InstanceTypeOfferings } from "@cdktf/provider-aws/lib/data-aws-ec2-instance-type-offerings";
import { DataAwsSubnets } from "@cdktf/provider-aws/lib/data-aws-subnets";
import { call, hcl, text, type Value } from "../../hcl";
import { labelOf, type Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { addRecord, builderOf } from "../core/stamps";
import type { Identity } from "../identity/identity";
import { bootSubnetOf, zoneOf } from "../network/subnets";
import { instanceTypeOf } from "../servers/machine";
import type { LaunchStamp } from "./launch-stamp";

export function zoneConditions(context: Context, identity: Identity, stamp: LaunchStamp): Condition[] {
  return [offersType(context, identity.server, stamp), ...holdsSubnets(context, identity)];
}

/** A zone may withdraw a type from under a running server, which must not block its plans. */
function offersType(context: Context, server: Server, stamp: LaunchStamp): Condition {
  const build = builderOf(context, server);
  const [type, zone] = [instanceTypeOf(context, server), zoneOf(context, server)];
  const offerings = build.add(DataAwsEc2InstanceTypeOfferings, labelOf(server.name), {
    locationType: "availability-zone",
    filter: [{ name: "instance-type", values: [type] }],
  });
  let stays = hcl`!${stamp.launches}`;
  if (context.group.lifecycle === "instance") {
    const comment = "The type at launch. Another one restarts the instance, and needs no new one.";
    const first = addRecord(build, labelOf(server.name, "type"), type, comment, stamp.id);
    stays = hcl`(${stays} && ${first.get("input")} == ${type})`;
  }
  return {
    condition: hcl`contains(${offerings.get("locations")}, ${zone}) || ${stays}`,
    errorMessage: text`${zone} does not offer ${hcl`${type}`}. Use another type for server ${server.name}.`,
  };
}

/** An instance launches in the zone of its eth0, and only then finds that it cannot attach what is elsewhere. */
function holdsSubnets(context: Context, { server, interfaces, volumes }: Identity): Condition[] {
  const { lifecycle } = context.group;
  if (lifecycle === "instance" && interfaces.length + volumes.length === 1) return [];

  const build = builderOf(context, server);
  const zone = zoneOf(context, server);
  const used: Value[] = interfaces.map(({ subnetId }) => subnetId);
  if (lifecycle === "handover") used.push(bootSubnetOf(context, server));
  const ids = build.local(labelOf(server.name, "subnets"), call("distinct", used));
  const inZone = build.add(DataAwsSubnets, labelOf(server.name), {
    filter: [
      { name: "subnet-id", values: ids },
      { name: "availability-zone", values: [zone] },
    ],
  });
  const strays = call("setsubtract", ids, inZone.get("ids"));
  return [
    {
      condition: hcl`length(${strays}) == 0`,
      errorMessage: text`Server ${server.name} is in ${zone}, and these subnets are not: ${call("join", ", ", strays)}. Use subnets of that zone.`,
    },
  ];
}
