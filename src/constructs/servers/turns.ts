import { type Expression, hcl, lookup } from "../../hcl";
import { labelOf } from "../../spec";
import type { Options } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Identity } from "../identity/identity";

// With rollout.turns, a server ignores what would replace it until its number changes. So plain applies can roll a
// destroy-first group, one server in each.

type Lifecycle = NonNullable<Options["lifecycle"]>;

export const TURNS_NOTE = "What needs a new instance waits for this server's turn, in the variable turns.";

export interface Turn {
  /** Changes with each turn. */
  readonly id: Expression;
  /** Whether the server's last turn gave it an agent that looks out for files with onChange. */
  readonly followsFiles: Expression;
}

/** Missing if the spec has no turns. */
export function addTurn(context: Context, { server, interfaces, volumes }: Identity): Turn | undefined {
  const { spec, lifecycle, liveFiles } = context.group;
  if (!spec.rollout.turns) return undefined;
  const held = interfaces.filter(({ part }) => lifecycle !== "instance" || part.deviceIndex === 0);
  const triggers = [lookup(context.input("turns"), [server.name], 0), ...[...held, ...volumes].map(({ id }) => id)];
  const comment = "This server's turn. It cannot wait if it gets another interface or volume.";
  const turn = context
    .of(server)
    .add(
      TerraformData,
      labelOf(server.name, "turn"),
      { triggersReplace: hcl`${triggers}`, input: liveFiles.length > 0 ? "with live files" : undefined },
      { comment, lifecycle: { ignoreChanges: ["input"] } },
    );
  return { id: turn.id, followsFiles: hcl`${turn.get("input")} != null` };
}

/** The lifecycle of a resource that takes new values of these arguments only when `turn` changes. */
export function waitingFor(turn: Turn | undefined, waiting: readonly string[], own: Lifecycle = {}): Lifecycle {
  if (!turn) return own;
  const { ignoreChanges = [], replaceTriggeredBy = [turn.id] } = own;
  return { ...own, ignoreChanges: [...ignoreChanges, ...waiting], replaceTriggeredBy };
}
