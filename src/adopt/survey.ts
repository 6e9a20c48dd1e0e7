import { DescribeAutoScalingGroupsCommand } from "@aws-sdk/client-auto-scaling";
import {
  DescribeAddressesCommand,
  DescribeImagesCommand,
  DescribeInstanceAttributeCommand,
  type DescribeInstanceAttributeCommandOutput,
  type Instance,
  type InstanceAttributeName,
  paginateDescribeNetworkInterfaces,
  paginateDescribeRouteTables,
  paginateDescribeVolumes,
} from "@aws-sdk/client-ec2";
import {
  DescribeTargetGroupAttributesCommand,
  DescribeTargetHealthCommand,
  paginateDescribeTargetGroups,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { GetInstanceProfileCommand, IAMClient } from "@aws-sdk/client-iam";
import { type Aws, collect, ignoring, LARGEST_PAGE, mapGently, tagsOf } from "../aws";
import { explain } from "../aws/errors";
import { TAG } from "../protocol";
import type { FoundInstance, FoundInterface, FoundRoute, Registration } from "./found";

/** Reads what the instances hold, and what points at them. It makes only Describe and Get calls. */
export async function survey(aws: Aws, instances: readonly Instance[]): Promise<FoundInstance[]> {
  const vpcIds = [...new Set(instances.flatMap(({ VpcId }) => VpcId ?? []))];
  const [registrations, routes] = await Promise.all([registrationsIn(aws, vpcIds), routesIn(aws, vpcIds)]);
  return mapGently(instances, async (instance) => {
    const id = instance.InstanceId ?? "";
    const interfaces = await interfacesOf(aws, id);
    const ips = interfaces.flatMap(({ eni }) => eni.PrivateIpAddresses ?? []).map((it) => it.PrivateIpAddress);
    return {
      id,
      instance,
      interfaces,
      registrations: registrations.filter(({ target }) => target === id || ips.includes(target)),
      routes: routes.filter(({ interfaceId }) => interfaces.some((it) => it.id === interfaceId)),
      ...(await disksOf(aws, instance)),
      ...(await attributesOf(aws, id)),
      autoScalingGroup: await autoScalingGroupOf(aws, instance),
      profile: await profileOf(aws, instance),
      imageExists: await imageExists(aws, instance),
    };
  });
}

async function interfacesOf({ ec2 }: Aws, instanceId: string): Promise<FoundInterface[]> {
  const Filters = [{ Name: "attachment.instance-id", Values: [instanceId] }];
  // In an account with very many interfaces, EC2 refuses this filter without a page size.
  const enis = await collect(
    paginateDescribeNetworkInterfaces({ client: ec2, pageSize: LARGEST_PAGE.interfaces }, { Filters }),
    (it) => it.NetworkInterfaces,
  );
  const Values = enis.map(({ NetworkInterfaceId = "" }) => NetworkInterfaceId);
  const { Addresses = [] } = await ec2.send(
    new DescribeAddressesCommand({ Filters: [{ Name: "network-interface-id", Values }] }),
  );
  return enis
    .map((eni) => ({
      id: eni.NetworkInterfaceId ?? "",
      deviceIndex: eni.Attachment?.DeviceIndex ?? 0,
      eni,
      addresses: Addresses.filter(({ NetworkInterfaceId }) => NetworkInterfaceId === eni.NetworkInterfaceId),
    }))
    .sort((left, right) => left.deviceIndex - right.deviceIndex);
}

async function disksOf({ ec2 }: Aws, instance: Instance): Promise<Pick<FoundInstance, "root" | "volumes">> {
  const Filters = [{ Name: "attachment.instance-id", Values: [instance.InstanceId ?? ""] }];
  const volumes = await collect(
    paginateDescribeVolumes({ client: ec2, pageSize: LARGEST_PAGE.volumes }, { Filters }),
    (page) => page.Volumes,
  );
  const disks = volumes
    .map((volume) => {
      const attachment = volume.Attachments?.find(({ InstanceId }) => InstanceId === instance.InstanceId);
      const { Device: device = "", DeleteOnTermination: deleteOnTermination = false } = attachment ?? {};
      return { id: volume.VolumeId ?? "", device, deleteOnTermination, volume };
    })
    .sort((left, right) => (left.device < right.device ? -1 : 1));
  const root = disks.find(({ device }) => device === instance.RootDeviceName);
  return { root: root?.volume, volumes: disks.filter((disk) => disk !== root) };
}

type Attributes = "hasUserData" | "terminationProtection" | "stopProtection" | "terminatesOnShutdown";

async function attributesOf({ ec2 }: Aws, InstanceId: string): Promise<Pick<FoundInstance, Attributes>> {
  const read = (Attribute: InstanceAttributeName): Promise<DescribeInstanceAttributeCommandOutput> =>
    ec2.send(new DescribeInstanceAttributeCommand({ InstanceId, Attribute }));
  return {
    // User data often holds secrets, so it is never kept.
    hasUserData: Boolean((await read("userData")).UserData?.Value),
    terminationProtection: Boolean((await read("disableApiTermination")).DisableApiTermination?.Value),
    stopProtection: Boolean((await read("disableApiStop")).DisableApiStop?.Value),
    terminatesOnShutdown:
      (await read("instanceInitiatedShutdownBehavior")).InstanceInitiatedShutdownBehavior?.Value === "terminate",
  };
}

async function autoScalingGroupOf(aws: Aws, { Tags }: Instance): Promise<FoundInstance["autoScalingGroup"]> {
  const name = tagsOf(Tags)[TAG.autoScalingGroup];
  if (!name) return undefined;
  const reply = await aws.autoScaling.send(new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [name] }));
  return reply.AutoScalingGroups?.[0];
}

async function profileOf({ ec2, region }: Aws, { IamInstanceProfile }: Instance): Promise<FoundInstance["profile"]> {
  const name = IamInstanceProfile?.Arn?.split("/").at(-1);
  if (!name) return undefined;
  // No other command calls IAM, so the shared clients leave it out.
  const { profile, credentials, maxAttempts, requestHandler } = ec2.config;
  const reply = await new IAMClient({ region, profile, credentials, maxAttempts, requestHandler })
    .send(new GetInstanceProfileCommand({ InstanceProfileName: name }))
    .catch((error: unknown) => Promise.reject(explain(error, "iam:GetInstanceProfile")))
    .catch(ignoring(/NoSuchEntity/));
  return { name, role: reply?.InstanceProfile?.Roles?.[0]?.RoleName };
}

async function imageExists({ ec2 }: Aws, { ImageId = "" }: Instance): Promise<boolean> {
  const Filters = [{ Name: "image-id", Values: [ImageId] }];
  const { Images = [] } = await ec2.send(new DescribeImagesCommand({ Filters, IncludeDeprecated: true }));
  return Images.some(({ State }) => State === "available");
}

/** No call says where an instance is registered, so this asks every target group of the VPCs. */
async function registrationsIn({ elb }: Aws, vpcIds: readonly string[]): Promise<Registration[]> {
  const groups = await collect(
    paginateDescribeTargetGroups({ client: elb, pageSize: LARGEST_PAGE.targetGroups }, {}),
    (page) => page.TargetGroups,
  );
  const nearby = groups.filter(({ VpcId = "" }) => vpcIds.includes(VpcId));
  const byGroup = await mapGently(nearby, async ({ TargetGroupArn = "", TargetGroupName = "", Port = 0 }) => {
    const { TargetHealthDescriptions = [] } = await elb.send(new DescribeTargetHealthCommand({ TargetGroupArn }));
    const targets = TargetHealthDescriptions.filter(({ TargetHealth }) => TargetHealth?.State !== "draining");
    if (targets.length === 0) return [];
    const { Attributes } = await elb.send(new DescribeTargetGroupAttributesCommand({ TargetGroupArn }));
    const drainSeconds = Number(tagsOf(Attributes)["deregistration_delay.timeout_seconds"] ?? 300);
    const group = { arn: TargetGroupArn, groupName: TargetGroupName, drainSeconds };
    return targets.map(({ Target }) => ({ ...group, target: Target?.Id ?? "", port: Target?.Port ?? Port }));
  });
  return byGroup.flat();
}

async function routesIn({ ec2 }: Aws, Values: string[]): Promise<FoundRoute[]> {
  const pages = paginateDescribeRouteTables(
    { client: ec2, pageSize: LARGEST_PAGE.routeTables },
    { Filters: [{ Name: "vpc-id", Values }] },
  );
  return (await collect(pages, (page) => page.RouteTables)).flatMap(({ RouteTableId = "", Routes = [] }) =>
    Routes.map((route) => ({
      tableId: RouteTableId,
      destination: route.DestinationCidrBlock || route.DestinationIpv6CidrBlock || route.DestinationPrefixListId || "",
      interfaceId: route.NetworkInterfaceId ?? "",
    })),
  );
}
