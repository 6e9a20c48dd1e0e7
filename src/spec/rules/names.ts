import { type Group, namesOf, type Server } from "../group";
import { labelOf } from "../labels";
import { type Problem, unknownName } from "../problems";
import { isTokenMap } from "../../tokens";
import { type Claim, clashes, pathOf } from "./rule";

export function* nameRules(group: Group): Iterable<Problem> {
  if (group.servers.length === 0)
    yield { path: ["servers"], message: "The group has no server. Name one, as in: servers: [a]" };
  yield* collisions(group);
  yield* tagCollisions(group);
  yield* references(group);
}

function* collisions({ servers, interfaces, volumes, targets, records, routes, spec }: Group): Iterable<Problem> {
  const running = new Set(namesOf(servers.filter(({ retired }) => !retired)));
  const both = servers.find(({ name, retired }) => retired && running.has(name));
  if (both) {
    const fix = `Remove it there. If it comes from extends, that is: servers: { ${both.name}: null }`;
    return yield { path: pathOf(both), message: `This server is under servers too. ${fix}` };
  }
  // Each server has a file in the module, and file names ignore case on macOS and Windows.
  const serverClashes = [
    ...clashes(
      servers.map((server) => ({ value: labelOf(server.name).toLowerCase(), path: pathOf(server) })),
      (label, first) => `This server and ${first} both get the Terraform label ${label}. Remove or rename one.`,
    ),
  ];
  if (serverClashes.length > 0) return yield* serverClashes;

  const dns = namesOf(records).flatMap((name) => [name, `${name}_ipv6`]);
  const kinds = { interfaces: namesOf(interfaces), volumes: namesOf(volumes), targets: namesOf(targets), dns };
  for (const [kind, names] of Object.entries({ ...kinds, routes: namesOf(routes) })) {
    const [first] = clashes(
      servers.flatMap((server) => names.map((name) => ({ value: labelOf(server.name, name), path: [kind, name] }))),
      (label, other) => `This and ${other} both get the Terraform label ${label}. Rename one of them, or the server.`,
    );
    if (first) yield first;
  }
  for (const [kind, ending] of [
    ["interfaces", "ADDRESS"],
    ["volumes", "DEVICE"],
  ] as const) {
    yield* clashes(
      kinds[kind].map((name) => ({ value: labelOf(name).toUpperCase(), path: [kind, name] })),
      (name, first) => `This and ${first} both become BERTH_${name}_${ending} on the server. Rename one.`,
    );
  }
  yield* clashes(
    Object.keys(spec.network?.subnets ?? {}).map((name) => ({
      value: labelOf(name),
      path: ["network", "subnets", name],
    })),
    (label, first) => `This and ${first} both get the Terraform label ${label}. Rename one.`,
  );
}

/** The tags of an interface and of a volume that are given by id are resources of one type. */
function* tagCollisions({ servers }: Group): Iterable<Problem> {
  const claimsOf = (server: Server, kind: "interfaces" | "volumes", ...ending: string[]): Claim[] =>
    Object.entries<{ id?: string }>(server[kind])
      .filter(([, { id }]) => id)
      .map(([name]) => ({ value: labelOf(server.name, name, ...ending), path: pathOf(server, kind, name) }));
  const interfaces = new Map(servers.flatMap((it) => claimsOf(it, "interfaces")).map((it) => [it.value, it.path]));
  for (const { value, path } of servers.flatMap((it) => claimsOf(it, "volumes", "volume"))) {
    const other = interfaces.get(value)?.join(".");
    if (other) yield { path, message: `This and ${other} both get the Terraform label ${value}. Rename one.` };
  }
}

function* references(group: Group): Iterable<Problem> {
  const { spec } = group;
  const servers = namesOf(group.servers);
  const interfaces = namesOf(group.interfaces);
  const keys = (path: string[], kind: string, map: object | undefined, known: string[]): Problem[] =>
    map && !isTokenMap(map) ? Object.keys(map).flatMap((key) => unknownName([...path, key], kind, key, known)) : [];

  yield* keys(["subnetIds"], "server", spec.subnetIds, servers);
  yield* keys(["bootInterface", "subnetIds"], "server", spec.bootInterface.subnetIds, servers);
  yield* keys(["takeOverFrom"], "server", spec.takeOverFrom, servers);
  yield* keys(["rollout", "turns"], "server", spec.rollout.turns, servers);
  yield* keys(["targetGroupArns"], "target", spec.targetGroupArns, namesOf(group.targets));
  yield* unknownName(["egressInterface"], "interface", spec.egressInterface, [...new Set([...interfaces, "eth0"])]);
  for (const server of group.servers) {
    yield* keys(pathOf(server, "interfaces").map(String), "interface", server.interfaces, interfaces);
    yield* keys(pathOf(server, "volumes").map(String), "volume", server.volumes, namesOf(group.volumes));
  }
  for (const kind of ["targets", "dns", "routes"] as const) {
    for (const [name, part] of Object.entries<{ interface?: string }>(spec[kind])) {
      yield* unknownName([kind, name, "interface"], "interface", part.interface, interfaces);
    }
  }
  for (const { name, servers: chosen = [] } of group.targets) {
    yield* chosen.flatMap((server) => unknownName(["targets", name, "servers"], "server", server, servers));
  }
  for (const route of group.routes) {
    yield* route.servers.flatMap((name) => unknownName(["routes", route.name, "servers"], "server", name, servers));
    yield* keys(["routes", route.name, "routeTableIds"], "server", route.routeTableIds, servers);
  }
}
