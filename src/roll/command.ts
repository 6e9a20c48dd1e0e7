import { createInterface } from "node:readline";
import { CreateTagsCommand } from "@aws-sdk/client-ec2";
import { type AwsOptions, connect } from "../aws";
import { UserError } from "../errors";
import { TAG } from "../protocol";
import { type GroupStatus, readPlannedStatus, type ServerStatus } from "../status";
import { chooseGroup, planGroups, Terraform, type TerraformOptions } from "../terraform";
import { describeHealth } from "./budget";
import { rollChained } from "./chained";
import { Halt } from "./halt";
import { refuseLoss, refuseMoves, refuseOutage } from "./inspect";
import { deleteLeftovers, leftoversOf } from "./leftovers";
import { rollOneByOne } from "./one-by-one";
import { type Agenda, otherChanges, preview } from "./preview";
import { relaunch } from "./relaunch";
import { routeFor } from "./route";
import { Session } from "./session";
import { type Step, stepsFor, type Wishes } from "./steps";

export interface RollOptions extends AwsOptions, TerraformOptions, Wishes {
  readonly yes?: boolean;
  readonly dryRun?: boolean;
}

/** Resolves to whether the roll finished. */
export async function roll(name: string | undefined, options: RollOptions, signal: AbortSignal): Promise<boolean> {
  const terraform = await Terraform.open(options, signal);
  try {
    console.log(`Planning in ${terraform.dir}`);
    const group = chooseGroup(await planGroups(terraform), name, terraform.dir);
    refuseOutage(group);
    const aws = await connect({ profile: options.profile, region: options.region ?? group.region });
    const session = new Session(aws, terraform, group, signal);

    const status = await settledStatus(session);
    const agenda = agendaFor(session, status, options);
    console.log(`\n${preview(group, aws.region, agenda)}\n`);
    if (agenda.steps.length + agenda.others.length + agenda.leftovers.length === 0) {
      console.log("Nothing to do. To replace servers all the same, pass --recycle.");
      return true;
    }
    if (options.dryRun) return true;
    if (!options.yes && !(await confirm(signal))) throw new Halt("Nothing was changed.");

    if (options.recycle) await markForRecycling(session, status, agenda.steps);
    await carryOut(session, agenda, options);
    return true;
  } catch (error) {
    if (!(error instanceof Halt)) throw error;
    console.error(
      `\n${error.message}\n\nThe roll has stopped. Run it again to resume, with the old values to go back.`,
    );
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
    return health === "starting" && (template ? !template.isChanged : group.pendingOf(name).length === 0);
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

function agendaFor({ group }: Session, status: GroupStatus, wishes: Wishes): Agenda {
  const steps = stepsFor(group, status, wishes);
  refuseLoss(status.servers.filter(({ name }) => steps.some(({ server }) => server === name)));
  const route = routeFor(group, steps);
  if (route.chained.length < steps.length || group.foreignChanges.length > 0) refuseMoves(group);
  return {
    steps,
    route,
    others: !wishes.server || route.chained.length > 0 ? otherChanges(group, steps) : [],
    leftovers: wishes.server ? [] : leftoversOf(group, status),
  };
}

async function carryOut(session: Session, { steps, route, leftovers }: Agenda, wishes: Wishes): Promise<void> {
  const { relaunched, oneByOne, chained } = route;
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

  if (!wishes.server && (chained.length === 0 || leftovers.length > 0)) {
    let rest;
    do rest = await session.plan(session.wholeGroup, []);
    while (!(await session.apply(rest)));
    await deleteLeftovers(session, leftovers, rest.group);
  }
  await report(session, wishes);
}

async function report(session: Session, wishes: Wishes): Promise<void> {
  const { group } = session;
  const servers = (await session.look()).servers.filter(({ name }) => group.servers.includes(name));
  const unwell = servers.filter(({ health }) => health !== "up");
  for (const server of unwell) session.log(`${server.name} is ${describeHealth(server)}`);
  if (unwell.some(({ name, health }) => health === "down" && (wishes.server?.includes(name) ?? true))) {
    throw new Halt("A server went down while the others were rolled.");
  }
  const skipped = group.pending.filter((name) => wishes.server && !wishes.server.includes(name));
  const stale = servers
    .filter(({ name, revision }) => revision === "stale" || skipped.includes(name))
    .map(({ name }) => name);
  if (stale.length > 0) session.log(`Still stale: ${stale.join(", ")}.`);
  session.log(`Done: ${servers.length - unwell.length} of ${servers.length} up.`);
}

/** Nothing else would tell a later roll which servers this one did not reach. The tag goes with its instance. */
async function markForRecycling({ aws }: Session, status: GroupStatus, steps: readonly Step[]): Promise<void> {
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
