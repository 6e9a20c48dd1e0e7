import { setTimeout as sleep } from "node:timers/promises";
import type { Aws } from "../aws";
import { CONSOLE } from "../protocol";
import { type GroupStatus, type Health, instancesOf, readConsole, readStatus, type ServerStatus } from "../status";
import { type PlannedGroup, type PlanRequest, type SavedPlan, type Terraform, TerraformError } from "../terraform";
import { blockersOf, describeHealth, isRecovering } from "./budget";
import { Halt } from "./halt";
import { inspect } from "./inspect";
import type { Step } from "./steps";

const POLL_MS = 2000;
/** A look costs a call or two for each server, so a large group is polled less often. */
const POLL_MS_A_SERVER = 200;
const CONSOLE_LINES = 20;
/** Terraform's progress on the markers, which exist only in its state. */
const BOOKKEEPING = /^\S*terraform_data\./;

export interface InspectedPlan {
  readonly saved: SavedPlan;
  readonly group: PlannedGroup;
}

/** What every part of a roll does: look, wait, plan, apply, and say what is happening. */
export class Session {
  private readonly reported = new Map<string, string>();

  constructor(
    readonly aws: Aws,
    private readonly terraform: Terraform,
    /** As it was when the user agreed to the roll. */
    readonly group: PlannedGroup,
    private readonly signal: AbortSignal,
  ) {}

  log(line: string): void {
    console.log(`${new Date().toTimeString().slice(0, 8)}  ${line}`);
  }

  async pause(ms = Math.max(POLL_MS, POLL_MS_A_SERVER * this.group.servers.length)): Promise<void> {
    await sleep(ms, undefined, { signal: this.signal });
  }

  /** Reads the group, or one server of it, and logs what has changed since the last look. */
  async look(server?: string): Promise<GroupStatus> {
    const { name, launchTimeoutSeconds } = this.group;
    const [status = { name, servers: [] }] = await readStatus(this.aws, { group: name, server }, launchTimeoutSeconds);
    for (const found of status.servers) {
      const successor = found.otherInstances.find(({ lifecycleState }) => lifecycleState?.startsWith("Pending"));
      const health = found.health === "up" ? `up on ${found.instance?.id}` : describeHealth(found);
      const line = `${found.name} is ${health}${successor ? `; ${successor.id} is preparing to take over` : ""}`;
      if (line !== (this.reported.get(found.name) ?? line)) this.log(line);
      this.reported.set(found.name, line);
    }
    return status;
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
    return blockersOf(server, await this.look(), this.group.maxUnavailable, remaining);
  }

  /** Returns once the group can spare the server. Waits for peers that are on their way up, and for no others. */
  async awaitBudget(server: string, remaining: readonly Step[]): Promise<void> {
    let blockers: ServerStatus[] = [];
    let awaited = "";
    const down = new Set<string>();
    await this.until(async () => {
      blockers = await this.blockers(server, remaining);
      if (blockers.some(({ name }) => !down.has(name)) && !blockers.some(isRecovering)) {
        // Another roll's apply may be replacing them. A plan waits for its state lock.
        for (const { name } of blockers) down.add(name);
        await this.terraform.plan(this.markerOnly);
        return false;
      }
      if (!blockers.some(isRecovering)) return true;
      const names = blockers.map(({ name }) => name).join(", ");
      if (names !== awaited) this.log(`${server} waits for ${(awaited = names)}`);
      return false;
    });
    if (blockers.length === 0) return;
    throw new Halt(
      [
        `The group cannot spare ${server}, since maxUnavailable is ${this.group.maxUnavailable} and`,
        ...blockers.map((peer) => `  ${peer.name} is ${describeHealth(peer)}`),
        `Mend that first, with berth roll --recycle --server ${blockers[0]?.name}.`,
      ].join("\n"),
    );
  }

  async awaitHealth(server: string, enough: readonly Health[] = ["up"]): Promise<void> {
    let found: ServerStatus | undefined;
    const passes = (): boolean => !!found && enough.includes(found.health);
    let strikes = 0;
    await this.until(async () => {
      found = await this.lookAt(server);
      // Reads lag writes, so one bad answer is not yet a verdict.
      strikes = found?.health === "down" && found.instance ? strikes + 1 : 0;
      return passes() || found?.instance?.agent === "failed" || strikes > 2;
    });
    if (passes()) return;
    const message = `${server} did not come up: ${found?.problems.join("; ") ?? "AWS does not list it"}.`;
    throw await this.failure(message, instancesOf(found)[0]?.id);
  }

  /** Waits out a rollback, during which the server may be down for a while. */
  async awaitRecovery(server: string): Promise<void> {
    await this.until(async () => (await this.lookAt(server))?.health === "up");
  }

  /** A halt that ends with the instance's last console lines. */
  async failure(message: string, instanceId: string | undefined): Promise<Halt> {
    if (!instanceId) return new Halt(message);
    const lines = (await readConsole(this.aws, instanceId)).split("\n").filter((line) => line.trim());
    if (lines.length === 0) return new Halt(`${message}\nThe console of ${instanceId} is empty. Does its image boot?`);
    // A shutdown prints pages, which would push the agent's verdict out of sight.
    const verdict = lines.findLastIndex((line) => line.includes(`${CONSOLE.prefix} ${CONSOLE.failure}`));
    const last = lines.slice(0, verdict < 0 ? undefined : verdict + 1).slice(-CONSOLE_LINES);
    return new Halt([message, `From the console of ${instanceId}:`, ...last.map((line) => `  | ${line}`)].join("\n"));
  }

  /** Makes a plan that takes down none but the `allowed` servers. */
  async plan(request: PlanRequest, allowed: readonly string[]): Promise<InspectedPlan> {
    const saved = await this.terraform.plan(request);
    const group = this.group.in(saved.plan);
    inspect(group, allowed);
    return { saved, group };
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
    try {
      await this.terraform.apply(saved, (line) => BOOKKEEPING.test(line) || this.log(`  ${line}`), stop);
      return true;
    } catch (error) {
      if (!(error instanceof TerraformError)) throw error;
      if (!error.stalePlan) throw new Halt(error.message);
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
