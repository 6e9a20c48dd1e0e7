import { SecurityGroup } from "@cdktf/provider-aws/lib/security-group";
import { TerraformHclModule, type TerraformStack } from "cdktf";
import { Construct } from "constructs";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { generateModule, ServerGroup, type Spec } from "../../src";
import { berthIn } from "../adopt/command";
import { expectEmptyPlan, synthesize } from "../features/deployment";
import { createPolicy } from "../features/surroundings";
import { Lab, type Network, standInAgent, type Workspace } from "../lab";

let lab: Lab;
let net: Network;
let tf: Workspace;
let shared: Spec;
let clientsId: string;

// Its resources start with `edge_`, and those of the other group with `edge_store_`.
const proxy = (securityGroupId: string): Spec => ({
  ...shared,
  name: "proxy",
  servers: ["a", "b"],
  subnetIds: { a: net.subnetIds[0]!, b: net.subnetIds[1]! },
  ingress: [{ port: 3128, securityGroupId }],
});
const store = (): Spec => ({ ...shared, name: "store", mode: "instance" });

function addClients(stack: TerraformStack): SecurityGroup {
  return new SecurityGroup(stack, "clients", { vpcId: net.vpcId });
}

const moved = (...args: string[]) => berthIn(lab, tf.dir, "moved", "--state", "terraform.tfstate", ...args);

async function applyWithoutACall(): Promise<void> {
  const span = lab.mark();
  const { changes, file } = await tf.plan();
  expect(changes).toEqual({});
  expect(await tf.run(["apply", file])).toMatchObject({ code: 0 });
  expect(span.writes).toEqual([]);
}

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent() });
  net = await lab.network();
  shared = {
    name: "",
    instanceType: "m5.large",
    amiId: net.images[0],
    servers: ["1"],
    subnetIds: { 1: net.subnetIds[0]! },
    interfaces: { main: { elasticIp: true }, back: {} },
    volumes: { data: { sizeGib: 10, mountPoint: "/data", snapshots: {} } },
    targets: { web: { port: 8080 } },
    targetGroupArns: { web: await lab.targetGroup({ vpcId: net.vpcId }) },
    iamPolicyArns: [await createPolicy(lab, "own")],
    tags: { Team: "100% ${edge}" },
    environment: { GREETING: `it's "\${HOME}" %{ for }` },
    cloudConfig: "#cloud-config\npackages: [squid]\n",
    start: "cat <<EOF\n${BERTH_PEERS} é\nEOF\n",
    healthCheck: { tcp: 8080 },
  };
  const stack = synthesize((stack) => {
    const edge = new ServerGroup(stack, "edge", proxy(addClients(stack).id));
    new ServerGroup(new Construct(edge, "store"), "group", store());
  });
  tf = lab.workspace({ "cdk.tf.json": stack });
  await tf.apply({ timeoutMs: 300_000 });
  const { resources } = await tf.state();
  clientsId = resources.find(({ name }: { name: string }) => name === "clients").instances[0].attributes.id;
});
afterAll(() => lab.stop());

test("refuses a module that lacks part of the deployed group", async () => {
  generateModule({ ...store(), volumes: {} }, { out: tf.path("smaller") });
  const { code, stdout } = await moved("smaller", "--group", "store");
  expect(code).toBe(1);
  expect(stdout).toMatch(/would destroy them:[^]*aws_ebs_volume\.edge_store_group_server_1_data/);
  expect(existsSync(tf.path("moved.tf"))).toBe(false);
});

test("moves one group to a module that the stack calls, where the naive way would destroy it", async () => {
  generateModule(store(), { out: tf.path("modules/store") });
  const stack = (overrides?: object) =>
    synthesize((stack) => {
      new ServerGroup(stack, "edge", proxy(addClients(stack).id));
      new TerraformHclModule(stack, "store", { source: "./modules/store", skipAssetCreationFromLocalModules: true });
      stack.addOverride("moved", overrides);
    });
  const naive = await tf.write({ "cdk.tf.json": stack() }).tryPlan();
  expect(naive.stdout).toContain("aws_ebs_volume.edge_store_group_server_1_data will be destroyed");
  expect(naive.stdout).toContain("aws_eip.edge_store_group_server_1_main[0] will be destroyed");
  expect(naive.stderr.replace(/\s+/g, " ")).toContain("run berth moved");

  const { code, stdout } = await moved("modules/store", "--group", "store", "--out", "blocks/moved.tf.json");
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Wrote .* move to module\.store\./)]);
  tf.write({ "cdk.tf.json": stack(JSON.parse(readFileSync(tf.path("blocks/moved.tf.json"), "utf8")).moved) });
  await applyWithoutACall();
});

test("moves the last group to a root without CDKTF, its rule with a token too", async () => {
  generateModule(proxy(clientsId), { out: tf.path("modules/proxy") });
  const { code, stdout } = await moved("modules/proxy");
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Wrote moved\.tf/)]);
  rmSync(tf.path("cdk.tf.json"));
  tf.write({
    "main.tf": `
      provider "aws" {}
      resource "aws_security_group" "clients" { vpc_id = "${net.vpcId}" }
      module "proxy" { source = "./modules/proxy" }
      module "store" { source = "./modules/store" }`,
  });
  await applyWithoutACall();
  rmSync(tf.path("moved.tf"));
  await expectEmptyPlan(tf);
});
