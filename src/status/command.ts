import { type AwsOptions, connect, mapGently } from "../aws";
import { UserError } from "../errors";
import { chooseGroup, planGroups, Terraform, type TerraformOptions } from "../terraform";
import { OutdatedError, upgradeStepFor } from "../terraform/upgrade";
import { formatGroups, type GroupStatus, readPlannedStatus, readStatus, withSnapshots } from ".";
import { troubleNotesOf } from "./notes";

export interface StatusOptions extends AwsOptions, TerraformOptions {
  readonly json?: boolean;
}

type Report = GroupStatus & { readonly region: string };

interface Findings {
  readonly groups: readonly Report[];
  /** The names of the groups that need the upgrade step. */
  readonly outdated: readonly string[];
}

/** Prints the status, and resolves to whether every server is seen to work, with nothing wrong. */
export async function status(name: string | undefined, options: StatusOptions, signal?: AbortSignal): Promise<boolean> {
  const { dir, stack, skipSynth, terraform, varFile, backendConfig } = options;
  const plans = dir ?? stack ?? skipSynth ?? terraform ?? options.var ?? varFile ?? backendConfig;
  const { groups, outdated } = plans ? await withPlan(name, options, signal) : await fromAws(name, options);
  if (groups.length === 0) throw new OutdatedError(outdated);
  const ok = groups.every(isOk) && outdated.length === 0;

  console.log(options.json ? JSON.stringify({ ok, groups, outdated }, null, 2) : asText(groups));
  if (outdated.length > 0) console.error(`\n${upgradeStepFor(outdated)}`);
  return ok;
}

function asText(groups: readonly Report[]): string {
  const tables = formatGroups(groups, process.stdout.isTTY && !process.env.NO_COLOR);
  const servers = groups.flatMap((group) => group.servers);
  return servers.some(({ instance, revision }) => instance && revision === "unknown")
    ? `${tables}\n\nOnly a plan can tell whether these instances are current. Pass the root module as --dir.`
    : tables;
}

function isOk({ name, servers }: GroupStatus): boolean {
  return servers.every(
    (it) => it.health === "retired" || (it.health === "up" && troubleNotesOf(it, name).length === 0),
  );
}

async function fromAws(name: string | undefined, options: AwsOptions): Promise<Findings> {
  const aws = await connect(options);
  const { groups, outdated } = await readStatus(aws, { group: name });
  const reports = await mapGently(groups, (group) => withSnapshots(aws, { region: aws.region, ...group }));
  if (groups.length + outdated.length > 0) return { groups: reports, outdated };

  const everything = name === undefined ? [] : (await readStatus(aws, {})).groups;
  const others = [...new Set(everything.map((group) => group.name))];
  const advice = others.length > 0 ? `Name one of: ${others.join(", ")}.` : "Check --region and --profile.";
  throw new UserError(
    `There is no Berth group ${name === undefined ? "" : `named ${name} `}in ${aws.region}. ${advice}`,
  );
}

async function withPlan(name: string | undefined, options: StatusOptions, signal?: AbortSignal): Promise<Findings> {
  const terraform = await Terraform.open(options, signal);
  const groups = await planGroups(terraform, { unlocked: true }).finally(() => terraform.close());
  const wanted = name === undefined && groups.length > 0 ? groups : [chooseGroup(groups, name, terraform.dir)];

  const reports: Report[] = [];
  const outdated: string[] = [];
  for (const group of wanted) {
    const aws = await connect({ profile: options.profile, region: options.region ?? group.region });
    const found = await readPlannedStatus(aws, group).catch((error: unknown) => {
      if (!(error instanceof OutdatedError)) throw error;
      outdated.push(...error.groups);
    });
    if (!found) continue;
    if (found.servers.length === 0) throw new UserError(`${group.name} is not deployed yet. Run terraform apply.`);
    reports.push(await withSnapshots(aws, { region: aws.region, ...found }));
  }
  return { groups: reports, outdated };
}
