import { stripVTControlCharacters } from "node:util";
import { GetConsoleOutputCommand } from "@aws-sdk/client-ec2";
import { type Aws, ignoring } from "../aws";
import { AGENT_STATES, type AgentState, CONSOLE } from "../protocol";

const TIME = String.raw`\d{4}-\d\d-\d\dT[\d:]{8}Z`;
const SENDER = CONSOLE.prefix.replace(":", "");
const STATE_LINE = new RegExp(String.raw`(${TIME}).*${SENDER}.*\b${CONSOLE.state}(${AGENT_STATES.join("|")})\b`, "g");

/** The console as plain text; empty while EC2 has none. */
export async function readConsole(aws: Aws, InstanceId: string): Promise<string> {
  const read = (Latest: boolean): Promise<string> =>
    aws.ec2.send(new GetConsoleOutputCommand({ InstanceId, Latest })).then((reply) => reply.Output ?? "");
  // Only a running Nitro instance has live output. The rest have a copy that EC2 takes every few minutes.
  const unavailable = ignoring(/^Unsupported|^Incorrect|NotFound$/);
  const output = (await read(true).catch(unavailable)) || (await read(false).catch(unavailable)) || "";
  return stripVTControlCharacters(Buffer.from(output, "base64").toString()).replace(/[^\P{Cc}\n\t]/gu, "");
}

/** The agent's last word since the instance was started. Lines from before a stop do not count. */
export function agentStateIn(text: string, started = new Date(0)): AgentState | undefined {
  const [, time = "", state] = [...text.matchAll(STATE_LINE)].at(-1) ?? [];
  // The line's time is cut to whole seconds.
  return Date.parse(time) + 1000 > started.getTime() ? (state as AgentState) : undefined;
}
