import { AGENT_STATES, type AgentState } from "./console";

// AWS Config bills each change of a tag. So a tag holds an agent's state and is written only when that changes, and the
// agent shows elsewhere that it lives: on its console or, if it cannot read its own word back there, in a metric.

/** An agent that watches its server gives a sign of life this often. */
export const REPORT_SECONDS = 60;
/** A report or a sign of life that is older says nothing of the present. It allows for a lost one, and for clocks that differ. */
export const SILENCE_SECONDS = 150;

/** Its value is 1 while the server is up, and 0 otherwise. It has a resolution of one second. */
export const METRIC = {
  namespace: "Berth",
  name: "IdentityHeld",
  // The names of its three dimensions.
  group: "Group",
  server: "Server",
  deployment: "Deployment",
} as const;

/** The value of the tag `TAG.health`: `<instance id> <state> <epoch second>`. */
export interface HealthReport {
  readonly instanceId: string;
  readonly state: AgentState;
  readonly at: Date;
}

export function readHealthReport(tag: string | undefined): HealthReport | undefined {
  const [instanceId = "", word, seconds] = tag?.split(" ") ?? [];
  const state = AGENT_STATES.find((known) => known === word);
  return state && { instanceId, state, at: new Date(Number(seconds) * 1000) };
}
