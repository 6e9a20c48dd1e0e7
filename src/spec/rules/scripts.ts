import { keyOfScript } from "../../protocol";
import type { Group } from "../group";
import type { Problem } from "../problems";
import { syntaxFaultOf } from "../syntax";

const FOR_BASH = /^(?!#!)|^#! *\S*\/(env +)?bash\b/;

/** A destroy-first server would find such a fault only once its predecessor is gone. */
export function* scriptRules({ scripts }: Group): Iterable<Problem> {
  for (const [name, script] of Object.entries(scripts)) {
    const fault = name !== "cloud-config" && FOR_BASH.test(script) && syntaxFaultOf(script);
    if (!fault) continue;
    const fix = "Correct it, or name another interpreter in a #! line.";
    yield { path: [keyOfScript(name)], message: `Bash cannot read this script, at ${fault}. ${fix}` };
  }
}
