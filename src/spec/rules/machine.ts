import type { Group } from "../group";
import type { Problem } from "../problems";

export function* machineRules({ spec }: Group): Iterable<Problem> {
  const problem = (key: string, message: string): Problem => ({ path: key.split("."), message });

  if (spec.amiId && spec.amiSsmParameter)
    yield problem("amiSsmParameter", "The image is given twice. Keep this or amiId.");
  if (spec.instanceProfile && !spec.role)
    yield problem("instanceProfile", "Name the role in this profile too, with role.");
  if (spec.recovery && spec.spot) yield problem("recovery", "AWS cannot recover a Spot instance. Remove this or spot.");

  if (["st1", "sc1"].includes(spec.rootVolume.type)) {
    yield problem("rootVolume.type", `An instance cannot boot from ${spec.rootVolume.type}. Use gp3.`);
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
