import { parse } from "yaml";
import { checkPlan } from "../../src";
import { expectEmptyPlan } from "../features/deployment";
import { type Instance, interfacesOf, type Lab, publicIpOf, volumesOf } from "../lab";
import { startGuestLab } from "../lab/guest";
import { identityOf, launchGroup } from "./estate";
import { Root } from "./root";

// Two proxies, each in an Auto Scaling group of its own, with the real boot agent. The tests follow one another.

let lab: Lab;
let guests: Awaited<ReturnType<typeof startGuestLab>>["guests"];
let root: Root;
let old: [Instance, Instance];
let before: unknown[];

beforeAll(async () => {
  ({ lab, guests } = await startGuestLab());
  const net = await lab.network();
  old = [await launchGroup(lab, net, "proxy-0", 0), await launchGroup(lab, net, "proxy-1", 1)];
  before = old.map((instance) => identityOf(lab, instance));
  root = new Root(lab, "proxy");
  await root.adopt("--tag", "Fleet=proxy");
});
afterAll(() => lab.stop());

const dataOf = (instance: Instance): string => volumesOf(lab.world, instance.id).find((it) => !it.root)!.id;

test("only the identities are imported, and they keep the tags that the old boot script looks for", async () => {
  expect(parse(root.read("berth.yaml"))).toMatchObject({
    mode: "autoscaling",
    interfaces: { eth1: { elasticIp: true }, eth2: { elasticIp: true } },
    takeOverFrom: { 0: ["proxy-0"], 1: ["proxy-1"] },
  });
  expect(root.read("adoption.txt")).toContain("set egressInterface to eth0");
  expect(await root.import()).toEqual(["CreateTags"]);
  expect(old.map((instance) => identityOf(lab, instance))).toEqual(before);
});

test("no server takes over while AWS would delete a volume with the old instance", async () => {
  root.edit((spec) => {
    Object.assign(spec, { start: "serve 8080 /data", stop: "serve stop", healthCheck: { http: 8080 } });
    spec.volumes.data.mountPoint = "/data";
    spec.servers = { 0: spec.retired[0] };
    delete spec.retired[0];
  });
  await root.expectRefusal(new RegExp(`Error: .* AWS would delete .*${dataOf(old[0])}`));
});

test("one server moves in with its addresses and its data, and the other is left alone", async () => {
  const disk = await guests.disk(dataOf(old[0]));
  const fill = 'mkdir files && echo kept > files/proof && mkfs.ext4 -q -d files "$0"';
  expect(await lab.spawn("sh", ["-c", fill, disk], { cwd: root.tf.dir }).done).toMatchObject({ code: 0 });
  const address = publicIpOf(lab.world, interfacesOf(lab.world, old[0].id)[2]!)!;
  await root.keep();
  const { json, file } = await root.tf.plan();
  expect(checkPlan(json)).toEqual([]);
  expect(await root.tf.run(["apply", file], { timeoutMs: 600_000 })).toMatchObject({ code: 0 });

  const [successor] = lab.instances({ "berth:group": "proxy" });
  expect([identityOf(lab, successor!), identityOf(lab, old[1])]).toEqual(before);
  expect((await guests.client.get(address, 8080, "/proof"))?.body.trim()).toBe("kept");
  expect(["proxy-0", "proxy-1"].map((name) => lab.world.groups.get(name)!.desired)).toEqual([0, 1]);
  await expectEmptyPlan(root.tf);
});
