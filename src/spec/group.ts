import { type Lifecycle, lifecycleOf } from "../protocol";
import { type Secret, secretsOf, type ServerFile } from "./files";
import { defaultMinHealthySeconds } from "./launch-time";
import type { ServerOverrides } from "./parts";
import type { FullSpec } from "./schema";
import type { Scripts } from "./scripts";
import { isTokenMap } from "../tokens";

type Named<Parts extends Record<string, object>> = Parts[string] & { readonly name: string };

export type Interface = Named<FullSpec["interfaces"]> & { readonly deviceIndex: number };
export type Volume = Named<FullSpec["volumes"]> & { readonly deviceName: string };
export type Target = Named<FullSpec["targets"]> & { readonly interface: string };
export type DnsRecord = Named<FullSpec["dns"]> & { readonly interface: string };
export type Route = Named<FullSpec["routes"]> & { readonly interface: string; readonly servers: string[] };

export interface Server extends ServerOverrides {
  readonly name: string;
  readonly retired: boolean;
}

/** A spec with everything that follows from it worked out. All other code reads this, not the raw keys. */
export interface Group {
  readonly spec: FullSpec;
  readonly lifecycle: Lifecycle;
  readonly scripts: Scripts;
  readonly files: readonly ServerFile[];
  /** Those of them that change in place. */
  readonly liveFiles: readonly ServerFile[];
  readonly secrets: readonly Secret[];
  /** Sorted by name, retired ones too. */
  readonly servers: readonly Server[];
  readonly running: readonly Server[];
  readonly interfaces: readonly Interface[];
  /** The interface that outbound traffic leaves by. Missing for eth0, which needs no routing. */
  readonly egress?: string;
  readonly volumes: readonly Volume[];
  readonly targets: readonly Target[];
  readonly records: readonly (DnsRecord & { readonly pattern: string })[];
  readonly routes: readonly Route[];
  readonly minHealthySeconds: number;
  /** For the user, of what is allowed and has no effect. */
  readonly notes?: readonly string[];
}

const DEVICE_NAMES = [..."fghijklmnopqrstuvwxyz"].map((letter) => `/dev/sd${letter}`);
export const MAX_VOLUMES = DEVICE_NAMES.length;

export function resolveGroup(spec: FullSpec, { scripts, files }: Pick<Group, "scripts" | "files">): Group {
  const servers = [...serversOf(spec, "servers"), ...serversOf(spec, "retired")];
  servers.sort((left, right) => (left.name < right.name ? -1 : 1));
  const running = servers.filter((server) => !server.retired);
  const interfaces = interfacesOf(spec);
  const pinsEth0 = interfaces.some(({ deviceIndex }) => deviceIndex === 0);
  const lifecycle = lifecycleOf(spec.mode, pinsEth0);
  const onInterface = <Part extends { interface?: string }>(part: Part): Part & { interface: string } => ({
    ...part,
    interface: part.interface ?? interfaces[0]?.name ?? "",
  });
  return {
    spec,
    lifecycle,
    scripts,
    files,
    liveFiles: files.filter(({ onChange }) => onChange !== "replace"),
    secrets: secretsOf(spec),
    servers,
    running,
    interfaces,
    egress: egressOf(spec, interfaces),
    volumes: volumesOf(spec),
    targets: withNames(spec.targets).map(onInterface),
    records: Object.entries(spec.dns).map(([name, record]) => onInterface({ ...record, name, pattern: record.name })),
    routes: withNames(spec.routes).map((route) =>
      onInterface({ ...route, servers: route.servers ?? running.map(({ name }) => name) }),
    ),
    minHealthySeconds: spec.rollout.minHealthySeconds ?? defaultMinHealthySeconds(spec, lifecycle),
  };
}

function serversOf(spec: FullSpec, key: "servers" | "retired"): Server[] {
  const listed = spec[key];
  const servers = Array.isArray(listed)
    ? listed.map((name) => ({ name, interfaces: {}, volumes: {} }))
    : withNames(listed);
  return servers.map((server) => ({ ...server, retired: key === "retired" }));
}

function interfacesOf(spec: FullSpec): Interface[] {
  const claimed = new Set(Object.values(spec.interfaces).map(({ deviceIndex }) => deviceIndex));
  let next = spec.mode === "instance" ? 0 : 1;
  const nextFree = (): number => {
    while (claimed.has(next)) next++;
    return next++;
  };
  return withNames(spec.interfaces).map((part) => ({ ...part, deviceIndex: part.deviceIndex ?? nextFree() }));
}

/** A server has an Elastic IP so that others see it. */
function egressOf({ egressInterface }: FullSpec, interfaces: readonly Interface[]): string | undefined {
  const chosen = interfaces.find(({ name, elasticIp }) => (egressInterface ? name === egressInterface : elasticIp));
  return chosen?.deviceIndex === 0 ? undefined : chosen?.name;
}

function volumesOf(spec: FullSpec): Volume[] {
  const claimed = Object.values(spec.volumes).map(({ deviceName }) => deviceName?.replace("xvd", "sd"));
  const free = DEVICE_NAMES.filter((name) => !claimed.includes(name));
  return withNames(spec.volumes).map((part) => ({ ...part, deviceName: part.deviceName ?? free.shift() ?? "" }));
}

function withNames<Part extends object>(parts: Record<string, Part>): (Part & { name: string })[] {
  return Object.entries(parts).map(([name, part]) => ({ ...part, name }));
}

export function targetsOf({ targets }: Group, server: Server): Target[] {
  return targets.filter(({ servers }) => servers?.includes(server.name) ?? true);
}

/** The name of the server's subnet in the group's own network. */
export function subnetNameOf({ spec }: Group, server: Server): string | undefined {
  const names = Object.keys(spec.network?.subnets ?? {});
  return server.subnet ?? names.find((name) => name === server.name || names.length === 1);
}

export function hasSubnetId({ spec }: Group, server: Server): boolean {
  const listed = spec.subnetIds ?? {};
  return server.subnetId !== undefined || isTokenMap(listed) || Object.hasOwn(listed, server.name);
}

/** None for an existing interface, which keeps the addresses that it has. */
export function secondaryElasticIpCountOf(server: Server, part: Interface): number {
  const { id, secondaryIps } = own(server.interfaces, part.name) ?? {};
  return part.secondaryElasticIps && !id ? (secondaryIps?.length ?? part.secondaryIpCount) : 0;
}

/** The files that an instance is launched with, and keeps. */
export function fixedFilesOf({ files }: Group): ServerFile[] {
  return files.filter(({ onChange }) => onChange === "replace");
}

export function changesInPlace({ liveFiles, secrets }: Group): boolean {
  return liveFiles.length + secrets.length > 0;
}

/** Whether a script or a file of the spec has this text in it. */
export function mentions({ scripts, files }: Group, word: string): boolean {
  return [...Object.values(scripts), ...files.map(({ content }) => content)].some((text) => text.includes(word));
}

export function namesOf(parts: readonly { readonly name: string }[]): string[] {
  return parts.map(({ name }) => name);
}

/** Looks up a user's name, which may be one that every object inherits, such as `constructor`. */
export function own<Value>(map: Readonly<Record<string, Value>> | undefined, key: string): Value | undefined {
  return map && Object.hasOwn(map, key) ? map[key] : undefined;
}
