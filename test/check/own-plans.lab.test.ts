// The checker must not cry wolf at what Berth's own modules plan.
import { join } from "node:path";
import { checkPlan } from "../../src/check";
import { generateModule } from "../../src/generate";
import type { Spec } from "../../src/spec";
import { Lab, type Network, type Params, standInAgent, type Workspace } from "../lab";
import { call } from "./support/hcl";

const EXAMPLES = { proxy: ["a", "b"], cluster: ["a", "b", "c"], "licence-server": ["a"] };

const PAIR: Spec = {
  name: "pair",
  mode: "instance",
  instanceType: "t3.small",
  servers: ["a", "b"],
  interfaces: { main: {}, egress: { elasticIp: true } },
  volumes: { data: { sizeGib: 10, mountPoint: "/data" } },
  targets: { web: { port: 8080, type: "instance" } },
};

let lab: Lab;
let net: Network;
let workspace: Workspace;
let targetGroups: Record<string, string>;
let state: Params;

/** Gives the examples some arguments, and the pair, whose guard refuses a change to both servers, its own. */
function configure(examples: Params = {}, pair: Params = {}): void {
  const calls = Object.entries({ ...EXAMPLES, pair: ["a", "b", "c"] }).map(([name, servers]) => {
    const subnets = servers.map((server, index) => [server, net.subnetIds[index]]);
    const values = {
      ami_id: net.images[0],
      subnet_ids: Object.fromEntries(subnets),
      ...(name in targetGroups && { target_group_arns: { web: targetGroups[name] } }),
      ...(name === "pair" ? pair : examples),
    };
    return call(name, name, ...Object.entries(values).map(([key, value]) => `${key} = ${JSON.stringify(value)}`));
  });
  workspace.write({ "main.tf": calls.join("\n") });
}

async function planAndCheck(): Promise<{ json: Params; changes: Record<string, string>; alarms: string[] }> {
  const { json, changes } = await workspace.plan();
  const findings = [...checkPlan(json), ...checkPlan(json, { state })].filter(({ severity }) => severity !== "note");
  return {
    json,
    changes,
    alarms: [...new Set(findings.map(({ rule, address, message }) => `${rule} ${address}: ${message}`))],
  };
}

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent() });
  net = await lab.network();
  targetGroups = {
    "licence-server": await lab.targetGroup({ vpcId: net.vpcId, type: "ip", port: 8080 }),
    pair: await lab.targetGroup({ vpcId: net.vpcId, type: "instance", port: 8080 }),
  };
  workspace = lab.workspace();
  for (const name of Object.keys(EXAMPLES)) {
    generateModule(join(__dirname, "../../examples", `${name}.yaml`), { out: workspace.path(name) });
  }
  generateModule(PAIR, { out: workspace.path("pair") });
  configure();
});

afterAll(() => lab?.stop());

test("a first apply", async () => {
  const { alarms } = await planAndCheck();
  await workspace.apply({ args: ["-parallelism=50"] });
  state = await workspace.state();
  expect(alarms).toEqual([]);
});

test("a new image", async () => {
  configure({ ami_id: net.images[1] }, { server_ami_ids: { a: net.images[1] } });
  const { changes, alarms } = await planAndCheck();
  expect(changes).toMatchObject({
    "module.cluster.aws_autoscaling_group.c": "create,delete",
    "module.licence-server.aws_instance.a": "delete,create",
    "module.pair.aws_instance.a": "delete,create",
  });
  expect(alarms).toEqual([]);
});

test("a resize, with new tags and a further security group", async () => {
  const shared = { tags: { Team: "edge" }, security_group_ids: [net.securityGroupId] };
  configure({ ...shared, instance_type: "t3.large" }, { ...shared, server_instance_types: { b: "t3.large" } });
  const { changes, alarms } = await planAndCheck();
  expect(changes).toMatchObject({ "module.pair.aws_instance.b": "update" });
  expect(alarms).toEqual([]);
});

test("a new environment", async () => {
  configure({ environment: { RELEASE: "2" } }, { server_environment: { b: { RELEASE: "2" } } });
  const { changes, alarms } = await planAndCheck();
  expect(changes).toMatchObject({ "module.pair.aws_instance.b": "delete,create" });
  expect(alarms).toEqual([]);
});

test("a new image for both instances, with the guard lifted, is noted as the outage that was asked for", async () => {
  configure({}, { ami_id: net.images[1], allow_all_at_once: true });
  const { alarms, json } = await planAndCheck();
  expect(alarms).toEqual([]);
  expect(checkPlan(json).filter(({ rule }) => rule === "group-outage")).toMatchObject([
    { severity: "note", address: "module.pair.aws_instance.a", related: ["module.pair.aws_instance.b"] },
  ]);
});

test("one server is added and another retired", async () => {
  configure();
  generateModule({ ...PAIR, servers: ["a", "c"], retired: ["b"] }, { out: workspace.path("pair") });
  const { changes, alarms } = await planAndCheck();
  expect(changes).toMatchObject({ "module.pair.aws_instance.b": "delete", "module.pair.aws_instance.c": "create" });
  expect(alarms).toEqual([]);
});
