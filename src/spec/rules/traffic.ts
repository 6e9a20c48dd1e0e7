import type { Group } from "../group";
import { ingressLabelOf, labelOf } from "../labels";
import type { Problem } from "../problems";
import { isToken } from "../../tokens";
import { clashes } from "./rule";

const NAMED_PROTOCOLS: Partial<Record<string, string>> = { 1: "icmp", 6: "tcp", 17: "udp", 58: "icmp" };

export function* trafficRules(group: Group): Iterable<Problem> {
  yield* ingress(group);
  yield* targets(group);
  yield* records(group);
  for (const { name, routeTableIds } of group.routes) {
    yield* clashes(
      Object.entries(routeTableIds ?? {}).map(([server, value]) => ({
        value,
        path: ["routes", name, "routeTableIds", server],
      })),
      (table, first) => `${table} is also ${first}, and a route points at one server. Give each server its own table.`,
    );
  }
}

function* ingress({ spec }: Group): Iterable<Problem> {
  if (!spec.createSecurityGroup && spec.ingress.length > 0) {
    yield {
      path: ["ingress"],
      message: "These rules go into Berth's own security group. Remove them, or createSecurityGroup.",
    };
  }
  for (const [index, rule] of spec.ingress.entries()) {
    const path = ["ingress", index];
    if ([rule.cidr, rule.securityGroupId, rule.prefixListId, rule.vpc, rule.members].filter(Boolean).length !== 1) {
      yield {
        path,
        message: "A rule has one source. Give one of cidr, securityGroupId, prefixListId, vpc and members.",
      };
    }
    const { port, fromPort, toPort, protocol } = rule;
    const given = [port, fromPort, toPort].filter((value) => value !== undefined).length;
    const named = NAMED_PROTOCOLS[protocol];
    if (named) {
      yield { path: [...path, "protocol"], message: `EC2 knows this protocol by its name. Write ${named}.` };
    } else if (protocol !== "tcp" && protocol !== "udp") {
      if (given > 0) yield { path, message: `Protocol ${protocol} has no ports. Remove them.` };
    } else if (given !== (port === undefined ? 2 : 1)) {
      yield { path, message: `A ${protocol} rule needs its ports. Give port, or both fromPort and toPort.` };
    } else if (fromPort !== undefined && toPort !== undefined && !isToken(toPort) && fromPort > toPort) {
      yield { path, message: "fromPort is above toPort. Swap them." };
    }
  }
  yield* clashes(
    spec.ingress.map(({ name, ...rule }, index) => ({ value: ingressLabelOf(rule, index), path: ["ingress", index] })),
    (_, first) => `This rule repeats ${first}. Remove one.`,
  );
  yield* clashes(
    spec.ingress.map(({ name }, index) => ({ value: name && labelOf(name), path: ["ingress", index, "name"] })),
    (_, first) => `This is ${first} too. Give each rule its own name.`,
  );
}

function* targets({ spec, targets, interfaces, lifecycle }: Group): Iterable<Problem> {
  for (const { name, type } of targets) {
    const chosen = interfaces.find((part) => part.name === spec.targets[name]?.interface);
    if (type === "instance" && chosen && chosen.deviceIndex !== 0) {
      yield {
        path: ["targets", name, "type"],
        message: `An instance target gets traffic on eth0, and ${chosen.name} is a secondary interface. Use type: ip.`,
      };
    }
  }
  // The successor of a pinned eth0 may wait for it that long. Where launches overlap, launchTimeRules asks for more.
  if (targets.length > 0 && lifecycle === "pinned-eth0" && spec.drainSeconds >= spec.rollout.launchTimeoutSeconds) {
    yield {
      path: ["drainSeconds"],
      message: `A launch waits for the drain, and ends after ${spec.rollout.launchTimeoutSeconds} s. Raise rollout.launchTimeoutSeconds.`,
    };
  }
}

function* records({ records, servers, interfaces }: Group): Iterable<Problem> {
  for (const record of records) {
    if (servers.length > 1 && !record.pattern.includes("{server}")) {
      yield {
        path: ["dns", record.name, "name"],
        message: "Every server would get this same name. Put {server} in it.",
      };
    }
    if (record.public && interfaces.some(({ name, elasticIp }) => name === record.interface && !elasticIp)) {
      yield {
        path: ["dns", record.name, "public"],
        message: `${record.interface} has no public address. Set interfaces.${record.interface}.elasticIp to true.`,
      };
    }
  }
}
