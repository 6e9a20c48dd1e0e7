import { UserError } from "../errors";
import type { GroupStatus, ServerStatus } from "../status";
import { describeChange, type PlannedGroup, type Resource } from "../terraform";
import { Halt } from "./halt";

/** In the order in which a roll takes them. */
const ACTIONS = ["mend", "add", "update", "recycle", "remove"] as const;

export interface Step {
  readonly server: string;
  readonly action: (typeof ACTIONS)[number];
  readonly reason: string;
  /** The server gets a new instance even if the plan would not give it one. */
  readonly force: boolean;
  /** The instance that the server had when the step was decided. */
  readonly instanceId?: string;
}

export interface Wishes {
  /** @default - all */
  readonly server?: readonly string[];
  readonly recycle?: boolean;
}

/** What stands between the group and its configuration. It comes from AWS and the plan alone, so a roll can resume. */
export function stepsFor(group: PlannedGroup, status: GroupStatus, wishes: Wishes): Step[] {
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

  // Of two servers, the one whose health is in doubt is the cheaper to lose.
  const rank = (step: Step): number => {
    const doubtful = status.servers.some(({ name, health }) => name === step.server && isDoubtful(health));
    return step.action !== "mend" && doubtful ? 0.5 : ACTIONS.indexOf(step.action);
  };
  return chosen
    .flatMap(({ name, found }) => stepFor(group, name, found, !!found && recycles(found)) ?? [])
    .sort((a, b) => rank(a) - rank(b));
}

export const takesDown = ({ action }: Step): boolean => action === "update" || action === "recycle";

export const isDoubtful = (health: ServerStatus["health"]): boolean => health === "unknown" || health === "unready";

function stepFor(group: PlannedGroup, server: string, found: ServerStatus | undefined, recycle: boolean): Step | null {
  const step = (action: Step["action"], reason: string, force = false): Step => ({
    server,
    action,
    reason,
    force,
    instanceId: found?.instance?.id,
  });
  const compute = group.computeOf(server);
  const pending = group.pendingOf(server);
  refuseModeSwitch(server, compute);

  if (!group.servers.includes(server)) return step("remove", "it is retired, or no longer in the group");
  if (!found || isNew(found, compute)) return step("add", "it is new");
  if (found.health === "down" || found.health === "starting") return step("mend", found.problems.join("; "), true);
  if (pending.length > 0) return step("update", reasonFor(pending, group.templateOf(server), found), recycle);
  if (recycle)
    return step("recycle", found.instance?.awaitsRecycling ? "left by an unfinished roll" : "as asked", true);

  // What a killed apply or `--server` leaves: Terraform is content, but another instance does the work.
  const home = found.instance?.autoScalingGroup;
  if (home && !compute.some((it) => !it.isDeposed && it.was("name") === home)) {
    return step("update", `it runs in ${home}, which Terraform does not keep`, true);
  }
  return found.revision === "stale" ? step("update", "it was launched with other settings", true) : null;
}

/** Retired servers, and those whose interfaces an earlier step's plan created, have never been expected to serve. */
function isNew(found: ServerStatus, compute: readonly Resource[]): boolean {
  const hasRun = found.instance ?? found.otherInstances[0] ?? found.autoScalingGroups[0];
  return (found.health === "retired" || !hasRun) && compute.every(({ existsBefore }) => !existsBefore);
}

function reasonFor(pending: readonly Resource[], template: Resource | undefined, { instance }: ServerStatus): string {
  const compute = pending.find(({ type }) => type === "aws_instance" || type === "aws_autoscaling_group");
  if (!compute) return pending.map(describeChange).join(", ");
  if (!compute.existsBefore || compute.reason === "replace_because_tainted") {
    return "its last replacement did not finish";
  }
  const launcher = template ?? compute;
  const differences = [
    [instance?.image, launcher.willBe("image_id") ?? launcher.willBe("ami")],
    [instance?.type, launcher.willBe("instance_type")],
  ].filter(([from, to]) => from && to && from !== to);
  return differences.map((pair) => pair.join(" -> ")).join(", ") || "its launch settings changed";
}

function refuseModeSwitch(server: string, compute: readonly Resource[]): void {
  if (compute.some((old) => old.destroys && compute.some((next) => next.creates && next.type !== old.type))) {
    throw new Halt(
      `The plan switches the mode of server ${server}, and Terraform cannot order that. ` +
        "Move the servers to `retired` and apply; then change the mode, move them back and apply again.",
    );
  }
}
