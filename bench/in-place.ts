/** One more line in HAProxy's allow-list, on three servers under load: by a reload, and by replacing them. */
import { setTimeout as sleep } from "node:timers/promises";
import which from "which";
import type { Spec } from "../src";
import { Deployment, SERVICE, type Site } from "../test/roll/deployment";
import { DEFAULTS, measureEach, PATIENCE_MS, printTable } from "./aws-pace";

const WAYS = ["reload", "replace"] as const;
const PORT = SERVICE.healthCheck.http;
const REQUEST_MS = 50;

const CONFIG = `defaults
  mode http
  timeout client 5s
  timeout connect 5s
  timeout server 5s
frontend web
  bind :${PORT}
  http-request deny unless { src -f /etc/haproxy/allow.list }
  default_backend local
backend local
  server local 127.0.0.1:${PORT + 1}
`;

function filesOf(onChange: (typeof WAYS)[number], ...lines: string[]): Spec["files"] {
  const content = ["127.0.0.1", "203.0.113.0/24", "10.0.0.0/8", ...lines, ""].join("\n");
  return { "/etc/haproxy/haproxy.cfg": { content: CONFIG }, "/etc/haproxy/allow.list": { content, onChange } };
}

function deploy(site: Site, way: (typeof WAYS)[number], name: string): Promise<Deployment> {
  return Deployment.create(site, {
    ...DEFAULTS,
    name,
    files: filesOf(way),
    validate: "haproxy -c -f /etc/haproxy/haproxy.cfg",
    start: `serve ${PORT + 1} /\nhaproxy -W -D -p /run/haproxy.pid -f /etc/haproxy/haproxy.cfg`,
    stop: "kill $(</run/haproxy.pid)\nserve stop",
    reload: way === "reload" ? "kill -USR2 $(</run/haproxy.pid)" : undefined,
  });
}

async function change(group: Deployment, way: (typeof WAYS)[number]) {
  const { lab, guests } = group.site;
  const pinned = lab.interfaces(group.tagsOf()).filter(({ tags }) => tags["berth:interface"]);
  const replies: Promise<boolean>[] = [];
  const load = setInterval(() => {
    const [address] = pinned[replies.length % pinned.length]!.privateIps;
    replies.push(guests.client.get(address!, PORT, "/", 5000).then((reply) => reply?.status === 200));
  }, REQUEST_MS);

  group.generate({ files: filesOf(way, "192.0.2.7") });
  const began = Date.now();
  await group.tf.apply({ timeoutMs: PATIENCE_MS });
  const seconds = (Date.now() - began) / 1000;
  await sleep(1000);
  clearInterval(load);
  return { seconds, sent: replies.length, failed: (await Promise.all(replies)).filter((isOk) => !isOk).length };
}

async function main(): Promise<void> {
  if (!which.sync("haproxy", { nothrow: true })) throw new Error("This needs HAProxy. Run: apt-get install haproxy");
  const results = await measureEach(WAYS, deploy, change);
  const baseline = results.at(-1)!.seconds;
  printTable(
    ["`onChange`", "The apply", "÷ `replace` (target 0.5)", "Requests that failed"],
    results.map(({ seconds, sent, failed }, index) => [
      `\`${WAYS[index]}\``,
      `${seconds.toFixed(0)} s`,
      (seconds / baseline).toFixed(2),
      `${failed} of ${sent}`,
    ]),
  );
}

void main();
