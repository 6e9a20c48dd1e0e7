import { stripVTControlCharacters } from "node:util";
import { GetConsoleOutputCommand } from "@aws-sdk/client-ec2";
import { type Aws, ignoring } from "../aws";
import { AGENT_STATES, type AgentState, CONSOLE, type Failure } from "../protocol";
import type { ConsoleKind } from "./model";

const TIME = String.raw`\d{4}-\d\d-\d\dT[\d:]{8}Z`;
const SENDER = CONSOLE.prefix.replace(":", "");
const STATE = String.raw`\b${CONSOLE.state}(${AGENT_STATES.join("|")})\b( ${CONSOLE.repeats}\d+)?(?: ${CONSOLE.ports}(.*))?`;
const STATE_LINE = new RegExp(`(${TIME}).*${SENDER}.*${STATE}`, "g");
const FAILURE_LINE = new RegExp(`(${TIME}) ${CONSOLE.prefix} (${CONSOLE.failure}.*)`, "g");
const REPEATED: readonly AgentState[] = ["ready", "healthy", "unhealthy"];

export interface ConsoleOutput {
  /** Plain; empty while EC2 has none. */
  readonly text: string;
  /** Otherwise it is a copy, of any age. */
  readonly live: boolean;
}

/** An agent's last word. */
export interface Report {
  readonly state: AgentState;
  readonly at: Date;
  /** The agent would have repeated it, and we would have seen that. So its age says whether the agent still runs. */
  readonly expires: boolean;
  /** Such as `tcp/80`. Only a server without a health check tells them. */
  readonly ports?: readonly string[];
}

export async function readConsole(aws: Aws, InstanceId: string): Promise<ConsoleOutput> {
  const read = (Latest: boolean): Promise<string> =>
    aws.ec2.send(new GetConsoleOutputCommand({ InstanceId, Latest })).then((reply) => reply.Output ?? "");
  // Only a running Nitro instance has live output. The rest have a copy that EC2 takes every few minutes.
  const unavailable = ignoring(/^Unsupported|^Incorrect|NotFound$/);
  const latest = await read(true).catch(unavailable);
  const output = latest || (await read(false).catch(unavailable)) || "";
  const text = stripVTControlCharacters(Buffer.from(output, "base64").toString()).replace(/[^\P{Cc}\n\t]/gu, "");
  return { text, live: !!latest };
}

export function kindOf({ text, live }: ConsoleOutput): ConsoleKind {
  if (!text.trim()) return "empty";
  return live ? "live" : "copy";
}

/** The last time that the agent gave up, with the journal that it printed then. */
export function failureIn({ text }: ConsoleOutput, instanceId: string): Failure | undefined {
  const last = [...text.matchAll(FAILURE_LINE)].at(-1);
  if (!last) return undefined;
  const [, time = "", cause = ""] = last;
  const journal = text
    .slice(last.index)
    .split("\n")
    .filter((line) => line.includes(CONSOLE.journal))
    .map((line) => line.slice(line.indexOf(CONSOLE.journal) + CONSOLE.journal.length));
  return { instanceId, at: new Date(time).toJSON() ?? time, cause, journal };
}

/** The agent's last word since the instance was started. Lines from before a stop do not count. */
export function reportIn({ text, live }: ConsoleOutput, started = new Date(0)): Report | undefined {
  const [, time = "", word, repeats, ports] = [...text.matchAll(STATE_LINE)].at(-1) ?? [];
  const state = AGENT_STATES.find((known) => known === word);
  const at = new Date(time);
  // The line's time is cut to whole seconds.
  if (!state || !(at.getTime() + 1000 > started.getTime())) return undefined;
  return { state, at, expires: live && !!repeats && REPEATED.includes(state), ports: ports?.trim().split(" ") };
}

/** The time of the agent's last sign of life. */
export function lastRepeatIn({ text }: ConsoleOutput): Date | undefined {
  const [, time] = [...text.matchAll(STATE_LINE)].findLast(([, , , repeats]) => repeats) ?? [];
  return time ? new Date(time) : undefined;
}
