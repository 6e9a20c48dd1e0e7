import { Route } from "@cdktf/provider-aws/lib/route";
import { at, lookup, oneIfHas } from "../../hcl";
import { labelOf } from "../../spec";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { type Identity, interfaceOf } from "./identity";

/** A route points at an interface only once what is `holding` that has been applied. */
export function addRoutes(context: Context, identity: Identity, holding: readonly Ref[]): void {
  const { server } = identity;
  for (const route of context.group.routes.filter(({ servers }) => servers.includes(server.name))) {
    const range = route.destination.includes(":") ? "destinationIpv6CidrBlock" : "destinationCidrBlock";
    const tables = context.input("route_table_ids");
    context.of(server).add(
      Route,
      labelOf(server.name, route.name),
      {
        routeTableId: at(tables, route.name, server.name),
        [range]: lookup(context.input("route_destinations"), [route.name], route.destination),
        networkInterfaceId: interfaceOf(identity, route.interface).id,
      },
      { count: oneIfHas(tables, route.name), dependsOn: holding },
    );
  }
}
