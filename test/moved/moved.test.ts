import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { generateModule } from "../../src/generate";
import { type MovedOptions, writeMoved } from "../../src/moved";
import { scratch } from "../support";

const modulePath = scratch();
generateModule(
  {
    name: "my-proxy",
    instanceType: "t3.small",
    servers: ["a"],
    ingress: [
      { fromPort: 80, toPort: 80, members: true },
      { protocol: "all", cidr: "10.0.0.0/8" },
    ],
  },
  { out: modulePath },
);

const resource = (address: string, attributes: object = {}, more: object = {}) => {
  const [type, name] = address.split(".");
  return { mode: "managed", type, name, instances: [{ attributes, ...more }] };
};
const marker = (prefix: string, group: string, shared: string[] | null = []) =>
  resource(`terraform_data.${prefix}_rollout`, {
    input: { value: { group, strategy: "create_first", servers: { a: "a" }, resources: shared && { shared } } },
  });
const stateOf = (...resources: object[]): string => JSON.stringify({ version: 4, resources });
const PROXY = marker("edge", "my-proxy", ["aws_autoscaling_group.a"]);

function moved(state: string, options: Partial<MovedOptions> = {}, files = {}) {
  const folder = scratch({ state, ...files });
  const out = join(folder, options.out ?? "moved.tf");
  return { out, result: writeMoved(modulePath, { ...options, state: join(folder, "state"), out }) };
}

test("writes blocks for the group's resources, and for none of the user's own", async () => {
  const state = stateOf(
    PROXY,
    resource("aws_network_interface.edge_a_main", { tags: { "berth:group": "my-proxy" } }),
    resource("aws_route53_record.edge_alias"),
    marker("edge_eu", "other"),
    resource("aws_route.edge_eu_a_out"),
    resource("aws_vpc.main"),
  );
  const { out, result } = moved(state, { group: "my-proxy" });
  expect(await result).toMatchObject({
    lost: [],
    added: expect.arrayContaining(["aws_autoscaling_group.a"]),
  });
  expect((await result).added).not.toContain("aws_iam_role_policy_attachment.this");
  expect(readFileSync(out, "utf8").match(/^ .*/gm)).toEqual([
    "  from = terraform_data.edge_rollout",
    "  to   = module.my_proxy.terraform_data.rollout",
    "  from = aws_network_interface.edge_a_main",
    "  to   = module.my_proxy.aws_network_interface.a_main",
  ]);
});

test("finds a rule that a token had labelled, by the values that it came to have", async () => {
  const rule = (label: string, values: object) =>
    resource(`aws_vpc_security_group_ingress_rule.edge_${label}`, { security_group_id: "sg-1", ...values });
  const { moves } = await moved(
    stateOf(
      marker(
        "edge",
        "my-proxy",
        ["tcp_token0_80_from_members", "all_from_token1"].map((it) => `aws_vpc_security_group_ingress_rule.${it}`),
      ),
      rule("tcp_token0_80_from_members", {
        ip_protocol: "tcp",
        from_port: 80,
        to_port: 80,
        referenced_security_group_id: "sg-1",
      }),
      rule("all_from_token1", { ip_protocol: "-1", cidr_ipv4: "10.0.0.0/8" }),
    ),
  ).result;
  expect(moves.map(({ to }) => to.split(".")[1])).toEqual(["rollout", "tcp_80_80_from_members", "all_from_10_0_0_0_8"]);
});

test.each<[string, string, Partial<MovedOptions>, RegExp]>([
  ["an empty file", "", {}, /is empty.*terraform state pull/],
  ["what terraform show prints", '{"format_version":"1.0"}', {}, /not Terraform's raw state/],
  ["a group that is already in a module", stateOf({ ...PROXY, module: "module.a" }), {}, /no ServerGroup/],
  ["several groups", stateOf(PROXY, marker("db", "store")), {}, /--group one of: my-proxy, store/],
  ["a group of 0.1.0", stateOf(marker("edge", "my-proxy", null)), {}, /Upgrade to Berth 0.2.0 and roll once/],
  ["an unknown group", stateOf(PROXY), { group: "proxy" }, /no group named proxy/],
  ["a halted roll", stateOf(PROXY, resource("aws_autoscaling_group.edge_a", {}, { deposed: "1" })), {}, /berth roll/],
  ["an address that is no module", stateOf(PROXY), { to: "module.a\n}" }, /not the address of a module call/],
  ["a file that Terraform would skip", stateOf(PROXY), { out: "moved.txt" }, /ends in \.tf or \.tf\.json/],
])("refuses %s", async (_, state, options, message) => {
  const { out, result } = moved(state, options);
  await expect(result).rejects.toThrow(message);
  expect(existsSync(out)).toBe(false);
});

test("takes a nested module call, and overwrites nothing", async () => {
  const { out, result } = moved(stateOf(PROXY), { to: 'module.site["eu"].module.proxy' }, { "moved.tf": "# mine" });
  await expect(result).rejects.toThrow(/would overwrite/);
  expect(readFileSync(out, "utf8")).toBe("# mine");
});

test("refuses a folder that Berth did not generate", async () => {
  await expect(writeMoved(scratch(), { state: "-", out: "moved.tf" })).rejects.toThrow(/berth generate SPEC/);
});
