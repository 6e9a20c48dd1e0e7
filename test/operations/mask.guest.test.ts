/** No secret reaches the tags, `berth status` or `berth roll`, with real systemd and its journal. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { readFailure } from "../../src/protocol";
import { useSystemd } from "../lab/guest/systemd";
import { Deployment, type Site, startSite } from "../roll/deployment";

const OLD = "postgres://app:0ld-hunter@db/app";
const NEW = "postgres://app:n3w-gatherer@db/app";
const LEAK = /hunter|gatherer/;
/** Holds up the mask for a second, so that whatever does not wait for it misses the next line. */
const DELAY = "masks=$(pgrep -f '^python3 .*receipt') && kill -STOP $masks && { (sleep 1; kill -CONT $masks) & }";

let site: Site;
beforeAll(async () => {
  site = await startSite();
  await useSystemd(site.guests);
  const { onLaunch } = site.guests;
  site.guests.onLaunch = (guest) => {
    onLaunch?.(guest);
    Object.assign(guest.environment, { BERTH_WATCHDOG_SECONDS: "0.5", BERTH_SECRETS_SECONDS: "2" });
  };
});
afterAll(() => site?.stop());

/** Its servers answer no request, so this waits for the agent alone. */
class Quiet extends Deployment {
  override async settle(): Promise<void> {
    await this.guestOf("a").waitForConsole(/step watch/);
  }
}

async function create(name: string): Promise<Deployment> {
  await site.lab.call("secretsmanager", "CreateSecret", { Name: name, SecretString: OLD });
  return Quiet.create(site, {
    name,
    instanceType: "t3.medium",
    servers: ["a"],
    secrets: { "/etc/url": { secretsManager: name } },
    start: "true",
    stop: 'echo "left $(</etc/url)"',
    reload: 'echo "loaded $(</etc/url)"',
    healthCheck: { command: "[[ ! -e /run/sick ]]" },
    rollout: { healthTimeoutSeconds: 5, minHealthySeconds: 0 },
  });
}

test.concurrent("a roll shows what the scripts and the failing check printed, masked", async () => {
  const group = await create("rolled");
  group.generate({
    start: 'set -x; : "$(</etc/url)"',
    healthCheck: { command: 'echo "no way to $(</etc/url)"; exit 1' },
  });
  const { result } = await group.failingRoll();
  const { servers } = await group.status();

  expect(result.output + JSON.stringify(servers)).not.toMatch(LEAK);
  const successor = site.guests.get(servers[0]!.lastFailure!.instanceId);
  expect(successor.console).toContain("+ : ***");
  expect(successor.console).not.toMatch(LEAK);
  expect(result.stderr).toMatch(/\(no way to \*\*\*\)[^]*end of its journal/);
  expect(servers[0]!.lastFailure!.cause).toContain("(no way to ***)");

  group.generate({ start: `${DELAY}\necho "refused $(</etc/url)"; exit 3` });
  expect((await group.failingRoll()).result.stderr).toMatch(/end of its journal:[^]*refused \*\*\*/);
});

test.concurrent("the value from before a rotation and a reboot reaches neither the console nor the tags", async () => {
  const group = await create("rotated");
  const guest = group.guestOf("a");
  await site.lab.call("secretsmanager", "PutSecretValue", { SecretId: "rotated", SecretString: NEW });
  await guest.waitForConsole(/loaded /);
  const from = guest.console.length;
  await guest.reboot();
  await guest.waitForConsole(/step watch/, { from });
  const shutdown = guest.console.slice(from);

  // A unit's lines go to the journal as they are.
  await guest.run(`systemd-run -q --wait echo 'refused ${OLD}'
    cat >/var/lib/berth/stop <<'END'
      ${DELAY}
      echo 'gave up ${OLD}'\nEND
    touch /run/sick`);
  const failure = await site.lab.waitFor("the record", () =>
    readFailure(site.lab.interfaces(group.tagsOf("a"))[0]!.tags),
  );

  expect(JSON.stringify(failure)).not.toMatch(LEAK);
  expect(failure.journal.join("\n")).toMatch(/refused \*\*\*\n[^]*gave up \*\*\*/);
  expect(shutdown).toContain("left ***");
  expect(guest.console).not.toMatch(LEAK);
});
