import type { Group } from "../group";
import type { Problem } from "../problems";

export function* machineRules({ spec, createsFirst }: Group): Iterable<Problem> {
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
