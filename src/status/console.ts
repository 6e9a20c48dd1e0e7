import { stripVTControlCharacters } from "node:util";
import { GetConsoleOutputCommand } from "@aws-sdk/client-ec2";
import { type Aws, ignoring } from "../aws";
import {
  AGENT_STATES,
  type AgentState,
  CONSOLE,
  type Failure,
  readAnswer,
  type Answer,
  readRemarks,
  type Remarks,
} from "../protocol";
import type { ConsoleKind } from "./model";

const TIME = String.raw`\d{4}-\d\d-\d\dT[\d:]{8}Z`;
const SENDER = CONSOLE.prefix.replace(":", "");
const STATE = String.raw`\b${CONSOLE.state}(${AGENT_STATES.join("|")})\b( ${CONSOLE.repeats}\d+)?(.*)`;
const STATE_LINE = new RegExp(`(${TIME}).*?${SENDER}.*?${STATE}`, "g");
const FAILURE_LINE = new RegExp(`(${TIME}) ${CONSOLE.prefix} (${CONSOLE.failure}.*)`, "g");
const ANSWER_LINE = new RegExp(`${TIME} ${CONSOLE.prefix} ${CONSOLE.answer}(.*)`, "g");
const REPEATED: readonly AgentState[] = ["ready", "healthy", "unhealthy"];

export interface ConsoleOutput {
  /** Plain; empty while EC2 has none. */
  readonly text: string;
  /** Otherwise it is a copy, of any age. */
  readonly live: boolean;
}

/** An agent's last word. */
export interface Report extends Remarks {
  readonly state: AgentState;
  readonly at: Date;
  /** The agent would have repeated it, and we would have seen that. So its age says whether the agent still runs. */
  readonly expires: boolean;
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
  const [, time = "", word, repeats, remarks = ""] = [...text.matchAll(STATE_LINE)].at(-1) ?? [];
  const state = AGENT_STATES.find((known) => known === word);
  const at = new Date(time);
  // The line's time is cut to whole seconds.
  if (!state || !(at.getTime() + 1000 > started.getTime())) return undefined;
  return { state, at, expires: live && !!repeats && REPEATED.includes(state), ...readRemarks(remarks) };
}

/** The time of the agent's last sign of life. */
export function lastRepeatIn({ text }: ConsoleOutput): Date | undefined {
  const [, time] = [...text.matchAll(STATE_LINE)].findLast(([, , , repeats]) => repeats) ?? [];
  return time ? new Date(time) : undefined;
}

export function answerIn({ text }: ConsoleOutput): Answer | undefined {
  return readAnswer([...text.matchAll(ANSWER_LINE)].at(-1)?.[1]);
}

/** The time of the agent's last start. */
export function lastStartIn({ text }: ConsoleOutput): string | undefined {
  return [...text.matchAll(STATE_LINE)].findLast(([, , state, repeats]) => state === "starting" && !repeats)?.[1];
}

/** At a shutdown systemd stops the service too, so a script that merely fails says nothing against it. */
export function uncleanShutdownIn({ text }: ConsoleOutput): string | undefined {
  const [, shutdown = ""] = new RegExp(`^[^]*${CONSOLE.prefix} step stop\\b([^]*)`).exec(text) ?? [];
  if (new RegExp(`${CONSOLE.stopped} (124|137)`).test(shutdown)) return "the stop script did not end in time";
  return shutdown.includes(CONSOLE.busy) ? "a volume could not be unmounted" : undefined;
}
