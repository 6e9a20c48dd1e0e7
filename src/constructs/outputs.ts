import { call, choose, concat, type Value, type ValueMap } from "../hcl";
import type { Group } from "../spec";
import type { Definition, DefinedServer } from "./define-group";
import type { PinnedInterface } from "./identity/interfaces";

export interface Output {
  readonly description: string;
  /** Missing where the group has no such thing. */
  readonly value: Value | undefined;
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the keys are the type
export function outputsOf(
  { spec, lifecycle, interfaces, records }: Group,
  { vpc, firewall, permissions, servers }: Definition,
) {
  const byServer = (read: (server: DefinedServer) => Value | undefined): ValueMap =>
    Object.fromEntries(servers.map((it) => [it.server.name, read(it)]));
  const byInterface = (read: (eni: PinnedInterface) => Value | undefined): ValueMap =>
    byServer((server) => Object.fromEntries(server.interfaces.map((eni) => [eni.part.name, read(eni)])));
  const only = (wanted: boolean, value: Value): Value | undefined => (wanted ? value : undefined);
  const risk = "Whatever reads this depends on the instances, so it must not be create_before_destroy.";

  return {
    network_interface_ids: { description: "Interface id by server and interface.", value: byInterface(({ id }) => id) },
    private_ips: {
      description: "Primary private address by server and interface.",
      value: byInterface(({ privateIp }) => privateIp),
    },
    public_ips: { description: "Elastic IP by server and interface.", value: byInterface(({ publicIp }) => publicIp) },
    all_public_ips: {
      description: "Every Elastic IP by server and interface, that of the primary address first.",
      value: only(
        interfaces.some(({ secondaryElasticIps }) => secondaryElasticIps),
        byInterface(publicIpsOf),
      ),
    },
    mac_addresses: {
      description: "MAC address by server and interface.",
      value: byInterface(({ macAddress }) => macAddress),
    },
    volume_ids: {
      description: "Volume id by server and volume.",
      value: byServer(({ volumes }) => Object.fromEntries(volumes.map(({ part, id }) => [part.name, id]))),
    },
    ipv6_addresses: {
      description: "Primary IPv6 address by server and interface.",
      value: only(
        interfaces.some(({ ipv6 }) => ipv6),
        byInterface(({ ipv6Address }) => ipv6Address),
      ),
    },
    dns_names: {
      description: "Full name by server and record.",
      value: only(
        records.length > 0,
        byServer(({ dnsNames }) => dnsNames),
      ),
    },
    security_group_id: { description: "The group's own security group.", value: firewall.securityGroup?.id },
    iam_role_name: { description: "The servers' role, to attach further policies to.", value: permissions.roleName },
    vpc_id: { description: "The group's own VPC.", value: vpc?.vpc.id },
    subnet_ids: {
      description: "The group's own subnets, by name.",
      value: vpc && Object.fromEntries([...vpc.subnets].map(([name, { id }]) => [name, id])),
    },
    awaiting_turn: {
      description: `The servers that their next turn will change. ${risk}`,
      value: only(
        !!spec.rollout.turns,
        call(
          "compact",
          servers.map(({ server, runner }) => choose(runner?.awaitsTurn ?? false, server.name, "")),
        ),
      ),
    },
    instance_ids: {
      description: `Instance id by server. ${risk}`,
      value: only(
        spec.instanceOutputs && lifecycle === "instance",
        byServer(({ runner }) => runner?.instance?.id),
      ),
    },
    autoscaling_group_names: {
      description: "Auto Scaling group by server.",
      value: only(
        spec.instanceOutputs && lifecycle !== "instance",
        byServer(({ runner }) => runner?.autoScalingGroup?.get("name")),
      ),
    },
  } satisfies Record<string, Output>;
}

function publicIpsOf({ publicIp, secondaryPublicIps }: PinnedInterface): Value | undefined {
  return publicIp && concat([publicIp], secondaryPublicIps ?? []);
}
