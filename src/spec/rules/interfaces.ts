import { isTokenList } from "../../tokens";
import { type Group, type Interface, own, secondaryElasticIpCountOf } from "../group";
import { limitsOf } from "../instance-limits";
import type { Path, Problem } from "../problems";
import { clashes, pathOf } from "./rule";

export function* interfaceRules(group: Group): Iterable<Problem> {
  const { spec, lifecycle, interfaces } = group;
  if (interfaces.length === 0) {
    yield { path: ["interfaces"], message: "A server needs an interface. Name one, or remove the key to get main." };
  } else if (lifecycle === "instance" && interfaces.every(({ deviceIndex }) => deviceIndex !== 0)) {
    yield { path: ["interfaces"], message: "In instance mode eth0 is pinned. Give one interface deviceIndex: 0." };
  }
  yield* clashes(
    interfaces.map(({ name, deviceIndex }) => ({ value: deviceIndex, path: ["interfaces", name, "deviceIndex"] })),
    (index, first) => `Device index ${index} is also ${first}. Give each interface its own.`,
  );

  for (const part of interfaces) yield* secondaryElasticIps(group, part);
  yield* capacity(group, spec.instanceType, ["instanceType"]);
  const fallbacks = spec.fallbackInstanceTypes ?? [];
  for (const [index, type] of fallbacks.entries()) yield* capacity(group, type, ["fallbackInstanceTypes", index]);
  for (const server of group.running) {
    if (server.instanceType) yield* capacity(group, server.instanceType, pathOf(server, "instanceType"));
    const types = [server.instanceType ?? spec.instanceType, ...fallbacks];
    for (const { name } of interfaces) {
      const count = 1 + (own(server.interfaces, name)?.secondaryIps?.length ?? 0);
      for (const type of types) yield* addressCapacity(type, count, pathOf(server, "interfaces", name, "secondaryIps"));
    }
  }
}

function* secondaryElasticIps({ servers }: Group, part: Interface): Iterable<Problem> {
  if (!part.secondaryElasticIps) return;
  const path = ["interfaces", part.name, "secondaryElasticIps"];
  const lists = servers.map((server) => own(server.interfaces, part.name)?.secondaryIps ?? []);
  if (!part.elasticIp) {
    yield { path, message: "The primary address needs its Elastic IP first. Set elasticIp to true." };
  } else if (lists.some(isTokenList)) {
    yield { path, message: "This has to know how many secondaryIps there are. List them one by one." };
  } else if (servers.every((server) => secondaryElasticIpCountOf(server, part) === 0)) {
    yield { path, message: "No interface made here has a further address. Add secondaryIpCount or secondaryIps." };
  }
}

function* capacity({ interfaces, lifecycle }: Group, type: string, path: Path): Iterable<Problem> {
  const needed = interfaces.length + (lifecycle === "handover" ? 1 : 0);
  const limit = limitsOf(type)?.interfaces ?? Infinity;
  if (needed > limit) {
    const extra = lifecycle === "handover" ? ", counting the throwaway eth0 of autoscaling mode" : "";
    yield {
      path,
      message: `${type} holds ${limit} network interfaces, and a server needs ${needed}${extra}. Use a larger type, or fewer interfaces.`,
    };
  }
  for (const { name, secondaryIpCount } of interfaces) {
    yield* addressCapacity(type, 1 + secondaryIpCount, ["interfaces", name, "secondaryIpCount"]);
  }
}

function* addressCapacity(type: string, count: number, path: Path): Iterable<Problem> {
  const limit = limitsOf(type)?.addresses ?? Infinity;
  if (count > limit) {
    yield {
      path,
      message: `${type} holds ${limit} addresses an interface, not ${count}. Use fewer, or a larger type. A running server needs that type first, in a change of its own.`,
    };
  }
}
