import * as ec2 from "@aws-sdk/client-ec2";
import { DescribeTargetHealthCommand, type TargetHealthDescription } from "@aws-sdk/client-elastic-load-balancing-v2";
import { type Aws, chunks, ignoring, mapGently, type Tags, tagsOf } from "../aws";
import {
  DEFERRED_TEMPLATE_FIELDS,
  differencesIn,
  type Failure,
  keyOfArgument,
  registrationsOf,
  TAG,
} from "../protocol";
import { textOf } from "../terraform";
import { failureIn, kindOf, readConsole, type Report, reportIn } from "./console";
import { readLaunchFailures, readResignations } from "./launches";
import { readSignsOfLife, type SignOfLife } from "./liveness";
import type { ConsoleKind } from "./model";
import { type Pools, readPools } from "./pools";
import type { Tagged } from "./tagged";

/** What AWS says of the things that carry Berth's tags. */
export interface Inventory extends Tagged {
  /** By target group ARN. */
  readonly targets: ReadonlyMap<string, readonly TargetHealthDescription[]>;
  /** Ids of the instances that fail an EC2 status check. */
  readonly impaired: ReadonlySet<string>;
  /** By instance, what EC2 has scheduled for it. */
  readonly events: ReadonlyMap<string, readonly ec2.InstanceStatusEvent[]>;
  /** For each instance of an Auto Scaling group: was it launched as the template's latest version would launch it? */
  readonly current: ReadonlyMap<string, boolean>;
  /** And the keys and files in which it is behind. */
  readonly staleFor: ReadonlyMap<string, readonly string[]>;
  /** By instance, where it may lack a part of its server for having been launched without. */
  readonly userData: ReadonlyMap<string, string>;
  /** For each other instance, what its agent last wrote to the console. */
  readonly agents: ReadonlyMap<string, Report | undefined>;
  /** And how far that console can be trusted. */
  readonly consoles: ReadonlyMap<string, ConsoleKind>;
  /** And the last failure on it. */
  readonly failures: ReadonlyMap<string, Failure | undefined>;
  /** By Auto Scaling group, why it cannot launch its instance. */
  readonly launchFailures: ReadonlyMap<string, string>;
  readonly pools: Pools;
  /** By instance of an Auto Scaling group or its warm pool, where the tag of its agent is old. */
  readonly signs: ReadonlyMap<string, SignOfLife>;
  /** By instance, why its agent gave up the launch of a new generation. */
  readonly resignations: ReadonlyMap<string, string>;
}

/** It has to be judged at the same `now`, or a sign of life that was just fresh enough would no longer be. */
export async function readInventory(aws: Aws, tagged: Tagged, now: number): Promise<Inventory> {
  const { interfaces, instances, groups } = tagged;
  const running = instances.filter((instance) => instance.State?.Name === "running");
  const [targets, checks, templates, hookless, consoles, launchFailures, resignations, pools] = await Promise.all([
    readTargets(aws, [...interfaces.map((eni) => tagsOf(eni.TagSet)), ...instances.map((it) => tagsOf(it.Tags))]),
    readChecks(aws, running),
    readTemplates(aws, groups),
    readUserData(aws, running, tagged.volumes),
    readConsoles(aws, running),
    readLaunchFailures(aws, groups),
    readResignations(aws, tagged),
    readPools(aws, groups),
  ]);
  const signs = await readSignsOfLife(aws, groups, pools, now);
  const current = new Map(templates.map(({ id, isCurrent }) => [id, isCurrent]));
  const userData = new Map([...templates, ...hookless].map(({ id, userData }) => [id, textOf(userData ?? "")]));
  const staleFor = new Map(templates.map(({ id, staleFor }) => [id, staleFor]));
  const launches = { current, staleFor, userData, launchFailures, resignations };
  return { ...tagged, ...consoles, ...launches, ...checks, targets, pools, signs };
}

async function readTargets(aws: Aws, tags: readonly Tags[]): Promise<Inventory["targets"]> {
  const arns = new Set(tags.flatMap(registrationsOf).map(({ arn }) => arn));
  const entries = await mapGently([...arns], async (arn) => {
    const command = new DescribeTargetHealthCommand({ TargetGroupArn: arn });
    const reply = await aws.elb.send(command).catch(ignoring(/^TargetGroupNotFound/));
    return [arn, reply?.TargetHealthDescriptions ?? []] as const;
  });
  return new Map(entries);
}

async function readChecks(aws: Aws, running: Inventory["instances"]): Promise<Pick<Inventory, "impaired" | "events">> {
  const ids = running.map((instance) => instance.InstanceId ?? "");
  const replies = await mapGently(chunks(ids, 100), (InstanceIds) =>
    aws.ec2.send(new ec2.DescribeInstanceStatusCommand({ InstanceIds })).catch(ignoring(/NotFound$/)),
  );
  const statuses = replies.flatMap((reply) => reply?.InstanceStatuses ?? []);
  const impaired = statuses.filter((it) =>
    [it.InstanceStatus, it.SystemStatus, it.AttachedEbsStatus].some((check) => check?.Status === "impaired"),
  );
  return {
    impaired: new Set(impaired.map(({ InstanceId = "" }) => InstanceId)),
    events: new Map(statuses.map(({ InstanceId = "", Events = [] }) => [InstanceId, Events])),
  };
}

interface Launched {
  readonly id: string;
  readonly userData?: string;
}

/** For each instance of an Auto Scaling group, from the version of the template that launched it. */
async function readTemplates(
  aws: Aws,
  groups: Inventory["groups"],
): Promise<(Launched & { isCurrent: boolean; staleFor: string[] })[]> {
  const members = groups.flatMap((group) => group.Instances ?? []);
  const entries = await mapGently(members, async ({ InstanceId: id = "", LaunchTemplate }) => {
    if (!LaunchTemplate?.Version) return [];
    const command = new ec2.DescribeLaunchTemplateVersionsCommand({
      LaunchTemplateId: LaunchTemplate.LaunchTemplateId,
      Versions: [LaunchTemplate.Version, "$Latest"],
    });
    const versions = (await aws.ec2.send(command).catch(ignoring(/NotFound/)))?.LaunchTemplateVersions;
    const own = versions?.find(({ VersionNumber }) => String(VersionNumber) === LaunchTemplate.Version);
    const isCurrent = new Set(versions?.map(launchSettingsOf)).size === 1;
    const latest = versions?.find((it) => it !== own);
    const staleFor = isCurrent ? [] : keysBetween(own?.LaunchTemplateData ?? {}, latest?.LaunchTemplateData ?? {});
    return [{ id, isCurrent, staleFor, userData: own?.LaunchTemplateData?.UserData }];
  });
  return entries.flat();
}

/** For each other instance, if a volume of its server is free. */
function readUserData(aws: Aws, running: Inventory["instances"], volumes: Inventory["volumes"]): Promise<Launched[]> {
  const serverOf = (tags: Tags): string => `${tags[TAG.deployment]} ${tags[TAG.server]}`;
  const free = volumes.filter(({ Attachments }) => !Attachments?.length).map(({ Tags }) => tagsOf(Tags));
  const lacking = new Set(free.filter((tags) => tags[TAG.volume]).map(serverOf));
  const asked = running.filter(
    ({ Tags }) => !tagsOf(Tags)[TAG.autoScalingGroup] && lacking.has(serverOf(tagsOf(Tags))),
  );
  return mapGently(asked, async ({ InstanceId: id = "" }) => {
    const command = new ec2.DescribeInstanceAttributeCommand({ InstanceId: id, Attribute: "userData" });
    return { id, userData: (await aws.ec2.send(command).catch(ignoring(/NotFound$/)))?.UserData?.Value };
  });
}

/** The fields still count beside the revision, since a stack may override any of them. */
function launchSettingsOf({ LaunchTemplateData: data }: ec2.LaunchTemplateVersion): string {
  const instanceTags = data?.TagSpecifications?.find(({ ResourceType }) => ResourceType === "instance")?.Tags;
  const settings = { ...data, UserData: textOf(data?.UserData ?? "") };
  return withoutDeferred([tagsOf(instanceTags)[TAG.revision], settings]);
}

function withoutDeferred(settings: unknown): string {
  return JSON.stringify(settings, (key, value: unknown) =>
    DEFERRED_TEMPLATE_FIELDS.includes(key) ? undefined : value,
  );
}

function keysBetween(own: ec2.ResponseLaunchTemplateData, latest: ec2.ResponseLaunchTemplateData): string[] {
  const fields = Object.keys({ ...own, ...latest }) as (keyof typeof own)[];
  const changed = fields.filter((field) => withoutDeferred(own[field]) !== withoutDeferred(latest[field]));
  const inUserData = differencesIn(textOf(own.UserData ?? ""), textOf(latest.UserData ?? ""));
  return [...changed.flatMap((field) => keyOfArgument(field) ?? []), ...inUserData];
}

async function readConsoles(
  aws: Aws,
  running: Inventory["instances"],
): Promise<Pick<Inventory, "agents" | "consoles" | "failures">> {
  const hookless = running.filter((instance) => !tagsOf(instance.Tags)[TAG.autoScalingGroup]);
  const read = await mapGently(hookless, async ({ InstanceId: id = "", LaunchTime }) => {
    const output = await readConsole(aws, id);
    return { id, report: reportIn(output, LaunchTime), kind: kindOf(output), failure: failureIn(output, id) };
  });
  return {
    agents: new Map(read.map(({ id, report }) => [id, report])),
    consoles: new Map(read.map(({ id, kind }) => [id, kind])),
    failures: new Map(read.map(({ id, failure }) => [id, failure])),
  };
}
