import { agentOf, placeRowsOf, PROGRAMS, settingsOf, usesLoader } from "../agent";
import { inputsOf } from "../constructs";
import { launchValuesOf } from "../protocol";
import { type Group, isHeldAtLaunch, own, type Server, subnetOf, type Volume } from "../spec";
import { hashOf } from "./manifest";

/** By running server: a hash of its launch inputs, as far as the spec knows them. */
export function launchesOf(group: Group): Record<string, string> {
  const { spec, lifecycle } = group;
  const shared = hashOfData(sharedUserData(group));
  const bootPublicIp = lifecycle === "handover" ? inputsOf(group).boot_public_ip.value : undefined;
  const launchOf = (server: Server): string => {
    const inputs = launchValuesOf<unknown>(spec, {
      image: server.amiId ?? spec.amiId ?? spec.amiSsmParameter,
      instance_type: server.instanceType ?? spec.instanceType,
      // A pinned one is among the interfaces in the user data.
      eth0:
        lifecycle === "handover"
          ? (own(spec.bootInterface.subnetIds, server.name) ?? subnetOf(group, server))
          : undefined,
      user_data: [shared, serverUserData(group, server)],
      instance_profile: spec.instanceProfile,
      security_group: spec.createSecurityGroup,
      boot_public_ip: bootPublicIp,
      egress_interface: group.egress,
      min_healthy: group.minHealthySeconds,
    });
    return hashOfData(Object.fromEntries(inputs.map(({ name, value }) => [name, value]))).slice(0, 12);
  };
  return Object.fromEntries(group.running.map((server) => [server.name, launchOf(server)]));
}

function sharedUserData(group: Group): unknown[] {
  const { spec, lifecycle, scripts, targets } = group;
  const always = [
    agentOf(group).sent,
    scripts,
    usesLoader(group) && PROGRAMS.loader.sent,
    placeRowsOf(group),
    group.files.map(({ content }) => hashOf(content)),
    group.secrets.map(({ service, id }) => [service, id]),
    settingsOf(group),
  ];
  if (lifecycle === "instance" || targets.length === 0) return always;
  const registrations = targets.map((it) => [
    own(spec.targetGroupArns, it.name),
    it.port,
    it.type === "ip" && it.interface,
  ]);
  return [always, registrations];
}

/** Only the ids that the spec gives are here. Whether one of the module's own parts gets a new id depends on its past. */
function serverUserData(group: Group, server: Server): unknown[] {
  const { spec, lifecycle, interfaces, volumes } = group;
  const depthOf = ({ mountPoint }: Volume): number => mountPoint?.split("/").length ?? 0;
  const inMountOrder = volumes.toSorted((left, right) => depthOf(left) - depthOf(right));
  return [
    { ...spec.environment, ...server.environment },
    inMountOrder.map(({ name, deviceName, filesystem, mountPoint, owner, mountOptions }) => [
      [name, own(server.volumes, name)?.restoreFrom ?? own(server.volumes, name)?.id, deviceName],
      [filesystem, mountPoint, owner, mountOptions],
    ]),
    interfaces
      .filter((part) => isHeldAtLaunch(group, part))
      .map(({ name, deviceIndex, elasticIp }) => [
        [name, own(server.interfaces, name)?.id, deviceIndex],
        lifecycle !== "instance" && elasticIp,
      ]),
  ];
}

/** As in Terraform, the order of a map's keys does not count. */
function hashOfData(data: unknown): string {
  const sorted = (_key: string, value: unknown): unknown =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([left], [right]) => (left < right ? -1 : 1)))
      : value;
  return hashOf(JSON.stringify(data, sorted));
}
