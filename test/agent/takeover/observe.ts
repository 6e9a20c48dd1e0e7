import type { Call, Fault, Lab } from "../../lab";

/** Shows each such call to `see` before it takes effect, by way of a fault that never hits. */
export function observe(lab: Lab, calls: Pick<Fault, "action" | "caller">, see: (call: Call) => unknown): void {
  const when = (call: Call): boolean => {
    see(call);
    return false;
  };
  lab.inject({ ...calls, kind: "unreachable", when });
}

/** A call by which an agent only says how its server is. */
export function isReport({ action, params }: Call): boolean {
  if (action === "CreateTags") return params.Tag[0].Key.startsWith("berth:state:failure:");
  return action === "PutMetricData" || (action === "CreateOrUpdateTags" && params.Tags[0].Key === "berth:state:health");
}
