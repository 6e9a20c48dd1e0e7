import { DataAwsEbsVolumes } from "@cdktf/provider-aws/lib/data-aws-ebs-volumes";
import { DataAwsEips } from "@cdktf/provider-aws/lib/data-aws-eips";
import { DataAwsNetworkInterfaces } from "@cdktf/provider-aws/lib/data-aws-network-interfaces";
import { call, concat, type Expression, hcl, text, type Value } from "../../hcl";
import { PROTECTED_SINCE, TAG, TAG_PREFIX } from "../../protocol";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { isFresh, NOW } from "../core/stamps";
import type { Identity } from "../identity/identity";
import { vpcFilterOf } from "../network/subnets";
import { movedConditions } from "./address";
import { protectionBuilder } from "./lists";

/** EC2 takes 200 values in the filters of one request. */
const MAX_INTERFACES = 190;

/** The plan that turns protection on finds no list in the state, so it asks AWS what the deployment has. */
export function guardFirstPlan(context: Context, identities: readonly Identity[]): void {
  if (!context.group.spec.protect) return;
  const build = protectionBuilder(context);
  const since = build.add(
    TerraformData,
    PROTECTED_SINCE,
    { input: NOW },
    {
      comment: "The time of the first plan with the list above. That plan has no list to compare with, and asks AWS.",
      named: context.name,
      dependsOn: [context.deployment],
      lifecycle: { ignoreChanges: ["input"] },
    },
  );
  const why =
    "A new part's id is unknown, and would put off the verdict. Only on such a part is an unset argument null.";
  const configured = build.local("configured", configuredIdsOf(identities), why);
  const dropped = build.local("dropped", call("setsubtract", deployedIdsOf(context), configured));
  const keepsAll = {
    condition: hcl`!${isFresh(since)} || length(${dropped}) == 0`,
    errorMessage: text`This plan drops ${call("join", ", ", dropped)} from ${context.name}. Put each back in the spec, where retired or keep can hold it. To let them go, set protect: false. Of one that has left the state, remove the tags that start with ${TAG_PREFIX}`,
  };
  const precondition = [keepsAll, ...movedConditions(context, since)];
  build.add(
    TerraformData,
    "protection",
    {},
    { comment: "Refuses that first plan if it drops a part.", lifecycle: { precondition } },
  );
}

/** An Elastic IP has no deployment's id, so its interface tells whose it is. */
function deployedIdsOf(context: Context): Value {
  const build = protectionBuilder(context);
  const volumes = build.add(DataAwsEbsVolumes, "deployed", { tags: hcl`${context.deploymentTag}` });
  const interfaces = build.add(DataAwsNetworkInterfaces, "deployed", {
    tags: hcl`${{ ...context.deploymentTag, [TAG.public]: "true" }}`,
    filter: [vpcFilterOf(context)],
  });
  const holders = hcl`try(chunklist(${interfaces.get("ids")}, ${MAX_INTERFACES})[0], ["none"])`;
  const addresses = build.add(DataAwsEips, "deployed", {
    tags: hcl`${{ [TAG.group]: context.name }}`,
    filter: [{ name: "network-interface-id", values: holders }],
  });
  return concat(volumes.get("ids"), addresses.get("allocation_ids"));
}

function configuredIdsOf(identities: readonly Identity[]): Value {
  const volumes = identities.flatMap((it) => [...it.volumes, ...it.keptVolumes]);
  const addresses = identities.flatMap(({ interfaces }) =>
    interfaces.flatMap((it) => [it.elasticIp, it.secondaryElasticIps]),
  );
  const existing = (resources: (Ref | undefined)[], unset: Expression): Value => {
    const all = resources.flatMap((resource) => resource?.all ?? []);
    return all.length > 0 ? hcl`[for part in flatten(${all}) : part.id if ${unset} != null]` : [];
  };
  return concat(
    existing(
      volumes.map(({ resource }) => resource),
      hcl`part.outpost_arn`,
    ),
    existing(addresses, hcl`part.customer_owned_ipv4_pool`),
    volumes.flatMap(({ resource, id }) => (resource ? [] : id)),
  );
}
