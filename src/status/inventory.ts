import * as autoScaling from "@aws-sdk/client-auto-scaling";
import * as ec2 from "@aws-sdk/client-ec2";
import { DescribeTargetHealthCommand, type TargetHealthDescription } from "@aws-sdk/client-elastic-load-balancing-v2";
import { type Aws, chunks, collect, ignoring, mapGently, type Tags, tagsOf } from "../aws";
import { type AgentState, DEFERRED_TEMPLATE_FIELDS, registrationsOf, TAG } from "../protocol";
import { agentStateIn, readConsole } from "./console";

/** What AWS says of the things that carry Berth's tags. */
export interface Inventory {
  readonly interfaces: readonly ec2.NetworkInterface[];
  readonly volumes: readonly ec2.Volume[];
  /** With those that were terminated in about the last hour. */
  readonly instances: readonly ec2.Instance[];
  readonly groups: readonly autoScaling.AutoScalingGroup[];
  /** By target group ARN. */
  readonly targets: ReadonlyMap<string, readonly TargetHealthDescription[]>;
  /** Ids of the instances that fail an EC2 status check. */
  readonly impaired: ReadonlySet<string>;
  /** For each instance of an Auto Scaling group: was it launched as the template's latest version would launch it? */
  readonly current: ReadonlyMap<string, boolean>;
  /** For each other instance, what its agent last wrote to the console. */
  readonly agents: ReadonlyMap<string, AgentState | undefined>;
}

export interface Scope {
  /** @default - every group in the region */
  readonly group?: string;
  readonly server?: string;
}

export async function readInventory(aws: Aws, { group, server }: Scope): Promise<Inventory> {
  const Filters = [
    group === undefined ? { Name: "tag-key", Values: [TAG.group] } : { Name: `tag:${TAG.group}`, Values: [group] },
    ...(server === undefined ? [] : [{ Name: `tag:${TAG.server}`, Values: [server] }]),
  ];
  const paged = { client: aws.ec2, pageSize: 500 };
  const [interfaces, volumes, reservations, groups] = await Promise.all([
    collect(ec2.paginateDescribeNetworkInterfaces(paged, { Filters }), (page) => page.NetworkInterfaces),
    collect(ec2.paginateDescribeVolumes(paged, { Filters }), (page) => page.Volumes),
    collect(ec2.paginateDescribeInstances(paged, { Filters }), (page) => page.Reservations),
    collect(
      autoScaling.paginateDescribeAutoScalingGroups({ client: aws.autoScaling, pageSize: 100 }, { Filters }),
      (page) => page.AutoScalingGroups,
    ),
  ]);
  const instances = reservations.flatMap((reservation) => reservation.Instances ?? []);
  const running = instances.filter((instance) => instance.State?.Name === "running");
  const [targets, impaired, current, agents] = await Promise.all([
    readTargets(aws, [...interfaces.map((eni) => tagsOf(eni.TagSet)), ...instances.map((it) => tagsOf(it.Tags))]),
    readImpaired(aws, running),
    readCurrent(aws, groups),
    readAgents(aws, running),
  ]);
  return { interfaces, volumes, instances, groups, targets, impaired, current, agents };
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

async function readImpaired(aws: Aws, running: Inventory["instances"]): Promise<Inventory["impaired"]> {
  const ids = running.map((instance) => instance.InstanceId ?? "");
  const replies = await mapGently(chunks(ids, 100), (InstanceIds) =>
    aws.ec2.send(new ec2.DescribeInstanceStatusCommand({ InstanceIds })).catch(ignoring(/NotFound$/)),
  );
  const impaired = replies
    .flatMap((reply) => reply?.InstanceStatuses ?? [])
    .filter((status) => [status.InstanceStatus?.Status, status.SystemStatus?.Status].includes("impaired"));
  return new Set(impaired.map((status) => status.InstanceId ?? ""));
}

async function readCurrent(aws: Aws, groups: Inventory["groups"]): Promise<Inventory["current"]> {
  const members = groups.flatMap((group) => group.Instances ?? []);
  const entries = await mapGently(members, async ({ InstanceId = "", LaunchTemplate }) => {
    if (!LaunchTemplate?.Version) return [];
    const command = new ec2.DescribeLaunchTemplateVersionsCommand({
      LaunchTemplateId: LaunchTemplate.LaunchTemplateId,
      Versions: [LaunchTemplate.Version, "$Latest"],
    });
    const reply = await aws.ec2.send(command).catch(ignoring(/NotFound/));
    const settings = new Set(reply?.LaunchTemplateVersions?.map(launchSettingsOf));
    return [[InstanceId, settings.size === 1] as const];
  });
  return new Map(entries.flat());
}

/** The fields still count beside the revision: a stack may override any, and a template of Berth 0.1.0 has no revision. */
function launchSettingsOf({ LaunchTemplateData: data }: ec2.LaunchTemplateVersion): string {
  const instanceTags = data?.TagSpecifications?.find(({ ResourceType }) => ResourceType === "instance")?.Tags;
  return JSON.stringify([tagsOf(instanceTags)[TAG.revision], data], (key, value: unknown) =>
    DEFERRED_TEMPLATE_FIELDS.includes(key) ? undefined : value,
  );
}

async function readAgents(aws: Aws, running: Inventory["instances"]): Promise<Inventory["agents"]> {
  const hookless = running.filter((instance) => !tagsOf(instance.Tags)[TAG.autoScalingGroup]);
  const entries = await mapGently(
    hookless,
    async ({ InstanceId = "", LaunchTime }) =>
      [InstanceId, agentStateIn(await readConsole(aws, InstanceId), LaunchTime)] as const,
  );
  return new Map(entries);
}
