import { DataAwsEip } from "@cdktf/provider-aws/lib/data-aws-eip";
import { Eip } from "@cdktf/provider-aws/lib/eip";
import { EipAssociation } from "@cdktf/provider-aws/lib/eip-association";
import { at, call, type Expression, hcl, type Value } from "../../hcl";
import { TAG } from "../../protocol";
import { type Interface, labelOf, own, secondaryElasticIpCountOf, type Server } from "../../spec";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";

export interface ElasticIps {
  /** On the primary address. */
  readonly publicIp: Expression;
  readonly elasticIp: Ref<Eip>;
  readonly association: Ref<EipAssociation>;
  /** A list, of those on the further addresses. */
  readonly secondaryPublicIps?: Expression;
  readonly secondaryElasticIps?: Ref<Eip>;
  readonly secondaryAssociations?: Ref<EipAssociation>;
}

export function addElasticIps(context: Context, server: Server, part: Interface, eni: Ref): ElasticIps {
  const build = context.of(server);
  const label = labelOf(server.name, part.name);
  const key = `${server.name}/${part.name}`;
  const { ids, given } = givenAddresses(context);

  const elasticIp = allocate(context, server, part, label, hcl`contains(keys(${ids}), ${key}) ? 0 : 1`);
  const either = (attribute: string): Expression =>
    call("try", elasticIp.get(`[0].${attribute}`), given.get(`["${key}"].${attribute}`));
  const association = build.add(
    EipAssociation,
    label,
    { allocationId: either("id"), networkInterfaceId: eni.id },
    { comment: "On the interface, never the instance, so that the address stays where it is in a replacement." },
  );
  return { elasticIp, association, publicIp: either("public_ip"), ...addSecondaries(context, server, part, eni) };
}

/** By position and not by private address, so that they outlive a renumbering. */
function addSecondaries(context: Context, server: Server, part: Interface, eni: Ref): Partial<ElasticIps> {
  const count = secondaryElasticIpCountOf(server, part);
  if (count === 0) return {};
  const label = labelOf(server.name, part.name, "secondary");
  const addresses = own(server.interfaces, part.name)?.secondaryIps
    ? at(context.input("secondary_ips"), server.name, part.name)
    : call("sort", call("setsubtract", eni.get("private_ips"), [eni.get("private_ip")]));
  const elasticIps = allocate(context, server, part, label, count);
  const secondaryAssociations = context.of(server).add(
    EipAssociation,
    label,
    {
      allocationId: elasticIps.get("[count.index].id"),
      networkInterfaceId: eni.id,
      privateIpAddress: hcl`${addresses}[count.index]`,
    },
    { count },
  );
  return {
    secondaryElasticIps: elasticIps,
    secondaryAssociations,
    secondaryPublicIps: elasticIps.get("[*].public_ip"),
  };
}

function allocate(context: Context, server: Server, part: Interface, label: string, count: Value): Ref<Eip> {
  const tags = { ...own(server.interfaces, part.name)?.elasticIpTags, [TAG.interface]: part.name };
  return context
    .of(server)
    .add(
      Eip,
      label,
      { domain: "vpc", tags: context.tagsOf(server, part.name, tags) },
      { count, lifecycle: { preventDestroy: context.group.spec.protect || undefined } },
    );
}

function givenAddresses(context: Context): { ids: Value; given: Ref } {
  return context.once("given addresses", () => {
    const ids = context.main.local(
      "given_addresses",
      hcl`merge([
  for server, ids in ${context.input("eip_allocation_ids")} : { for name, id in ids : "\${server}/\${name}" => id }
]...)`,
      "The caller's Elastic IPs by server/interface. These keys are known at plan time even when the ids are not.",
    );
    return { ids, given: context.main.add(DataAwsEip, "given", { id: hcl`each.value` }, { forEach: ids }) };
  });
}
