import { Route53Record } from "@cdktf/provider-aws/lib/route53-record";
import { at, call, type Expression, joinText, oneIfHas, type ValueMap } from "../../hcl";
import { labelOf } from "../../spec";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { type Identity, interfaceOf } from "./identity";

/** Adds the server's records, which a retired server keeps with its addresses. Returns the full names by record. */
export function addRecords(context: Context, identity: Identity): ValueMap {
  const { server } = identity;
  const names = context.group.records.map((record): [string, Expression] => {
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
          { count: oneIfHas(zones, record.name) },
        );
    const ipv4 = add(record.name, "A", (record.public && eni.publicIp) || eni.privateIp);
    if (eni.ipv6Address) add(`${record.name}_ipv6`, "AAAA", eni.ipv6Address);
    return [record.name, call("one", ipv4.get("[*].fqdn"))];
  });
  return Object.fromEntries(names);
}
