import {
  ACCEPTED_RECORD,
  ALL_SERVERS,
  CONSOLE,
  FAILURE_RECORD,
  FILES,
  HOOK,
  METRIC,
  NOTICE,
  PULSE_PORT,
  REPORT_SECONDS,
  ROLLBACK,
  SECONDS,
  SILENCE_SECONDS,
  TAG,
} from "../protocol";

/** Goes up with each release that changes what the programs do, and so replaces every server. */
export const AGENT_VERSION = 3;

const WORDS: Record<string, Record<string, string | number>> = {
  agent: { version: AGENT_VERSION },
  console: CONSOLE,
  metric: METRIC,
  hook: HOOK,
  tag: TAG,
  failure: FAILURE_RECORD,
  accepted: ACCEPTED_RECORD,
  notice: NOTICE,
  files: FILES,
  rollback: ROLLBACK,
  budget: { all: ALL_SERVERS },
  port: { pulse: PULSE_PORT },
  seconds: { report: REPORT_SECONDS, silence: SILENCE_SECONDS, ...SECONDS },
};

/** Spells out each `${PROTOCOL[kind.name]}`: the words that the agent shares with the module and the commands. */
export function withProtocol(script: string): string {
  return script.replace(/\$\{PROTOCOL\[(\w+)\.(\w+)\]\}/g, (reference, kind: string, name: string) => {
    const word = WORDS[kind]?.[name];
    if (word === undefined) throw new Error(`The agent names ${reference}, which the protocol lacks.`);
    return String(word);
  });
}
