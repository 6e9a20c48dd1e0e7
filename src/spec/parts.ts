import { z } from "zod";
import { SECONDS } from "../protocol";
import * as field from "./fields";

// The nested parts of a spec. Their descriptions become the JSON Schema and the reference in the docs.

const securityGroupIds = z.array(field.awsId("sg"));
const interfaceChoice = field.partName.optional().describe("Which interface. Default: the first.");

export const networkInterface = z.strictObject({
  deviceIndex: field
    .fixedAmount(0, 31)
    .optional()
    .describe("Slot on the instance; 0 is eth0. Default: counts up from 0 in instance mode and from 1 otherwise."),
  elasticIp: z.boolean().default(false).describe("Give the interface an Elastic IP."),
  secondaryElasticIps: z.boolean().default(false).describe("Give each further private address an Elastic IP too."),
  sourceDestCheck: z.boolean().default(true).describe("Turn off for a server that forwards packets."),
  securityGroupIds: securityGroupIds.default([]).describe("Further security groups, for this interface only."),
  secondaryIpCount: field
    .fixedAmount(0, 49)
    .default(0)
    .describe("Further private addresses, chosen by AWS. Lowering it to 0 removes none."),
  ipv6: z.boolean().default(false).describe("Give the interface a primary IPv6 address."),
  protect: z.boolean().default(false).describe("Refuse any plan that destroys or replaces the interface."),
});

const disk = {
  type: z.enum(["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"]).default("gp3").describe("EBS volume type."),
  iops: field.amount(100, 256000).optional().describe("Provisioned IOPS, for gp3, io1 and io2."),
  throughput: field.amount(125, 2000).optional().describe("Throughput in MiB/s, for gp3."),
  encrypted: z.boolean().default(true).describe("Turn off only to adopt a disk that is not encrypted."),
  kmsKeyArn: field.arn.optional().describe("Customer key. Default: the account's key for EBS."),
};

export const rootVolume = z.strictObject({
  sizeGib: field.amount(1, 65536).optional().describe("Size. Default: that of the image."),
  ...disk,
  deviceName: field
    .matching(/^\/dev\/\w+$/, "a device such as /dev/xvda")
    .optional()
    .describe("The image's root device, in autoscaling mode. Default: looked up."),
});

export const volume = z.strictObject({
  sizeGib: field.amount(1, 65536).describe("Size. It can grow in place, and never shrink."),
  mountPoint: field.absolutePath
    .optional()
    .describe("Where to mount it. Default: attached, but neither formatted nor mounted."),
  filesystem: z.enum(["ext4", "xfs"]).default("ext4").describe("Made only on a volume that is blank."),
  owner: field.owner.default("root:root").describe("Owner of the mount point."),
  mountOptions: field
    .matching(/^\w[\w=,.:/+-]*$/, "options without spaces, such as noatime,nodev")
    .default("defaults")
    .describe("Options for mount."),
  deviceName: field
    .matching(/^\/dev\/(sd|xvd)[b-z]$/, "a device from /dev/sdb to /dev/sdz")
    .optional()
    .describe("Name of the attachment. Default: /dev/sdf and up, in order."),
  ...disk,
  snapshots: z
    .strictObject({
      everyHours: z.literal([1, 2, 3, 4, 6, 8, 12, 24]).default(24).describe("Hours between snapshots."),
      keep: field.amount(1, 1000).default(7).describe("Snapshots to keep for each volume."),
    })
    .optional()
    .describe("Scheduled snapshots, by Data Lifecycle Manager."),
});

export const target = z.strictObject({
  port: field.port.describe("Port that the load balancer sends to."),
  type: z.enum(["ip", "instance"]).default("ip").describe("Target type of the target group."),
  interface: interfaceChoice,
  servers: z.array(field.serverName).optional().describe("Servers that are registered. Default: all."),
});

export const ingressRule = z.strictObject({
  name: field.partName
    .optional()
    .describe("Its label in Terraform. Default: what it allows, or its place in the list if that is a token."),
  protocol: z
    .union(
      [z.enum(["tcp", "udp", "icmp", "all"]), field.fixedAmount(0, 255)],
      "Use tcp, udp, icmp, all or a number up to 255, such as 50 for ESP.",
    )
    .default("tcp")
    .describe("Protocol, or the number of another, such as 50 for IPsec's ESP."),
  port: field.port.optional().describe("A single port."),
  fromPort: field.amount(0, 65535).optional().describe("First port of a range."),
  toPort: field.amount(0, 65535).optional().describe("Last port of a range."),
  cidr: field.cidr.optional().describe("Source: an IPv4 or IPv6 range."),
  securityGroupId: field.awsId("sg").optional().describe("Source: a security group."),
  prefixListId: field.awsId("pl").optional().describe("Source: a prefix list."),
  vpc: z.boolean().default(false).describe("Source: the primary IPv4 range of the servers' VPC."),
  members: z.boolean().default(false).describe("Source: the servers of this group."),
  description: field
    .matching(/^[\w .:/()#,@[\]+=&;{}!$*-]{0,255}$/, "up to 255 letters, digits, spaces and ._-:/()#,@[]+=&;{}!$*")
    .optional()
    .describe("Shown in the console."),
});

export const check = z.strictObject({
  command: field.script.optional().describe("A script that exits 0 when all is well."),
  tcp: field.port.optional().describe("A local port that must accept a connection."),
  http: field.port.optional().describe("A local port that must answer a GET without an error status."),
  path: field
    .matching(/^\/[\w.~%/?=&:,+@-]*$/, "a URL path such as /health")
    .optional()
    .describe("Path for http. Default: /."),
});

const placed = (mode: string): { owner: z.ZodDefault<z.ZodString>; mode: z.ZodDefault<z.ZodString> } => ({
  owner: field.owner.default("root").describe("A user, or user:group, that exists once prepare has run."),
  mode: field
    .matching(/^0?[0-7]{3,4}$/, 'octal digits such as "0640"')
    .default(mode)
    .describe("Permissions."),
});

export const file = z.strictObject({
  content: field.script.describe("Text, or { file: path }. It arrives byte for byte."),
  ...placed("0644"),
  onChange: z
    .enum(["replace", "reload", "restart"])
    .default("replace")
    .describe("What a change takes: a new instance, or in place the reload script, or stop and start."),
});

const secretId = field.matching(field.SECRET_ID, "a name or a full ARN").optional();

export const secret = z.strictObject({
  secretsManager: secretId.describe("Name or full ARN of a secret in Secrets Manager."),
  ssmParameter: secretId.describe("Name or full ARN of a parameter in Parameter Store."),
  ...placed("0600"),
});

export const dnsRecord = z.strictObject({
  name: field
    .matching(/^([\w.-]|\{server\}|\{group\})+$/, "a DNS name such as {server}.{group}.example.com")
    .describe("Full name, in which {server} and {group} are filled in."),
  zoneId: field.matching(/^\w+$/, "a hosted zone id").optional().describe("Default of the variable dns_zone_ids."),
  interface: interfaceChoice,
  public: z.boolean().default(false).describe("Point at the Elastic IP, not the private address."),
  ttl: field.amount(0, 172800).default(300).describe("Time to live, in seconds."),
});

export const route = z.strictObject({
  destination: field.cidr.describe("Range to send to the server."),
  interface: interfaceChoice,
  servers: z.array(field.serverName).optional().describe("Servers that get the route. Default: all."),
  routeTableIds: z
    .record(z.string(), field.awsId("rtb"))
    .optional()
    .describe("Route table by server. Default of the variable route_table_ids."),
});

export const network = z.strictObject({
  cidr: field
    .checked((value) => field.isCidr(value) && /^[\d.]+\/(1[6-9]|20)$/.test(value), "an IPv4 range from /16 to /20")
    .describe("Range of the VPC. Default of the variable vpc_cidr."),
  subnets: z
    .record(
      field.serverName,
      z.strictObject({
        zone: field.matching(/^[a-z][a-z0-9-]*$/, "a zone or its letter").describe("us-east-1a, or just a."),
        index: field.fixedAmount(0, 255).describe("Which 256th of the range: 1 of 10.0.0.0/16 is 10.0.1.0/24."),
      }),
    )
    .describe("Public subnets by name."),
});

const ownTags = (of: string): z.ZodOptional<typeof field.tags> =>
  field.tags.optional().describe(`Further tags for ${of}. A Name replaces Berth's.`);

const serverInterface = z.strictObject({
  privateIp: field.ipv4.optional().describe("Fixed primary address. Default: AWS picks one, which then stays."),
  secondaryIps: z.array(field.ipv4).optional().describe("Further fixed addresses; needs privateIp."),
  ipv6Addresses: z.array(field.ipv6).optional().describe("Fixed IPv6 addresses; needs ipv6. Records name the first."),
  subnetId: field.awsId("subnet").optional().describe("Own subnet, in the server's zone."),
  eipAllocationId: field
    .awsId("eipalloc")
    .optional()
    .describe("An existing Elastic IP. It is moved here, and never released."),
  id: field
    .awsId("eni")
    .optional()
    .describe("An existing interface. It is tagged, keeps its Elastic IP and is never destroyed."),
  description: field.text.max(255, "Use at most 255 characters.").optional().describe("Shown in the console."),
  tags: ownTags("this interface"),
  elasticIpTags: ownTags("its Elastic IP"),
});

// It names a resource, so it cannot be a token.
const snapshotOrigin = z.string().regex(/^snap-[0-9a-f]+$/, "Use an id such as snap-0123456789abcdef0, written out.");

const serverVolume = z.strictObject({
  snapshotId: field.awsId("snap").optional().describe("Snapshot to create the volume from."),
  restoreFrom: snapshotOrigin
    .optional()
    .describe("Snapshot to give the server a new volume from. The old one is kept."),
  keep: z
    .array(z.string().regex(/^(original|snap-[0-9a-f]+)$/, "Use original, or the snapshot that a volume came from."))
    .optional()
    .describe("Earlier volumes to keep: original, or the snapshot that one came from. Default: original."),
  id: field.awsId("vol").optional().describe("An existing volume, which is tagged and never destroyed."),
  tags: ownTags("this volume"),
});

const server = z.strictObject({
  amiId: field.awsId("ami").optional().describe("Image of this server."),
  instanceType: field.instanceType.optional().describe("Instance type of this server."),
  subnetId: field.awsId("subnet").optional().describe("Subnet of this server."),
  subnet: field.serverName.optional().describe("Its subnet in network. Default: the one of its name, or the only one."),
  environment: field.environment.optional().describe("Values for this server's scripts."),
  tags: ownTags("this server's instances"),
  rootVolumeTags: ownTags("their root disks"),
  interfaces: z.record(field.partName, serverInterface).default({}).describe("Addresses, by interface."),
  volumes: z.record(field.partName, serverVolume).default({}).describe("Sources, by volume."),
});

export const servers = z.union([z.array(field.serverName), z.record(field.serverName, server)]);

export const rollout = z.strictObject({
  maxUnavailable: field.fixedAmount(1, 500).default(1).describe("How many servers may be down at once."),
  rollback: z
    .boolean()
    .optional()
    .describe(
      "Bring back the previous version of a server that fails its launch. Default: unless the new one has run start on a volume.",
    ),
  launchTimeoutSeconds: field
    .fixedAmount(30, 7200)
    .default(900)
    .describe("Time from launch to service, with boot, preparation and draining."),
  healthTimeoutSeconds: field
    .fixedAmount(1, 7200)
    .default(SECONDS.health)
    .describe("Time for the service to pass healthCheck."),
  stopTimeoutSeconds: field.fixedAmount(1, 7200).default(SECONDS.stop).describe("Time for the script stop."),
  minHealthySeconds: field
    .fixedAmount(0, 3600)
    .optional()
    .describe(
      "How long a successor must stay healthy before the roll goes on. It serves meanwhile. " +
        "Default: 30, or less where the drain leaves little of launchTimeoutSeconds.",
    ),
  turns: z
    .record(field.serverName, field.amount(0, 1e9))
    .optional()
    .describe("Replace a server only when its number here changes, from 0, or when berth roll --server names it."),
  keepFailedSeconds: field
    .fixedAmount(0, 14400)
    .optional()
    .describe("Keep a successor that fails a roll for so long, to inspect it. Instance mode always keeps it."),
  allowAllAtOnce: z.boolean().default(false).describe("Lift the budget. Default of the variable allow_all_at_once."),
});

export const bootInterface = z.strictObject({
  publicIp: z
    .boolean()
    .optional()
    .describe("Give it a public address. Default: with network, or with Elastic IPs and no subnets of its own."),
  subnetIds: z
    .record(z.string(), field.awsId("subnet"))
    .optional()
    .describe("Subnet by server, in the server's zone. Default: the server's subnet."),
});

export type ServerOverrides = z.output<typeof server>;
