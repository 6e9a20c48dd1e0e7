import { Route53Record } from "@cdktf/provider-aws/lib/route53-record";
import { at, call, choose, type Expression, has, joinText, oneIfHas, type Value, type ValueMap } from "../../hcl";
import { labelOf } from "../../spec";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { type Identity, interfaceOf } from "./identity";

/**
 * Adds the server's records, which a retired server keeps with its addresses. A record points at an address only once
 * what is `holding` that has been applied. Returns the full names by record, which depend on none of this.
 */
export function addRecords(context: Context, identity: Identity, holding: readonly Ref[]): ValueMap {
  const { server } = identity;
  const names = context.group.records.map((record): [string, Value] => {
    const zones = context.input("dns_zone_ids");
    const eni = interfaceOf(identity, record.interface);
    const name = joinText(
      record.pattern
        .replaceAll("{server}", server.name)
        .split(/(\{group\})/)
        .map((part) => (part === "{group}" ? context.name : part)),
      "",
    );
    const add = (label: string, type: string, address: Expression): Ref =>
      context
        .of(server)
        .add(
          Route53Record,
          labelOf(server.name, label),
          { zoneId: at(zones, record.name), name, type, ttl: record.ttl, records: [address] },
          { count: oneIfHas(zones, record.name), dependsOn: holding },
        );
    add(record.name, "A", (record.public && eni.publicIp) || eni.privateIp);
    if (eni.ipv6Address) add(`${record.name}_ipv6`, "AAAA", eni.ipv6Address);
    const fullName = call("lower", call("trimsuffix", name, "."));
    return [record.name, choose(has(zones, record.name), fullName, null)];
  });
  return Object.fromEntries(names);
}
