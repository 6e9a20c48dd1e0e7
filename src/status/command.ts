import { type AwsOptions, connect, mapGently } from "../aws";
import { UserError } from "../errors";
import { chooseGroup, planGroups, Terraform, type TerraformOptions } from "../terraform";
import { formatGroups, type GroupStatus, type Health, readPlannedStatus, readStatus, withSnapshots } from ".";

export interface StatusOptions extends AwsOptions, TerraformOptions {
  readonly json?: boolean;
}

type Report = GroupStatus & { readonly region: string };

/** Prints the status, and resolves to whether every server has its identity and works, as far as anyone can tell. */
export async function status(name: string | undefined, options: StatusOptions, signal?: AbortSignal): Promise<boolean> {
  const { dir, stack, skipSynth, terraform, varFile, backendConfig } = options;
  const plans = dir ?? stack ?? skipSynth ?? terraform ?? options.var ?? varFile ?? backendConfig;
  const groups = plans ? await withPlan(name, options, signal) : await fromAws(name, options);
  const servers = groups.flatMap((group) => group.servers);
  const ok = groups.every(isOk);

  if (options.json) {
    console.log(JSON.stringify({ ok, groups }, null, 2));
    return ok;
  }
  const colour = process.stdout.isTTY && !process.env.NO_COLOR;
  console.log(formatGroups(groups, colour));
  if (servers.some(({ instance, revision }) => instance && revision === "unknown")) {
    console.log("\nOnly a plan can tell whether these instances are current. Pass the root module as --dir.");
  }
  return ok;
}

/** A cluster bears an unready member, but one without a ready member does not work. */
function isOk({ servers }: GroupStatus): boolean {
  const has = (wanted: Health): boolean => servers.some(({ health }) => health === wanted);
  const lacking: Health[] = ["down", "starting", "silent", "maintenance"];
  return !lacking.some(has) && (has("up") || !has("unready"));
}

async function fromAws(name: string | undefined, options: AwsOptions): Promise<Report[]> {
  const aws = await connect(options);
  const groups = await readStatus(aws, { group: name });
  if (groups.length > 0) return mapGently(groups, (group) => withSnapshots(aws, { region: aws.region, ...group }));

  const others = name === undefined ? [] : [...new Set((await readStatus(aws, {})).map((group) => group.name))];
  const advice = others.length > 0 ? `Name one of: ${others.join(", ")}.` : "Check --region and --profile.";
  throw new UserError(
    `There is no Berth group ${name === undefined ? "" : `named ${name} `}in ${aws.region}. ${advice}`,
  );
}

async function withPlan(name: string | undefined, options: StatusOptions, signal?: AbortSignal): Promise<Report[]> {
  const terraform = await Terraform.open(options, signal);
  const groups = await planGroups(terraform, { unlocked: true }).finally(() => terraform.close());
  const wanted = name === undefined && groups.length > 0 ? groups : [chooseGroup(groups, name, terraform.dir)];

  const reports: Report[] = [];
  for (const group of wanted) {
    const aws = await connect({ profile: options.profile, region: options.region ?? group.region });
    const found = await readPlannedStatus(aws, group);
    if (found.servers.length === 0) throw new UserError(`${group.name} is not deployed yet. Run terraform apply.`);
    reports.push(await withSnapshots(aws, { region: aws.region, ...found }));
  }
  return reports;
}
