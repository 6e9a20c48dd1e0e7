import { UserError } from "../errors";
import type { GroupPlan } from "../terraform";
import { type Step, takesDown } from "./steps";

/** How each step is carried out, in this order. */
export interface Order {
  /** Through the Auto Scaling API, which terminates an instance before it launches the next. */
  readonly relaunched: readonly Step[];
  /** By one targeted apply each. */
  readonly oneByOne: readonly Step[];
  /** By one apply of the whole group, which is a roll in itself. */
  readonly chained: readonly Step[];
}

/**
 * Terraform would take a destroy-first group down all at once, so each of its servers gets an apply of its own.
 * A create-first group rolls by itself, but only in the order of its chain, since -target on one Auto Scaling group
 * brings in those before it. A server that has to go out of turn is relaunched.
 */
export function orderFor(group: GroupPlan, steps: readonly Step[]): Order {
  if (group.lifecycle !== "handover") return { relaunched: [], oneByOne: steps, chained: [] };

  const skipped = group.pending.filter((server) => !steps.some((step) => step.server === server));
  // -target also destroys the deposed groups of a halted apply, in which other servers may still run.
  const halted = group.resources.some(({ isDeposed, type }) => isDeposed && type !== "aws_ssm_document");
  const isBlocked = ({ server, keepsVersion }: Step): boolean =>
    !!keepsVersion || skipped.some((other) => halted || other < server);
  // The servers before a down, silent or unready one in the chain would wait for it in vain.
  const isAwaited = ({ server, holdsUpOthers, precedesReady }: Step): boolean =>
    steps
      .filter((other) => takesDown(other) && other.server < server)
      .some(({ health }) => holdsUpOthers || (precedesReady && health === "up"));

  const stuck = steps.find((step) => isBlocked(step) && (step.action === "add" || step.action === "remove"));
  if (stuck) {
    throw new UserError(
      `Terraform cannot ${stuck.action} ${stuck.server} without changing ${skipped.join(", ")} too. Drop --server.`,
    );
  }

  const relaunched = steps.filter((step) => isBlocked(step) || isAwaited(step));
  const inTurn = steps.filter((step) => !isBlocked(step) && !(isAwaited(step) && !group.pending.includes(step.server)));
  // Terraform does not know of a relaunch, so it replaces such a server again when its turn comes.
  const rest = inTurn.map((step) => (relaunched.includes(step) ? { ...step, action: "update" as const } : step));

  // Nothing orders interfaces and addresses behind a launch hook: one apply would drop them all at its start.
  const orderly = group.uprooted.length === 0 || group.pending.length <= group.maxUnavailable;
  return orderly && skipped.length === 0
    ? { relaunched, oneByOne: [], chained: rest }
    : { relaunched, oneByOne: rest.toSorted(byName), chained: [] };
}

/** The steps as they will happen. A relaunched server comes twice if Terraform replaces it again. */
export function stepsInOrder({ relaunched, oneByOne, chained }: Order): Step[] {
  const removals = chained.filter(({ action }) => action === "remove");
  const chain = chained.filter((step) => !removals.includes(step)).toSorted(byName);
  return [...relaunched, ...oneByOne, ...chain, ...removals];
}

const byName = (a: Step, b: Step): number => (a.server < b.server ? -1 : 1);
