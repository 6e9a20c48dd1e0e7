import { agentOf, liveRowOf, placeRowsOf, PROGRAMS, settingsOf, usesLoader } from "../agent";
import { inputsOf } from "../constructs";
import { keyOfScript, keyOfSetting, launchValuesOf } from "../protocol";
import { fixedFilesOf, type Group, isHeldAtLaunch, own, type Server, subnetOf, targetsOf, type Volume } from "../spec";
import { hashOf } from "./manifest";

/** Hashes, by the key or the file that each is of. */
export type Ingredients = Record<string, string>;

/** What launches the servers, as far as the spec knows it. */
export interface Launches {
  /** By running server: a hash of it all. */
  readonly launches: Record<string, string>;
  /** What the servers share stands under `*`. */
  readonly ingredients: Record<string, Ingredients>;
}

export const SHARED = "*";

const DERIVED_KEYS: Partial<Record<string, string>> = {
  image: "the image",
  instance_type: "instanceType",
  eth0: "the subnet",
  instance_profile: "instanceProfile",
  security_group: "createSecurityGroup",
  boot_public_ip: "bootInterface",
};

export function launchesOf(group: Group): Launches {
  const shared = hashEach(sharedInputs(group));
  const sharedHash = hashOfData(shared);
  const bootPublicIp = group.lifecycle === "handover" ? inputsOf(group).boot_public_ip.value : undefined;
  const servers = group.running.map((it) => [it.name, hashEach(serverInputs(group, it, bootPublicIp))] as const);
  return {
    launches: Object.fromEntries(servers.map(([name, hashes]) => [name, hashOfData([sharedHash, hashes])])),
    ingredients: { [SHARED]: shared, ...Object.fromEntries(servers) },
  };
}

/** By what a change takes and the path, as in `reload for /etc/haproxy/allow.list`. */
export function liveFilesOf({ liveFiles }: Group): Ingredients {
  return hashEach(liveFiles.map((it) => [`${it.onChange} for ${it.path}`, [liveRowOf(it), hashOf(it.content)]]));
}

type Input = readonly [name: string, value: unknown];

function sharedInputs(group: Group): Input[] {
  const { scripts } = group;
  const settings = {
    ...settingsOf(group),
    VERSION: [agentOf(group).sent, usesLoader(group) && PROGRAMS.loader.sent],
    PLACES: placeRowsOf(group),
    SECRETS: group.secrets.map(({ service, id }) => [service, id]),
  };
  return [
    ...Object.entries(settings).map(([variable, value]): Input => [keyOfSetting(variable) ?? variable, value]),
    ...Object.entries(scripts).map(([name, script]): Input => [keyOfScript(name), script]),
    ...fixedFilesOf(group).map(({ path, content }): Input => [`file ${path}`, hashOf(content)]),
  ];
}

/** Only the ids that the spec gives are here. Whether one of the module's own parts gets a new id depends on its past. */
function serverInputs(group: Group, server: Server, bootPublicIp: unknown): Input[] {
  const { spec, lifecycle, interfaces, volumes } = group;
  const inputs = launchValuesOf<unknown>(spec, {
    image: server.amiId ?? spec.amiId ?? spec.amiSsmParameter,
    instance_type: server.instanceType ?? spec.instanceType,
    // A pinned one is among the interfaces.
    eth0:
      lifecycle === "handover"
        ? (own(spec.bootInterface.subnetIds, server.name) ?? subnetOf(group, server))
        : undefined,
    instance_profile: spec.instanceProfile,
    security_group: spec.createSecurityGroup,
    boot_public_ip: bootPublicIp,
    // These have names of their own, here or among what the servers share.
    user_data: undefined,
    egress_interface: undefined,
    min_healthy: undefined,
  });
  const depthOf = ({ mountPoint }: Volume): number => mountPoint?.split("/").length ?? 0;
  const mounts = volumes
    .toSorted((left, right) => depthOf(left) - depthOf(right))
    .map(({ name, deviceName, filesystem, mountPoint, owner, mountOptions }) => [
      [name, own(server.volumes, name)?.restoreFrom ?? own(server.volumes, name)?.id, deviceName],
      [filesystem, mountPoint, owner, mountOptions],
    ]);
  const links = interfaces
    .filter((part) => isHeldAtLaunch(group, part))
    .map(({ name, deviceIndex, elasticIp }) => [
      [name, own(server.interfaces, name)?.id, deviceIndex],
      lifecycle !== "instance" && elasticIp,
    ]);
  const registrations = (lifecycle === "instance" ? [] : targetsOf(group, server)).map((it) => [
    own(spec.targetGroupArns, it.name),
    it.port,
    it.type === "ip" && it.interface,
  ]);
  return [
    ...inputs.map(({ name, key, value }): Input => [key ?? DERIVED_KEYS[name] ?? name, value]),
    ["environment", { ...spec.environment, ...server.environment }],
    ["volumes", mounts],
    ["interfaces", links],
    ["targets", registrations],
  ];
}

function hashEach(inputs: readonly Input[]): Ingredients {
  return Object.fromEntries(inputs.map(([name, value]) => [name, hashOfData(value)]));
}

/** As in Terraform, the order of a map's keys does not count. */
function hashOfData(data: unknown): string {
  const sorted = (_key: string, value: unknown): unknown =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([left], [right]) => (left < right ? -1 : 1)))
      : value;
  return hashOf(JSON.stringify(data, sorted)).slice(0, 12);
}
