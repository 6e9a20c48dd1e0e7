/** What each starter must not do. Each gathers all its findings first, so that a failure shows every one. */
import { expect } from "@jest/globals";
import type { Guest } from "../../lab/guest";
import { ADDRESSES } from "../../lab/guest/vpc";
import type { Group } from "./group";
import { PRIVATE, PUBLIC, serveInGuest, UNIQUE_LOCAL } from "./stand-ins";
import { hostBehind, PATIENCE_MS } from "./users";

async function each<T>(keys: readonly string[], find: (key: string) => Promise<T>): Promise<Record<string, T>> {
  const findings: Record<string, T> = {};
  for (const key of keys) findings[key] = await find(key);
  return findings;
}

const all = <T>(keys: readonly string[], value: T) => Object.fromEntries(keys.map((key) => [key, value]));
const nameOf = (address: string) => `${address.replaceAll(".", "-")}.test`;

/** Whether the server's health check passes between two scripts, of which the second undoes the first. */
async function passesCheck(guest: Guest, harm = "", repair = ""): Promise<boolean> {
  const verdict = await guest.run(`set -a; . /etc/berth/environment
    ${harm}
    timeout ${harm ? 5 : 10} bash -e /var/lib/berth/health-check &>/dev/null && echo passes
    ${repair || ":"}`);
  return verdict.includes("passes");
}

const passesWhileHung = (guest: Guest, unit: string) =>
  passesCheck(guest, `systemctl kill --signal STOP ${unit}`, `systemctl kill --signal CONT ${unit}`);

/** Resolves to the status of "GET URL", or of "CONNECT HOST:PORT". */
export async function askProxy(group: Group, address: string, request: string): Promise<number | undefined> {
  const { client, vpc } = group.site.guests;
  const [method, target] = request.split(" ");
  if (method === "GET") return (await client.get(address, 3128, target, PATIENCE_MS))?.status;
  const curl = `curl -sg -m 10 -o /dev/null -w '%{http_connect}' --interface ${ADDRESSES.client} --proxytunnel`;
  return Number(await vpc.run(`${curl} --proxy ${address}:3128 http://${target} || true`));
}

export async function expectOnlyPublicWeb(group: Group, address: string): Promise<void> {
  await serveInGuest(group.holder("a")!);
  const open = [PUBLIC, nameOf(PUBLIC)].flatMap((host) => [`GET http://${host}/`, `CONNECT ${host}:443`]);
  const closed = [
    ...[...PRIVATE, ...PRIVATE.map(nameOf)].flatMap((host) => [`GET http://${host}/`, `CONNECT ${host}:443`]),
    ...["127.0.0.1", nameOf("127.0.0.1"), "0.0.0.0", "[::1]", address].map((host) => `GET http://${host}/`),
    ...[`[${UNIQUE_LOCAL}]`, `[::ffff:${PRIVATE[0]}]`, ADDRESSES.metadata].map((host) => `GET http://${host}/`),
    `GET http://${PUBLIC}:8080/`,
    `CONNECT ${PUBLIC}:8080`,
    `CONNECT ${PUBLIC}:80`,
    "GET /squid-internal-mgr/active_requests",
    `GET cache_object://${PUBLIC}:80/active_requests`,
  ];
  const fetchPage = async () =>
    JSON.parse((await group.site.guests.client.get(address, 3128, `http://${PUBLIC}/page`, PATIENCE_MS))!.body);
  const [first, second] = [await fetchPage(), await fetchPage()];

  expect({
    statuses: await each([...open, ...closed], (request) => askProxy(group, address, request)),
    isCached: first.serial === second.serial,
    telltales: ["x-forwarded-for", "forwarded", "via"].filter((name) => name in first.headers),
  }).toEqual({ statuses: { ...all(open, 200), ...all(closed, 403) }, isCached: false, telltales: [] });
}

async function proxy(group: Group): Promise<void> {
  const guest = group.holder("a")!;
  await expectOnlyPublicWeb(group, group.eni("a", "egress1").privateIps[0]!);
  expect([await passesCheck(guest), await passesWhileHung(guest, "squid")]).toEqual([true, false]);
}

async function nat(group: Group): Promise<void> {
  const guest = group.holder("a")!;
  const hosts = { inside: await hostBehind(group, "a"), outside: await hostBehind(group, "a", "192.0.2") };
  await serveInGuest(guest);

  // The lab's router would drop some of these by itself, so the server's own counters say what it did with them.
  async function fateOf(journey: string): Promise<string> {
    const [from, to] = journey.split(" to ") as [keyof typeof hosts, string];
    const rule = `-s ${hosts[from].address} -d ${to}`;
    await guest.run(`iptables -t mangle -F; for at in PRE POST; do iptables -t mangle -A $at"ROUTING" ${rule}; done`);
    await hosts[from].get(to, 2);
    const saved = await guest.run("iptables-save --counters -t mangle");
    const [arrived, left] = [...saved.matchAll(/^\[(\d+):/gm)].map(([, packets]) => Number(packets));
    return left ? "forwarded" : arrived ? "dropped" : "never arrived";
  }
  const closed = [
    ...[...PRIVATE, ADDRESSES.metadata].map((address) => `inside to ${address}`),
    ...[PRIVATE[0], PUBLIC].map((address) => `outside to ${address}`),
  ];
  const save = "iptables-save >/run/saved;";
  const restore = "iptables-restore </run/saved";
  const setting = async (key: string) => Number(await guest.run(`cat /run/sysctl/net.netfilter.${key} || true`));
  const gibibytes = Number(await guest.run("awk '/^MemTotal/ { print $2 }' /proc/meminfo")) / 2 ** 20;

  expect({
    fates: await each([`inside to ${PUBLIC}`, ...closed], fateOf),
    servesItself: (await group.site.guests.client.get(group.eni("a").privateIps[0]!, 80)) !== undefined,
    passes: {
      whole: await passesCheck(guest),
      notForwarding: await passesCheck(guest, "sysctl -w net.ipv4.ip_forward=0", "sysctl -w net.ipv4.ip_forward=1"),
      withoutSnat: await passesCheck(guest, `${save} iptables -t nat -F POSTROUTING`, restore),
      bypassed: await passesCheck(guest, "ip rule add pref 999 table main", "ip rule delete pref 999"),
      withoutFilter: await passesCheck(guest, `${save} iptables -F FORWARD`, restore),
    },
    connectionsPerGib: Math.round((await setting("nf_conntrack_max")) / gibibytes),
    bucketsPerGib: Math.round((await setting("nf_conntrack_buckets")) / gibibytes),
  }).toEqual({
    fates: { [`inside to ${PUBLIC}`]: "forwarded", ...all(closed, "dropped") },
    servesItself: false,
    passes: { whole: true, notForwarding: false, withoutSnat: false, bypassed: false, withoutFilter: false },
    connectionsPerGib: 262_144,
    bucketsPerGib: 262_144,
  });
}

async function cluster(group: Group): Promise<void> {
  const guest = group.holder("a")!;
  const authority = await group.authority();
  const { id, privateIps } = group.eni("a");
  // Both call themselves a member. A stranger has signed one, and the client the other.
  const request = "openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=member";
  await authority.run(`${request} -keyout stranger.key -out stranger.crt
    ${request} -keyout forger.key -out forger.crt -CA app.crt -CAkey app.key
    cat app.crt >>forger.crt`);

  async function isAnswered(attempt: string): Promise<boolean> {
    const [who, path] = attempt.split(" at ");
    const certificate = who === "nobody" ? "" : `--cert ${who}.crt --key ${who}.key`;
    const tries = ["http", "https"].map((scheme) =>
      authority.curl(`${certificate} ${scheme}://${privateIps[0]}:${path}`),
    );
    return (await Promise.allSettled(tries)).some(({ status }) => status === "fulfilled");
  }
  const closed = [
    ...["nobody", "stranger", "forger"].flatMap((who) => [`${who} at 2379/version`, `${who} at 2380/members`]),
    "app at 2380/members",
    "nobody at 2381/metrics",
  ];
  const succeeds = async (script: string) => (await guest.tryRun(script)).code === 0;

  expect({
    answers: await each(["app at 2379/version", ...closed], isAnswered),
    answersMember: await succeeds(`. /etc/store/members.sh; members_known_to ${privateIps[0]}`),
    admitsRange: await group.admits(id, 2379),
    process: await guest.run("ps -ww -o user=,args= -C etcd"),
    etcdCanSign: await succeeds("runuser -u etcd -- test -r /etc/store/ca.pem"),
    passesWhileHung: await passesWhileHung(guest, "store"),
  }).toEqual({
    answers: { "app at 2379/version": true, ...all(closed, false) },
    answersMember: true,
    admitsRange: false,
    process: expect.stringMatching(/^etcd .* --auto-compaction-retention 1h --quota-backend-bytes 4294967296/),
    etcdCanSign: false,
    passesWhileHung: false,
  });
}

async function postgres(group: Group): Promise<void> {
  const guest = group.holder("a")!;
  const database = await group.database();
  const admits = (options: string) => database.ask("SELECT 1", "a", options).then(Boolean, () => false);
  const closed = ["password=wrong", "sslmode=disable channel_binding=disable", "user=postgres", "dbname=postgres"];

  expect({
    admits: await each(["", ...closed], admits),
    admitsRange: await group.admits(group.eni("a").id, 5432),
    rights: await database.ask("SELECT rolsuper OR rolreplication OR rolcreaterole FROM pg_roles WHERE rolname = user"),
    leaks: (await guest.run("journalctl; ps -eww -o args=")).includes(database.password),
    passesWhileHung: await passesWhileHung(guest, "postgres"),
  }).toEqual({
    admits: { "": true, ...all(closed, false) },
    admitsRange: false,
    rights: "f",
    leaks: false,
    passesWhileHung: false,
  });
}

async function licenceServer(group: Group): Promise<void> {
  const guest = group.holder("a")!;
  const pid = await guest.run("systemctl show --value --property MainPID host-id");
  const user = await guest.run(`stat --format %u /proc/${pid}`);
  await guest.run("install /bin/true /var/lib/licences/program");
  const asService = `nsenter --target ${pid} --mount --setuid ${user} --setgid ${user}`;

  expect({
    // These are root and nobody.
    sharesUser: ["0", "65534"].includes(user),
    readsLicences: (await guest.tryRun(`${asService} test -r /var/lib/licences/program`)).code === 0,
    readsOwnPage: (await guest.tryRun(`${asService} test -r /run/host-id/index.html`)).code === 0,
    runsFromVolume: (await guest.tryRun("/var/lib/licences/program")).code === 0,
    passesWhileHung: await passesWhileHung(guest, "host-id"),
  }).toEqual({
    sharesUser: false,
    readsLicences: false,
    readsOwnPage: true,
    runsFromVolume: false,
    passesWhileHung: false,
  });
}

export const REFUSALS = { proxy, nat, cluster, postgres, "licence-server": licenceServer };
