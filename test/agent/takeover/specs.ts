import type { Spec } from "../../../src";

export const PORT = 8080;
export const DATA = "/var/lib/data";
export const LAUNCH_SECONDS = 200;
export const HEALTH_SECONDS = 10;

/** Each script first runs what the test put in the guest's environment, so one user data serves every test. */
export const SERVICE = {
  instanceType: "t3.small",
  servers: ["a"],
  protect: false,
  prepare: 'eval "${LAB_PREPARE:-}"\n',
  start: `eval "\${LAB_START:-}"\nmkdir -p ${DATA}\nserve ${PORT} ${DATA}\n`,
  stop: 'eval "${LAB_STOP:-}"\n[ ! -e /run/slow-stop ] || sleep "$(</run/slow-stop)"\nserve stop\n',
  healthCheck: { command: `eval "\${LAB_HEALTH:-}"\ntest ! -e /run/sick\nexec 3<>/dev/tcp/127.0.0.1/${PORT}\n` },
  readyCheck: { command: 'eval "${LAB_READY:-}"\ntest ! -e /run/unready\n' },
  drainSeconds: 5,
  rollout: { launchTimeoutSeconds: LAUNCH_SECONDS, healthTimeoutSeconds: HEALTH_SECONDS, minHealthySeconds: 0 },
} satisfies Partial<Spec>;

/** An outbound proxy whose two Elastic IPs are on other people's allow-lists. */
export const PROXY = {
  ...SERVICE,
  name: "proxy",
  interfaces: { egress1: { elasticIp: true }, egress2: { elasticIp: true } },
} satisfies Spec;

/** A server with everything that can be handed over. */
export const STORE = {
  ...SERVICE,
  name: "store",
  interfaces: { front: {}, back: { secondaryIpCount: 1 } },
  volumes: { data: { sizeGib: 1, mountPoint: DATA } },
  targets: { web: { port: PORT, interface: "front" } },
} satisfies Spec;
