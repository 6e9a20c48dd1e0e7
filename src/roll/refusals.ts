import type { ServerStatus } from "../status";
import { MAINTENANCE_ADVICE } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import { describeChange, disrupts, type GroupPlan, type Resource } from "../terraform";

/** Every server stands on these, so none can be replaced under one server at a time. */
const FOUNDATIONS = ["aws_vpc", "aws_subnet", "aws_internet_gateway"];

/** A server does not work without one of these that names its instance. */
const WIRING =
  /^aws_((a?lb_target_group|elb|autoscaling(_traffic_source)?|volume|network_interface)_attachment|elb|eip(_association)?|route|service_discovery_instance)$/;

const ALL_AT_ONCE = "If an outage is acceptable, set allow_all_at_once = true and run terraform apply.";

/** New `default_tags` change every resource of the provider, and harm none. */
export function foreignWork(group: GroupPlan): Resource[] {
  return group.foreignChanges.filter((it) => !it.takesOnlyDefaultTags);
}

export function refuseForeignWork(group: GroupPlan): void {
  refuse(
    `it changes what ${group.name} depends on, outside the group`,
    foreignWork(group).map(describeChange),
    "Apply that first, with terraform apply -target=ADDRESS.",
  );
}

/** Halts unless the plan stays inside the group, and takes down no server but the `allowed` ones. */
export function inspect(group: GroupPlan, allowed: readonly string[]): void {
  refuseForeignWork(group);
  refuse(
    "it takes down servers whose turn it is not",
    group.disrupted
      .filter((server) => !allowed.includes(server))
      .flatMap((server) => group.resourcesOf(server).filter(disrupts).map(describeChange)),
    "If the configuration changed during the roll, run it again. Otherwise make this change to one server at a time.",
  );
  refuse(
    `it replaces interfaces, addresses or volumes of more than ${group.maxUnavailable} of the servers at once`,
    group.uprooted.length > group.maxUnavailable ? group.uprooted : [],
    `Make this change to one server at a time. ${ALL_AT_ONCE}`,
  );
  refuse(
    "it deletes an Auto Scaling group in which a server still runs, and creates no successor",
    group.servers
      .map((server) => group.computeOf(server))
      .filter((compute) => !compute.some(({ creates }) => creates))
      .flatMap((compute) => compute.filter((it) => it.isDeposed && Number(it.was("desired_capacity")) > 0))
      .map(describeChange),
    "Finish the halted roll first, by running berth roll without --server.",
  );
}

/** Halts, before the user is asked, on the changes that no order of servers can make safe. */
export function refuseOutage(group: GroupPlan): void {
  const replaced = group.resources.filter(({ isReplaced }) => isReplaced);
  refuse(
    "it replaces the network under the servers",
    replaced.filter(({ type }) => FOUNDATIONS.includes(type)).map(describeChange),
    ALL_AT_ONCE,
  );
  refuse(
    "it deletes a volume that a failed apply set out to replace, and that may have the only good data",
    group.resources.filter((it) => it.type === "aws_ebs_volume" && it.isDeposed).map((it) => String(it.was("id"))),
    "Take a snapshot of it, and finish with terraform apply. To restore without that risk, use restoreFrom.",
  );
  refuse(
    "it renames the group, and servers of different groups do not hand over to each other",
    group.deployedName === group.name ? [] : [`${group.deployedName} -> ${group.name}`],
    "Keep the name. To rename the group, retire every server first, and change the name with terraform apply.",
  );
}

/** An import does not clear the flag, and no plan shows it. */
export function refuseLoss(servers: readonly ServerStatus[]): void {
  refuse(
    "these have DeleteOnTermination set, and EC2 would delete them with their instance",
    servers.flatMap(({ name, interfaces, volumes }) =>
      [...interfaces, ...volumes].filter((part) => part.deleteOnTermination).map(({ id }) => `${id} of server ${name}`),
    ),
    "Run keep.sh if berth adopt wrote one. Otherwise clear the flag with aws ec2 modify-network-interface-attribute " +
      "or modify-instance-attribute.",
  );
}

/** Whatever reads an output depends on every server, so no targeted apply can take it along with one. */
export function refuseStranding(followers: readonly Resource[]): void {
  refuse(
    "these are outside the group, and would go on naming instances that are gone",
    followers.filter(({ type }) => WIRING.test(type)).map(String),
    "Move them into the spec, as targets, interfaces, volumes or routes, or point them at an interface or its address. " +
      "Otherwise change one server in each terraform apply, as rollout.turns does.",
  );
}

export function refuseMaintained(servers: readonly ServerStatus[]): void {
  const names = servers.filter(({ health }) => health === "maintenance").map(({ name }) => name);
  refuse("it replaces a server that is in maintenance", names, MAINTENANCE_ADVICE);
}

/** Terraform refuses -target while a move is pending, and would say so only after the user has agreed to the roll. */
export function refuseMoves(group: GroupPlan): void {
  const moved = group.plan.planned.filter((resource) => resource.previousAddress);
  refuse(
    "it moves resources",
    moved.map((resource) => `${resource.previousAddress} -> ${resource.address}`),
    "Record the moves first, with terraform apply -refresh-only.",
  );
}

function refuse(fault: string, evidence: readonly string[], fix: string): void {
  if (evidence.length === 0) return;
  throw new Halt([`The plan was not applied, because ${fault}:`, ...evidence.map((it) => `  ${it}`), fix].join("\n"));
}
