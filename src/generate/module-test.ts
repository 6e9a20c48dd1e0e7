import { attributes, type Block, Expression, hcl, type ValueMap } from "../hcl";
import { type Group, labelOf, type Server } from "../spec";
import { EXAMPLE, exampleInputs, examplesOf } from "./example";
import type { Variable } from "./interface-blocks";

// The file for `terraform test`. It only plans, against a provider that makes up its answers.

const REGION = "us-east-1";
const PLAN = { command: new Expression("plan") };

const ASSOCIATION = [
  "allocation_id",
  "association_id",
  "carrier_ip",
  "customer_owned_ip",
  "ip_owner_id",
  "public_dns_name",
];

export function moduleTest(group: Group, variables: readonly Variable[], module: readonly Block[]): Block[] {
  const answers = answersFor(group);
  const mocksOf = (kind: "data" | "resource", byType: Record<string, ValueMap>): Block[] =>
    Object.entries(byType)
      .filter(([type]) => module.some((block) => block.type === kind && block.labels?.[0] === type))
      .map(([type, defaults]) => ({ type: `mock_${kind}`, labels: [type], body: attributes({ defaults }) }));
  const mocks = [...mocksOf("data", answers), ...mocksOf("resource", attributesFor(group))];
  const comment =
    "terraform init && terraform test needs no account. It takes a Terraform or OpenTofu with mock providers.";
  return [
    { type: "mock_provider", labels: ["aws"], body: mocks, comment },
    { type: "variables", body: attributes(inputsFor(group, variables)) },
    {
      type: "run",
      labels: ["every_server_launches_from_the_image"],
      body: [...attributes(PLAN), ...group.running.map((server) => launchesFromImage(group, server))],
    },
    ...(group.running.length > 0 ? [refusesWrongImage(group, answers.aws_ami)] : []),
  ];
}

/** The mocks know one image and one subnet, so those take the place of the spec's. */
function inputsFor(group: Group, variables: readonly Variable[]): ValueMap {
  const { ami_id, subnet_ids } = examplesOf(group);
  const own = {
    ami_id,
    server_ami_ids: {},
    subnet_ids: group.spec.network ? undefined : subnet_ids,
    interface_subnet_ids: {},
    boot_subnet_ids: {},
  };
  const declared = Object.entries(own).filter(([name]) => variables.some((it) => it.name === name));
  return { ...exampleInputs(group, variables), ...Object.fromEntries(declared) };
}

function launchesFromImage({ lifecycle }: Group, { name }: Server): Block {
  const label = labelOf(name);
  const image = lifecycle === "instance" ? `aws_instance.${label}.ami` : `aws_launch_template.${label}.image_id`;
  const condition = hcl`${new Expression(image)} == var.ami_id`;
  return { type: "assert", body: attributes({ condition, error_message: `Server ${name} has another image.` }) };
}

function refusesWrongImage({ running }: Group, image: ValueMap): Block {
  const addresses = (type: string, ending: string): Expression[] =>
    running.map(({ name }) => new Expression(`${type}.${labelOf(name, ending)}`));
  const overrides = addresses("data.aws_ami", "image_must_be_available").map((target) => ({
    type: "override_data",
    body: attributes({ target, values: { ...image, architecture: "arm64" } }),
  }));
  return {
    type: "run",
    labels: ["an_image_that_cannot_boot_is_refused"],
    body: [...attributes({ ...PLAN, expect_failures: addresses("terraform_data", "preflight") }), ...overrides],
  };
}

/** What the module's checks need to hear of each lookup. */
function answersFor({ spec }: Group): Record<string, ValueMap> & { aws_ami: ValueMap } {
  const ownZones = Object.values(spec.network?.subnets ?? {}).map(({ zone }) => zone.replace(/^.$/, `${REGION}$&`));
  return {
    aws_ami: { id: EXAMPLE.image, architecture: "x86_64", boot_mode: "", root_device_name: "/dev/xvda" },
    aws_caller_identity: { account_id: "123456789012" },
    aws_default_tags: { tags: {} },
    aws_ebs_snapshot_ids: { ids: ["snap-0123456789abcdef0"] },
    aws_ec2_instance_type: {
      supported_architectures: ["x86_64"],
      supported_usages_classes: ["on-demand", "spot"],
      maximum_network_interfaces: 32,
      maximum_ipv4_addresses_per_interface: 64,
      maximum_ipv6_addresses_per_interface: 64,
    },
    aws_ec2_instance_type_offerings: { locations: [...new Set([`${REGION}a`, ...ownZones])] },
    aws_eip: { public_ip: "192.0.2.1" },
    aws_network_interface: {
      subnet_id: EXAMPLE.subnet,
      private_ip: "10.0.0.10",
      ipv6_addresses: ["2001:db8::10"],
      association: [{ ...Object.fromEntries(ASSOCIATION.map((key) => [key, ""])), public_ip: "192.0.2.1" }],
    },
    aws_partition: { partition: "aws" },
    aws_region: { region: REGION },
    aws_subnet: { availability_zone: `${REGION}a`, cidr_block: "0.0.0.0/0", ipv6_cidr_block: "::/0" },
    aws_subnets: { ids: [EXAMPLE.subnet] },
    aws_vpc: { cidr_block: "10.0.0.0/16" },
  };
}

/** OpenTofu makes up a resource's attributes already in the plan, and these cannot be random or empty. */
function attributesFor({ interfaces }: Group): Record<string, ValueMap> {
  const paired = Math.max(...interfaces.map((it) => (it.secondaryElasticIps ? it.secondaryIpCount : 0)));
  const addresses = {
    ...(paired > 0 && { private_ips: Array.from({ length: paired }, (_, index) => `10.0.0.${11 + index}`) }),
    ...(interfaces.some(({ ipv6 }) => ipv6) && { ipv6_address_list: ["2001:db8::10"] }),
  };
  return {
    aws_iam_role: { arn: "arn:aws:iam::123456789012:role/example" },
    aws_launch_template: { id: "lt-0123456789abcdef0" },
    ...(Object.keys(addresses).length > 0 && { aws_network_interface: addresses }),
  };
}
