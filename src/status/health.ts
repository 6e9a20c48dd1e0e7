import type { Health, InstanceStatus, InterfaceStatus, PartStatus, TargetStatus } from "./model";

export interface Evidence {
  readonly instance: InstanceStatus | null;
  readonly interfaces: readonly InterfaceStatus[];
  readonly volumes: readonly PartStatus[];
  readonly targets: readonly TargetStatus[];
  /** Ids of the interfaces that should have an Elastic IP. */
  readonly wantPublicIp: readonly (string | undefined)[];
  /** Of its Auto Scaling group. Without them its peers do not see it. */
  readonly lostTags: readonly string[];
  readonly impaired: boolean;
  /** Why its agent may live although it seems silent. */
  readonly doubtOnSilence?: string;
  /** By Auto Scaling. */
  readonly markedUnhealthy: boolean;
  /** Its Auto Scaling group is, so its instance is about to be terminated, and no other will come. */
  readonly scaledToZero: boolean;
  /** The instance is within its launch timeout. */
  readonly young: boolean;
  readonly ageSeconds: number;
}

export interface Verdict {
  readonly health: Health;
  readonly problems: string[];
}

// `unused`: no load balancer forwards to the target group. `unavailable`: its health checks are off.
const PASSING_TARGET = ["healthy", "unused", "unavailable"];

export const isPassing = ({ state }: TargetStatus): boolean => PASSING_TARGET.includes(state);

const NOT_READY = "its ready check does not pass";

export function describeTrouble({ trouble }: InstanceStatus): string | undefined {
  return trouble && `since ${trouble.since.replace(".000", "")}, ${trouble.text.replace(/\.$/, "")}`;
}

/** For a console to catch up, and for a load balancer to forget the predecessor at a pinned address. */
const CONSOLE_LAG_SECONDS = 300;

/** Being in service proves nothing: a server is up only if it also holds everything that makes it that server. */
export function judge(evidence: Evidence): Verdict {
  const { instance, targets, young } = evidence;
  if (!instance) return { health: "down", problems: ["it has no instance"] };

  const missing = missingParts(instance, evidence);
  const faults = faultsOf(instance, evidence);
  if (faults.length > 0) return { health: "down", problems: [...faults, ...missing, ...doubtsOn(instance)] };
  if (instance.isOverdue) return { health: "starting", problems: [describeTrouble(instance) ?? "", ...missing] };

  const failing = targets.filter((target) => !isPassing(target));
  const problems = [...missing, ...failing.map(({ name, state }) => `target ${name} is ${state}`)];

  if (instance.autoScalingGroup) {
    // Auto Scaling may list a new instance later than EC2 does.
    if (instance.lifecycleState !== "InService") {
      const launching = instance.lifecycleState?.startsWith("Pending") ?? young;
      const state = instance.lifecycleState ?? "not in its Auto Scaling group";
      return { health: launching ? "starting" : "down", problems: [`${instance.id} is ${state}`, ...problems] };
    }
    if (problems.length === 0 && evidence.lostTags.length > 0) {
      const loss = `${instance.autoScalingGroup} has lost its tags ${evidence.lostTags.join(", ")}`;
      return { health: "silent", problems: [`${loss}, which its agent puts back within a minute`] };
    }
    if (problems.length === 0) return byItsWord(instance, evidence.doubtOnSilence);
    // Past the launch hook, only a load balancer may still be making up its mind.
    return { health: young && missing.length === 0 ? "starting" : "down", problems };
  }

  if (instance.agent === "healthy" && missing.length === 0) {
    return {
      health: "unready",
      problems: [describeTrouble(instance) ?? NOT_READY, ...problems, ...doubtsOn(instance)],
    };
  }
  return byItsConsole(instance, problems, evidence);
}

/** In instance mode, where no launch hook says that the start is over. */
function byItsConsole(instance: InstanceStatus, seen: string[], { targets, young, ageSeconds }: Evidence): Verdict {
  const hasReported = instance.agent !== undefined || instance.silent;
  const isVouchedFor = targets.some(({ state }) => state === "healthy");
  const flaws = flawsOfConsole(instance);
  const isAwaited = young && !(flaws.length > 0 && isVouchedFor && ageSeconds >= CONSOLE_LAG_SECONDS);
  const isStarting = instance.agent === "starting" || (!hasReported && isAwaited);

  const problems = [...seen, ...(isStarting ? ["its agent has not reported ready", ...flaws] : [])];
  if (problems.length > 0) return { health: young ? "starting" : "down", problems };
  if (hasReported || isVouchedFor) return byItsWord(instance);
  return { health: "unknown", problems: [flaws[0] ?? `the console of ${instance.id} has no word from the agent`] };
}

function flawsOfConsole({ id, console }: InstanceStatus): string[] {
  if (console === "empty") return [`the console of ${id} is empty`];
  return console === "copy" ? [`the console of ${id} is a copy, which may be out of date`] : [];
}

/** Why an agent's bad news may no longer be true. */
function doubtsOn(instance: InstanceStatus): string[] {
  return instance.agent && instance.agent !== "ready" ? flawsOfConsole(instance) : [];
}

/** Of a server in which AWS sees nothing wrong. */
function byItsWord(instance: InstanceStatus, doubt?: string): Verdict {
  const { agent, silent, reportedAt } = instance;
  if (silent) {
    const silence = `its agent has not reported${reportedAt ? ` since ${reportedAt}` : ""}`;
    return { health: "silent", problems: doubt ? [silence, doubt.replace(/\.$/, "")] : [silence] };
  }
  return agent === "healthy"
    ? { health: "unready", problems: [describeTrouble(instance) ?? NOT_READY] }
    : { health: "up", problems: [] };
}

/** What waiting will not cure. */
function faultsOf(instance: InstanceStatus, { impaired, markedUnhealthy, scaledToZero }: Evidence): string[] {
  const { id, state, agent } = instance;
  return [
    state !== "running" && state !== "pending" && `${id} is ${state}`,
    impaired && `${id} fails its EC2 status checks`,
    markedUnhealthy && `${id} is marked unhealthy`,
    scaledToZero && `the Auto Scaling group of ${id} is scaled to zero`,
    (agent === "failed" || agent === "unhealthy") && (describeTrouble(instance) ?? `its agent reports "${agent}"`),
  ].filter((fault) => fault !== false);
}

function missingParts(instance: InstanceStatus, { interfaces, volumes, wantPublicIp }: Evidence): string[] {
  const notHeld = (kind: string, parts: readonly PartStatus[]): string[] =>
    parts
      .filter(({ holder }) => holder !== instance.id)
      .map(({ name, holder }) => `${kind} ${name} is ${holder ? `held by ${holder}` : "not attached"}`);
  return [
    ...(interfaces.length === 0 ? ["it has no pinned interface"] : notHeld("interface", interfaces)),
    ...notHeld("volume", volumes),
    ...interfaces
      .filter(({ id, publicIp }) => wantPublicIp.includes(id) && !publicIp)
      .map(({ name }) => `interface ${name} has no Elastic IP`),
  ];
}
