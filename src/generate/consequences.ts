import { UserError } from "../errors";
import { givenAddressesOf, type Group, namesOf, own, type OwnPart, ownPartsOf } from "../spec";
import { type Ingredients, launchesOf, liveFilesOf, SHARED } from "./launches";
import type { Manifest } from "./manifest";
import { emptiedVolumes, keepLinesOf } from "./restores";

// What generating again will do to a running group, as far as the spec can tell. Only a plan knows the variables.

type Facts = Pick<Manifest, "mode" | "launches" | "ingredients" | "liveFiles" | "identities" | "madeWith" | "turns">;

export interface Forecast {
  /** Running servers that the next apply replaces or restarts, unless variables override what changed. */
  readonly replaced: readonly string[];
  /** The keys and files for which it does so, or will at their turn. */
  readonly causes: readonly string[];
  /** What it changes on the running servers, such as `reload for /etc/haproxy/allow.list`. */
  readonly inPlace: readonly string[];
  /** With `rollout.turns`: servers that the change leaves alone until their turn. */
  readonly awaitingTurn: readonly string[];
  /** Interfaces that it replaces, such as `server a: interface main`. They keep their Elastic IPs. */
  readonly replacedInterfaces: readonly string[];
  /** Volumes that it replaces, unless they have the new settings already, as when the account encrypted them. */
  readonly replacedVolumes: readonly string[];
  /** Interfaces, Elastic IPs and volumes that it destroys for good. A volume that is replaced is one of them. */
  readonly destroyed: readonly string[];
}

const NOTHING: Forecast = {
  replaced: [],
  causes: [],
  inPlace: [],
  awaitingTurn: [],
  replacedInterfaces: [],
  replacedVolumes: [],
  destroyed: [],
};

export function factsOf(group: Group): Facts {
  const parts = ownPartsOf(group);
  return {
    mode: group.spec.mode,
    turns: group.spec.rollout.turns,
    ...launchesOf(group),
    liveFiles: group.liveFiles.length > 0 ? liveFilesOf(group) : undefined,
    identities: namesOf(parts),
    madeWith: Object.fromEntries(parts.flatMap((it) => (it.madeWith ? [[it.name, it.madeWith]] : []))),
  };
}

export function forecastOf(before: Facts | undefined, group: Group): Forecast {
  if (!before) return NOTHING;
  const remade = remadeParts(before, group);
  const uprooted = new Set(remade.filter(({ heldAtLaunch }) => heldAtLaunch).map(({ server }) => server.name));
  const { launches, ingredients } = launchesOf(group);
  const deployed = namesOf(group.running).filter((name) => own(before.launches, name));
  const changed = deployed.filter((name) => before.launches[name] !== launches[name] || uprooted.has(name));
  const causesOf = (name: string): string[] => differences(own(before.ingredients, name), ingredients[name]);
  const cannotWait = (name: string): boolean =>
    uprooted.has(name) ||
    (group.lifecycle === "handover" &&
      [SHARED, name].flatMap(causesOf).some((it) => it === "secrets" || it === "targets"));
  const takesTurn = (name: string): boolean => hasNewTurn(before, group, name) || cannotWait(name);
  // A create-first server's first turn begins with the apply that brings the key.
  const waits = group.spec.rollout.turns && (before.turns || group.lifecycle !== "handover");
  const replaced = waits ? deployed.filter(takesTurn) : changed;
  const replacedVolumes = namesOf(remade.filter(({ kind }) => kind === "volume"));
  return {
    replaced,
    causes: changed.length > 0 ? [...new Set([SHARED, ...changed].flatMap(causesOf))] : [],
    inPlace: replaced.length < deployed.length ? inPlaceChanges(before, group) : [],
    awaitingTurn: changed.filter((name) => !replaced.includes(name)),
    replacedInterfaces: namesOf(remade.filter(({ kind }) => kind === "interface")),
    replacedVolumes,
    destroyed: [...droppedParts(before, group), ...replacedVolumes],
  };
}

/** A file that gets another action is told by the new one. */
function inPlaceChanges(before: Facts, group: Group): string[] {
  const changes = differences(before.liveFiles, liveFilesOf(group));
  return [...new Map(changes.map((change) => [change.split(" ").at(-1), change])).values()];
}

function differences(before: Ingredients | undefined, now: Ingredients = {}): string[] {
  return before ? Object.keys({ ...before, ...now }).filter((name) => before[name] !== now[name]) : [];
}

/** A volume that comes into use is in the folder's `madeWith` only from then on. */
function hasNewTurn(before: Facts, group: Group, server: string): boolean {
  const [earlier, now] = [before.turns, group.spec.rollout.turns].map((turns) => own(turns, server) ?? 0);
  const inUse = ownPartsOf(group).filter((part) => part.server.name === server && part.heldAtLaunch);
  return !!before.turns && (earlier !== now || inUse.some(({ name }) => !own(before.madeWith, name)));
}

export function refuseLosses(before: Facts, group: Group): void {
  const { mode } = group.spec;
  const running = namesOf(group.running).filter((name) => own(before.launches, name));
  if (before.mode !== mode && running.length > 0) {
    throw new UserError(
      `Switching from ${before.mode} to ${mode} mode in one apply would let two instances fight over ` +
        `${running.join(", ")}. Move the servers to retired, generate and apply; then switch the mode and bring them ` +
        "back. If the module was never applied, add --allow-destroy.",
    );
  }
  const dropped = droppedParts(before, group);
  const volumes = remadeParts(before, group)
    .filter(({ kind }) => kind === "volume")
    .map((part) => `${part.name} (${changedSettings(before, part).join(", ")})`);
  const emptied = emptiedVolumes(group, before.identities);
  const lift = group.spec.protect ? "set protect: false and " : "";
  // All at once, since one flag lets them all through.
  const refusals = [
    dropped.length > 0 &&
      [
        `The next apply would destroy these for good:\n  ${dropped.join("\n  ")}`,
        ...keepLinesOf(group, before.identities),
        `To keep a server's addresses and volumes, list it under retired. To let them go, ${lift}add --allow-destroy.`,
      ].join("\n"),
    // Also with protect, or the run that lifts it would have no change left to report.
    volumes.length > 0 &&
      `A volume cannot change these settings, so Terraform would replace it and its data:\n  ${volumes.join("\n  ")}\n` +
        "Put the old values back, or use restoreFrom, which keeps the old volume. If the data may go, or the volume has the new values already, add --allow-destroy.",
    emptied.length > 0 &&
      `These would be new and empty, since the original has been let go:\n  ${emptied.join("\n  ")}\n` +
        "Leave restoreFrom in the spec for as long as its volume is in use, and keep with it. To start empty, add --allow-destroy.",
  ].filter(Boolean);
  if (refusals.length > 0) throw new UserError(refusals.join("\n"));
}

function droppedParts(before: Facts, group: Group): string[] {
  // A manifest without madeWith lists every Elastic IP, also those that the module never owned.
  const kept = new Set([...namesOf(ownPartsOf(group)), ...(before.madeWith ? [] : namesOf(givenAddressesOf(group)))]);
  return before.identities.filter((name) => !kept.has(name));
}

function remadeParts(before: Facts, group: Group): OwnPart[] {
  return ownPartsOf(group).filter((part) => changedSettings(before, part).length > 0);
}

function changedSettings(before: Facts, { name, madeWith = {} }: OwnPart): string[] {
  const earlier = own(before.madeWith, name);
  return earlier ? Object.keys(madeWith).filter((key) => madeWith[key] !== earlier[key]) : [];
}
