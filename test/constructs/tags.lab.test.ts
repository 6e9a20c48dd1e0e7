/** Berth's tags outlast whatever an app does to a resource's, and a plan counts them all. */
import { expect, test } from "@jest/globals";
import { Fn, TerraformLocal, type TerraformStack, Token } from "cdktf";
import { renderModule, ServerGroup, type ServerGroupProps } from "../../src";
import { refusalOf } from "../protection/group";
import { Deployment, subnetsFor, useLab } from "../scenarios/deployment";
import { stackFile } from "../support/stack";

const shared = useLab();
const SPEC = { instanceType: "t3.small", servers: ["a"], tags: { Team: "edge" }, volumes: { data: { sizeGib: 1 } } };
const OWNER = { Owner: "ann" };
const tagsOf = (count: number, prefix = "k") =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, "v"]));

type Edit = (server: ServerGroup["servers"][string], stack: TerraformStack) => void;

function stackOf(name: string, edit: Edit, more: Partial<ServerGroupProps> = {}) {
  const { net } = shared;
  const props = { ...SPEC, name, amiId: net.images[0], subnetIds: subnetsFor(net, ["a"]), ...more };
  return { "cdk.tf.json": stackFile((stack) => edit(new ServerGroup(stack, "g", props).servers.a!, stack)) };
}

test.each<[string, Edit]>([
  [
    "overrides",
    ({ launchTemplate, networkInterfaces, volumes }) => {
      launchTemplate!.addOverride("tag_specifications.0.tags.Owner", "ann");
      networkInterfaces.main!.addOverride("tags", OWNER);
      volumes.data!.addOverride("tags.Owner", "ann");
    },
  ],
  [
    "setters",
    ({ launchTemplate, networkInterfaces, volumes }, stack) => {
      const given = new TerraformLocal(stack, "tags", { ...OWNER, "berth:server": "z" });
      launchTemplate!.putTagSpecifications([{ resourceType: "instance", tags: OWNER }]);
      networkInterfaces.main!.tags = OWNER;
      volumes.data!.tags = Token.asStringMap(Fn.tomap(given.expression));
    },
  ],
])("%s add to the tags that a resource has", async (name, edit) => {
  const { lab } = shared;
  const tf = lab.workspace(stackOf(name, edit));
  await tf.apply();

  const ofServer = { "berth:group": name, "berth:server": "a" };
  const expected = { tags: { ...OWNER, Team: "edge", "berth:deployment": expect.any(String) } };
  for (const found of [lab.instances(ofServer), lab.interfaces(ofServer), lab.volumes(ofServer)]) {
    expect(found).toMatchObject([expected]);
  }
  expect(lab.volumes({ Name: `${name}-a-root` })).toMatchObject([{ tags: { Team: "edge" } }]);
  expect((await tf.plan()).changes).toEqual({});
});

test("in instance mode, an instance and its root disk keep theirs", () => {
  const edit: Edit = ({ instance }) => {
    instance!.resetTags();
    instance!.putRootBlockDevice({ volumeSize: 20, tags: OWNER });
  };
  const { resource } = JSON.parse(stackOf("plain", edit, { mode: "instance" })["cdk.tf.json"]);
  const tags = { Team: "edge", "berth:server": "a" };
  expect(resource.aws_instance.g_a).toMatchObject({
    tags,
    root_block_device: { volume_size: 20, tags: { ...tags, ...OWNER } },
  });
});

test.each<[string, Edit]>([
  ["The tag berth:server is reserved", ({ volumes }) => volumes.data!.addOverride("tags.berth:server", null)],
  [
    "The tag berth:group is reserved",
    ({ launchTemplate }) => launchTemplate!.addOverride("tag_specifications.0.tags", { "berth:group": "x" }),
  ],
  [
    "An override of dynamic.tag",
    ({ autoScalingGroup }) => autoScalingGroup!.addOverride("dynamic.tag.for_each", OWNER),
  ],
  [
    "A token in tag_specifications",
    ({ launchTemplate }) => launchTemplate!.addOverride("tag_specifications", "${var.x}"),
  ],
])("what cannot be merged fails the synth: %s", (message, edit) => {
  expect(() => stackOf("refused", edit)).toThrow(message);
});

test("a spec is refused the tags that would leave a roll no room", () => {
  const render = (count: number) => () => renderModule({ ...SPEC, name: "g", standby: "running", tags: tagsOf(count) });
  expect(render(32)).not.toThrow();
  expect(render(40)).toThrow("Berth needs 17 and a Name on the Auto Scaling group of server a. Remove 8.");
});

test("a plan counts the spec's tags, the caller's, the provider's and a part's own, each key once", async () => {
  const { lab, net } = shared;
  const servers = { a: { interfaces: { main: { tags: tagsOf(1, "own") } } } };
  const inputs = { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]) };
  const provider = `provider "aws" {\n  default_tags {\n    tags = ${JSON.stringify(tagsOf(10, "d"))}\n  }\n}\n`;
  const group = new Deployment(lab, { ...SPEC, name: "full", servers }, inputs, { "provider.tf": provider });
  const refusalWith = (count: number) => refusalOf(group.set({ tags: { ...tagsOf(count), d0: "again" } }).tf);

  expect(await refusalWith(22)).toBe("The plan passed.");
  expect(await refusalWith(23)).toContain("Berth needs 15 on the interface main of server a. It would get 36 more");
  expect(await refusalWith(25)).toContain("Berth needs 14 on the Auto Scaling group of server a. It would get 37 more");
});

test("a plan counts the tags that an app adds", async () => {
  const edit: Edit = ({ networkInterfaces }) => void (networkInterfaces.main!.tags = tagsOf(40));
  expect(await refusalOf(shared.lab.workspace(stackOf("crowded", edit)))).toContain("It would get 42 more");
});

test("a plan counts the tags of a retired server's parts", async () => {
  const { lab, net } = shared;
  const inputs = { ami_id: net.images[0], subnet_ids: subnetsFor(net, ["a"]), tags: tagsOf(47) };
  const group = new Deployment(lab, { ...SPEC, name: "idle", servers: [], retired: ["a"] }, inputs);
  expect(await refusalOf(group.tf)).toContain("It would get 49 more");
});
