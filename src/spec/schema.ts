import { z } from "zod";
import { STANDBY_STATES } from "../protocol";
import * as field from "./fields";
import * as part from "./parts";

const named = <Part extends z.ZodType>(schema: Part): z.ZodRecord<z.ZodString, Part> =>
  z.record(field.partName, schema);

const group = {
  version: z.literal(1).default(1).describe("Version of the spec format."),
  name: field.groupName.describe("Name of the group. It can change only while every server is retired."),
  mode: z.enum(["autoscaling", "instance"]).default("autoscaling").describe("What runs each server."),
  servers: part.servers.describe("Server names, or a map from name to overrides."),
  retired: part.servers.default([]).describe("Servers with no instance, whose addresses and volumes are kept."),
  tags: field.tags.default({}).describe("Tags for every resource."),
  protect: z.boolean().default(true).describe("Refuse any plan that destroys an Elastic IP or a volume."),
  rollout: part.rollout.prefault({}).describe("How servers are replaced."),
  instanceOutputs: z.boolean().default(false).describe("Output instance ids or Auto Scaling group names too."),
};

const machine = {
  instanceType: field.instanceType.describe("Instance type."),
  fallbackInstanceTypes: z
    .array(field.instanceType)
    .min(1)
    .max(20)
    .optional()
    .describe("Types to launch, in this order, when the zone has no capacity of instanceType."),
  amiId: field.awsId("ami").optional().describe("Image. Without one, the module's caller gives ami_id."),
  amiSsmParameter: field
    .matching(/^[\w.:/-]+$/, "the name or ARN of an SSM parameter")
    .optional()
    .describe("SSM parameter that holds the image. A new value rolls like any other change."),
  adoptedImageGone: z
    .boolean()
    .default(false)
    .describe("Lets a first apply import instances whose image no longer exists. berth adopt sets it."),
  keyName: field.text.optional().describe("EC2 key pair."),
  rootVolume: part.rootVolume.prefault({}).describe("The root disk, which goes with its instance."),
  volumes: named(part.volume).default({}).describe("Volumes of every server, by name."),
  spot: z.boolean().default(false).describe("Run on Spot capacity."),
  placementGroup: field.text.optional().describe("Name of an existing placement group."),
  tenancy: z.enum(["default", "dedicated"]).optional().describe("Tenancy. Default: that of the VPC."),
  metadataTokens: z
    .enum(["required", "optional"])
    .default("required")
    .describe("Set to optional for software that reads instance metadata without a token (IMDSv1)."),
  metadataHopLimit: field.amount(1, 64).default(1).describe("Set to 2 to let containers reach instance metadata."),
  detailedMonitoring: z.boolean().default(false).describe("CloudWatch metrics every minute."),
  recovery: z.boolean().default(false).describe("Recover an instance whose host fails, in instance mode."),
  standby: z
    .enum(STANDBY_STATES)
    .optional()
    .describe("Keep a prepared spare for each server. A running one watches it."),
  hardFence: z
    .boolean()
    .default(false)
    .describe("End a hung instance without a shutdown, to free its volumes. Writes that it has not flushed are lost."),
  alarm: z
    .strictObject({ actions: z.array(field.arn).default([]).describe("What to notify, such as SNS topics.") })
    .optional()
    .describe("A CloudWatch alarm for each server that is without its identity."),
};

const networking = {
  subnetIds: z
    .record(z.string(), field.awsId("subnet"))
    .optional()
    .describe("Subnet by server, retired ones too. Without it, the module's caller gives subnet_ids."),
  vpcId: field.awsId("vpc").optional().describe("VPC of the subnets. Default: looked up."),
  network: part.network.optional().describe("Create a small VPC for the group."),
  interfaces: named(part.networkInterface)
    .prefault({ main: {} })
    .describe("Interfaces of every server, by name. Default: one, named main."),
  egressInterface: field.partName
    .optional()
    .describe(
      "The interface that outbound traffic leaves by, or eth0. Default: the first with an Elastic IP, or else eth0.",
    ),
  bootInterface: part.bootInterface.prefault({}).describe("The throwaway eth0 of autoscaling mode."),
  securityGroupIds: z.array(field.awsId("sg")).default([]).describe("Existing security groups for every interface."),
  createSecurityGroup: z.boolean().default(true).describe("Create a group that allows all outbound and only ingress."),
  ingress: z.array(part.ingressRule).default([]).describe("Inbound rules, each with one source."),
  targets: named(part.target).default({}).describe("Registrations in target groups that the caller owns, by name."),
  targetGroupArns: z
    .record(z.string(), field.arn)
    .optional()
    .describe("Target group by target. Without it, the module's caller gives target_group_arns."),
  drainSeconds: field
    .fixedAmount(0, 3600)
    .default(300)
    .describe("Wait between deregistering the targets and stopping. Without targets, nothing waits."),
  dns: named(part.dnsRecord).default({}).describe("Route 53 records for every server, by name."),
  routes: named(part.route).default({}).describe("VPC routes that point at a pinned interface, by name."),
};

const boot = {
  prepare: field.script.optional().describe("Runs first, while a predecessor still serves."),
  start: field.script.optional().describe("Starts the service, once addresses and volumes are in place."),
  stop: field.script.optional().describe("Stops the service, before volumes are unmounted."),
  stepDown: field.script
    .optional()
    .describe("Hands the server's role to a peer before a planned takedown. If it fails, the server goes on serving."),
  reload: field.script.optional().describe("Has the service read a changed secret, or a file with onChange: reload."),
  validate: field.script.optional().describe("Checks new files and secrets at their real paths, before they count."),
  files: z.record(field.absolutePath, part.file).optional().describe("Files to put in place before start, by path."),
  secrets: z
    .record(field.absolutePath, part.secret)
    .optional()
    .describe("Files whose content the server reads from AWS and keeps up to date, by path."),
  cloudConfig: field.script.optional().describe("A cloud-config document, applied before prepare."),
  healthCheck: part.check.optional().describe("Local check that gates a launch and feeds the watchdog."),
  readyCheck: part.check.optional().describe("Cluster-wide check that gates replacing a server that still serves."),
  environment: field.environment.default({}).describe("Values for the scripts. User data is no place for secrets."),
  loader: z
    .boolean()
    .optional()
    .describe(
      "Fetch the agent and the scripts from SSM at first boot. Default: if the server calls AWS, or they do not fit in user data.",
    ),
  peers: z
    .boolean()
    .optional()
    .describe(
      "Fill in BERTH_PEERS in instance mode, as autoscaling mode always does. Default: if a script or a file names it.",
    ),
  takeOverFrom: z
    .record(field.serverName, z.array(field.matching(/^[\w.+=@/-]{1,255}$/, "the name of an Auto Scaling group")))
    .optional()
    .describe("Existing Auto Scaling groups that a server may take its identity from, by server."),
};

const permissions = {
  iamPolicyArns: z.array(field.arn).default([]).describe("Managed policies for the servers' role."),
  role: field.iamName.optional().describe("Name of an existing role to use, which is never destroyed."),
  instanceProfile: field.iamName.optional().describe("Name of the existing instance profile that holds role."),
  permissionsBoundaryArn: field.arn.optional().describe("Boundary for the roles that Berth creates."),
  sessionManager: z.boolean().default(false).describe("Allow shell access through Session Manager."),
};

export const specSchema = z.strictObject({ ...group, ...machine, ...networking, ...boot, ...permissions });

/** Takes the value as it is, or `as const`. */
export type Frozen<Value> = { readonly [Key in keyof Value]: Frozen<Value[Key]> };

/** A spec with its defaults filled in. */
export type FullSpec = z.output<typeof specSchema>;
