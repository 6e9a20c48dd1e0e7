import { chmodSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { IS_THOROUGH } from "../support/thorough";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "./deployment";

// `berth roll` in instance mode. The provider spends most of the time asleep, so the stories share a lab and run side
// by side, each with a group of its own.

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

const deploy = (name: string, more = {}) => Deployment.create(site, { name, mode: "instance", ...SERVICE, ...more });

describe("berth roll", () => {
  test.concurrent("replaces three servers in turn where a plain apply refuses, then retires one", async () => {
    const group = await deploy("licence", { ...VOLUME, ...TARGET, interfaces: { main: {}, sync: {} } });
    const old = site.guests.get(group.holder("b"));
    await old.run("echo kept >/var/lib/data/note");

    group.use("v2");
    expect((await group.apply()).result).toMatchObject({ code: 1, stderr: expect.stringContaining("berth") });
    const rolled = await group.roll();
    expect(rolled).toMatchObject({ result: { code: 0 }, down: ["a", "b", "c"], mostDown: 1 });
    expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
    // The provider would pause for minutes after a detach. The instance is drained and shut down as cleanly without one.
    expect(rolled.span.writes.filter(({ action }) => action.startsWith("Detach"))).toEqual([]);
    const story = rolled.span.events.flatMap(({ kind, id, state }) => {
      if (kind === "target" && id === group.addresses().b) return state === "draining" ? state : [];
      return id === old.id && kind === "instance" ? state : [];
    });
    expect(story).toEqual(["draining", "shutting-down", "terminated"]);
    expect(old.console).toMatch(/step stop/);
    expect(await site.guests.get(group.holder("b")).run("cat /var/lib/data/note")).toContain("kept");
    expect((await group.tf.plan()).changes).toEqual({});

    group.generate({ servers: ["a", "c"], retired: ["b"] });
    const retired = await group.roll();
    expect(retired).toMatchObject({ result: { code: 0 }, down: ["b"] });
    expect(group.launched(retired.span)).toEqual([]);
    expect(await group.status()).toMatchObject({
      code: 0,
      servers: [
        { health: "up", targets: [{ state: "healthy" }] },
        { health: "retired", interfaces: [{ holder: null }, { holder: null }], volumes: [{ holder: null }] },
        { health: "up" },
      ],
    });
  });

  test.concurrent("stops at a failed health check, goes back with the old values, and repairs first", async () => {
    const group = await deploy("mail");

    const failed = await group.roll("--var", `ami_id=${site.images.unhealthy}`);
    expect(failed).toMatchObject({ result: { code: 1 }, down: ["a"] });
    expect(failed.result.stderr).toMatch(/\| .*FAILED at step health/);
    expect((await group.status()).code).toBe(1);

    const restored = await group.roll();
    expect(restored).toMatchObject({ result: { code: 0 }, down: ["a"] });
    expect(await group.serving()).toEqual({ a: "v1", b: "v1", c: "v1" });

    await site.lab.call("ec2", "StopInstances", { InstanceId: [group.holder("c")] });
    group.use("v1", { a: "v2" });
    const refused = await group.roll("--server", "a");
    expect(refused).toMatchObject({ result: { code: 1 }, down: ["c"] });
    expect(refused.result.stderr).toContain("a cannot be taken down");

    expect(await group.roll()).toMatchObject({ result: { code: 0 }, down: ["c", "a"], mostDown: 1 });
    expect(await group.serving()).toEqual({ a: "v2", b: "v1", c: "v1" });
  });

  if (IS_THOROUGH) {
    test.concurrent("resumes after kill -9, and two at once stay within the budget", async () => {
      const group = await deploy("dns");
      const { tf } = group;
      tf.write({ recorded: `#!/bin/sh\necho $$ >pid\nexec '${site.lab.tools.terraform}' "$@"\n` });
      chmodSync(tf.path("recorded"), 0o755);

      group.use("v2");
      const { result, mostDown } = await group.observe(async () => {
        const old = group.holder("a");
        const roll = group.spawn("roll", "--yes", "--terraform", tf.path("recorded"));
        const isNew = ({ id }: { id: string }) => id !== old;
        await site.lab.waitFor("a's successor", () => site.lab.instances(group.tagsOf("a")).some(isNew), 600_000);
        roll.kill("SIGKILL");
        process.kill(Number(readFileSync(tf.path("pid"), "utf8")), "SIGKILL");
        await roll.done;

        const ofC = group.berth("roll", "--yes", "--server", "c");
        const ended = ofC.then(async (it) => ({ ...it, serving: await group.serving() }));
        return Promise.all([ended, group.berth("roll", "--yes")]);
      });
      // The roll of c alone may find a down, and halt. Or it waits for the state lock until the other has replaced c.
      expect(result[0]).toMatchObject(
        result[0].code === 0
          ? { output: expect.stringMatching(/Done:|Nothing to do/), serving: { c: "v2" } }
          : { code: 1, output: expect.stringContaining("c cannot be taken down") },
      );
      expect(result[1]).toMatchObject({ code: 0 });
      expect(mostDown).toBe(1);
      expect(await group.serving()).toEqual({ a: "v2", b: "v2", c: "v2" });
      expect(site.lab.instances(group.tagsOf())).toHaveLength(3);
      expect((await tf.plan()).changes).toEqual({});
    });
  }
});
