/** Files and secrets, at the default timeouts. */
import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { spyOnCommands } from "../agent/spies";
import { Permissions } from "../agent/takeover/permissions";
import type { Guest } from "../lab/guest";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../roll/deployment";
import { scratch } from "../support";
import { variants } from "../support/thorough";

const BINARY = randomBytes(2 ** 20);
const WINDOWS = Buffer.from("\ufeffe\u0301 ${a} %{b} 'c' \"$(reboot)\"\r\nberth-part\r\nno newline");
const PEM = '-----BEGIN-----\nfirst-"value"-\\n-é-😀\n-----END-----\n\n';
const KEY = randomBytes(40);
const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");
const describeFile = (guest: Guest, path: string) =>
  guest.run(`echo $(stat -c '%U %G %a' ${path}) $(sha256sum <${path})`);

let site: Site;
let permissions: Permissions;
beforeAll(async () => {
  site = await startSite();
  permissions = new Permissions(site.lab);
});
afterAll(() => site?.stop());

const secretsManager = (action: string, params: object) => site.lab.call("secretsmanager", action, params);

describe.each(variants(["autoscaling"], ["instance"]))("in %s mode", (mode) => {
  const isScaling = mode === "autoscaling";
  const servers = isScaling ? ["a", "b"] : ["a"];
  const content = isScaling ? BINARY : BINARY.subarray(0, 1000);
  const [pem, key, password] = [`${mode}/pem`, `${mode}/key`, `/${mode}/password`];
  const rotate = (SecretString: string) => secretsManager("PutSecretValue", { SecretId: pem, SecretString });
  const reloadsOf = async (server: string) =>
    (await group.guestOf(server).run("cat /etc/reloads")).split("\n").filter(Boolean);
  let group: Deployment;

  beforeAll(async () => {
    await secretsManager("CreateSecret", { Name: pem, SecretString: PEM });
    const { ARN } = await secretsManager("CreateSecret", { Name: key, SecretBinary: KEY.toString("base64") });
    await site.lab.call("ssm", "PutParameter", { Name: password, Value: "hunter2-hunter2", Type: "SecureString" });
    const folder = scratch({ binary: content, windows: WINDOWS });
    group = await Deployment.create(site, {
      ...SERVICE,
      ...VOLUME,
      name: `files-${mode}`,
      mode,
      servers,
      prepare: "id app || useradd app; touch /etc/reloads",
      start: `test -s /run/app/site.pem\necho $BERTH_REASON >>/etc/reasons\ntouch /var/lib/data/row\n${SERVICE.start}`,
      stop: "echo stop-$BERTH_REASON >>/etc/reasons; serve stop",
      reload: "echo $EPOCHSECONDS $(head -c 6 /run/app/site.pem) >>/etc/reloads",
      files: {
        "/opt/app/blob": { content: { file: join(folder, "binary") }, owner: "app:app", mode: "0750" },
        "/etc/app/allow.list": { content: { file: join(folder, "windows") } },
        "/var/lib/data/empty": { content: "" },
      },
      secrets: {
        "/run/app/site.pem": { secretsManager: pem, owner: "app" },
        "/etc/app/key": { secretsManager: ARN },
        "/etc/app/password": { ssmParameter: password, mode: "440" },
      },
      rollout: { minHealthySeconds: 0 },
    } satisfies Spec);
  });

  test("each arrives byte for byte before start, with its owner and mode", async () => {
    const expected = {
      "/opt/app/blob": `app app 750 ${sha256(content)} -`,
      "/etc/app/allow.list": `root root 644 ${sha256(WINDOWS)} -`,
      "/var/lib/data/empty": `root root 644 ${sha256("")} -`,
      "/run/app/site.pem": `app root 600 ${sha256(PEM)} -`,
      "/etc/app/key": `root root 600 ${sha256(KEY)} -`,
      "/etc/app/password": `root root 440 ${sha256("hunter2-hunter2")} -`,
    };
    for (const [path, file] of Object.entries(expected))
      expect(await describeFile(group.guestOf("a"), path)).toBe(file);
    expect(await reloadsOf("a")).toEqual([]);
  });

  test("no secret is in the state, the console, a call of Terraform's or a file that others can read", async () => {
    const guest = group.guestOf("a");
    const seen = [readFileSync(group.tf.path("terraform.tfstate"), "utf8"), guest.console].join();
    expect(seen).not.toMatch(/hunter2|first-/);
    const reads = site.lab.calls.filter(({ action }) => /^Get(SecretValue|Parameter)/.test(action));
    expect(reads.filter(({ caller }) => !caller.startsWith("i-"))).toEqual([]);
    const holders = await guest.run(
      "grep -rl hunter2 /var/lib/berth /run/berth /etc/berth /etc/app | xargs stat -c %a",
    );
    // The file in its place, and the agent's copy.
    expect(holders.split("\n").sort()).toEqual(["440", "600"]);
  });

  test("the role may read those secrets, and none whose name only starts like them", async () => {
    const reads = permissions.accesses.filter((it) => /Secret|Parameter/.test(it.action) && it.resource.includes(mode));
    const others = reads.map((it) => ({ ...it, resource: it.resource.replace(/pem|key|password/, "$&-2") }));
    expect(reads).toHaveLength(3);
    expect(await permissions.refused(reads)).toEqual([]);
    expect(await permissions.refused(others)).toHaveLength(3);
  });

  test("a reboot needs no answer from AWS, and a failed read keeps the old value", async () => {
    const guest = group.guestOf("a");
    const from = guest.console.length;
    const lift = site.lab.inject({ kind: "unreachable", caller: guest.id });
    await spyOnCommands(guest);
    await guest.reboot();
    // The PEM has the word "value", so the mask hides it.
    await guest.waitForConsole(/step watch[^]*keeping the old \*\*\* of/, { from }).finally(lift);

    expect(await describeFile(guest, "/run/app/site.pem")).toBe(`app root 600 ${sha256(PEM)} -`);
    expect(await guest.run("xargs </etc/reasons")).toBe("first stop-shutdown reboot");
  });

  test("a rotated one is picked up in place, at different moments, and reload runs once; no value is on a command line", async () => {
    const holders = servers.map((server) => group.holder(server));
    await rotate("second-value");
    for (const server of servers) {
      await group.guestOf(server).waitForConsole(/accepted \/run\/app\/site.pem/, { timeoutMs: 300_000 });
      await site.lab.waitFor("the reload", async () => (await reloadsOf(server)).length);
    }

    const reloads = await Promise.all(servers.map(reloadsOf));
    expect(reloads).toEqual(servers.map(() => [expect.stringMatching(/^\d+ second$/)]));
    const [first, second = Infinity] = reloads.map(([line]) => parseInt(line!));
    expect(Math.abs(first! - second)).toBeGreaterThan(20);
    expect(servers.map((server) => group.holder(server))).toEqual(holders);
    const commands = await group.guestOf("a").run("cat /var/log/commands");
    expect(commands).toMatch(/python3 -I -X[^]*base64 --decode/);
    expect(commands).not.toMatch(/hunter2|second-value/);
  });

  if (!isScaling) return;

  test.each<[string, Partial<Spec>, RegExp]>([
    [
      "a secret that does not exist",
      { secrets: { "/a": { secretsManager: "typo" } } },
      /secret typo: ResourceNotFound/,
    ],
    ["an owner that does not exist", { files: { "/a": { content: "", owner: "typo" } } }, /cannot give it to typo/],
  ])("%s fails the launch before the predecessor is touched", async (_, changes, cause) => {
    group.generate({ files: undefined, ...changes, rollout: { launchTimeoutSeconds: 100 } });
    const { result, down } = await group.apply();

    expect({ code: result.code, down }).toEqual({ code: 1, down: [] });
    expect((await group.status()).servers[0]!.lastFailure!.cause).toMatch(cause);
  });
});
