/** The examples, and what each needs from its caller. */
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import type { Spec } from "../../src/spec";
import type { Lab, Network, Params } from "../lab";
import { subnetsFor } from "./deployment";

export const ROOT = resolve(__dirname, "../..");
export const EXAMPLES = readdirSync(join(ROOT, "modules-out"));

export const moduleOf = (example: string): string => join(ROOT, "modules-out", example);

export function specOf(example: string): Spec & { servers: string[] } {
  return parse(readFileSync(join(ROOT, "examples", `${example}.yaml`), "utf8"));
}

/** Makes the target groups and route tables that the example asks for. */
export async function inputsOf(example: string, lab: Lab, net: Network): Promise<Params> {
  const { servers, targets, routes } = specOf(example);
  const targetGroup = () => lab.targetGroup({ vpcId: net.vpcId });
  const routeTable = async () =>
    (await lab.call("ec2", "CreateRouteTable", { VpcId: net.vpcId })).routeTable.routeTableId;
  return {
    ami_id: net.images[0],
    subnet_ids: subnetsFor(net, servers),
    target_group_arns: targets && (await oneEach(Object.keys(targets), targetGroup)),
    route_table_ids: routes && (await oneEach(Object.keys(routes), () => oneEach(servers, routeTable))),
  };
}

async function oneEach<T>(names: string[], make: () => Promise<T>): Promise<Record<string, T>> {
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await make()])));
}
