/** What a failed launch leaves, with real systemd and real squid. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { Permissions } from "../agent/takeover/permissions";
import { useSystemd } from "../lab/guest/systemd";
import { Deployment, type Site, startSite } from "../roll/deployment";

const ALLOW_LIST = Array.from({ length: 2500 }, (_, index) => `.host-${index}.test\n`).join("");
const CONFIG = 'http_port 8080\nacl allowed dstdomain "/etc/squid/allow.list"\nhttp_access allow allowed\n';
const filesWith = (config: string) => ({
  "/etc/squid/allow.list": { content: ALLOW_LIST, owner: "proxy", mode: "0640" },
  "/etc/squid/squid.conf": { content: `${config}shutdown_lifetime 0 seconds\n` },
});
const SQUID = {
  instanceType: "t3.medium",
  prepare: "dnf install -y squid",
  files: filesWith(CONFIG),
  start: "systemctl restart --no-block squid",
  healthCheck: { tcp: 8080 },
  rollout: { healthTimeoutSeconds: 30, minHealthySeconds: 0 },
} satisfies Partial<Spec>;

let site: Site;
let permissions: Permissions;
beforeAll(async () => {
  site = await startSite();
  await useSystemd(site.guests);
  permissions = new Permissions(site.lab);
});
afterAll(() => site?.stop());

/** squid answers no request for / with 200, so this waits for the agents alone. */
class Proxies extends Deployment {
  override async settle(): Promise<void> {
    for (const server of Object.keys(this.addresses())) await this.guestOf(server).waitForConsole(/step watch/);
  }
}

const launchesOf = (name: string) =>
  site.guests.all().filter(({ machine }) => machine.instance.tags["berth:group"] === name);

test.concurrent("a bad config stops at one server, whose reason outlasts its instance and its console", async () => {
  await site.lab.call("secretsmanager", "CreateSecret", {
    Name: "token",
    SecretString: '{"url": "db://app:s3cr3t-value@db/app"}',
  });
  const secrets = { "/etc/squid/token": { secretsManager: "token" } };
  const rollout = { ...SQUID.rollout, rollback: false };
  const group = await Proxies.create(site, { ...SQUID, name: "evidence", servers: ["a", "b"], secrets, rollout });
  const other = group.holder("b");

  group.generate({ files: filesWith(`${CONFIG}http_access allow s3cr3t-value\n`) });
  const { result: roll } = await group.failingRoll();
  expect(roll).toMatchObject({ code: 1, stderr: expect.stringMatching(/end of its journal:[^]*Bungled/) });
  expect(roll.output).not.toContain("s3cr3t");
  expect({ holder: group.holder("b"), launches: launchesOf("evidence").length }).toEqual({
    holder: other,
    launches: 3,
  });

  // As EC2 does an hour after a termination.
  const { instance } = launchesOf("evidence").at(-1)!.machine;
  await site.lab.waitFor("the end", () => !site.lab.groups(group.tagsOf("a")).some(({ members }) => members.length));
  instance.tags = {};
  for (const args of [
    ["status", "evidence"],
    ["roll", "--dry-run"],
  ]) {
    const { stdout } = await group.berth(...args);
    expect(stdout).toMatch(
      new RegExp(`a: at \\S+, on ${instance.id}: The health check did not pass[^]*Bungled.*allow \\*\\*\\*`),
    );
    expect(stdout).not.toContain("s3cr3t");
  }

  group.generate();
  expect(await group.berth("roll", "--yes")).toMatchObject({ code: 0 });
  expect((await group.berth("status", "evidence")).stdout).not.toContain("Bungled");
  expect((await group.tf.plan()).changes).toEqual({});
});

test.concurrent(
  "keepFailedSeconds keeps the instance past its hooks, without its identity, until the next apply",
  async () => {
    const rollout = { ...SQUID.rollout, rollback: true, keepFailedSeconds: 3600 };
    const group = await Proxies.create(site, { ...SQUID, name: "kept", servers: ["a"], rollout });

    group.generate({ start: "echo left-for-inspection | tee /root/clue; systemd-run --wait -q seq 20; exit 3" });
    const stderr = expect.stringMatching(/end of its journal:[^]*left-for-inspection/);
    expect((await group.failingRoll()).result).toMatchObject({ code: 1, stderr });
    const [, kept, restored] = launchesOf("kept");
    expect(group.holder("a")).toBe(restored!.id);
    const member = site.lab
      .groups()
      .flatMap(({ members }) => members)
      .find(({ instanceId }) => instanceId === kept!.id)!;
    await kept!.waitForConsole(/step kept/);
    const deadlineOf = () => Math.max(0, ...Object.values(member.waits));
    const deadline = await site.lab.waitFor("a hook", deadlineOf);
    await site.lab.waitFor("a heartbeat", () => deadlineOf() > deadline);
    expect(await kept!.run("cat /root/clue")).toBe("left-for-inspection");
    expect((await group.berth("status", "kept")).stdout).toContain(`${kept!.id} still runs`);

    expect(JSON.stringify(await group.tf.state())).toContain(kept!.machine.instance.tags["aws:autoscaling:groupName"]);
    group.generate();
    await group.tf.apply();
    expect(kept!.machine.instance.state).toBe("terminated");
  },
);

test.concurrent("in instance mode, status reads the reason and the journal from the console", async () => {
  const spec = { ...SQUID, name: "standing", mode: "instance" as const, servers: ["a"] };
  const group = await Proxies.create(site, spec);
  await group
    .guestOf("a")
    .run("echo 'http_access allow nobody' >>/etc/squid/squid.conf; systemctl restart squid || true");
  await group.guestOf("a").waitForConsole(/state=failed/);

  const { lastFailure } = (await group.status()).servers[0]!;
  expect(lastFailure).toMatchObject({ cause: expect.stringContaining("its health check keeps failing") });
  expect(lastFailure!.journal.join("\n")).toContain("Bungled");
});

test("the roles allow every call", async () => {
  expect(await permissions.refused()).toEqual([]);
});
