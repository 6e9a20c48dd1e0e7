import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { PROGRAMS } from "../../../src/agent";
import { type FakeServer, inventoryOf, NOW } from "../../status/inventory";
import { run, scratch } from "../../support";
import { replyTo } from "./fake-aws";

// The agent's functions, sourced into a shell whose calls to AWS are answered on loopback. Nothing boots or is changed.

const SETTINGS = `
  MODE=autoscaling GROUP=proxy DEPLOYMENT=d-1 SERVER=a LAUNCH_TIMEOUT=900 HEALTH_TIMEOUT=300 STOP_TIMEOUT=60 MIN_HEALTHY_SECONDS=30
  ALARM= HARD_FENCE= LIVE_FILES= STANDBY= KEEP_SECONDS= PEERS= SECRETS=() TARGETS=()
  declare -A FILES=([ready-check]=true) BASE64_FILES=()
  INTERFACES=('main eni-a 1 private')
  VOLUMES=('data vol-a /dev/sdf ext4 /data root:root defaults')`;

const STAND_INS = `
  unset EPOCHSECONDS; EPOCHSECONDS=${NOW / 1000}
  INSTANCE=i-self RUN_DIR=. STATE_DIR=.
  SESSION+=([region]=test [domain]=test [keys]='{"AccessKeyId": "a", "SecretAccessKey": "b", "Token": "c"}')
  refresh_keys() { :; }
  curl() { echo "curl was called" >&2; kill $$; }
  nap() { :; }
  metadata() { return 1; }
  uses_volumes() { return 1; }
  eval "really_$(declare -f call_aws)"
  call_aws() {
    [[ $2 == @(Describe|Get)* ]] || echo "\${*:2}" >&5
    really_call_aws "$@"
  }
  exec 5>&1`;

export interface Answer {
  passed: boolean;
  /** What the script printed, and a line for each call that changes something. */
  lines: string[];
  log: string;
}

/**
 * Runs a script as the agent of instance `i-self`, of server `a`, once it has surveyed this fleet. A file `ACTION.xml`,
 * given here or written by the script, takes the place of AWS's reply. `onCall` sees each call after the survey's four.
 */
export async function ask(
  servers: Record<string, FakeServer>,
  script: string,
  files: Record<string, string> = {},
  onCall?: (query: URLSearchParams) => void,
): Promise<Answer> {
  const folder = scratch({ agent: PROGRAMS.full.sent, ...files });
  const inventory = inventoryOf(servers);
  let calls = 0;
  const aws = createServer(async (request, response) => {
    const query = new URLSearchParams(await text(request));
    if (++calls > 4) onCall?.(query);
    const file = join(folder, `${query.get("Action")}.xml`);
    const reply = existsSync(file) ? readFileSync(file, "utf8") : replyTo(query, inventory);
    response.writeHead(reply.includes("<Code>") ? 400 : 200).end(reply);
  }).listen(0, "127.0.0.1");
  await once(aws, "listening");

  const endpoint = `unset \${!AWS_@}; export no_proxy='*' AWS_ENDPOINT_URL=http://127.0.0.1:${(aws.address() as AddressInfo).port}`;
  const program = `${endpoint}\n${SETTINGS}\n. ./agent\nset -u${STAND_INS}\nsurvey || exit 9\n${script}`;
  const { code, stdout, stderr } = await run("bash", ["--norc", "-c", program], folder).finally(() => aws.close());
  if ((code !== 0 && code !== 1) || /unbound variable|not found/.test(stderr)) throw new Error(`${code}: ${stderr}`);
  return { passed: code === 0, lines: stdout.split("\n").filter(Boolean), log: stderr };
}
