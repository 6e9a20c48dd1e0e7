import type { Tag } from "@aws-sdk/client-ec2";
import { XMLBuilder } from "fast-xml-parser";
import { agentWith } from "../../../src/agent";
import type { Inventory } from "../../../src/status/inventory";
import { type FakeServer, inventoryOf, NOW } from "../../status/inventory";
import { run, scratch } from "../../support";

// The agent's functions, sourced into a shell whose calls to AWS are answered from files. Nothing boots or is changed.

const AGENT = agentWith({ mode: "autoscaling", volumes: true, targets: true, metric: false }).sent;

const SETTINGS = `
  GROUP=proxy SERVER=a LAUNCH_TIMEOUT=900 HEALTH_TIMEOUT=300 MIN_HEALTHY_SECONDS=30
  declare -A FILES=([ready-check]=true) BASE64_FILES=()
  INTERFACES=('main eni-a 1 private')
  VOLUMES=('data vol-a /dev/sdf ext4 /data root:root defaults')`;

const STAND_INS = `
  unset EPOCHSECONDS; EPOCHSECONDS=${NOW / 1000}
  INSTANCE=i-self
  curl() { echo "curl was called" >&2; kill $$; }
  nap() { :; }
  metadata() { return 1; }
  call_aws() {
    local fields="\${*:3}"
    [[ $2 == Describe* ]] || echo "\${fields//--data-urlencode /}" >&3
    REPLY=$(cat "$2.xml" 2>/dev/null || true)
  }
  exec 3>&1`;

export interface Answer {
  passed: boolean;
  /** What the script printed, and a line for each call that changes something. */
  lines: string[];
  log: string;
}

/** Runs a script as the agent of instance `i-self`, of server `a`, once it has surveyed this fleet. */
export async function ask(servers: Record<string, FakeServer>, script: string, files = {}): Promise<Answer> {
  const program = `${SETTINGS}\n. ./agent\nset -u${STAND_INS}\nsurvey || exit 9\n${script}`;
  const folder = scratch({ agent: AGENT, ...repliesOf(inventoryOf(servers)), ...files });
  const { code, stdout, stderr } = await run("bash", ["--norc", "-c", program], folder);
  if ((code !== 0 && code !== 1) || /unbound variable|not found/.test(stderr)) throw new Error(`${code}: ${stderr}`);
  return { passed: code === 0, lines: stdout.split("\n").filter(Boolean), log: stderr };
}

/** The calls among an answer's lines, from their action on. */
export const changesIn = (lines: string[]): string[] => lines.map((line) => line.replace(/^Version=\S+ Action=/, ""));

function repliesOf({ groups, interfaces, volumes, instances }: Inventory): Record<string, string> {
  const xml = (reply: object): string => new XMLBuilder({ format: true }).build({ Response: reply });
  const tagSet = (tags: Tag[] = []) => ({ item: tags.map(({ Key, Value }) => ({ key: Key, value: Value })) });
  const member = groups.map((group) => ({
    ...group,
    CreatedTime: group.CreatedTime!.toISOString(),
    Instances: { member: group.Instances },
    Tags: { member: group.Tags },
  }));
  const enis = interfaces.map(({ NetworkInterfaceId, Attachment, Association, TagSet, VpcId, PrivateIpAddress }) => ({
    vpcId: VpcId,
    privateIpAddress: PrivateIpAddress,
    networkInterfaceId: NetworkInterfaceId,
    attachment: Attachment && { instanceId: Attachment.InstanceId },
    association: Association && { publicIp: Association.PublicIp },
    tagSet: tagSet(TagSet),
  }));
  const disks = volumes.map(({ VolumeId, Attachments = [], Tags }) => ({
    volumeId: VolumeId,
    attachmentSet: {
      item: Attachments.map((it) => ({ instanceId: it.InstanceId, deleteOnTermination: it.DeleteOnTermination })),
    },
    tagSet: tagSet(Tags),
  }));
  const machines = instances.map(({ InstanceId, State, LaunchTime, Tags }) => ({
    instanceId: InstanceId,
    instanceState: { name: State!.Name },
    launchTime: LaunchTime!.toISOString(),
    tagSet: tagSet(Tags),
  }));
  return {
    "DescribeAutoScalingGroups.xml": xml({ AutoScalingGroups: { member } }),
    "DescribeNetworkInterfaces.xml": xml({ networkInterfaceSet: { item: enis } }),
    "DescribeVolumes.xml": xml({ volumeSet: { item: disks } }),
    "DescribeInstances.xml": xml({ reservationSet: { item: { instancesSet: { item: machines } } } }),
  };
}
