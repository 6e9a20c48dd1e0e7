import type { Call, Fault, Lab } from "../../lab";

/** Shows each such call to `see` before it takes effect, by way of a fault that never hits. */
export function observe(lab: Lab, calls: Pick<Fault, "action" | "caller">, see: (call: Call) => unknown): void {
  const when = (call: Call): boolean => {
    see(call);
    return false;
  };
  lab.inject({ ...calls, kind: "unreachable", when });
}
