import { agentOf } from "../agent";
import { UserError } from "../errors";
import { type Group, own, type Server, subnetNameOf } from "../spec";
import { hashOf, type Manifest } from "./manifest";

// What generating again will do to a running group, as far as the spec can tell. Only a plan knows the variables.

type Facts = Pick<Manifest, "mode" | "launches" | "identities">;

export function factsOf(group: Group): Facts {
  const shared = hashOf(JSON.stringify(sharedLaunchSettings(group)));
  const launchOf = (server: Server): string =>
    hashOf(shared + JSON.stringify(launchSettings(group, server))).slice(0, 12);
  return {
    mode: group.spec.mode,
    launches: Object.fromEntries(group.running.map((server) => [server.name, launchOf(server)])),
    identities: group.servers.flatMap((server) => identitiesOf(group, server)),
  };
}

/** Running servers that the next apply replaces or restarts. */
export function replacedServers(before: Facts, after: Facts): string[] {
  return Object.keys(after.launches).filter(
    (name) => (own(before.launches, name) ?? after.launches[name]) !== after.launches[name],
  );
}

export function refuseLosses(before: Facts, after: Facts, allowDestroy: boolean): void {
  const running = Object.keys(after.launches).filter((name) => own(before.launches, name));
  if (before.mode !== after.mode && running.length > 0 && !allowDestroy) {
    throw new UserError(
      `Switching from ${before.mode} to ${after.mode} mode in one apply would let two instances fight over ` +
        `${running.join(", ")}. Move the servers to retired, generate and apply; then switch the mode and bring them ` +
        "back. If the module was never applied, add --allow-destroy.",
    );
  }
  const kept = new Set(after.identities);
  const lost = before.identities.filter((identity) => !kept.has(identity));
  if (lost.length > 0 && !allowDestroy) {
    throw new UserError(
      `The next apply would destroy these for good, since their protection goes with them:\n  ${lost.join("\n  ")}\n` +
        "To keep a server's addresses and volumes, list it under retired. To let them go, add --allow-destroy.",
    );
  }
}

function identitiesOf({ interfaces, volumes }: Group, server: Server): string[] {
  const ownInterfaces = interfaces.filter(({ name }) => !own(server.interfaces, name)?.id);
  return [
    ...ownInterfaces.map(({ name }) => `interface ${name}`),
    ...ownInterfaces.flatMap(({ name, elasticIp }) => (elasticIp ? [`Elastic IP of ${name}`] : [])),
    ...volumes.flatMap(({ name }) => (own(server.volumes, name)?.id ? [] : [`volume ${name}`])),
  ].map((part) => `server ${server.name}: ${part}`);
}

function sharedLaunchSettings(group: Group): unknown[] {
  const { spec, scripts, volumes, targets } = group;
  const { sizeGib, type, iops, throughput, deviceName, ...rootKey } = spec.rootVolume;
  const { launchTimeoutSeconds, healthTimeoutSeconds } = spec.rollout;
  const always = [
    [agentOf(group).sent, scripts, launchTimeoutSeconds, healthTimeoutSeconds, spec.egressInterface],
    [spec.name, spec.keyName, spec.spot, spec.placementGroup, spec.tenancy, rootKey, spec.network?.cidr],
    volumes.map((it) => [it.name, it.deviceName, it.filesystem, it.mountPoint, it.owner, it.mountOptions]),
  ];
  if (spec.mode === "instance") return always;
  // An instance takes these in place, where an Auto Scaling group needs a new one.
  const registrations = targets.length > 0 ? [targets, spec.targetGroupArns, spec.drainSeconds] : [];
  const machine = [
    spec.metadataTokens,
    spec.metadataHopLimit,
    spec.detailedMonitoring,
    spec.role,
    spec.instanceProfile,
    spec.createSecurityGroup,
  ];
  return [always, registrations, machine, [sizeGib, type, iops, throughput]];
}

function launchSettings(group: Group, server: Server): unknown[] {
  const { spec } = group;
  const atLaunch = group.interfaces.filter(({ deviceIndex }) => spec.mode === "autoscaling" || deviceIndex === 0);
  return [
    server.amiId ?? spec.amiId ?? spec.amiSsmParameter,
    server.instanceType ?? spec.instanceType,
    server.subnetId ??
      own(spec.subnetIds, server.name) ??
      own(spec.network?.subnets, subnetNameOf(group, server) ?? ""),
    own(spec.bootInterface.subnetIds, server.name),
    Object.entries({ ...spec.environment, ...server.environment }).sort(),
    group.volumes.map(({ name }) => [own(server.volumes, name)?.id, own(server.volumes, name)?.snapshotId]),
    atLaunch.map(({ name, deviceIndex, elasticIp }) => {
      const { id, subnetId, privateIp } = own(server.interfaces, name) ?? {};
      return [name, deviceIndex, spec.mode === "autoscaling" && elasticIp, id, subnetId, privateIp];
    }),
  ];
}
