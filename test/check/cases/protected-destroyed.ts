import type { Cases } from "../support/case";
import { call, moved, resource, volume } from "../support/hcl";

const TAGS = 'tags = { Name = "db-a", "berth:group" = "db", "berth:server" = "a" }';

/** As much of a group's module as the rule reads. */
const group = (protect: boolean, zone = "a") => ({
  group: [
    resource(
      "terraform_data.rollout",
      `input = { group = "db", strategy = "create_first", protect = ${protect}, servers = { a = "a" } }`,
    ),
    resource("aws_eip.a_main", TAGS),
    volume("a_data", `"us-east-1${zone}"`, TAGS),
  ],
});
const BOTH = ["error module.db.aws_eip.a_main", "error module.db.aws_ebs_volume.a_data"];

export const cases: Cases = {
  "the module call is renamed": {
    hcl: ({ after, fixed }) => [
      group(true),
      call(after ? "store" : "db", "group"),
      fixed && moved("module.db", "module.store"),
    ],
    finds: BOTH,
    says: ["from = module.db\n  to   = module.store\n"],
    isIntact: (world, was) => world.volumes.has(was("module.db.aws_ebs_volume.a_data").id),
  },
  "the module call is removed": {
    hcl: ({ after }) => [group(true), !after && call("db", "group")],
    finds: BOTH,
    says: ["protect: false first"],
  },
  "a volume that has lost its prevent_destroy is replaced": {
    hcl: ({ after }) => [group(true, after ? "b" : "a"), call("db", "group")],
    finds: ["error module.db.aws_ebs_volume.a_data"],
  },
  "a group without protection is turned off": {
    hcl: ({ after }) => [group(false), call("db", "group", `count = ${after ? 0 : 1}`)],
    finds: [],
    also: ["identity-destroyed"],
  },
};
