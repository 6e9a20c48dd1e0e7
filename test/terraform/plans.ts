import { groupsIn, Plan, type GroupPlan } from "../../src/terraform";
import type { ChangeJson } from "../../src/terraform/plan/json";

const ACTIONS = {
  keep: ["no-op"],
  create: ["create"],
  update: ["update"],
  delete: ["delete"],
  replace: ["delete", "create"],
  "replace first": ["create", "delete"],
};

export type Action = keyof typeof ACTIONS;

export interface Details extends Partial<Omit<ChangeJson, "change">> {
  module_address?: string;
  before?: object;
  after?: object;
  /** Tags it for this server. */
  server?: string;
  group?: string;
}

/** A resource of `module.proxy`, unless `module_address` says otherwise. */
export function resource(action: Action, typeAndName: string, details: Details = {}): ChangeJson {
  const { before, after, server, group = "proxy", ...rest } = { module_address: "module.proxy", ...details };
  const [type = ""] = typeAndName.split(".");
  const tags = server || details.group ? { tags: { "berth:group": group, "berth:server": server } } : {};
  return {
    address: [rest.module_address, typeAndName].filter(Boolean).join("."),
    mode: "managed",
    type,
    ...rest,
    change: {
      actions: ACTIONS[action],
      before: action === "create" ? null : { ...tags, ...before },
      after: action === "delete" ? null : { ...tags, ...before, ...after },
    },
  };
}

export function marker({ prefix = "", ...input }: Record<string, unknown> = {}, details: Details = {}) {
  const defaults = {
    group: "proxy",
    mode: "instance",
    strategy: "destroy_first",
    max_unavailable: 1,
    servers: { a: "a", b: "b", c: "c" },
    resources: { shared: [], servers: {} },
  };
  const after = { input: { ...defaults, ...input } };
  return resource("keep", `terraform_data.${prefix}rollout`, { after, ...details });
}

export const CHAINED = { mode: "autoscaling", strategy: "create_first" };

export const groupOf = (...resources: ChangeJson[]): GroupPlan =>
  groupsIn(new Plan({ resource_changes: resources }))[0]!;

export const instance = (server: string, action: Action = "keep", details: Details = {}) =>
  resource(action, `aws_instance.${server}`, { server, before: { id: `i-${server}`, ami: "ami-1" }, ...details });

/** Named after its server and a number, as in `a1`. */
export const scalingGroup = (server: string, action: Action = "keep", details: Details = {}) =>
  resource(action, `aws_autoscaling_group.${server}`, {
    server,
    ...details,
    before: { id: `${server}1`, name: `${server}1`, desired_capacity: 1, ...details.before },
  });
