import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import type { Call } from "../lab";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "../roll/deployment";
import { variants } from "../support/thorough";

const DATA = VOLUME.volumes.data.mountPoint;
const UNFIT = { code: 1, stderr: expect.stringContaining("b is not fit to serve") };

let site: Site;
beforeAll(async () => void (site = await startSite()));
afterAll(() => site?.stop());

test.concurrent.each(variants(["autoscaling"], ["instance"]))(
  "in %s mode, a server in maintenance is drained, left alone and counted, and comes back",
  async (mode) => {
    const name = `maintained-${mode}`;
    // The target is on the second interface, which in instance mode only a tag says once it is deregistered.
    const wiring = {
      interfaces: { main: {}, front: {} },
      targets: { web: { ...TARGET.targets.web, interface: "front" } },
    };
    const spec = { ...SERVICE, ...VOLUME, ...wiring, name, mode, servers: ["a", "b"] };
    const group = await Deployment.create(site, spec, { targetGroup: { drainSeconds: 2 } });
    const guest = group.guestOf("b");
    const address = site.lab.interfaces({ ...group.tagsOf("b"), "berth:interface": "front" })[0]!.privateIps[0];
    const target = () => site.lab.world.targets.find(({ id }) => id === address)?.state;
    const namesTarget = ({ params }: Call) => JSON.stringify(params).includes(`"${address}"`);
    await site.lab.waitFor("the target", () => target() === "healthy");

    expect(await group.berth("maintain", name, "b")).toMatchObject({ code: 0 });
    expect(target()).toBeUndefined();
    expect(await group.berth("maintain", name, "a")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/a cannot be taken down[^]*b is in maintenance/),
    });

    // The service fails just after its agent has vouched for it.
    const from = guest.console.length;
    site.lab.inject({
      kind: "hold",
      action: "RegisterTargets",
      when: namesTarget,
      times: 1,
      until: () => guest.run("serve stop"),
    });
    const span = site.lab.mark();
    expect(await group.berth("maintain", name, "b", "--end")).toMatchObject(UNFIT);
    expect(span.writes.filter(namesTarget).map(({ action }) => action)).toEqual([
      "RegisterTargets",
      "DeregisterTargets",
    ]);
    await site.lab.waitFor("the drain", () => !target());

    // That, or this, would have the watchdog end or restart the server.
    await guest.run(`umount ${DATA}`);
    const timeout = sleep((SERVICE.rollout.healthTimeoutSeconds + 10) * 1000);
    expect(await group.status()).toMatchObject({ code: 1, servers: [{ health: "up" }, { health: "maintenance" }] });
    expect(await group.berth("roll", "--recycle", "--server", "a", "--dry-run")).toMatchObject({ code: 1 });
    expect(await group.berth("maintain", name, "b", "--end")).toMatchObject(UNFIT);
    await timeout;
    expect(guest.console.slice(from)).not.toMatch(/FAILED|step /);

    await guest.reboot();
    await guest.waitForConsole(/step watch/, { from });
    expect(target()).toBeUndefined();
    expect(await group.berth("maintain", name, "b", "--end")).toMatchObject({ code: 0 });
    expect({ target: target(), holder: group.holder("b") }).toEqual({ target: "healthy", holder: guest.id });
    expect((await group.status()).code).toBe(0);
    expect((await group.tf.plan()).changes).toEqual({});

    const afterwards = guest.console.length;
    await guest.run(`umount --lazy ${DATA}`);
    await guest.waitForConsole(/FAILED at step \w+: server b: it lost a volume/, { from: afterwards });
  },
);
