import { describe, expect, test } from "@jest/globals";
import { chooseGroup, groupsIn, Plan, type Resource } from "../../src/terraform";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { type Action, groupOf, instance, marker, resource, scalingGroup } from "./plans";

const names = (resources: readonly Resource[]) => resources.map(({ name }) => name);

describe("what belongs to a group", () => {
  test("in a module: everything of that one call", () => {
    const group = groupOf(
      marker(),
      resource("update", "aws_security_group.this"),
      resource("update", "aws_instance.a", { module_address: 'module.proxy["staging"]', server: "a" }),
      resource("create", "aws_s3_bucket.logs", { module_address: undefined }),
      resource("keep", "aws_vpc.main", { module_address: undefined }),
    );
    expect(names(group.resources)).toEqual(["rollout", "this"]);
    expect(names(group.foreignChanges)).toEqual(["a", "logs"]);
  });

  test("in a stack: not a neighbour whose label merely starts the same way", () => {
    const root = { module_address: undefined };
    const group = groupOf(
      marker({ prefix: "proxy_" }, root),
      marker({ prefix: "proxy_eu_", group: "proxy-eu" }, root),
      resource("replace", "aws_instance.proxy_a", { ...root, server: "a" }),
      resource("delete", "time_sleep.proxy_a_drain", root),
      resource("replace", "aws_instance.proxy_eu_a", { ...root, server: "a", group: "proxy-eu" }),
      resource("delete", "time_sleep.proxy_eu_a_drain", root),
      resource("delete", "aws_s3_bucket.proxy_a_logs", root),
    );
    expect(names(group.resourcesOf("a"))).toEqual(["proxy_a", "proxy_a_drain"]);
    expect(names(group.foreignChanges)).toEqual(["proxy_eu_a", "proxy_eu_a_drain", "proxy_a_logs"]);
  });

  test("an unlisted resource goes to the server whose label it has", () => {
    const group = groupOf(
      marker({ servers: { a: "a", "a-b": "a_b", "1": "server_1" } }),
      ...["a_drain", "a_b_drain", "server_1_drain"].map((name) => resource("keep", `time_sleep.${name}`)),
    );
    expect(["a", "a-b", "1"].map((server) => names(group.resourcesOf(server)))).toEqual([
      ["a_drain"],
      ["a_b_drain"],
      ["server_1_drain"],
    ]);
  });

  test("a server that has left the spec is known by its tags", () => {
    const group = groupOf(marker(), instance("d", "delete"), resource("delete", "time_sleep.d_drain"));
    expect(names(group.resourcesOf("d"))).toEqual(["d", "d_drain"]);
    expect(group.pending).toEqual(["d"]);
  });
});

describe("a marker that lists the resources", () => {
  const root = { module_address: undefined };
  const listing = (servers: Record<string, string[]>, shared: string[] = []) => ({
    prefix: "proxy_",
    servers: Object.fromEntries(Object.keys(servers).map((name) => [name, name])),
    resources: { shared, servers },
  });
  const DB = { db: ["aws_route.db_backup_out"], "db-backup": ["aws_route.db_backup_in"] };
  const routes = (action: Action) =>
    ["out", "in"].map((it) => resource(action, `aws_route.proxy_db_backup_${it}`, root));

  test("outweighs their labels, and leaves the user's own to the user", () => {
    const group = groupOf(
      marker(listing(DB, ["aws_route.db_shared"]), root),
      ...routes("keep"),
      resource("keep", "aws_route.proxy_db_shared", root),
      resource("update", "aws_route53_record.proxy_db_alias", root),
    );
    expect(names(group.resourcesOf("db"))).toEqual(["proxy_db_backup_out"]);
    expect(names(group.resourcesOf("db-backup"))).toEqual(["proxy_db_backup_in"]);
    expect(names(group.resourcesOf(undefined))).toEqual(["proxy_rollout", "proxy_db_shared"]);
    expect(names(group.foreignChanges)).toEqual(["proxy_db_alias"]);
  });

  test("has the servers that the plan removes in its old value", () => {
    const before = marker(listing(DB)).change.after!;
    const group = groupOf(marker(listing({}), { ...root, before }), ...routes("delete"));
    expect(names(group.resourcesOf("db"))).toEqual(["proxy_db_backup_out"]);
    expect(names(group.resourcesOf("db-backup"))).toEqual(["proxy_db_backup_in"]);
  });

  test("holds for a later plan that is too narrow to have it", () => {
    const group = groupOf(marker(listing(DB), root)).in(new Plan({ resource_changes: routes("update") }));
    expect(names(group.resourcesOf("db"))).toEqual(["proxy_db_backup_out"]);
  });

  test("may have lost a server that a halted apply has yet to destroy", () => {
    const group = groupOf(
      marker(listing({}), root),
      resource("delete", "aws_instance.proxy_d", { ...root, server: "d" }),
      resource("delete", "time_sleep.proxy_d_drain", root),
    );
    expect(names(group.resourcesOf("d"))).toEqual(["proxy_d", "proxy_d_drain"]);
  });
});

test.each<[string, ChangeJson, string[]]>([
  ["a replaced instance", instance("a", "replace"), ["a"]],
  ["a resize", instance("a", "update", { after: { instance_type: "t3.large" } }), ["a"]],
  ["a replaced address", resource("replace", "aws_eip_association.a_main"), ["a"]],
  ["a dropped registration", resource("delete", "aws_lb_target_group_attachment.a_web"), ["a"]],
  ["a tag", instance("a", "update", { after: { tags_all: { team: "x" } } }), []],
  ["a larger volume", resource("update", "aws_ebs_volume.a_data", { after: { size: 20 } }), []],
  ["a new instance", instance("a", "create"), []],
  ["a deposed group", scalingGroup("a", "delete", { deposed: "1" }), []],
])("%s takes down %j", (_, change, servers) => {
  expect(groupOf(marker(), change).disrupted).toEqual(servers);
});

describe("choosing a group", () => {
  const other = marker({ group: "mail" }, { module_address: "module.mail" });
  const two = groupsIn(new Plan({ resource_changes: [marker(), other] }));

  test("by address, where two calls of a module have one name", () => {
    const twins = groupsIn(
      new Plan({ resource_changes: [marker(), marker({}, { module_address: "module.staging" })] }),
    );
    expect(() => chooseGroup(twins, "proxy", "infra")).toThrow("Name one of: module.proxy, module.staging.");
    expect(chooseGroup(twins, "module.staging", "infra")).toBe(twins[1]);
  });
  test("by name", () => expect(chooseGroup(two, "mail", "infra").name).toBe("mail"));
  test.each([
    [two, undefined, "infra has several groups. Name one of: proxy, mail."],
    [two, "dns", "infra has no group named dns. Name one of: proxy, mail."],
    [[], undefined, "infra has no Berth group."],
  ])("says what there is to choose from (%#)", (groups, name, message) => {
    expect(() => chooseGroup(groups, name, "infra")).toThrow(message);
  });
});

test("a group's id is that of its state, and not a neighbour's", () => {
  const neighbour = resource("keep", "terraform_data.deployment", {
    before: { id: "d-2" },
    module_address: "module.staging",
  });
  const own = resource("keep", "terraform_data.deployment", { before: { id: "d-1" } });
  expect(groupOf(marker(), neighbour, own).deploymentId).toBe("d-1");
  expect(groupOf(marker(), neighbour).deploymentId).toBeUndefined();
});
