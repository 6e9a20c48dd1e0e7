import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { generateModule, renderModule, ServerGroup, SpecError } from "../../src";
import { findGroup } from "../../src/moved/stack-resources";
import { requestFor } from "../../src/roll/one-by-one";
import { groupsIn, Plan, type GroupPlan } from "../../src/terraform";
import { createInterface, createRouteTable, createVolume } from "../features/surroundings";
import { Lab, type Network, type Params, standInAgent, type Workspace } from "../lab";
import { stackFile } from "../support/stack";
import { variants } from "../support/thorough";
import { DB, MUST_WORK, type Names, names, ownersOf, SEED, specOf, type Surroundings } from "./awkward";

type Groups = Record<string, Names>;

let lab: Lab;
let net: Network;
let zoneId: string;

/** Made afresh for each group, so that no two hold the same thing. */
async function surroundings(): Promise<Surroundings> {
  const { vpcId, subnetIds, images, zones } = net;
  const several = (count: number, make: () => Promise<string>) => Promise.all(Array.from({ length: count }, make));
  const arns = await several(2, () => lab.targetGroup({ vpcId, type: "ip", port: 80 }));
  const tables = await several(4, () => createRouteTable(lab, net));
  const interfaces = await several(2, () => createInterface(lab, { SubnetId: subnetIds[0] }));
  const volumes = await several(2, () => createVolume(lab, { AvailabilityZone: zones[0] }));
  return {
    amiId: images[0]!,
    subnetId: subnetIds[0]!,
    zoneId,
    // moto accepts a second record of one name, and the provider then pages through the two for ever.
    domain: `${interfaces[0]}.example.test`,
    targetGroupArn: (index) => arns[index]!,
    routeTableId: (index) => tables[index]!,
    interfaceId: (index) => interfaces[index]!,
    volumeId: (index) => volumes[index]!,
  };
}

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent() });
  net = await lab.network();
  const tf = lab.workspace({
    "main.tf": `resource "aws_route53_zone" "test" { name = "example.test" }
      output "id" { value = aws_route53_zone.test.zone_id }`,
  });
  await tf.apply();
  zoneId = (await tf.outputs()).id;
});
afterAll(() => lab?.stop());

/** Each puts groups into a workspace by id, and gives the address that a `type.label` has there. */
const HOSTS = {
  modules: {
    write(tf: Workspace, groups: Groups, around: (id: string) => Surroundings): void {
      // The name comes by the variable, as a caller may give any.
      const calls = Object.entries(groups).map(([id, names]) => {
        generateModule({ ...specOf(names, around(id)), name: "unnamed" }, { out: tf.path(id), allowDestroy: true });
        return `module "${id}" {\n  source = "./${id}"\n  name = "${names.group}"\n}`;
      });
      tf.write({ "main.tf": calls.join("\n") });
    },
    addressOf: (id: string, address: string) => `module.${id}.${address}`,
  },
  "a stack": {
    write(tf: Workspace, groups: Groups, around: (id: string) => Surroundings): void {
      const entries = Object.entries(groups);
      const file = stackFile((it) => entries.map(([id, names]) => new ServerGroup(it, id, specOf(names, around(id)))));
      tf.write({ "cdk.tf.json": file });
    },
    addressOf: (id: string, address: string) => address.replace(".", `.${id}_`),
  },
};

function isAccepted(names: Names): boolean {
  try {
    return renderModule(specOf(names)).size > 0;
  } catch (error) {
    if (error instanceof SpecError) return false;
    throw error;
  }
}

describe.each(variants(["modules"], ["a stack"]))("in %s", (kind) => {
  const { write, addressOf } = HOSTS[kind];

  async function workspaceOf(groups: Groups): Promise<{ tf: Workspace; change(groups: Groups): void }> {
    const around = new Map<string, Surroundings>();
    for (const id of Object.keys(groups)) around.set(id, await surroundings());
    const tf = lab.workspace();
    const change = (next: Groups) => write(tf, next, (id) => around.get(id)!);
    change(groups);
    return { tf, change };
  }

  function groupIn(json: Params, id: string): GroupPlan {
    const marker = addressOf(id, "terraform_data.rollout");
    return groupsIn(new Plan(json)).find(({ markerAddress }) => markerAddress === marker)!;
  }

  /** Each resource has one group, and the right server or none. */
  function expectAttributed(json: Params, groups: Groups): void {
    const { planned } = new Plan(json);
    const owned = groupsIn(new Plan(json)).flatMap(({ resources }) => resources.map(({ address }) => address));
    expect(owned.sort()).toEqual(planned.map(({ address }) => address).sort());

    for (const [id, names] of Object.entries(groups)) {
      const group = groupIn(json, id);
      const found = [...names.servers, ...(names.retired ?? [])].flatMap((server) =>
        group.resourcesOf(server).map(({ block }) => [block, server]),
      );
      // Without tags, the one with a `for_each` over them comes to nothing.
      const expected = [...ownersOf(names)]
        .filter(([address]) => !address.startsWith("aws_autoscaling_group_tag."))
        .map(([address, server]) => [addressOf(id, address), server]);
      expect(Object.fromEntries(found)).toEqual(Object.fromEntries(expected));
    }
  }

  // Groups that share a stack need different names.
  const several = fc.uniqueArray(names.filter(isAccepted), {
    selector: ({ group }) => group,
    minLength: 8,
    maxLength: 8,
  });
  const sample = fc.sample(several, { seed: SEED, numRuns: 1 })[0]!;

  test.each([
    ["names that must work", Object.values(MUST_WORK)],
    ["a sample of awkward names", sample],
  ])("%s plan, and are attributed", async (_, all) => {
    const groups = Object.fromEntries(all.map((names, index) => [`g${index}`, names]));
    const { tf } = await workspaceOf(groups);
    const { json } = await tf.plan();
    expectAttributed(json, groups);

    const prefixes = Object.keys(groups).map((id) => new Plan(json).at(addressOf(id, "aws_security_group.this")));
    expect(prefixes.map((it) => it?.willBe("name_prefix"))).toEqual(
      all.map(({ group }) => `${group}-`.replace(/^sg-/, "sg_")),
    );
  });

  describe("two deployed groups, in which every label could be of another server", () => {
    // In a stack, every label of the second group could be of the first one's server db, too.
    const groups: Groups = {
      s: { ...DB, group: `first-${kind.slice(-5)}` },
      s_db: { ...DB, group: `second-${kind.slice(-5)}`, servers: ["x", "x-backup"], adopted: ["x"] },
    };
    let deployed: Awaited<ReturnType<typeof workspaceOf>>;

    beforeAll(async () => {
      deployed = await workspaceOf(groups);
      await deployed.tf.apply({ args: ["-parallelism=50"] });
    });

    test("are attributed, and a roll of db targets db's volume", async () => {
      deployed.change(groups);
      const { json } = await deployed.tf.plan();
      expectAttributed(json, groups);
      const group = groupIn(json, "s");
      const attachment = addressOf("s", "aws_volume_attachment.db_backup");
      expect(requestFor(group, "db", false).targets).toContain(attachment);
      expect(requestFor(group, "db-backup", false).targets).not.toContain(attachment);
    });

    test.each([
      ["db", "x-backup"],
      ["db-backup", "x"],
    ])("are attributed while a plan leaves only %s and %s", async (first, second) => {
      deployed.change({ s: { ...groups.s!, servers: [first] }, s_db: { ...groups.s_db!, servers: [second] } });
      const { json } = await deployed.tf.plan();
      expectAttributed(json, groups);
      expect(groupIn(json, "s").disrupted).toEqual(DB.servers.filter((name) => name !== first));
    });

    if (kind === "a stack") {
      test("are told apart by berth moved", async () => {
        const listed = await deployed.tf.state();
        const all = listed.resources.filter((it: Params) => it.mode === "managed" && it.instances.length > 0);
        const blocksOf = (state: Params, id: string) =>
          [...new Set(findGroup(state, groups[id]!.group).resources.map(({ block }) => block))].sort();
        for (const [id, names] of Object.entries(groups)) {
          const ofServers = [...ownersOf(names).keys()].map((address) => addressOf(id, address));
          expect(blocksOf(listed, id)).toEqual(expect.arrayContaining(ofServers));
        }
        expect(blocksOf(listed, "s").length + blocksOf(listed, "s_db").length).toBe(all.length);
      });
    }
  });
});
