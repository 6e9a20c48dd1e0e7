import { attributes, type Block, Expression, type Value, type ValueMap } from "../hcl";
import { type Group, namesOf } from "../spec";
import { type Variable, versionsBlock } from "./interface-blocks";

// A call of the module, with made-up ids for what its caller has to give.

export const EXAMPLE = { image: "ami-0123456789abcdef0", subnet: "subnet-0123456789abcdef0" };

export function exampleInputs(group: Group, variables: readonly Variable[]): ValueMap {
  const examples = examplesOf(group);
  const required = variables.filter(({ value, lacks }) => value === undefined || lacks?.length);
  return Object.fromEntries(required.map(({ name }) => [name, examples[name]]));
}

export function exampleCall(group: Group, variables: readonly Variable[], source: string): Block {
  const body = attributes({ source, ...exampleInputs(group, variables) });
  return { type: "module", labels: [group.spec.name.replace(/^\d/, "group_$&")], body };
}

export function exampleRoot(group: Group, variables: readonly Variable[]): Block[] {
  const call = exampleCall(group, variables, "../");
  const output = (name: string, description: string): Block => ({
    type: "output",
    labels: [name],
    body: attributes({ description, value: new Expression(`module.${call.labels?.[0]}.${name}`) }),
  });
  return [
    { ...versionsBlock(false), comment: "A root module to copy. Put in your own ids. What it deploys costs money." },
    {
      type: "provider",
      labels: ["aws"],
      body: [],
      comment: "It takes the region and the credentials from the environment.",
    },
    call,
    output("private_ips", "Primary private address by server and interface."),
    output("public_ips", "Elastic IP by server and interface."),
  ];
}

export function examplesOf({ servers, targets, records, routes }: Group): Partial<Record<string, Value>> {
  const each = (names: readonly string[], value: Value): Value =>
    Object.fromEntries(names.map((name) => [name, value]));
  return {
    ami_id: EXAMPLE.image,
    subnet_ids: each(namesOf(servers), EXAMPLE.subnet),
    target_group_arns: each(
      namesOf(targets),
      "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/name/0123",
    ),
    dns_zone_ids: each(namesOf(records), "Z0123456789ABCDEFGHIJ"),
    route_table_ids: Object.fromEntries(
      routes.map((route) => [route.name, each(route.servers, "rtb-0123456789abcdef0")]),
    ),
  };
}
