/** No way round `berth generate` loses a protected part of a module. */
import { cpSync, readFileSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { parse } from "yaml";
import { checkPlan, type Spec } from "../../src";
import type { Params } from "../lab";
import { Hcl, moduleCall, subnetsFor, useLab } from "../scenarios/deployment";
import { variants } from "../support/thorough";
import { releasedModule, releasedSpecFile } from "../upgrade/releases";
import { DATA, generateAfresh, partsOf, refusalOf, snapshotsOf, specOf } from "./group";

const WAY_OUT = "To let it go, set protect: false.";
const MOVED = "add a moved block with from = module.OLD and to = module.NEW";

const naive = useLab();

test("the naive version: prevent_destroy leaves with its block", async () => {
  const tf = naive.lab.workspace({
    "main.tf": `resource "aws_eip" "a" {\n  lifecycle {\n    prevent_destroy = true\n  }\n}\n`,
  });
  await tf.apply();
  await tf.write({ "main.tf": "" }).apply();
  expect([...naive.lab.world.addresses]).toEqual([]);
});

describe.each(variants(["main"], ["oldest", "tofu"]))("with the %s tools", (tools) => {
  const shared = useLab({ tools });

  const callOf = (label: string, inputs: Params = {}) => ({
    "main.tf": moduleCall(label, {
      ami_id: shared.net.images[0],
      subnet_ids: subnetsFor(shared.net, ["a", "b", "c"]),
      ...inputs,
    }),
  });

  async function deploy(spec: Spec, inputs: Params = {}) {
    const tf = generateAfresh(shared.lab.workspace(callOf("old", inputs)), spec);
    await tf.apply();
    return { tf, refusalOf: (more: Partial<Spec>) => refusalOf(generateAfresh(tf, { ...spec, ...more })) };
  }

  test.concurrent.each(variants(["autoscaling"], ["instance"]))(
    "in %s mode, a plan refuses each part that leaves the spec, until protect is lifted",
    async (mode) => {
      const { lab } = shared;
      const main = { elasticIp: true, secondaryIpCount: 1, secondaryElasticIps: true, protect: true };
      const spec = specOf(`dropped-${mode}`, { mode, interfaces: { main } });
      const { tf, refusalOf } = await deploy(spec);
      const [ofB] = lab.volumes({ "berth:group": spec.name, "berth:server": "b", "berth:volume": "data" });

      const withoutB = await refusalOf({ servers: ["a"] });
      for (const part of ["volume data", "Elastic IP of main", "secondary Elastic IP 1 of main", "interface main"]) {
        expect(withoutB).toContain(`["server b: ${part}"] has lifecycle.prevent_destroy set`);
      }
      expect(withoutB).toContain(WAY_OUT);
      expect(await refusalOf({ volumes: {}, interfaces: { main: {} } })).toMatch(/server a: volume data/);
      // The new volume's id is unknown, which would put off a verdict that compared ids.
      expect(await refusalOf({ volumes: { db: DATA.data } })).toMatch(/server a: volume data/);
      const byId = { a: {}, b: { volumes: { data: { id: ofB!.id } } } };
      expect(await refusalOf({ servers: byId })).toMatch(/server b: volume data/);
      expect(await refusalOf({ servers: ["a"], retired: ["b"] })).toBe("The plan passed.");

      const lifted = { ...spec, interfaces: { main: { ...main, protect: false } }, servers: ["a"] };
      await generateAfresh(tf, { ...lifted, protect: false }).apply();
      expect(partsOf(lab, spec.name)).toHaveLength(3);
      expect(snapshotsOf(lab, ofB!.id)).toHaveLength(1);
      await generateAfresh(tf, lifted).apply();
      expect((await tf.plan()).changes).toEqual({});
    },
  );

  test.concurrent(
    "a fresh folder cannot forget a restored volume, also while depends_on puts lookups off",
    async () => {
      const { lab, net } = shared;
      const { volumeId } = await lab.call("ec2", "CreateVolume", { AvailabilityZone: net.zones[0], Size: 1 });
      const snapshot = async () => (await lab.call("ec2", "CreateSnapshot", { VolumeId: volumeId })).snapshotId;
      const [first, second] = [await snapshot(), await snapshot()];
      const restored = (data: object) => ({ servers: { a: { volumes: { data } } } });
      const { tf, refusalOf } = await deploy(specOf("restored", restored({ restoreFrom: first })));

      tf.write({
        ...callOf("old", { vpc_id: net.vpcId, depends_on: new Hcl("[terraform_data.new]") }),
        "new.tf": 'resource "terraform_data" "new" {}',
      });
      expect(await refusalOf(restored({ restoreFrom: second }))).toContain(`server a: volume data from ${first}`);
      expect(await refusalOf(restored({ restoreFrom: second, keep: ["original", first] }))).toBe("The plan passed.");
    },
  );

  test.concurrent("a renamed call is refused also where no interface is in its server's subnet", async () => {
    const { lab, net } = shared;
    const { networkInterface } = await lab.call("ec2", "CreateNetworkInterface", { SubnetId: net.privateSubnetIds[0] });
    for (const [name, main] of Object.entries({
      apart: { subnetId: net.privateSubnetIds[0] },
      lent: { id: networkInterface.networkInterfaceId },
    })) {
      const { tf } = await deploy(specOf(name, { interfaces: { main: {} }, servers: { a: { interfaces: { main } } } }));
      expect(await refusalOf(tf.write(callOf("new")))).toContain(MOVED);
    }
  });

  test.concurrent("a volume is renamed by moving it together with its key", async () => {
    const { tf, refusalOf } = await deploy(specOf("relabelled", { servers: ["a"] }));
    const move = (from: string) =>
      `moved {\n  from = module.old.${from}\n  to = module.old.${from.replace(/(_| )data\b(?!\.)/, "$1store")}\n}\n`;
    const key = 'terraform_data.protected_keep_it_or_set_protect_false["server a: volume data"]';
    tf.write({ "moved.tf": move("aws_ebs_volume.a_data") + move(key) });
    expect(await refusalOf({ volumes: { store: DATA.data } })).toBe("The plan passed.");
  });

  test.concurrent("a server whose Elastic IP the caller brings may go", async () => {
    const { allocationId } = await shared.lab.call("ec2", "AllocateAddress", {});
    const { tf, refusalOf } = await deploy(specOf("given", { volumes: {} }), {
      eip_allocation_ids: { b: { main: allocationId } },
    });
    tf.write(callOf("old"));
    expect(await refusalOf({ servers: ["a"] })).toBe("The plan passed.");
  });

  test.concurrent.each([
    ["the caller's subnets", {}, {}],
    [
      "its own network",
      { network: { cidr: "10.8.0.0/16", subnets: { a: { zone: "a", index: 0 } } } },
      { subnet_ids: {} },
    ],
  ])("in %s, a renamed call is refused until it has its moved block", async (_, more, inputs) => {
    const spec = specOf(`renamed-${Object.keys(more).length}`, { servers: ["a"], ...more });
    const { tf } = await deploy(spec, inputs);

    expect(await refusalOf(tf.write(callOf("new", inputs)))).toContain(MOVED);
    tf.write({ "moved.tf": "moved {\n  from = module.old\n  to = module.new\n}\n" });
    expect((await tf.plan()).changes).toEqual({});

    const elsewhere = "network" in more ? { vpc_cidr: "10.9.0.0/16" } : { subnet_ids: { a: shared.net.subnetIds[1] } };
    const twin = generateAfresh(shared.lab.workspace(callOf("old", { ...inputs, ...elsewhere })), spec);
    await twin.apply();
    expect(partsOf(shared.lab, spec.name)).toHaveLength(4);
  });

  test.concurrent(
    "of a group that is removed, berth check gives an error and each volume leaves a snapshot",
    async () => {
      const { lab } = shared;
      const volumes = { ...DATA, log: { sizeGib: 1, type: "gp2" } } as const;
      const { tf } = await deploy(specOf("removed", { servers: ["a"], volumes }));
      const ids = partsOf(lab, "removed").filter((id) => id.startsWith("vol-"));

      const { json } = await tf.write({ "main.tf": "" }).plan();
      expect(
        checkPlan(json).flatMap(({ severity, rule, address }) => (severity === "error" ? `${rule} ${address}` : [])),
      ).toEqual(
        ["aws_ebs_volume.a_data", "aws_ebs_volume.a_log", "aws_eip.a_main[0]"].map(
          (it) => `protected-destroyed module.old.${it}`,
        ),
      );
      await tf.apply();
      expect(ids.map((id) => snapshotsOf(lab, id).length)).toEqual([1, 1]);
    },
  );

  test.concurrent("the plan that upgrades a group of 0.2.0 already refuses a loss", async () => {
    const { lab, net } = shared;
    const spec: Spec = parse(readFileSync(releasedSpecFile("0.2.0/instance"), "utf8"));
    const inputs = { allow_all_at_once: true, target_group_arns: { web: await lab.targetGroup(net) } };
    const tf = lab.workspace(callOf("old", inputs));
    cpSync(releasedModule("0.2.0/instance"), tf.path("group"), { recursive: true });
    await tf.apply();
    const ofC = [...lab.volumes(), ...lab.world.addresses.values()]
      .filter(({ id, tags }) => partsOf(lab, spec.name).includes(id) && tags["berth:server"] === "c")
      .map(({ id }) => id);

    const refusal = await refusalOf(generateAfresh(tf, { ...spec, servers: ["a", "b"] }));
    expect(refusal).toContain(`This plan drops ${ofC.sort().join(", ")} from licence.`);
    expect(ofC).toHaveLength(3);
    // The parts of the new server have no ids yet.
    tf.write(callOf("old", { ...inputs, subnet_ids: subnetsFor(net, ["a", "b", "d"]) }));
    expect(await refusalOf(generateAfresh(tf, { ...spec, servers: ["a", "b", "d"] }))).toContain(
      `drops ${ofC.join(", ")} from`,
    );
    expect(await refusalOf(generateAfresh(tf, spec).write(callOf("new", inputs)))).toContain(MOVED);
    expect(await refusalOf(tf.write(callOf("old", inputs)))).toBe("The plan passed.");
  });
});
