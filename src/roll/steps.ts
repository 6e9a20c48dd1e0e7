import { UserError } from "../errors";
import { TAG } from "../protocol";
import type { GroupStatus, Health, ServerStatus } from "../status";
import { Halt } from "../takedown/halt";
import type { GroupPlan, Resource } from "../terraform";
import { reasonFor, volumeChangesOf } from "./reasons";

/** In the order in which a roll takes them. */
const ACTIONS = ["repair", "add", "update", "recycle", "remove"] as const;

export interface Step {
  readonly server: string;
  readonly action: (typeof ACTIONS)[number];
  readonly reason: string;
  /** The server gets a new instance even if the plan would not give it one. */
  readonly force: boolean;
  /** The instance that the server had when the step was decided. */
  readonly instanceId?: string;
  /** And its health then. */
  readonly health?: Health;
  /** Nothing else is due, so the step is dropped if the server recovers first. */
  readonly onlyIfDown?: boolean;
  /** A change waits for its turn, so it is repaired with what it had. */
  readonly keepsVersion?: boolean;
  /** No other server can be taken down until this one has been replaced. */
  readonly holdsUpOthers?: boolean;
  /** It is unready and holds up nobody, but its successor may restore the quorum before a ready server goes down. */
  readonly precedesReady?: boolean;
}

export interface Wishes {
  /** @default - all */
  readonly server?: readonly string[];
  readonly recycle?: boolean;
  readonly ignoreReady?: boolean;
  readonly trustUnknown?: boolean;
}

/** As the agents decide it. A check that the change removes must not keep that change from rolling. */
export function ignoresReady(group: GroupPlan, wishes: Wishes): boolean {
  return !!wishes.ignoreReady || group.allowsAllAtOnce || group.lacksReadyCheck;
}

/** What stands between the group and its configuration. It comes from AWS and the plan alone, so a roll can resume. */
export function stepsFor(group: GroupPlan, status: GroupStatus, wishes: Wishes): Step[] {
  const names = [...new Set([...group.servers, ...group.disrupted])];
  const unknown = wishes.server?.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new UserError(`${group.name} has no active server named ${unknown}. Name one of: ${names.join(", ")}.`);
  }
  const chosen = names
    .filter((name) => wishes.server?.includes(name) ?? true)
    .map((name) => ({ name, found: status.servers.find((server) => server.name === name) }));

  // An unfinished recycling goes on where it stopped, whether or not it is asked for again.
  const resuming = chosen.some(({ found }) => found?.instance?.awaitsRecycling);
  const recycles = (found: ServerStatus): boolean => (resuming ? !!found.instance?.awaitsRecycling : !!wishes.recycle);

  const isOverBudget = (count: (server: ServerStatus) => boolean, room: number): boolean =>
    status.servers.filter(count).length > room;
  // So many at once have a shared cause, which a new instance would not cure. Their agents restart the service in place.
  const sharedCause = isOverBudget(({ instance }) => isSick(instance?.agent), group.maxUnavailable);
  const holdingUp: Partial<Record<Health, boolean>> = {
    down: true,
    starting: true,
    unready: !ignoresReady(group, wishes),
    silent: isOverBudget(({ health }) => health === "silent", group.maxUnavailable - 1),
  };

  const steps = chosen.flatMap(({ name, found }): Step[] => {
    // Naming a server gives it its turn.
    const waits = found?.awaitsTurn && !wishes.server;
    const step = stepFor(group, name, waits ? { ...found, revision: "current" } : found, !!found && recycles(found));
    if (step?.onlyIfDown && found?.instance?.isOverdue) return [];
    if (!step || (sharedCause && step.onlyIfDown && found && isMerelyUnhealthy(found))) return [];
    const isReplaced = step.action !== "add" && step.action !== "remove";
    const precedesReady = isReplaced && !!wishes.ignoreReady && found?.health === "unready";
    const turn = waits && step.onlyIfDown && repairBeforeTurn(group, step, found);
    return [{ ...step, ...turn, holdsUpOthers: isReplaced && !!found && !!holdingUp[found.health], precedesReady }];
  });
  return steps.sort((a, b) => rankOf(a) - rankOf(b));
}

/** Only a create-first server's Auto Scaling group still knows what that server was launched with. */
function repairBeforeTurn(group: GroupPlan, { reason }: Step, found: ServerStatus): Partial<Step> {
  return group.lifecycle === "handover" && found.autoScalingGroups.length > 0
    ? { keepsVersion: true }
    : { reason: `${reason}; it takes the change that waits for its turn` };
}

/** Of two servers, the one whose health is in doubt is the cheaper to lose. An unready one would hold up any other. */
function rankOf({ action, health }: Step): number {
  const doubts: Partial<Record<Health, number>> = { unready: 0.3, silent: 0.5, unknown: 0.7 };
  return (action !== "repair" && health && doubts[health]) || ACTIONS.indexOf(action);
}

/** In instance mode a restart in place goes through all three. */
const isSick = (agent: string | undefined): boolean => ["unhealthy", "failed", "starting"].includes(agent ?? "");

/** Its instance is sound and whole, and only its service fails. */
function isMerelyUnhealthy({ instance, interfaces, volumes, autoScalingGroups }: ServerStatus): boolean {
  return (
    isSick(instance?.agent) &&
    instance?.state === "running" &&
    [...interfaces, ...volumes].every(({ holder }) => holder === instance.id) &&
    autoScalingGroups.every(({ name, desiredCapacity }) => name !== instance.autoScalingGroup || desiredCapacity > 0)
  );
}

export const takesDown = ({ action }: Step): boolean => action === "update" || action === "recycle";

function stepFor(group: GroupPlan, server: string, found: ServerStatus | undefined, recycle: boolean): Step | null {
  const compute = group.computeOf(server);
  refuseModeSwitch(server, compute);

  const step = { server, instanceId: found?.instance?.id, health: found?.health, force: false };
  if (!group.servers.includes(server)) {
    return { ...step, action: "remove", reason: "it is retired, or no longer in the group" };
  }
  if (!found || isNew(found, group)) return { ...step, action: "add", reason: "it is new" };

  const due = changeFor(group, found, recycle);
  if (found.health !== "down" && found.health !== "starting") return due && { ...step, ...due };
  const reason = [...found.problems, ...volumeChangesOf(group, server)].join("; ");
  return { ...step, action: "repair", reason, force: true, onlyIfDown: !due };
}

/** What is due whatever the server's health. */
function changeFor(
  group: GroupPlan,
  found: ServerStatus,
  recycle: boolean,
): Pick<Step, "action" | "reason" | "force"> | null {
  const { name, instance, revision } = found;
  const pending = group.pendingOf(name);
  if (pending.length > 0) return { action: "update", reason: reasonFor(group, found), force: recycle };
  if (recycle) {
    return {
      action: "recycle",
      reason: instance?.awaitsRecycling ? "left by an unfinished roll" : "as asked",
      force: true,
    };
  }

  // What a killed apply or `--server` leaves: Terraform is content, but another instance does the work.
  const home = instance?.autoScalingGroup;
  if (home && !group.computeOf(name).some((it) => !it.isDeposed && it.was("name") === home)) {
    return { action: "update", reason: `it runs in ${home}, which Terraform does not keep`, force: true };
  }
  const reason = found.awaitsTurn ? "it takes its turn" : "it was launched with other settings";
  return revision === "stale" ? { action: "update", reason, force: true } : null;
}

/**
 * Retired servers, and those whose interfaces an earlier step's plan created, have never been expected to serve. Nor has
 * a create-first server whose first launch has failed.
 */
function isNew(found: ServerStatus, group: GroupPlan): boolean {
  const hasRun =
    found.instance ?? found.autoScalingGroups[0] ?? (group.lifecycle !== "handover" && found.otherInstances[0]);
  const isRecord = (it: Resource): boolean => it.type === "aws_ec2_tag" && it.was("key") === TAG.launched;
  const isRecorded =
    group.computeOf(found.name).some(({ existsBefore }) => existsBefore) ||
    group.resourcesOf(found.name).some(isRecord);
  return (found.health === "retired" || !hasRun) && !isRecorded;
}

function refuseModeSwitch(server: string, compute: readonly Resource[]): void {
  if (compute.some((old) => old.destroys && compute.some((next) => next.creates && next.type !== old.type))) {
    throw new Halt(
      `The plan switches the mode of server ${server}, and Terraform cannot order that. ` +
        "Move the servers to `retired` and apply; then change the mode, move them back and apply again.",
    );
  }
}
