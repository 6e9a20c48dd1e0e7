/** What reaches the console of a server with secrets. */
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { Guest } from "../../lab/guest";
import { Deployment, SERVICE, type Site, startSite } from "../../roll/deployment";

const PASSWORD = "p@s:s/w,r&d'1 \"x\\é🚢";
const PEM = ["-----BEGIN KEY-----", "MIIEvQIBADANBgkqhkiG9w0BAQEF+ASCBKcw/gSjAgEA", "Zq8=", "-----END KEY-----"];
const BINARY = Buffer.from("ff4b6500fe795f801bc32891a7", "hex");
const SECRETS = {
  json: JSON.stringify({ password: PASSWORD, pin: 4711 }, null, 2),
  url: "postgres://app:Tr0ub%234dor%26@db.internal/app",
  pem: `${PEM.join("\n")}\n`,
  short: "x7\n",
  words: "berth: state=ready every=60 state=failed FAILED at step health: step watch 20",
  rotating: "first-h0rse",
};

// The daemon keeps the script's output, and repeats what a test tells it. Like most programs, it dies of SIGPIPE.
const START = `${SERVICE.start}\nrm -f /run/say; mkfifo /run/say; cat <>/run/say &`;
const hook = (name: string) => `[[ ! -e /etc/on-${name} ]] || . /etc/on-${name}`;
/** The Python that masks the output of the agent, and that of its predecessors which a daemon still writes to. */
const MASKS = "$(pgrep -f '^python3 .*receipt')";

let site: Site;
let group: Deployment;
let guest: Guest;

const secretsManager = (action: string, params: object) => site.lab.call("secretsmanager", action, params);

beforeAll(async () => {
  site = await startSite();
  const { onLaunch } = site.guests;
  site.guests.onLaunch = (guest) => {
    onLaunch?.(guest);
    Object.assign(guest.environment, { BERTH_WATCHDOG_SECONDS: "0.3", BERTH_SECRETS_SECONDS: "4" });
  };
  for (const [Name, SecretString] of Object.entries(SECRETS))
    await secretsManager("CreateSecret", { Name, SecretString });
  await secretsManager("CreateSecret", { Name: "binary", SecretBinary: BINARY.toString("base64") });
  const names = [...Object.keys(SECRETS), "binary"];
  group = await Deployment.create(site, {
    ...SERVICE,
    name: "mask",
    mode: "instance",
    servers: ["a"],
    secrets: Object.fromEntries(names.map((name) => [`/etc/app/${name}`, { secretsManager: name }])),
    start: START,
    stop: `serve stop\n${hook("stop")}`,
    reload: 'echo "loaded $(</etc/app/rotating)."',
    healthCheck: { command: hook("check") },
    rollout: { healthTimeoutSeconds: 3, minHealthySeconds: 0 },
  });
  guest = group.guestOf("a");
});
afterAll(() => site?.stop());

/** Does something, and resolves to what the console shows from then until the pattern. */
async function after(action: () => unknown, pattern: RegExp): Promise<string> {
  const from = guest.console.length;
  await action();
  await guest.waitForConsole(pattern, { from, timeoutMs: 60_000 });
  return guest.console.slice(from);
}

/** What the console shows when the daemon prints the output of a script. */
async function shown(script: string): Promise<string> {
  const said = /<<([^]*)>>/;
  const output = await after(() => guest.run(`{ printf '<<'; ${script}; echo '>>'; } 1<>/run/say`), said);
  return said.exec(output)![1]!;
}

const print = (text: string) => `base64 -d <<<'${Buffer.from(text).toString("base64")}'`;
const inAscii = (text: string) =>
  text.replace(/[^ -%'-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

describe("while the agent is stopped, so that no line of its own comes between", () => {
  beforeAll(() => after(() => guest.run("systemctl stop attach-eni"), /exited with 0/));
  afterAll(() => after(() => guest.run("systemctl start attach-eni"), /state=ready/));

  test.each([
    ["a value from inside JSON", print(PASSWORD), "***"],
    ["a short one", print("(4711)"), "(***)"],
    ["a JSON-escaped one", print(inAscii(JSON.stringify(PASSWORD).slice(1, -1))), "***"],
    ["one that was escaped twice", print(JSON.stringify(JSON.stringify(PASSWORD).slice(1, -1)).slice(1, -1)), "***"],
    ["a password in a URL", print(`my://me:${PASSWORD}@there`), "my://me:***@there"],
    ["a URL-encoded one", print(`my://me:${encodeURIComponent(PASSWORD)}@there`), "my://me:***@there"],
    ["one in a form", print(new URLSearchParams({ key: PASSWORD }).toString()), "key=***"],
    ["one that was decoded from a URL", print("Tr0ub#4dor&"), "***"],
    ["a trace of one", `(it=$(${print(PASSWORD)}); PS4=; set -x; : "$it") 2>&1`, ": '***'\n"],
    ["one that a shell has quoted", `(LC_ALL=C; printf %q "$(${print(PASSWORD)})")`, "$'***'"],
    [
      "one that Python prints as bytes",
      `python3 -c 'import sys; print(sys.stdin.buffer.read())' < <(${print("x\\é🚢")})`,
      "b'***'\n",
    ],
    ["one that was escaped for HTML", print("r&amp;d&#39;1 &quot;x"), "***"],
    ["one with colours in it", print("first\x1b[01;31m\x1b[K-\x1b[m\x1b[Kh0rse"), "***"],
    ["a part of a value in base64", print(Buffer.from("r0ub%234dor%").toString("base64")), "***"],
    ["a PEM", "cat /etc/app/pem", "***\n***\n***\n***\n"],
    ["a PEM in JSON", print(JSON.stringify([PEM.join("\n")])), '["***"]'],
    ["a line that is cut at both ends", print(PEM[1]!.slice(9, 15)), "***"],
    ["a value that is written in two parts", "printf Tr0u; sleep 0.3; printf 'b#4do'", "***"],
    ["a binary value", "cat /etc/app/binary", "***"],
    ["the same in base64", print(BINARY.toString("base64")), "***"],
    ["a value of two characters, where it stands alone", print("x7 0x7f"), "*** 0x7f"],
    ["nothing else", print("GET /a%20b?c+d \\n é\n\n      100%"), "GET /a%20b?c+d \\n é\n\n      100%"],
  ])("masks %s", async (_, script, expected) => {
    expect(await shown(script)).toBe(expected);
  });
});

test("a failing check is masked, and a secret that holds the agent's words leaves them readable", async () => {
  await guest.run(`echo 'echo "no way to $(</etc/app/url)"; exit 1' >/etc/on-check`);
  try {
    await after(() => guest.killAgent(), /state=failed/);
    const { cause } = (await group.status()).servers[0]!.lastFailure!;
    expect(cause).toMatch(/^FAILED at step health: .* it did not pass in 3 s \(no way to \*\*\*\)\. Fix/);
    expect(guest.console).not.toContain("Tr0ub");
    expect(await guest.tryRun("setpriv --reuid nobody ls /run/berth")).toMatchObject({ code: 2 });
  } finally {
    await after(
      () => guest.run("rm /etc/on-check"),
      /Z berth: step watch\n[^]*Z berth: state=ready every=60 takes=restart\n/,
    );
  }
  expect((await group.status()).servers[0]!.health).toBe("up");
});

test("a value is masked from the moment that it is read, and after a rotation, a failed read and a reboot", async () => {
  const rotate = (SecretString: string) => secretsManager("PutSecretValue", { SecretId: "rotating", SecretString });
  for (const value of ["2nd-b4ttery", "3rd-st4ple"])
    expect(await after(() => rotate(value), /loaded .*\n/)).toContain("loaded ***.");

  const lift = site.lab.inject({ kind: "unreachable", caller: guest.id });
  try {
    await after(() => guest.reboot(), /step watch[^]*keeping/);
    const say = () => guest.run("echo knew first-h0rse 2nd-b4ttery 3rd-st4ple >/run/say");
    expect(await after(say, /knew .*\n/)).toContain("knew *** *** ***\n");
  } finally {
    lift();
  }
});

test("a daemon's output outlives the agent, and a mask that is killed", async () => {
  await after(() => guest.killAgent(), /state=ready/);
  await after(() => guest.run("systemctl stop attach-eni"), /exited with 0/);
  try {
    expect(await shown("cat /etc/app/url")).toBe("***");
    await guest.run(
      `masks=${MASKS}; kill -KILL $masks; for id in $masks; do tail --pid $id -s 0.02 -f /dev/null; done`,
    );
    await after(() => guest.run("echo lost >/run/say"), /withheld/);
    expect(await shown("cat /etc/app/url")).toBe("***");
  } finally {
    await after(() => guest.run("systemctl start attach-eni"), /state=ready/);
  }
});

test("a shutdown waits for the last words of the stop script, though the mask is slow", async () => {
  await guest.run(`cat >/etc/on-stop <<'END'
    rm /etc/on-stop
    masks=${MASKS}
    [[ ! $masks ]] || { kill -STOP $masks; (sleep 1; kill -CONT $masks) & }
    printf 'left %s' "$(</etc/app/url)"\nEND`);
  expect(await after(() => guest.reboot(), /state=ready/)).toMatch(/left \*\*\*\n[^]*stop.service stopped with 0/);
});

test("without Python, only the agent's words get out, and the server still comes up", async () => {
  await guest.run("ln -s /bin/false /usr/local/bin/python3");
  try {
    await after(() => guest.reboot(), /Z berth: state=ready every=60/);
    expect((await group.status()).servers[0]!.health).toBe("up");
    const say = () => guest.run("echo $(</etc/app/url) 2027-01-01T00:00:00Z berth: step said >/run/say");
    const output = await after(say, /step said.*\n/);
    expect(output).toMatch(/^2027-01-01T00:00:00Z berth: step said \(withheld, since python3 cannot mask it\)$/m);
    expect(output).not.toContain("Tr0ub");
  } finally {
    await guest.run("rm /usr/local/bin/python3");
    await after(() => guest.reboot(), /state=ready/);
  }
});
