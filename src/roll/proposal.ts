import {
  failureLinesOf,
  type GroupStatus,
  instancesOf,
  type InstanceStatus,
  isLeaving,
  launchFailuresOf,
  type ServerStatus,
} from "../status";
import type { GroupPlan, Resource } from "../terraform";
import { isBookkeeping, isLost } from "./deletions";
import { foreseeRefusal } from "./expected-refusal";
import { stepsInOrder, type Order, orderFor } from "./order";
import { refuseLoss, refuseMaintained, refuseMoves, refuseStranding } from "./refusals";
import { ignoresReady, type Step, stepsFor, type Wishes } from "./steps";
import { type Leftover, leftoversOf } from "./unrecorded";

type Doomed = Pick<InstanceStatus, "id" | "autoScalingGroup">;

/** What the user agrees to. */
export interface Proposal {
  readonly steps: readonly Step[];
  readonly order: Order;
  /** Changes within the group that are no server's step, such as tags or a larger volume. */
  readonly others: readonly Resource[];
  /** The interfaces, Elastic IPs and volumes that it deletes. */
  readonly losses: readonly Resource[];
  /** Whatever else the servers' steps delete at AWS and do not make again, such as the records of a dropped server. */
  readonly removals: readonly Resource[];
  readonly leftovers: readonly Leftover[];
  /** Every instance that the roll ends, whether by itself or through Terraform, Auto Scaling or a successor. */
  readonly terminated: readonly { readonly server: string; readonly instance: Doomed }[];
  /** What the root module has that names one of those, and that only a whole apply brings up to date. */
  readonly followers: readonly Resource[];
  /** Servers that are down or silent, and that the roll does not replace for that. */
  readonly spared: readonly ServerStatus[];
  readonly launchFailures: readonly string[];
  /** What the agents of the servers said when they last gave up, unless that is past. */
  readonly lastFailures: readonly string[];
  /** Why the roll will stop, unless the servers' health changes. */
  readonly refusal?: string;
}

export function proposalFor(group: GroupPlan, status: GroupStatus, wishes: Wishes): Proposal {
  const steps = stepsFor(group, status, wishes);
  const hasStep = (name: string): boolean => steps.some(({ server }) => server === name);
  const due = status.servers.filter(({ name }) => hasStep(name));
  refuseLoss(due);
  refuseMaintained(due);
  const order = orderFor(group, steps);
  if (order.chained.length < steps.length || group.foreignChanges.length > 0) refuseMoves(group);

  const others = !wishes.server || order.chained.length > 0 ? otherChanges(group, steps) : [];
  // An unrecorded group may hold the eth0 that a destroy-first server's successor needs.
  const leftovers = leftoversOf(group, status).filter(
    ({ server }) => !wishes.server || (group.lifecycle !== "handover" && hasStep(server)),
  );
  const deleted = [
    ...leftovers.map(({ name }) => name),
    ...others.flatMap((it) => (it.destroys ? it.before("id") : [])),
  ];
  const ends = (server: string, { id, autoScalingGroup }: Doomed): boolean => {
    const step = steps.find((it) => it.server === server);
    if (deleted.includes(autoScalingGroup ?? id)) return true;
    if (!step) return false;
    const isReplaced = group.computeOf(server).some((it) => it.creates || it.destroys);
    return (
      step.force ||
      order.relaunched.includes(step) ||
      isReplaced ||
      !group.recordedIdsOf(server).includes(autoScalingGroup ?? id)
    );
  };
  const ofSteps = steps.flatMap(({ server }) => group.resourcesOf(server));
  const terminated = status.servers.flatMap((server) =>
    [...instancesOf(server).filter((instance) => !isLeaving(instance)), ...sparesOf(server)]
      .filter((instance) => ends(server.name, instance))
      .map((instance) => ({ server: server.name, instance })),
  );
  // A relaunch keeps the Auto Scaling group, and what names a removed server goes with it.
  const replaced = [...order.oneByOne, ...order.chained]
    .filter(({ server, action }) => action !== "remove" && terminated.some((it) => it.server === server))
    .flatMap(({ server }) => group.recordedIdsOf(server));
  const followers = group.outsidersNaming(replaced);
  refuseStranding(followers);
  return {
    steps,
    order,
    others,
    losses: [...ofSteps, ...others].filter(isLost),
    removals: ofSteps.filter((it) => it.destroys && !it.creates && !isLost(it) && !isBookkeeping(it)),
    leftovers,
    terminated,
    followers,
    spared: status.servers.filter(
      ({ name, health, instance }) =>
        (health === "down" || health === "silent" || instance?.isOverdue) &&
        !hasStep(name) &&
        (wishes.server ?? group.servers).includes(name),
    ),
    launchFailures: status.servers.flatMap(launchFailuresOf),
    lastFailures: status.servers.flatMap((server) => (server.lastFailure?.isPast ? [] : failureLinesOf(server))),
    refusal: foreseeRefusal(
      stepsInOrder(order),
      status,
      group.maxUnavailable,
      ignoresReady(group, wishes),
      wishes.trustUnknown,
    ),
  };
}

function sparesOf({ autoScalingGroups }: ServerStatus): Doomed[] {
  return autoScalingGroups.flatMap(({ name, spares }) =>
    spares.filter(({ state }) => state !== "leaving").map(({ id }) => ({ id, autoScalingGroup: name })),
  );
}

function otherChanges(group: GroupPlan, steps: readonly Step[]): Resource[] {
  const covered = new Set(steps.flatMap(({ server }) => group.resourcesOf(server)));
  return group.resources.filter((resource) => resource.isChanged && !covered.has(resource));
}
