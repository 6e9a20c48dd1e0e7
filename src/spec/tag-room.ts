import { changeTagsFor, FAILURE_TAGS, MAX_TAGS, TAG } from "../protocol";
import { changesInPlace, type Group, own, type Server, targetsOf } from "./group";
import { portsOf } from "./ports";

/** How many tags of the user's fit on one kind of a server's resources, beside all that Berth may ever put there. */
export interface TagRoom {
  /** Such as `instance of server a`. */
  readonly of: string;
  /** Those that only this resource has. Each has a Name, if only Berth's. */
  readonly ownKeys: readonly string[];
  readonly room: number;
}

type Keys = readonly (string | false | undefined)[];

/** What an agent may write on its server's first interface. */
export function agentsTagsOf(group: Group): string[] {
  return [
    ...(group.lifecycle !== "instance"
      ? [...FAILURE_TAGS, TAG.unclean, ...(portsOf(group) ? [TAG.listening] : [])]
      : []),
    ...(changesInPlace(group) ? changeTagsFor(group.secrets.length) : []),
  ];
}

export function tagRoomsOf(group: Group, server: Server): TagRoom[] {
  const { lifecycle, interfaces, volumes, scripts } = group;
  const targets = targetsOf(group, server);
  const isScaled = lifecycle !== "instance";
  const roomOn = (of: string, ownTags: object | undefined, berths: Keys): TagRoom => ({
    of: `${of} of server ${server.name}`,
    ownKeys: Object.keys({ Name: "", ...ownTags }),
    room: MAX_TAGS - [TAG.group, TAG.server, ...berths].filter(Boolean).length,
  });
  const ofTargets = targets.map(({ name }) => name);

  const ofInterfaces = interfaces.flatMap(({ name, elasticIp, secondaryElasticIps }, index) => {
    const { tags, elasticIpTags } = own(server.interfaces, name) ?? {};
    const ofFirst = [TAG.peer, isScaled && TAG.timeouts, portsOf(group) && TAG.ports, ...agentsTagsOf(group)];
    return [
      roomOn(`interface ${name}`, tags, [
        ...[TAG.deployment, TAG.interface, TAG.deviceIndex, TAG.retired, elasticIp && TAG.public],
        secondaryElasticIps && TAG.elasticIps,
        ...(index === 0 ? ofFirst : []),
        ...targets.map((target) => isScaled && target.interface === name && target.name),
      ]),
      ...(elasticIp ? [roomOn(`Elastic IP of ${name}`, elasticIpTags, [TAG.interface])] : []),
    ];
  });
  const ofVolumes = volumes.map(({ name, snapshots, mountPoint }) =>
    roomOn(`volume ${name}`, own(server.volumes, name)?.tags, [
      ...[TAG.deployment, TAG.volume, TAG.retired, isScaled && TAG.used, mountPoint && TAG.filesystem],
      // Its scheduled snapshots copy its tags, and Data Lifecycle Manager adds one that counts.
      ...(snapshots ? [TAG.snapshots, "dlm:managed"] : []),
    ]),
  );
  const ofInstance = isScaled
    ? [TAG.revision]
    : [
        TAG.maxUnavailable,
        TAG.maintenance,
        TAG.shown,
        TAG.retired,
        TAG.timeouts,
        TAG.request,
        scripts["step-down"] && TAG.wanted,
        ...ofTargets,
      ];
  return [
    ...(isScaled ? [roomOn("Auto Scaling group", undefined, scalingGroupKeys(group, server))] : []),
    roomOn("instance", server.tags, [TAG.deployment, TAG.recycle, ...ofInstance]),
    roomOn("root disk", server.rootVolumeTags, []),
    ...ofInterfaces,
    ...ofVolumes,
  ];
}

function scalingGroupKeys({ spec }: Group, server: Server): Keys {
  return [
    ...[TAG.deployment, TAG.revision, TAG.maxUnavailable, TAG.rollback],
    ...[spec.standby && TAG.standby, own(spec.takeOverFrom, server.name) && TAG.takeOverFrom],
    ...[TAG.proven, TAG.claim, TAG.health, TAG.ignoreReady, TAG.maintenance, TAG.lock, TAG.revived],
    ...[TAG.request, spec.stepDown && TAG.build],
    ...(spec.standby === "running" ? [TAG.spare, TAG.alive] : []),
  ];
}
