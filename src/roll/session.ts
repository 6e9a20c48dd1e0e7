import { setTimeout as sleep } from "node:timers/promises";
import type { Aws } from "../aws";
import { messageOf } from "../errors";
import { type GroupStatus, type Health, instancesOf, readOwnStatus, SAME_ACCOUNT, type ServerStatus } from "../status";
import {
  blockersOf,
  describeHealth,
  describeOverdue,
  explainBlockers,
  isClaimed,
  isRecovering,
  isUnready,
  mayServe,
  UNKNOWN_ADVICE,
} from "../takedown/budget";
import { Halt } from "../takedown/halt";
import {
  isGuard,
  type GroupPlan,
  type PlanRequest,
  type Progress,
  type Resource,
  type SavedPlan,
  type Terraform,
  TerraformError,
} from "../terraform";
import { isLost, refuseLosses } from "./deletions";
import { evidenceOf } from "./failure-report";
import { renewIgnoreReady, withdrawIgnoreReady } from "./ignore-ready";
import { ProgressLog } from "./progress";
import { inspect, refuseForeignWork } from "./refusals";
import { ignoresReady, type Step, type Wishes } from "./steps";

const POLL_MS = 2000;
/** A look costs a call or two for each server, so a large group is polled less often. */
const POLL_MS_A_SERVER = 200;
/** For a peer to become ready, when this roll has done nothing that could bring that about. */
const READY_GRACE_MS = 30_000;
const WAIT_ADVICE = "With --ignore-ready, a roll does not wait for a server that is unready.";
/** For AWS to list what Terraform has just created. */
const UNLISTED_LOOKS = 30;
/** Terraform's progress on the markers, which exist only in its state. */
const BOOKKEEPING = /^\S*terraform_data\./;

export interface InspectedPlan {
  readonly saved: SavedPlan;
  readonly group: GroupPlan;
}

/** What every part of a roll does: look, wait, plan, apply, and say what is happening. */
export class Session {
  /** Whether the roll may have left anything to resume or to undo. */
  hasChanged = false;
  /** The Auto Scaling groups that it has made itself, for servers that had lost theirs. */
  readonly stopgaps: { readonly server: string; readonly name: string }[] = [];
  private readonly progress = new ProgressLog();
  /** The roll sees only what has this id, and so cannot touch anything else. In a new workspace, an apply makes it. */
  private deployment?: string;
  private readonly ignoresReady: boolean;
  private acceptedLosses = new Set<string>();
  private readonly replaced = new Set<string>();
  private isIgnoringReady = false;
  private beforeReplacing?: () => Promise<void>;

  constructor(
    readonly aws: Aws,
    private readonly terraform: Terraform,
    /** As it was when the user agreed to the roll. */
    readonly group: GroupPlan,
    private readonly wishes: Wishes,
    readonly signal: AbortSignal,
  ) {
    this.deployment = group.deploymentId;
    this.ignoresReady = ignoresReady(group, wishes);
  }

  /** No later plan may delete another part, as it might if the configuration changes during the roll. */
  accept(losses: readonly Resource[]): void {
    this.acceptedLosses = new Set(addressesOf(losses));
  }

  /** Whether the user has said to go on whatever the cluster makes of it. */
  get overridesCluster(): boolean {
    return !!this.wishes.ignoreReady || this.group.allowsAllAtOnce;
  }

  /** Whether the server runs what the configuration wants. */
  isNew(server: string): boolean {
    return this.replaced.has(server) || (this.group.pendingOf(server).length === 0 && !this.group.awaitsTurn(server));
  }

  log(line: string): void {
    console.log(`${new Date().toTimeString().slice(0, 8)}  ${line}`);
  }

  async pause(ms = Math.max(POLL_MS, POLL_MS_A_SERVER * this.group.servers.length)): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal });
  }

  /** Reads the group, or one server of it, and logs what has changed since the last look. */
  async look(server?: string): Promise<GroupStatus> {
    const status = await readOwnStatus(this.aws, this.group, this.deployment, server);
    if (this.isIgnoringReady) await renewIgnoreReady(this.aws, status);
    for (const line of status.servers.flatMap((found) => this.progress.newsOf(found))) this.log(line);
    return status;
  }

  /** Runs the roll, during which the agents honour --ignore-ready. */
  async carryOut(work: () => Promise<void>, beforeReplacing?: () => Promise<void>): Promise<void> {
    this.beforeReplacing = beforeReplacing;
    if (!this.wishes.ignoreReady) return work();
    this.isIgnoringReady = true;
    try {
      await this.look();
      await work();
    } finally {
      this.isIgnoringReady = false;
      await readOwnStatus(this.aws, this.group, this.deployment)
        .then((status) => withdrawIgnoreReady(this.aws, status))
        .catch((error: unknown) => this.log(`--ignore-ready holds for a few minutes more. ${messageOf(error)}`));
    }
  }

  /** A step calls this once nothing is left that could refuse it. */
  async beginReplacing(): Promise<void> {
    await this.beforeReplacing?.();
    this.beforeReplacing = undefined;
    this.hasChanged = true;
  }

  /** The server works either way, so a refusal does not halt the roll. */
  async taint({ address }: Resource): Promise<void> {
    await this.terraform.taint(address).catch((error: unknown) => this.log(messageOf(error)));
  }

  async lookAt(server: string): Promise<ServerStatus | undefined> {
    return (await this.look(server)).servers[0];
  }

  /** Asks until the answer is yes, or the time is up. */
  async until(ask: () => Promise<boolean>, seconds = this.group.launchTimeoutSeconds): Promise<void> {
    const deadline = Date.now() + seconds * 1000;
    while (!(await ask()) && Date.now() < deadline) await this.pause();
  }

  async blockers(server: string, remaining: readonly Step[]): Promise<ServerStatus[]> {
    return this.blockersIn(await this.look(), server, remaining);
  }

  blockersIn(status: GroupStatus, server: string, remaining: readonly Step[]): ServerStatus[] {
    const { group, ignoresReady, wishes } = this;
    return blockersOf(server, status, group.maxUnavailable, remaining, ignoresReady, wishes.trustUnknown);
  }

  /** Whether a server that was only down no longer is. Silence is no reason to replace it either. */
  async hasRecovered({ server, onlyIfDown, instanceId }: Step): Promise<boolean> {
    const found = onlyIfDown ? await this.lookAt(server) : undefined;
    const recovered = !!found && found.instance?.id === instanceId && mayServe(found.health);
    if (recovered) this.log(`${server} is no longer down, and stays as it is`);
    return recovered;
  }

  /** Returns once the group can spare the server. Waits for peers that are on their way up, and for no others. */
  async awaitBudget(server: string, remaining: readonly Step[]): Promise<void> {
    let blockers: ServerStatus[] = [];
    let awaited = "";
    const down = new Set<string>();
    const deadline = Date.now() + this.group.launchTimeoutSeconds * 1000;
    let patience = Date.now() + READY_GRACE_MS;
    await this.until(async () => {
      blockers = await this.blockers(server, remaining);
      if (blockers.some(({ name }) => !down.has(name)) && !blockers.some(isRecovering)) {
        // Another roll's apply may be replacing them. A plan waits for its state lock.
        for (const { name } of blockers) down.add(name);
        await this.terraform.plan(this.markerOnly);
        return false;
      }
      if (!blockers.some(isRecovering)) return true;
      if (this.replaced.size > 0 || blockers.some((peer) => peer.health === "starting" || isClaimed(peer)))
        patience = Infinity;
      if (Date.now() > patience) return true;
      const names = blockers.map(({ name }) => name).join(", ");
      const limit = Math.min(patience, deadline);
      const advice = !this.ignoresReady && blockers.some(isUnready) ? ` ${WAIT_ADVICE}` : "";
      const wait = [names, limit, advice].join();
      const seconds = Math.max(0, Math.ceil((limit - Date.now()) / 1000));
      if (wait !== awaited) this.log(`${server} waits for ${names}, for at most ${seconds} s.${advice}`);
      awaited = wait;
      return false;
    });
    if (blockers.length > 0) throw new Halt(explainBlockers(server, blockers, this.group.maxUnavailable));
  }

  /** A ready check may need a quorum that is yet to form, so a successor has to pass it only if its predecessor did. */
  async awaitHealth(server: string, predecessor: Health | undefined, ports: readonly string[] = []): Promise<void> {
    this.replaced.add(server);
    const enough: Health[] = predecessor === "up" && !this.wishes.ignoreReady ? ["up"] : ["up", "unready"];
    if (this.wishes.trustUnknown) enough.push("unknown");
    const { launchTimeoutSeconds } = this.group;
    const deadline = Date.now() + launchTimeoutSeconds * 1000;
    let found: ServerStatus | undefined;
    const closedPorts = (): string[] => ports.filter((port) => found?.heldPorts?.includes(port) === false);
    const passes = (): boolean => !!found && enough.includes(found.health) && closedPorts().length === 0;
    let [strikes, unlisted] = [0, 0];
    await this.until(async () => {
      found = await this.lookAt(server);
      const agent = found?.instance?.agent;
      // An agent that is starting has deadlines of its own, and minHealthySeconds comes on top of those.
      if (agent === "starting" && found?.instance?.state === "running") {
        return !!found.instance.isOverdue && Date.now() > deadline;
      }
      // Reads lag writes, so one bad answer is not yet a verdict.
      strikes = found?.health === "down" && found.instance ? strikes + 1 : 0;
      unlisted = found ? 0 : unlisted + 1;
      const isOver = agent === "failed" || found?.health === "unknown";
      return passes() || isOver || strikes > 2 || unlisted > UNLISTED_LOOKS || Date.now() > deadline;
    }, 2 * launchTimeoutSeconds);
    const refusal = found?.notices.find(({ subject }) => subject === "files");
    if (passes() && refusal) throw new Halt(`${server} is up, but keeps its old ${refusal.text}. Correct the file.`);
    if (passes()) return;
    if (!found) throw new Halt(`Terraform has created ${server}, but Berth does not find it. ${SAME_ACCOUNT}`);
    if (found.instance?.isOverdue) throw new Halt(`${server} is ${describeHealth(found)}.\n${describeOverdue(server)}`);
    if (enough.includes(found.health)) {
      const fix = "Repair the service, take the port out of ingress and targets, or add a healthCheck.";
      throw new Halt(`Nothing listens on ${closedPorts().join(", ")} of ${server}, and its last instance did. ${fix}`);
    }
    if (found.health === "unknown") {
      throw new Halt(`Nothing says whether ${server} works: ${found.problems.join("; ")}.\n${UNKNOWN_ADVICE}`);
    }
    throw await this.failure(
      server,
      `${server} did not come up: ${found.problems.join("; ")}.`,
      instancesOf(found)[0]?.id,
    );
  }

  /** A halt that ends with why AWS could not launch the server, or with the instance's last console lines. */
  async failure(server: string, cause: string, instanceId: string | undefined): Promise<Halt> {
    const message = [cause, ...this.progress.failuresOf(server)].join("\n");
    if (!instanceId) return new Halt(message);
    return new Halt([message, ...(await evidenceOf(this.aws, instanceId, () => this.lookAt(server)))].join("\n"));
  }

  /** Makes a plan that takes down none but the `allowed` servers. */
  async plan(request: PlanRequest, allowed: readonly string[]): Promise<InspectedPlan> {
    const saved = await this.terraform.plan(request);
    const group = this.group.in(saved.plan);
    this.deployment ??= group.deploymentId;
    inspect(group, allowed);
    refuseLosses(group.resources.filter((it) => isLost(it) && !this.acceptedLosses.has(it.address)));
    return { saved, group };
  }

  /** For a plan that cannot be judged whole until earlier ones have been applied. */
  async checkScope(request: PlanRequest): Promise<void> {
    refuseForeignWork(this.group.in((await this.terraform.plan(request, isGuard)).plan));
  }

  /** Whether someone else has given the server a new instance or Auto Scaling group since this roll began. */
  wasReplaced(server: string, { group }: InspectedPlan): boolean {
    return group.recordedIdsOf(server).some((id) => !this.group.recordedIdsOf(server).includes(id));
  }

  /**
   * Resolves to false if someone else has applied anything since the plan was made. That is what keeps two rolls within
   * the budget, with no lock to leave behind: health is read between plan and apply, so the other roll's change either
   * shows in the health or makes the plan stale.
   */
  async apply({ saved, group }: InspectedPlan, stop?: AbortSignal): Promise<boolean> {
    if (!group.resources.some(({ isChanged }) => isChanged) && !saved.plan.changesOutputs) return true;
    const onProgress = ({ line, done }: Progress): void => {
      const resource = done && saved.plan.at(done.address);
      if (resource && group.isDeployment(resource)) this.deployment = done.id;
      if (!BOOKKEEPING.test(line)) this.log(`  ${line}`);
    };
    const { hasChanged } = this;
    this.hasChanged = true;
    try {
      await this.terraform.apply(saved, onProgress, stop);
      return true;
    } catch (error) {
      if (!(error instanceof TerraformError)) throw error;
      if (!error.stalePlan) throw new Halt(error.message);
      this.hasChanged = hasChanged;
      this.log("Someone else has changed the state. Planning again.");
      return false;
    }
  }

  /** A plan that changes the state, and nothing in AWS. */
  get markerOnly(): PlanRequest {
    return { targets: [this.group.markerAddress], replace: [this.group.markerAddress] };
  }

  /** All of the group, and nothing else. */
  get wholeGroup(): PlanRequest {
    // An untargeted apply also brings the root module's outputs up to date.
    return this.group.foreignChanges.length === 0 ? {} : { targets: addressesOf(this.group.resources) };
  }
}

export function addressesOf(resources: readonly { readonly address: string }[]): string[] {
  return [...new Set(resources.map(({ address }) => address))];
}
