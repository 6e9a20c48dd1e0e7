import { entriesOf, isValueMap, type Value, type ValueMap } from "../../hcl";
import { fixedKeyOf, type Group, hasSubnetId, type Interface, namesOf, own, type Server } from "../../spec";
import { isTokenMap } from "../../tokens";
import * as must from "./input-rules";

/** Something that differs by environment: a variable of a module, and a plain prop of a stack. */
export interface Input {
  readonly description: string;
  readonly type: string;
  /** What the spec says. Without it, the caller must. */
  readonly value: Value | undefined;
  /** Null has a meaning of its own. Otherwise a caller's null gives the default. */
  readonly nullable?: true;
  /** The spec key that gives the value, for an input that can lack one. */
  readonly key?: string;
  /** Spec keys for parts of the value that a module's caller may still give, and a stack must have. */
  readonly lacks?: readonly string[];
  readonly rules?: readonly must.InputRule[];
  /** Set on the variables that every module has, so that callers can treat modules alike. */
  readonly always?: true;
}

export type InputName = keyof ReturnType<typeof inputsOf>;

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the keys are the type
export function inputsOf(group: Group) {
  const { spec, lifecycle, servers, running, interfaces, volumes, targets, records, routes } = group;
  const ofServers = must.haveKeysAmong("server", namesOf(servers));
  const ofInterfaces = [ofServers, must.haveInnerKeysAmong("interface", namesOf(interfaces))];
  const ofVolumes = [ofServers, must.haveInnerKeysAmong("volume", namesOf(volumes))];
  const byServer = (read: (server: Server) => Value | undefined): ValueMap => mapOf(servers, read);
  const byInterface = (key: keyof Server["interfaces"][string]): ValueMap =>
    byServer((server) => mapOf(interfaces, ({ name }) => own(server.interfaces, name)?.[key]));
  const byVolume = (key: keyof Server["volumes"][string]): ValueMap =>
    byServer((server) => mapOf(volumes, ({ name }) => own(server.volumes, name)?.[key]));
  const sources = spec.ingress.flatMap((rule) => rule.cidr ?? rule.securityGroupId ?? rule.prefixListId ?? []);
  const hasImages = spec.amiSsmParameter !== undefined || running.every(({ amiId }) => amiId);

  return {
    name: {
      description: "Name of the group. It can change only while every server is retired.",
      type: "string",
      value: spec.name,
      rules: [must.beGroupName],
      always: true,
    },
    tags: {
      description: "Tags for every resource, on top of the spec's; null removes one.",
      type: "map(string)",
      value: {},
      rules: [must.beTags, ...(lifecycle !== "instance" ? [must.removeOnly(Object.keys(spec.tags))] : [])],
      always: true,
    },
    ami_id: {
      description: "Image of the servers. A new one replaces them.",
      type: "string",
      value: spec.amiId ?? (hasImages ? null : undefined),
      key: "amiId",
      rules: [must.beImage],
      always: true,
    },
    server_ami_ids: {
      description: "Image by server, in place of ami_id.",
      type: "map(string)",
      value: byServer(({ amiId }) => amiId),
      rules: [ofServers],
    },
    instance_type: {
      description: "Instance type of the servers.",
      type: "string",
      value: spec.instanceType,
      always: true,
    },
    server_instance_types: {
      description: "Instance type by server, in place of instance_type.",
      type: "map(string)",
      value: byServer(({ instanceType }) => instanceType),
      rules: [ofServers],
    },
    subnet_ids: {
      description: spec.network
        ? "Not used: the module makes its own subnets."
        : "Subnet by server, retired ones too. A new one replaces the server's interfaces.",
      type: "map(string)",
      value: spec.network ? {} : subnetIdsOf(group),
      key: "subnetIds",
      rules: [spec.network ? must.beEmpty : must.haveKeys("server", namesOf(servers))],
      always: true,
    },
    vpc_id: {
      description: "VPC of the subnets. Looked up when null; set it if the module call has depends_on.",
      type: "string",
      value: spec.vpcId ?? null,
      nullable: true,
    },
    vpc_cidr: {
      description: "Range of the VPC. A new one replaces the network and every server at once.",
      type: "string",
      value: spec.network?.cidr ?? null,
      rules: [must.beVpcRange],
    },
    interface_subnet_ids: {
      description: "Subnet by server and interface, in the server's zone, in place of the server's subnet.",
      type: "map(map(string))",
      value: byInterface("subnetId"),
      rules: ofInterfaces,
      always: true,
    },
    private_ips: {
      description: "Fixed primary address by server and interface. AWS picks the others, which then stay.",
      type: "map(map(string))",
      value: byInterface("privateIp"),
      rules: [ofServers, must.haveInnerKeysAmong("interface", namesOf(interfaces.filter(takesFixedIp)))],
      always: true,
    },
    secondary_ips: {
      description: "Further fixed addresses by server and interface.",
      type: "map(map(list(string)))",
      value: byInterface("secondaryIps"),
      rules: ofInterfaces,
    },
    ipv6_addresses: {
      description: "Fixed IPv6 addresses by server and interface. Outputs and records name the first.",
      type: "map(map(list(string)))",
      value: byInterface("ipv6Addresses"),
      rules: ofInterfaces,
    },
    eip_allocation_ids: {
      description:
        "Existing Elastic IP by server and interface. It is moved here from wherever it is, and never released.",
      type: "map(map(string))",
      value: byInterface("eipAllocationId"),
      rules: [
        ofServers,
        must.haveInnerKeysAmong(
          "interface with an Elastic IP",
          namesOf(interfaces.filter(({ elasticIp }) => elasticIp)),
        ),
      ],
      always: true,
    },
    network_interface_ids: {
      description: "The existing interfaces that the spec names, by server and interface.",
      type: "map(map(string))",
      value: byInterface("id"),
      rules: [...ofInterfaces, must.beIds("eni")],
    },
    volume_ids: {
      description: "The existing volumes that the spec names, by server and volume.",
      type: "map(map(string))",
      value: byVolume("id"),
      rules: [...ofVolumes, must.beIds("vol")],
    },
    snapshot_ids: {
      description: "Snapshot to create a volume from, by server and volume.",
      type: "map(map(string))",
      value: byVolume("snapshotId"),
      rules: ofVolumes,
    },
    boot_subnet_ids: {
      description: "Subnet of the throwaway eth0 by server, in the server's zone. It needs a way to the AWS APIs.",
      type: "map(string)",
      value: spec.bootInterface.subnetIds ?? {},
      rules: [ofServers],
    },
    boot_public_ip: {
      description:
        "Whether the throwaway eth0 gets a public address, as it must in a public subnet. Null: as the subnet says.",
      type: "bool",
      value: spec.bootInterface.publicIp ?? (bootsInPublicSubnet(group) || null),
      nullable: true,
    },
    security_group_ids: {
      description: "Existing security groups for every interface.",
      type: "list(string)",
      value: spec.securityGroupIds,
      always: true,
    },
    target_group_arns: {
      description: "Target group by target.",
      type: "map(string)",
      value: spec.targetGroupArns ?? (targets.length > 0 ? undefined : {}),
      key: "targetGroupArns",
      rules: targets.length > 0 ? [must.haveKeys("target", namesOf(targets)), must.beArns] : [must.beEmpty],
      always: true,
    },
    dns_zone_ids: {
      description: "Hosted zone by record. A record without one is not created.",
      type: "map(string)",
      value: mapOf(records, ({ zoneId }) => zoneId),
      lacks: records.filter(({ zoneId }) => !zoneId).map(({ name }) => `dns.${name}.zoneId`),
      rules: [must.haveKeysAmong("record", namesOf(records))],
    },
    route_table_ids: {
      description: "Route table by route and server. A route without tables is not created.",
      type: "map(map(string))",
      value: mapOf(routes, ({ routeTableIds }) => routeTableIds),
      lacks: routes.filter(({ routeTableIds }) => !routeTableIds).map(({ name }) => `routes.${name}.routeTableIds`),
      rules: [must.haveKeysAmong("route", namesOf(routes))],
    },
    iam_policy_arns: {
      description: "Managed policies for the servers' role.",
      type: "list(string)",
      value: spec.iamPolicyArns,
      always: true,
    },
    iam_inline_policies: {
      description: "Policy documents by name, for the servers' role. They are in place before a server launches.",
      type: "map(string)",
      value: {},
      rules: [must.bePolicyNames],
      always: true,
    },
    launch_after: {
      description: "Ids of what has to exist before a server launches, such as a policy on iam_role_name.",
      type: "list(string)",
      value: [],
      always: true,
    },
    environment: {
      description:
        "Values for the scripts, on top of the spec's; null removes one. A change replaces the servers. User data is no place for secrets.",
      type: "map(string)",
      value: {},
      rules: must.beEnvironment,
      always: true,
    },
    server_environment: {
      description: "Values by server, on top of all the others; null removes one.",
      type: "map(map(string))",
      value: {},
      rules: [ofServers, ...must.beEnvironments],
      always: true,
    },
    ingress_sources: {
      description: "The range, security group or prefix list to admit, by the one that the spec's ingress rules name.",
      type: "map(string)",
      value: {},
      rules: [must.haveKeysAmong("source of the spec", [...new Set(sources)]), must.beLikeTheirKeys],
    },
    route_destinations: {
      description: "Range by route, in place of the spec's and of the same IP version.",
      type: "map(string)",
      value: {},
      rules: [must.haveKeysAmong("route", namesOf(routes))],
    },
    volume_sizes_gib: {
      description: "Size by volume, in place of the spec's. It can grow, and never shrink.",
      type: "map(number)",
      value: {},
      rules: [must.haveKeysAmong("volume", namesOf(volumes)), must.beSizes],
    },
    volume_kms_key_arns: {
      description: "Key by volume, in place of the spec's. An existing volume cannot change its key.",
      type: "map(string)",
      value: {},
      rules: [
        must.haveKeysAmong("volume with a kmsKeyArn", namesOf(volumes.filter(({ kmsKeyArn }) => kmsKeyArn))),
        must.beKeys(namesOf(volumes.filter(fixedKeyOf))),
      ],
    },
    root_size_gib: { description: "Size of the root disk.", type: "number", value: spec.rootVolume.sizeGib ?? null },
    root_kms_key_arn: {
      description: "Key of the root disk.",
      type: "string",
      value: spec.rootVolume.kmsKeyArn ?? null,
    },
    key_name: { description: "EC2 key pair.", type: "string", value: spec.keyName ?? null },
    alarm_actions: {
      description: "What the alarms notify, such as SNS topics.",
      type: "list(string)",
      value: spec.alarm?.actions ?? [],
    },
    turns: {
      description: "A number by server, 0 if left out. A server is replaced only when its number changes.",
      type: "map(number)",
      value: spec.rollout.turns ?? {},
      rules: [ofServers],
    },
    secret_ids: {
      description: "Name or ARN by a secret's path, in place of the spec's. A change replaces the servers.",
      type: "map(string)",
      value: {},
      rules: [
        must.haveKeysAmong(
          "secret's path",
          group.secrets.map(({ path }) => path),
        ),
        must.beSecretIds(group.secrets.filter(({ service }) => service === "ssm").map(({ path }) => path)),
      ],
    },
    allow_all_at_once: {
      description: "Lets one apply take down any number of servers.",
      type: "bool",
      value: spec.rollout.allowAllAtOnce,
      always: true,
    },
  } satisfies Record<string, Input>;
}

function takesFixedIp({ secondaryIpCount }: Interface): boolean {
  return secondaryIpCount === 0;
}

function mapOf<Part extends { name: string }>(
  parts: readonly Part[],
  read: (part: Part) => Value | undefined,
): ValueMap {
  const entries = entriesOf(Object.fromEntries(parts.map((part) => [part.name, read(part)])));
  return Object.fromEntries(entries.filter(([, value]) => !isValueMap(value) || Object.keys(value).length > 0));
}

function subnetIdsOf(group: Group): Value | undefined {
  const { spec, servers } = group;
  if (spec.subnetIds && isTokenMap(spec.subnetIds)) return spec.subnetIds;
  if (!servers.every((server) => hasSubnetId(group, server))) return undefined;
  return mapOf(servers, (server) => server.subnetId ?? own(spec.subnetIds, server.name));
}

// An Elastic IP needs a public subnet, where only a public address reaches the AWS APIs.
function bootsInPublicSubnet({ spec, interfaces, running }: Group): boolean {
  if (spec.bootInterface.subnetIds) return false;
  const sharesSubnet = ({ name }: Interface): boolean =>
    running.some((server) => !own(server.interfaces, name)?.subnetId);
  return spec.network !== undefined || interfaces.some((part) => part.elasticIp && sharesSubnet(part));
}
