import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { throughInputs } from "../advice";
import { contains, rangeOf } from "../analysis/cidr";
import { outlookOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";

export const outsideRange: Rule = {
  id: "outside-range",
  severity: "error",
  summary: "A subnet or a fixed address does not fit the range that it is created in",
  *check(plan) {
    // Only a new VPC is sure to have no further ranges, and then only if the plan adds none.
    const addsRanges = plan.ofType("aws_vpc_ipv4_cidr_block_association").some((it) => it.creates);
    for (const subnet of addsRanges ? [] : plan.ofType("aws_subnet").filter((it) => it.creates)) {
      yield* misfit(plan, subnet, ["cidr_block"], newParent(plan, subnet, "vpc_id", "aws_vpc"), "InvalidSubnet.Range");
    }
    for (const host of plan.ofType("aws_instance", "aws_network_interface").filter((it) => it.creates)) {
      const subnet =
        plan.withId("aws_subnet", host.willBe("subnet_id")) ?? newParent(plan, host, "subnet_id", "aws_subnet");
      yield* misfit(plan, host, ["private_ip", "private_ips", "private_ip_list"], subnet, "InvalidParameterValue");
    }
  },
};

// With several candidates the plan does not say which one is meant.
function newParent(plan: Plan, child: Resource, path: string, type: string): Resource | undefined {
  const outlook = outlookOf(plan, child, path);
  if (outlook.kind !== "new" || outlook.source.type !== type) return undefined;
  const trace = plan.configuration.trace(child.block, path);
  const isOnlyOne = trace?.isPartial === false && trace.sources.length === 1;
  return isOnlyOne && plan.instancesOf(outlook.source.block).length === 1 ? outlook.source : undefined;
}

function misfit(
  plan: Plan,
  child: Resource,
  paths: string[],
  parent: Resource | undefined,
  code: string,
): RuleFinding[] {
  const cidr = parent?.willBe("cidr_block");
  const outer = rangeOf(cidr);
  if (!outer || cidr === undefined) return [];
  const stray = paths.flatMap((path) => child.after(path)).find((value) => !contains(outer, rangeOf(value) ?? outer));
  if (stray === undefined) return [];
  const isInReach = parent?.module === child.module && !plan.configuration.packageOf(child.block);
  const range = isInReach ? `${parent.label}.cidr_block` : "the same value as that range";
  return [
    {
      resource: child,
      related: [parent],
      message:
        `It asks for ${plan.show(stray)}, which is outside ${plan.show(cidr)} of ${parent}. AWS refuses with ${code}` +
        (child.isReplaced && !child.isReplacedCreateFirst ? ", and by then the old one is destroyed." : "."),
      fix: throughInputs(
        plan,
        child,
        paths,
        `Derive it from ${range} with cidrsubnet() or cidrhost(), so that the two change together.`,
      ),
    },
  ];
}
