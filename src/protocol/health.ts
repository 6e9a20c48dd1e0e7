import { AGENT_STATES, type AgentState, CONSOLE } from "./console";
import { type Request, REQUESTS } from "./requests";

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

/** What follows the state in a report, on a console or in a tag. */
export interface Remarks {
  /** Such as `tcp/80`. Only a server in instance mode without a health check tells them. */
  readonly ports?: readonly string[];
  readonly takes?: readonly Request[];
  readonly trouble?: Trouble;
}

export interface Trouble {
  /** Such as `the health check fails: Connection refused`. */
  readonly text: string;
  readonly since: string;
}

/** Bash puts a script's path before its complaints. */
export const withoutScriptPaths = (text: string): string =>
  text.replace(/\/var\/lib\/berth\/[\w-]+: (line \d+: )?/g, "");

export function readRemarks(text: string): Remarks {
  const [, words = "", second, trouble = ""] =
    new RegExp(`^(.*?)(?: ?${CONSOLE.since}(\\d{1,11}) (.*))?$`).exec(text) ?? [];
  const listOf = (key: string): string[] | undefined => new RegExp(`${key}(\\S*)`).exec(words)?.[1]?.split(",");
  // A server wrote this, and a terminal will show it.
  const shown = withoutScriptPaths(trouble.replace(/\p{Cc}/gu, " "));
  return {
    ports: listOf(CONSOLE.ports),
    takes: REQUESTS.filter((request) => listOf(CONSOLE.takes)?.includes(request)),
    trouble: second ? { text: shown.trim(), since: new Date(Number(second) * 1000).toISOString() } : undefined,
  };
}

/** The value of the tag `TAG.health`: `<instance id> <state> <epoch second> <remarks>`. */
export interface HealthReport extends Remarks {
  readonly instanceId: string;
  readonly state: AgentState;
  readonly at: Date;
}

export function readHealthReport(tag: string | undefined): HealthReport | undefined {
  const [instanceId = "", word, seconds, ...remarks] = tag?.split(" ") ?? [];
  const state = AGENT_STATES.find((known) => known === word);
  return state && { instanceId, state, at: new Date(Number(seconds) * 1000), ...readRemarks(remarks.join(" ")) };
}
