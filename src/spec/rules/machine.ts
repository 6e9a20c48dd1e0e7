import type { Group } from "../group";
import type { Problem } from "../problems";
import { pathOf } from "./rule";

// AWS allows 50 tags on a resource. Berth puts up to this many on an interface, and one more for each target.
const MAX_TAGS = 50 - 10;

export function* machineRules({ spec, servers, targets, createsFirst }: Group): Iterable<Problem> {
  const problem = (key: string, message: string): Problem => ({ path: key.split("."), message });

  if (spec.amiId && spec.amiSsmParameter)
    yield problem("amiSsmParameter", "The image is given twice. Keep this or amiId.");
  if (spec.instanceProfile && !spec.role)
    yield problem("instanceProfile", "Name the role in this profile too, with role.");
  if (spec.recovery && spec.mode === "autoscaling") {
    yield problem("recovery", "In autoscaling mode a failed instance is replaced. Remove this, or use mode: instance.");
  }
  if (spec.recovery && spec.spot) yield problem("recovery", "AWS cannot recover a Spot instance. Remove this or spot.");

  if (spec.adoptedImageGone && spec.mode === "autoscaling") {
    yield problem(
      "adoptedImageGone",
      "Only instance mode imports instances. Remove this, and name an image that exists.",
    );
  }
  if (["st1", "sc1"].includes(spec.rootVolume.type)) {
    yield problem("rootVolume.type", `An instance cannot boot from ${spec.rootVolume.type}. Use gp3.`);
  }

  const needsOverlap = "This needs autoscaling mode without a pinned eth0, where two instances can overlap.";
  if (spec.takeOverFrom && !createsFirst)
    yield problem("takeOverFrom", `${needsOverlap} Remove it, or change the mode.`);
  if (spec.rollout.rollback && !createsFirst)
    yield problem("rollout.rollback", `${needsOverlap} Remove it, or change the mode.`);

  const room = MAX_TAGS - targets.length;
  if (Object.keys(spec.tags).length > room) {
    yield problem("tags", `AWS allows 50 tags and Berth needs some. Use at most ${room}.`);
  }
  for (const server of servers) {
    const ownTags = [
      ...[server.tags, server.rootVolumeTags],
      ...Object.values(server.interfaces).flatMap(({ tags, elasticIpTags }) => [tags, elasticIpTags]),
      ...Object.values(server.volumes).map(({ tags }) => tags),
    ];
    if (ownTags.some((tags) => tags && Object.keys({ ...spec.tags, ...tags }).length > room)) {
      const message = `AWS allows 50 tags and Berth needs some. Use at most ${room} on a part, with the group's.`;
      yield { path: pathOf(server), message };
    }
  }

  for (const key of ["healthCheck", "readyCheck"] as const) {
    const check = spec[key];
    const kinds = [check?.command, check?.tcp, check?.http].filter((kind) => kind !== undefined);
    if (check && kinds.length !== 1) {
      const hint = kinds.length > 1 ? " Under extends, set the other to null." : "";
      yield problem(key, `A check is of one kind. Give one of command, tcp and http.${hint}`);
    }
    if (check?.path && check.http === undefined)
      yield problem(`${key}.path`, "Only http has a path. Add http: <port>.");
  }
}
