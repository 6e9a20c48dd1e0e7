/** Two deployments of one name, and a workspace that knows neither. */
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import type { GroupStatus } from "../../src/status";
import { type Hypervisor, standInAgent } from "../lab";
import { Deployment, subnetsFor, useLab } from "../scenarios/deployment";
import { spawnBerth } from "./command";

const standIn = standInAgent();
const hypervisor: Hypervisor = {
  ...standIn,
  async launch(machine) {
    machine.writeConsole(`${new Date().toISOString().slice(0, 19)}Z berth: state=ready\n`);
    await standIn.launch?.(machine);
  },
};
const shared = useLab({ hypervisor });

const berth = ({ tf }: Deployment, ...args: string[]) => spawnBerth(shared.lab, tf.dir, args).done;
const groupsIn = ({ stdout }: { stdout: string }): GroupStatus[] => JSON.parse(stdout).groups;

function workspace(spec: Spec, net = shared.net): Deployment {
  return new Deployment(shared.lab, spec, { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) });
}

test("a roll in a new workspace deploys beside a group of its name, and status tells the two apart", async () => {
  const { lab, net } = shared;
  const spec: Spec = { name: "licence", mode: "instance", instanceType: "t3.small", servers: ["a"] };
  await workspace(spec).tf.apply();
  const production = lab.instances({ "berth:group": "licence" })[0]!;
  const elsewhere = await lab.network({ cidr: "10.1.0.0/16" });
  const staging = workspace(spec, elsewhere);

  const rolled = await berth(staging, "roll", "--yes");

  expect(production.state).toBe("running");
  expect(rolled).toMatchObject({ code: 0, stdout: expect.stringContaining("Done: 1 of 1 up.") });
  const both = groupsIn(await berth(staging, "status", "licence", "--json"));
  expect(both.map(({ vpcId, servers }) => `${vpcId} ${servers.map(({ health }) => health)}`).sort()).toEqual(
    [`${net.vpcId} up`, `${elsewhere.vpcId} up`].sort(),
  );
  expect(groupsIn(await berth(staging, "status", "--dir", ".", "--json"))).toMatchObject([
    { vpcId: elsewhere.vpcId, servers: [{ health: "up", otherInstances: [] }] },
  ]);
});

test("a roll deletes the Auto Scaling group that its own state has lost, and none of a twin in its VPC", async () => {
  const { lab } = shared;
  const spec: Spec = { name: "proxy", instanceType: "t3.small", servers: ["a"] };
  const production = workspace(spec);
  await production.tf.apply();
  const { name } = lab.groups({ "berth:group": "proxy" })[0]!;
  const { id } = lab.instances({ "berth:group": "proxy" })[0]!;

  const stranger = await berth(workspace(spec), "roll", "--dry-run");
  expect(stranger).toMatchObject({ code: 0, stdout: expect.stringMatching(/a +add +it is new/) });
  expect(stranger.stdout).not.toContain(name);

  expect(await production.tf.run(["state", "rm", "module.group.aws_autoscaling_group.a"])).toMatchObject({ code: 0 });
  const own = await berth(production, "roll", "--yes");
  expect(own).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`Instances to terminate:\n  a  ${id}  ${name}`),
  });
  await lab.waitFor("the lost group to go", () => !lab.world.groups.has(name));
  expect(lab.groups({ "berth:group": "proxy" })).toMatchObject([{ desired: 1 }]);
});
