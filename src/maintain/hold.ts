// Taking a server out of service, and putting it back.
import { type GroupStatus, isPassing, type ServerStatus } from "../status";
import { blockersOf, describeHealth, explainBlockers, isClaimed, mayServe } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import { type Lease, takeLease } from "../takedown/lease";
import { canStepDown } from "../takedown/request";
import type { Subject } from "./subject";

/** For AWS to show a change, and for an agent to report a repair. */
const NOTICE_SECONDS = 30;
/** A Network Load Balancer takes minutes over a registration. */
const REGISTRATION_SECONDS = 600;
/** The longest that a target group allows. */
const DRAIN_SECONDS = 3600;

/** Holds the server within the budget, has it step down and drains it. Resolves to whether its agent knows. */
export async function takeOut(subject: Subject, force: boolean): Promise<boolean> {
  const { name, health } = subject.server;
  const { id, autoScalingGroup, lifecycleState } = subject.instance;
  if (autoScalingGroup && lifecycleState !== "InService")
    throw new Halt(`${id} is still launching. Try again once it is up.`);
  if (health !== "maintenance" && isClaimed(subject.server))
    throw new Halt(`${name} is being replaced. Try again afterwards.`);

  // A second run finds the place in the budget taken already, and must not give it up if it fails.
  const isHeard = await (health === "maintenance" ? subject.hold() : holdWithinBudget(subject, force));
  if (health !== "maintenance" && canStepDown(subject.instance)) await stepDown(subject, force);

  const isDrained = (): boolean => subject.server.targets.every(({ state }) => state === "unregistered");
  if (!isDrained()) console.log(`Draining ${name}, for as long as its target groups' deregistration delay.`);
  await subject.setRegistered(false);
  if (!(await subject.until(isDrained, DRAIN_SECONDS + NOTICE_SECONDS))) {
    throw new Halt(`${name} is ${describeHealth(subject.server)}. Something has registered it again.`);
  }
  return isHeard;
}

async function stepDown(subject: Subject, force: boolean): Promise<void> {
  const { name } = subject.server;
  console.log(`${name} is stepping down.`);
  const refusal = await subject.ask({ request: "step-down" });
  if (refusal === undefined) return;
  const cause = `${name} has not stepped down: ${refusal.replace(/\.$/, "")}.`;
  if (force) return console.log(cause);
  await subject.release();
  throw new Halt(`${cause}\nIt is left as it is. To take it out all the same, pass --force.`);
}

/** Resolves to whether the agent can learn of it. */
async function holdWithinBudget(subject: Subject, force: boolean): Promise<boolean> {
  const { name, health } = subject.server;
  const { maxUnavailable = 1 } = subject.group;
  const blockersIn = (status: GroupStatus): ServerStatus[] =>
    force || !mayServe(health) ? [] : blockersOf(name, status, maxUnavailable, []);
  const refuse = (blockers: readonly ServerStatus[]): void => {
    if (blockers.length === 0) return;
    const [cause = "", ...rest] = explainBlockers(name, blockers, maxUnavailable).split("\n");
    throw new Halt([cause, ...rest.slice(0, blockers.length), "To take it out all the same, pass --force."].join("\n"));
  };

  refuse(blockersIn(subject.group));
  let isHeard = false;
  const lease: Lease = {
    server: name,
    declare: async () => void (isHeard = await subject.hold()),
    withdraw: () => subject.release(),
    lookAgain: () => subject.lookAgain(),
    isShownIn: ({ servers }) => servers.some((it) => it.name === name && it.instance?.inMaintenance),
    blockersIn,
  };
  refuse(await takeLease(lease));
  return isHeard;
}

/** The hold ends last, so that nothing counts on the server, or replaces it, before it serves. */
export async function putBack(subject: Subject, force: boolean): Promise<void> {
  const { name, health } = subject.server;
  if (health !== "maintenance")
    return console.log(`${name} is not in maintenance. It is ${describeHealth(subject.server)}.`);

  if (force) {
    await subject.setRegistered(true);
  } else if (!(await rejoin(subject))) {
    await subject.setRegistered(false);
    throw new Halt(
      `${name} is not fit to serve, and stays ${describeHealth(subject.server)}.\n` +
        `Run berth restart ${subject.group.name} ${name}, and then berth maintain --end. ` +
        "To leave it to the watchdog, pass --force.",
    );
  }
  await subject.release();
  console.log(`${name} is back in service.`);
}

/** Resolves to whether both the agent and the load balancer approve of the server. */
async function rejoin(subject: Subject): Promise<boolean> {
  const works = (): boolean => subject.works;
  const isApproved = (): boolean => subject.server.targets.every(isPassing);

  if (!(await subject.until(works, NOTICE_SECONDS))) return false;
  await subject.setRegistered(true);
  if (!isApproved()) console.log(`Waiting for the load balancer to approve of ${subject.server.name}.`);
  // The agent reports a failure some seconds late.
  await subject.until(() => isApproved() || !works(), REGISTRATION_SECONDS);
  return isApproved() && works();
}
