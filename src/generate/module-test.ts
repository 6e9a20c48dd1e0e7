import { attributes, type Block, Expression, hcl, type ValueMap } from "../hcl";
import { type Group, labelOf, type Server } from "../spec";
import { EXAMPLE, exampleInputs, examplesOf } from "./example";
import type { Variable } from "./interface-blocks";

// The file for `terraform test`. It only plans, against a provider that makes up its answers.

const REGION = "us-east-1";
const PLAN = { command: new Expression("plan") };

/** `lookedUp` has the types of the module's data sources. */
export function moduleTest(group: Group, variables: readonly Variable[], lookedUp: ReadonlySet<string>): Block[] {
  const answers = answersFor(group);
  const mocks = Object.entries(answers)
    .filter(([type]) => lookedUp.has(type))
    .map(([type, defaults]) => ({ type: "mock_data", labels: [type], body: attributes({ defaults }) }));
  const comment = "terraform init && terraform test needs no account. It takes Terraform 1.7 or OpenTofu 1.8.";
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

function launchesFromImage({ spec }: Group, { name }: Server): Block {
  const label = labelOf(name);
  const image = spec.mode === "instance" ? `aws_instance.${label}.ami` : `aws_launch_template.${label}.image_id`;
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
      association: [{ public_ip: "192.0.2.1" }],
    },
    aws_partition: { partition: "aws" },
    aws_region: { region: REGION },
    aws_subnet: { availability_zone: `${REGION}a`, cidr_block: "0.0.0.0/0", ipv6_cidr_block: "::/0" },
    aws_subnets: { ids: [EXAMPLE.subnet] },
    aws_vpc: { cidr_block: "10.0.0.0/16" },
  };
}
