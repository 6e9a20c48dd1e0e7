import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Instance, InstanceStateName, NetworkInterface } from "@aws-sdk/client-ec2";
import type { TargetHealthStateEnum } from "@aws-sdk/client-elastic-load-balancing-v2";
import { assess } from "../../src/status/assess";
import type { AgentState } from "../../src/protocol";
import type { Report } from "../../src/status/console";
import type { Inventory } from "../../src/status/inventory";
import type { ConsoleKind, GroupStatus } from "../../src/status/model";

export const NOW = Date.parse("2026-01-01T12:00:00Z");
export const CLOCK = { now: NOW, launchTimeoutSeconds: 900 };
const ARN = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/web/1";

export interface FakeInstance {
  id: string;
  state?: InstanceStateName;
  ageSeconds?: number;
  /** Its Auto Scaling group. */
  group?: string;
  lifecycle?: string;
  unhealthy?: boolean;
  impaired?: boolean;
  stale?: boolean;
  agent?: AgentState;
  /** Its Auto Scaling group's health tag, or without a group its live console. Default: in a group, a fresh `ready`. */
  report?: { state: AgentState; ageSeconds?: number; instanceId?: string } | null;
  /** Default: live. */
  console?: ConsoleKind;
  /** EC2's code for why it ended. */
  stateReason?: string;
  tags?: Record<string, string>;
}

/** A server with one interface and one volume, which its first instance holds unless told otherwise. */
export interface FakeServer {
  /** Its name in the tags, so that a twin can share it. The key stays in every id. Default: the key. */
  name?: string;
  /** On its interfaces, volumes, instances and Auto Scaling groups. `null` for none. Default: d-1. */
  deployment?: string | null;
  vpc?: string;
  instances?: FakeInstance[];
  interfaceHolder?: string | null;
  volumeHolder?: string | null;
  /** Gives it a second interface. */
  secondInterfaceHolder?: string | null;
  publicIp?: string | null;
  target?: TargetHealthStateEnum | "unregistered";
  retired?: boolean;
  /** Of its volume. */
  deleteOnTermination?: boolean;
  /** Oldest first; default: those that its instances name. */
  groups?: FakeGroup[];
}

export interface FakeGroup {
  name: string;
  desired?: number;
  tags?: Record<string, string>;
  /** Also on its instances; `null` for none. Default: the server's. */
  deployment?: string | null;
  launchFailure?: string;
}

/** Of the deployment that the first server is in. */
export function statusOf(servers: Record<string, FakeServer>): GroupStatus {
  const [first] = Object.keys(servers);
  const holdsFirst = (group: GroupStatus) => group.servers.some((it) => it.interfaces[0]?.id === `eni-${first}`);
  return assess(inventoryOf(servers), CLOCK).find(holdsFirst)!;
}

export function inventoryOf(servers: Record<string, FakeServer>): Inventory {
  const all = Object.entries(servers).map(([name, server], index) => {
    const { instances = [], deployment = "d-1", vpc = "vpc-1" } = server;
    const identity = { "berth:group": "proxy", "berth:server": server.name ?? name, "berth:deployment": deployment };
    const { interfaceHolder = instances[0]?.id, volumeHolder = instances[0]?.id } = server;
    const tags = (more: Record<string, string | null | undefined | false> = {}) =>
      Object.entries({ ...identity, ...more }).flatMap(([Key, Value]) => (Value ? [{ Key, Value }] : []));
    const targetTag = { "berth:target:web": server.target && `${ARN} 8080 ip` };
    const instanceMode = instances.length > 0 && instances.every(({ group }) => !group);
    const [eniTags, instanceTags] = instanceMode ? [{}, targetTag] : [targetTag, {}];
    return {
      ...server,
      eniTags,
      instanceTags,
      name,
      vpc,
      instances,
      interfaceHolder,
      volumeHolder,
      tags,
      address: `10.0.${index}.5`,
    };
  });
  const instances = all.flatMap((server) => server.instances);

  return {
    interfaces: all.flatMap(
      ({
        name,
        vpc: VpcId,
        tags,
        address,
        interfaceHolder,
        secondInterfaceHolder,
        publicIp,
        eniTags,
        retired,
      }): NetworkInterface[] => {
        const attached = (DeviceIndex: number, InstanceId?: string | null) =>
          InstanceId ? { InstanceId, DeviceIndex, Status: "attached" as const } : undefined;
        const main = {
          NetworkInterfaceId: `eni-${name}`,
          VpcId,
          PrivateIpAddress: address,
          Association: publicIp ? { PublicIp: publicIp } : undefined,
          Attachment: attached(0, interfaceHolder),
          TagSet: tags({
            "berth:interface": "main",
            "berth:public": publicIp !== undefined && "true",
            "berth:retired": retired && "true",
            ...eniTags,
          }),
        };
        const second = {
          NetworkInterfaceId: `eni-${name}-second`,
          VpcId,
          Attachment: attached(2, secondInterfaceHolder),
          TagSet: tags({ "berth:interface": "second", "berth:device-index": "2" }),
        };
        return secondInterfaceHolder === undefined ? [main] : [main, second];
      },
    ),
    volumes: all.flatMap(({ name, tags, volumeHolder, deleteOnTermination: DeleteOnTermination }) => [
      { VolumeId: `vol-root-${name}`, Tags: tags() },
      {
        VolumeId: `vol-${name}`,
        Attachments: volumeHolder ? [{ InstanceId: volumeHolder, State: "attached", DeleteOnTermination }] : [],
        Tags: tags({ "berth:volume": "data" }),
      },
    ]),
    instances: all.flatMap(({ instances, tags, instanceTags, vpc, groups }) =>
      instances.map(({ id, state = "running", ageSeconds = 86_400, group, ...rest }): Instance => ({
        InstanceId: id,
        VpcId: state === "terminated" ? undefined : vpc,
        ImageId: "ami-1",
        InstanceType: "t3.small",
        State: { Name: state },
        StateReason: { Code: rest.stateReason },
        LaunchTime: new Date(NOW - ageSeconds * 1000),
        Tags: tags({
          "aws:autoscaling:groupName": group,
          ...deploymentTagOf(groups?.find(({ name }) => name === group)),
          ...instanceTags,
          ...rest.tags,
        }),
      })),
    ),
    groups: all.flatMap(({ name: key, instances, tags, groups }) => {
      const named: FakeServer["groups"] = [...new Set(instances.flatMap(({ group }) => group ?? []))].map((name) => ({
        name,
      }));
      return (groups ?? named).map(
        ({ name, desired = 1, tags: own, ...rest }, index) =>
          ({
            AutoScalingGroupName: name,
            CreatedTime: new Date(index),
            DesiredCapacity: desired,
            LaunchTemplate: { LaunchTemplateId: `lt-${key}` },
            Tags: tags({
              ...deploymentTagOf(rest),
              ...healthTagOf(instances.filter(({ group }) => group === name)),
              ...own,
            }),
            Instances: instances
              .filter(({ group, state }) => group === name && state !== "terminated")
              .map(({ id, lifecycle = "InService", unhealthy }) => ({
                InstanceId: id,
                LifecycleState: lifecycle,
                HealthStatus: unhealthy ? "Unhealthy" : "Healthy",
              })),
          }) as AutoScalingGroup,
      );
    }),
    targets: new Map([
      [
        ARN,
        all.flatMap(({ address, target }) =>
          target && target !== "unregistered"
            ? [{ Target: { Id: address, Port: 8080 }, TargetHealth: { State: target } }]
            : [],
        ),
      ],
    ]),
    impaired: new Set(instances.filter(({ impaired }) => impaired).map(({ id }) => id)),
    current: new Map(instances.filter(({ group }) => group).map(({ id, stale }) => [id, !stale])),
    userData: new Map(),
    agents: new Map(instances.map((instance) => [instance.id, consoleReportOf(instance)])),
    consoles: new Map(instances.map(({ id, console = "live" }) => [id, console])),
    failures: new Map(),
    staleFor: new Map(),
    events: new Map(),
    resignations: new Map(),
    pools: new Map(),
    signs: new Map(),
    launchFailures: new Map(
      all.flatMap(({ groups = [] }) =>
        groups.flatMap((it) => (it.launchFailure ? [[it.name, it.launchFailure] as const] : [])),
      ),
    ),
  };
}

function deploymentTagOf({ deployment }: Pick<FakeGroup, "deployment"> = {}): Record<string, string | undefined> {
  return deployment === undefined ? {} : { "berth:deployment": deployment ?? undefined };
}

function healthTagOf(members: readonly FakeInstance[]): Record<string, string> {
  const reporter =
    members.find(({ report }) => report) ??
    members.find(({ lifecycle, state }) => (lifecycle ?? "InService") === "InService" && state !== "terminated");
  if (!reporter || reporter.report === null) return {};
  const { state, ageSeconds = 0, instanceId = reporter.id } = reporter.report ?? { state: "ready" };
  return { "berth:state:health": `${instanceId} ${state} ${NOW / 1000 - ageSeconds}` };
}

function consoleReportOf({ agent, report, ageSeconds = 86_400 }: FakeInstance): Report | undefined {
  const ago = (seconds = 0) => new Date(NOW - seconds * 1000);
  if (report) return { state: report.state, at: ago(report.ageSeconds), expires: report.state !== "starting" };
  return agent && { state: agent, at: ago(ageSeconds), expires: false };
}
