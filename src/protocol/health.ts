import { AGENT_STATES, type AgentState } from "./console";

/** An agent that watches its server reports each change of state, and repeats a state that lasts this often. */
export const REPORT_SECONDS = 60;
/** A report that is older says nothing of the present. It allows for one lost report, and for clocks that differ. */
export const SILENCE_SECONDS = 150;

/** The value of the tag `TAG.health`: `<instance id> <state> <epoch second>`. */
export interface HealthReport {
  readonly instanceId: string;
  readonly state: AgentState;
  readonly at: Date;
}

/** Undefined for an Auto Scaling group of Berth 0.1.0, whose agent reports nothing. */
export function readHealthReport(tag: string | undefined): HealthReport | undefined {
  const [instanceId = "", word, seconds] = tag?.split(" ") ?? [];
  const state = AGENT_STATES.find((known) => known === word);
  return state && { instanceId, state, at: new Date(Number(seconds) * 1000) };
}
