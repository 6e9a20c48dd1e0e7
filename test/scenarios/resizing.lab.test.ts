/** Changing the members of a group, or the size of their volumes. */
import { beforeAll, describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { variants } from "../support/thorough";
import { Deployment, subnetsFor, useLab } from "./deployment";

const shared = useLab();

describe.each(variants(["autoscaling"], ["instance"]))("in %s mode", (mode) => {
  const name = `resize-${mode}`;
  const spec: Spec = {
    name,
    mode,
    instanceType: "t3.small",
    servers: ["a", "b", "d"],
    interfaces: { main: { elasticIp: true } },
    volumes: { data: { sizeGib: 1, mountPoint: "/srv" } },
    targets: { web: { port: 8080 } },
    drainSeconds: 1,
  };
  let group: Deployment;
  let arn: string;
  const subnets = (...servers: string[]) => {
    const all = subnetsFor(shared.net, ["a", "b", "c", "d"]);
    return { subnet_ids: Object.fromEntries(servers.map((server) => [server, all[server]])) };
  };
  const addressOf = (server: string) => group.server(server).identity.interfaces.main!.privateIps[0]!;
  const registered = () =>
    shared.lab.world.targets
      .filter(({ groupArn, state }) => groupArn === arn && state !== "draining")
      .map(({ id }) => id);

  /** Applies, and checks that nothing at all happened to these servers. */
  async function applySparing(...servers: string[]): Promise<void> {
    const before = servers.map((server) => group.server(server));
    const span = shared.lab.mark();
    await group.tf.apply();
    expect(servers.map((server) => group.server(server))).toEqual(before);
    const theirs = [...before.map(({ instance }) => instance!.id), ...servers.map(addressOf)];
    const disturbances = span.events.filter(
      ({ id, of, state }) => state !== "healthy" && [id, of].some((one) => theirs.includes(one!)),
    );
    expect(disturbances).toEqual([]);
    expect(await group.changes()).toEqual({});
  }

  beforeAll(async () => {
    const { lab, net } = shared;
    arn = await lab.targetGroup({ vpcId: net.vpcId });
    group = new Deployment(lab, spec, {
      ami_id: net.images[0],
      target_group_arns: { web: arn },
      ...subnets("a", "b", "d"),
    });
    await group.tf.apply();
  });

  test("adding a server in the middle touches no other", async () => {
    group.regenerate({ servers: ["a", "b", "c", "d"] }).set(subnets("a", "b", "c", "d"));
    await applySparing("a", "b", "d");

    expect(group.server("c").whole).toBe(true);
    expect(registered()).toContain(addressOf("c"));
  });

  test("retiring the middle server drains and removes its instance, and keeps its addresses and volume", async () => {
    const before = group.server("b");
    const span = shared.lab.mark();

    group.regenerate({ servers: ["a", "c", "d"], retired: ["b"] });
    await applySparing("a", "c", "d");

    expect(group.server("b")).toEqual({ identity: before.identity, instance: undefined, whole: false });
    const story = span.events.filter(({ kind }) => kind === "target" || kind === "instance");
    expect(story.filter(({ state }) => state !== "healthy")[0]).toMatchObject({
      id: addressOf("b"),
      state: "draining",
    });
    expect(shared.lab.instances({ "berth:group": name, "berth:server": "b" })).toEqual([]);
    expect(registered().sort()).toEqual(["a", "c", "d"].map(addressOf).sort());
  });

  test("a retired server comes back as itself", async () => {
    const { identity } = group.server("b");

    group.regenerate({ servers: ["a", "b", "c", "d"], retired: [] });
    await applySparing("a", "c", "d");

    expect(group.server("b")).toMatchObject({ identity, whole: true });
  });

  test("dropping a name is refused without the flag, and with it touches no other server", async () => {
    const address = addressOf("c");
    expect(() => group.regenerate({ servers: ["a", "b", "d"] })).toThrow(/retired/);

    group.regenerate({ servers: ["a", "b", "d"], protect: false }, { allowDestroy: true }).set(subnets("a", "b", "d"));
    await applySparing("a", "b", "d");

    expect(group.server("c")).toEqual({ identity: { interfaces: {}, volumes: {} }, instance: undefined, whole: false });
    expect(registered()).not.toContain(address);
  });

  test("growing a volume replaces nothing", async () => {
    group.regenerate({ volumes: { data: { sizeGib: 2, mountPoint: "/srv" } } });
    await applySparing("a", "b", "d");

    const volumes = shared.lab.volumes({ "berth:group": name, "berth:volume": "data" });
    expect(volumes.map(({ sizeGib }) => sizeGib)).toEqual([2, 2, 2]);
  });
});
