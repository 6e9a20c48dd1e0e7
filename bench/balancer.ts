/** What a load balancer's clients see while two servers are replaced, with AWS's published times. */
import { PROFILES } from "../test/lab/timing";
import { Deployment, type Site, TARGET, VOLUME } from "../test/roll/deployment";
import { DEFAULTS, measureEach, PATIENCE_MS, printTable } from "./aws-pace";
import { balance } from "./traffic";

const DRAIN_SECONDS = 30;
const LIMIT_SECONDS = DRAIN_SECONDS + PROFILES.aws.timing.registration / 1000;
const PROTOCOLS = ["TCP", "HTTP"] as const;
type Protocol = (typeof PROTOCOLS)[number];

function deploy(site: Site, protocol: Protocol, name: string): Promise<Deployment> {
  const spec = { name, ...DEFAULTS, servers: ["a", "b"], ...TARGET, ...VOLUME };
  return Deployment.create(site, spec, { targetGroup: { protocol, drainSeconds: DRAIN_SECONDS } });
}

async function roll(group: Deployment, protocol: Protocol): Promise<string[]> {
  const { lab } = group.site;
  const addresses = Object.values(group.addresses());
  const span = lab.mark();
  const stop = balance(group.site, lab.world.targets.find(({ id }) => id === addresses[0])!.groupArn);
  group.use("v2");
  await group.tf.apply({ timeoutMs: PATIENCE_MS });
  const { sent, failed } = await stop();

  const timeOf = (address: string, state: string): number =>
    span.events.find((event) => event.id === address && event.state === state)!.time;
  const out = addresses.map((address) => (timeOf(address, "healthy") - timeOf(address, "draining")) / 1000);
  const ratio = Math.max(...out) / LIMIT_SECONDS;
  return [protocol, `${failed.length} of ${sent}`, out.map((it) => `${it.toFixed(0)} s`).join(", "), ratio.toFixed(2)];
}

void measureEach(PROTOCOLS, deploy, roll).then((rows) =>
  printTable(["Target group", "Failed requests", "Each target is out for", `÷ ${LIMIT_SECONDS} s`], rows),
);
