import { type Expression, hcl, lookup, type Value } from "../../hcl";
import { AWAITING_TURN } from "../../protocol";
import { labelOf, type Server, targetsOf } from "../../spec";
import type { Options } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import { secretIdOf } from "../iam/secrets";
import type { Identity } from "../identity/identity";
import { targetGroupOf } from "../identity/targets";
import type { Runner } from "./runner";

// With rollout.turns, a server ignores what would replace it until its number changes. So the user chooses when and in
// which order, and plain applies can roll a destroy-first group, one server in each.

type Lifecycle = NonNullable<Options["lifecycle"]>;

export const TURNS_NOTE = "What needs a new instance waits for this server's turn, in the variable turns.";

export interface Turn {
  /** Changes with each turn. */
  readonly id: Expression;
  /** The revision that the last turn gave a create-first server. */
  readonly revision: Expression;
  /** Whether that turn gave it an agent that looks out for files with onChange. */
  readonly followsFiles: Expression;
}

/** Missing if the spec has no turns. */
export function addTurn(context: Context, identity: Identity, revision?: Value): Turn | undefined {
  const { spec, lifecycle, liveFiles } = context.group;
  if (!spec.rollout.turns) return undefined;
  const { server } = identity;
  const triggers = [lookup(context.input("turns"), [server.name], 0), ...essentialsOf(context, identity)];
  const brought = {
    revision: lifecycle === "handover" ? revision : undefined,
    live_files: liveFiles.length > 0 || undefined,
  };
  const comment =
    "This server's turn, and what that has brought. It cannot wait if it gets another interface or volume.";
  const turn = context
    .of(server)
    .add(
      TerraformData,
      labelOf(server.name, "turn"),
      { triggersReplace: hcl`${triggers}`, input: hcl`${brought}` },
      { comment, lifecycle: { ignoreChanges: ["input"] } },
    );
  return { id: turn.id, revision: turn.get("input.revision"), followsFiles: hcl`can(${turn.get("input.live_files")})` };
}

/** What a server cannot wait for. A create-first one launches as it is until its turn, so the role must still serve it. */
function essentialsOf(context: Context, { server, interfaces, volumes }: Identity): Value[] {
  const { lifecycle, secrets } = context.group;
  const held = interfaces.filter(({ part }) => lifecycle !== "instance" || part.deviceIndex === 0);
  const parts = [...held, ...volumes].map(({ id }) => id);
  if (lifecycle !== "handover") return parts;
  const targets = targetsOf(context.group, server).map((target) => targetGroupOf(context, target));
  return [...parts, ...targets, ...secrets.map((secret) => secretIdOf(context, secret))];
}

/** The lifecycle of a resource that takes new values of these arguments only when `turn` changes. */
export function waitingFor(turn: Turn | undefined, waiting: readonly string[], own: Lifecycle = {}): Lifecycle {
  if (!turn) return own;
  const { ignoreChanges = [], replaceTriggeredBy = [turn.id] } = own;
  return { ...own, ignoreChanges: [...ignoreChanges, ...waiting], replaceTriggeredBy };
}

export function recordAwaiting(context: Context, runners: ReadonlyMap<Server, Runner>): void {
  if (!context.group.spec.rollout.turns || runners.size === 0) return;
  const input = Object.fromEntries([...runners].map(([{ name }, { awaitsTurn }]) => [name, awaitsTurn]));
  const comment = "Tells berth status and berth roll which servers their next turn will change.";
  context.main.in("rollout.tf").add(TerraformData, AWAITING_TURN, { input: hcl`${input}` }, { comment });
}
