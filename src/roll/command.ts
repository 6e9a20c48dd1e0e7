import { createInterface } from "node:readline";
import { CreateTagsCommand } from "@aws-sdk/client-ec2";
import { type Aws, type AwsOptions, connect } from "../aws";
import { UserError } from "../errors";
import { TAG } from "../protocol";
import { type GroupStatus, type Health, readPlannedStatus, type ServerStatus } from "../status";
import { describeHealth, describeOverdue, SILENT_ADVICE } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import { changesSettings, chooseGroup, planGroups, Terraform, type TerraformOptions } from "../terraform";
import { rollChained } from "./all-in-one-apply";
import { refuseLosses } from "./deletions";
import { checkPlans } from "./dry-run";
import { refuseLostImages } from "./lost-images";
import { mend } from "./mend";
import { rollOneByOne } from "./one-by-one";
import { preview } from "./preview";
import { type Proposal, proposalFor } from "./proposal";
import { refuseOutage } from "./refusals";
import { relaunch } from "./relaunch";
import { Session } from "./session";
import type { Step, Wishes } from "./steps";
import { deleteLeftovers } from "./unrecorded";

export interface RollOptions extends AwsOptions, TerraformOptions, Wishes {
  readonly yes?: boolean;
  readonly dryRun?: boolean;
  readonly allowDestroy?: boolean;
}

const DOWN_ADVICE =
  "When more servers fail their health check than maxUnavailable allows, look for a cause that they share; " +
  "they recover with it. To replace them all the same, pass --recycle.";

const RESUME_ADVICE = "The roll has stopped. Run it again to resume, with the old values to go back.";

/** Resolves to whether the roll finished. */
export async function roll(name: string | undefined, options: RollOptions, signal: AbortSignal): Promise<boolean> {
  const terraform = await Terraform.open(options, signal);
  let session: Session | undefined;
  try {
    console.log(`Planning in ${terraform.dir}`);
    const group = chooseGroup(await planGroups(terraform), name, terraform.dir);
    group.requireUpgraded();
    refuseOutage(group);
    const aws = await connect({ profile: options.profile, region: options.region ?? group.region });
    session = new Session(aws, terraform, group, options, signal);

    const status = await settledStatus(session);
    const proposal = proposalFor(group, status, options);
    console.log(`\n${preview(group, aws.region, proposal)}\n`);
    if (!options.allowDestroy) refuseLosses(proposal.losses);
    session.accept(proposal.losses);
    await refuseLostImages(aws, group, proposal);
    if (proposal.steps.length + proposal.others.length + proposal.leftovers.length === 0) {
      refuseUnwell(proposal.spared);
      console.log("Nothing to do. To replace servers all the same, pass --recycle.");
      return true;
    }
    if (options.dryRun) {
      await checkPlans(session, proposal, options);
      // The preview has said why.
      if (proposal.refusal) return false;
      refuseUnwell(proposal.spared);
      return true;
    }
    if (!options.yes && !(await confirm(signal))) throw new Halt("Nothing was changed.");

    // Not sooner, or a roll that is refused would leave the next one to replace servers unasked.
    const beforeReplacing = options.recycle ? () => markForRecycling(aws, status, proposal.steps) : undefined;
    await session.carryOut(carryOut.bind(undefined, session, proposal, options), beforeReplacing);
    return true;
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    console.error(`\n${error.message}`);
    if (session?.hasChanged) console.error(`\n${RESUME_ADVICE}`);
    return false;
  } finally {
    terraform.close();
  }
}

/** A server that is starting from the present configuration, as after an interrupted roll, deserves its time. */
async function settledStatus(session: Session): Promise<GroupStatus> {
  const { aws, group } = session;
  const promising = ({ name, health }: ServerStatus): boolean => {
    const template = group.templateOf(name);
    return health === "starting" && (template ? !changesSettings(template) : group.pendingOf(name).length === 0);
  };

  const first = await readPlannedStatus(aws, group);
  const starting = first.servers.filter(promising);
  for (const { name, instance } of starting) {
    session.log(`${name}: waiting for ${instance?.id}, which is starting`);
    await session.until(async () => {
      const found = await session.lookAt(name);
      return found?.health !== "starting" || found.instance?.id !== instance?.id;
    });
  }
  return starting.length > 0 ? readPlannedStatus(aws, group) : first;
}

async function carryOut(session: Session, proposal: Proposal, wishes: Wishes): Promise<void> {
  const { steps, order, followers } = proposal;
  const { relaunched, oneByOne, chained } = order;
  for (const step of steps.filter(({ action }) => action === "repair")) await mend(session, step);
  for (const [index, step] of relaunched.entries()) {
    const done = relaunched.slice(0, index);
    await relaunch(
      session,
      step,
      steps.filter((it) => !done.includes(it)),
    );
  }
  await rollOneByOne(session, oneByOne);
  if (chained.length > 0) await rollChained(session, chained);

  const leftovers = [...proposal.leftovers, ...session.stopgaps];
  if (!wishes.server && (chained.length === 0 || leftovers.length > 0)) {
    let rest;
    do rest = await session.plan(session.wholeGroup, []);
    while (!(await session.apply(rest)));
    await deleteLeftovers(session, leftovers, rest.group);
  }
  if (followers.length > 0)
    session.log(`Run terraform apply, since these still name an old instance: ${followers.join(", ")}.`);
  await report(session, wishes);
}

async function report(session: Session, wishes: Wishes): Promise<void> {
  const { group } = session;
  const servers = (await session.look()).servers.filter(({ name }) => group.servers.includes(name));
  const unwell = servers.filter(({ health }) => health !== "up");
  for (const server of unwell) session.log(`${server.name} is ${describeHealth(server)}`);
  refuseUnwell(unwell.filter(({ name }) => wishes.server?.includes(name) ?? true));
  const skipped = group.pending.filter((name) => wishes.server && !wishes.server.includes(name));
  const stale = servers
    .filter(({ name, revision }) => revision === "stale" || skipped.includes(name))
    .map(({ name }) => name);
  if (stale.length > 0) session.log(`Still stale: ${stale.join(", ")}.`);
  const unready = unwell.filter(({ health }) => health === "unready").map(({ name }) => name);
  const remark = unready.length > 0 ? ` Serving, but not ready: ${unready.join(", ")}.` : "";
  session.log(`Done: ${servers.length - unwell.length} of ${servers.length} up.${remark}`);
}

/** A roll that leaves a server down or silent is not done. */
function refuseUnwell(servers: readonly ServerStatus[]): void {
  const namesOf = (health: Health): string =>
    servers.flatMap((server) => (server.health === health ? server.name : [])).join(", ");
  const [down, silent] = [namesOf("down"), namesOf("silent")];
  const lines = [down && `Down: ${down}. ${DOWN_ADVICE}`, silent && `Silent: ${silent}. ${SILENT_ADVICE}`];
  const overdue = servers.filter(({ instance }) => instance?.isOverdue).map(({ name }) => describeOverdue(name));
  const said = [...lines, ...overdue].filter(Boolean);
  if (said.length > 0) throw new Halt(said.join("\n"));
}

/** Nothing else would tell a later roll which servers this one did not reach. The tag goes with its instance. */
async function markForRecycling(aws: Aws, status: GroupStatus, steps: readonly Step[]): Promise<void> {
  const Resources = status.servers
    .filter(({ name }) => steps.some(({ server, force }) => server === name && force))
    .flatMap(({ instance }) => instance?.id ?? []);
  const Tags = [{ Key: TAG.recycle, Value: "true" }];
  if (Resources.length > 0) await aws.ec2.send(new CreateTagsCommand({ Resources, Tags }));
}

async function confirm(signal: AbortSignal): Promise<boolean> {
  process.stdout.write("Roll? Only yes goes ahead: ");
  const lines = createInterface({ input: process.stdin, signal });
  for await (const answer of lines) {
    lines.close();
    return answer.trim().toLowerCase() === "yes";
  }
  signal.throwIfAborted();
  throw new UserError("\nThere is nobody to ask. Pass --yes to roll, or --dry-run to look.");
}
