import { interfacesOf, publicIpOf, volumesOf } from "../world";
import type { Image, Instance, InstanceState, Params, World } from "../world";
import { ACCOUNT_ID, type Actions, type Request } from "./cloud";
import { find, select, tagSet, type Filters } from "./describe";
import type { Host } from "./host";
import { checkLimits, describeInterface, limitsOf, privateDnsName, publicDnsName } from "./interfaces";
import { checkUserData, launch, profileArn } from "./launch";
import { ec2Page } from "./paging";
import { asResponse, templateData, templateTags } from "./templates";
import { securityGroupsIn } from "./vpc";
import { list, refuse } from "./wire";

const CODES = { pending: 0, running: 16, "shutting-down": 32, terminated: 48, stopping: 64, stopped: 80 };
const describeState = (name: InstanceState): Params => ({ code: CODES[name], name });
const isSpot = ({ request }: Instance): boolean => request.InstanceMarketOptions?.MarketType === "spot";

function describeInstance(world: World, instance: Instance): Params {
  const { request } = instance;
  const image = world.images.get(instance.imageId);
  const enis = instance.state === "terminated" ? [] : interfacesOf(world, instance.id);
  const [primary] = enis;
  const publicIp = primary && publicIpOf(world, primary);
  const metadata = { HttpTokens: "optional", HttpPutResponseHopLimit: 1, HttpEndpoint: "enabled" };
  const moreMetadata = { HttpProtocolIpv6: "disabled", InstanceMetadataTags: "disabled" };
  return {
    instanceId: instance.id,
    imageId: instance.imageId,
    instanceState: describeState(instance.state),
    privateDnsName: primary ? privateDnsName(primary.privateIps[0]!) : "",
    dnsName: publicIp ? publicDnsName(publicIp) : "",
    keyName: request.KeyName,
    instanceType: instance.type,
    launchTime: instance.launchTime,
    placement: asResponse({ GroupName: "", Tenancy: "default", ...request.Placement, AvailabilityZone: instance.zone }),
    monitoring: { state: request.Monitoring?.Enabled === "true" ? "enabled" : "disabled" },
    subnetId: primary?.subnetId,
    vpcId: primary?.vpcId,
    privateIpAddress: primary?.privateIps[0],
    ipAddress: publicIp,
    sourceDestCheck: primary?.sourceDestCheck,
    groupSet: primary ? describeInterface(world, primary).groupSet : [],
    architecture: image?.architecture,
    rootDeviceType: "ebs",
    rootDeviceName: image?.rootDevice,
    blockDeviceMapping: volumesOf(world, instance.id).map(({ id, attachment }) => {
      const { device, state, time, deleteOnTermination } = attachment!;
      return { deviceName: device, ebs: { volumeId: id, status: state, attachTime: time, deleteOnTermination } };
    }),
    instanceLifecycle: isSpot(instance) ? "spot" : undefined,
    spotInstanceRequestId: isSpot(instance) ? `sir-${instance.id.slice(2)}` : undefined,
    virtualizationType: "hvm",
    tagSet: tagSet(instance.tags),
    networkInterfaceSet: enis.map((eni) => {
      const { attachment, ...rest } = describeInterface(world, eni);
      const ownOnly = { availabilityZone: undefined, requesterManaged: undefined, tagSet: undefined };
      return { ...rest, ...ownOnly, attachment: { ...attachment, instanceId: undefined, instanceOwnerId: undefined } };
    }),
    iamInstanceProfile: instance.profileArn && { arn: instance.profileArn },
    ebsOptimized: request.EbsOptimized ?? false,
    hibernationOptions: { configured: false },
    enclaveOptions: { enabled: false },
    capacityReservationSpecification: { capacityReservationPreference: "open" },
    metadataOptions: asResponse({ State: "applied", ...metadata, ...moreMetadata, ...request.MetadataOptions }),
    maintenanceOptions: asResponse({ AutoRecovery: "default", ...request.MaintenanceOptions }),
  };
}

const reservation = (instance: Instance): Params => ({
  reservationId: `r-${instance.id.slice(2)}`,
  ownerId: ACCOUNT_ID,
});

const describeProfile = ({ id, profileArn: arn }: Instance): Params => ({
  associationId: `iip-assoc-${id.slice(2)}`,
  instanceId: id,
  iamInstanceProfile: { arn },
  state: "associated",
});

const filters = (world: World): Filters<Instance> => ({
  "instance-id": (instance) => instance.id,
  "instance-state-name": (instance) => instance.state,
  "image-id": (instance) => instance.imageId,
  "instance-type": (instance) => instance.type,
  "availability-zone": (instance) => instance.zone,
  "vpc-id": ({ id }) => interfacesOf(world, id)[0]?.vpcId,
  "subnet-id": ({ id }) => interfacesOf(world, id)[0]?.subnetId,
  "network-interface.network-interface-id": ({ id }) => interfacesOf(world, id).map((eni) => eni.id),
});

const IMAGE_FILTERS: Filters<Image> = {
  "image-id": (image) => image.id,
  name: (image) => image.name,
  architecture: (image) => image.architecture,
  state: () => "available",
};

const AMAZON_ACCOUNT_ID = "137112412989";

/** The account's own images answer to any owner, since a test may have made one to stand for a publisher's. */
function isOwnedBy({ isPublic }: Image, owners?: string[]): boolean {
  return !isPublic || !owners || owners.some((owner) => owner === "amazon" || owner === AMAZON_ACCOUNT_ID);
}

function requireState(instance: Instance, ...states: InstanceState[]): void {
  if (states.includes(instance.state)) return;
  refuse("IncorrectInstanceState", `The instance '${instance.id}' is ${instance.state}, not ${states.join(" or ")}.`);
}

function changeState(
  { InstanceId }: Params,
  { cloud, world }: Request,
  change: (host: Host, instance: Instance) => void,
): Params {
  const instancesSet = list<string>(InstanceId)
    .map((id) => find(world.instances, id))
    .map((instance) => {
      const previousState = describeState(instance.state);
      change(cloud.hosts.get(instance.id)!, instance);
      return { instanceId: instance.id, currentState: describeState(instance.state), previousState };
    });
  return { instancesSet };
}

const monitor =
  (enabled: boolean): Actions[string] =>
  ({ InstanceId }, { world }) => {
    for (const { request } of select(world.instances, InstanceId, [], {}))
      request.Monitoring = { Enabled: String(enabled) };
    return { instancesSet: [] };
  };

export const instanceActions: Actions = {
  async RunInstances(params, { cloud, world }) {
    const { ClientToken, LaunchTemplate } = params;
    const earlier =
      ClientToken && [...world.instances.values()].find(({ request }) => request.ClientToken === ClientToken);
    const data = LaunchTemplate && templateData(world, LaunchTemplate);
    const instance =
      earlier || (await launch(cloud, { ...data, ...params }, data && templateTags(world, LaunchTemplate)));
    return { ...reservation(instance), instancesSet: [describeInstance(world, instance)] };
  },

  DescribeInstances(params, { cloud, world }) {
    const source = { items: world.instances, ids: params.InstanceId, filters: filters(world) };
    const [instances, nextToken] = ec2Page(cloud, "DescribeInstances", params, source);
    const reservationSet = instances.map((one) => ({
      ...reservation(one),
      instancesSet: [describeInstance(world, one)],
    }));
    return { reservationSet, nextToken };
  },

  DescribeInstanceStatus(params, { cloud, world }) {
    const source = { items: world.instances, ids: params.InstanceId, filters: filters(world) };
    const [instances, nextToken] = ec2Page(cloud, "DescribeInstanceStatus", params, source);
    const instanceStatusSet = instances
      .filter(({ state }) => state === "running" || params.IncludeAllInstances === "true")
      .map((instance) => ({ ...instance, impaired: cloud.failsStatusChecks(instance) }))
      .map(({ id, zone, state, impaired, events }) => ({
        instanceId: id,
        eventsSet: events,
        availabilityZone: zone,
        instanceState: describeState(state),
        systemStatus: { status: state === "running" ? "ok" : "not-applicable" },
        instanceStatus: { status: state !== "running" ? "not-applicable" : impaired ? "impaired" : "ok" },
        attachedEbsStatus: {
          status: state !== "running" ? "not-applicable" : cloud.failsEbsCheck(id) ? "impaired" : "ok",
        },
      }));
    return { instanceStatusSet, nextToken };
  },

  // [EC2 API, StartInstances, StopInstances and TerminateInstances; EC2 errors: IncorrectInstanceState]
  StartInstances: (params, request) =>
    changeState(params, request, (host, instance) => {
      requireState(instance, "stopped", "pending", "running");
      if (instance.state === "stopped") host.start();
    }),

  StopInstances: (params, request) =>
    changeState(params, request, (host, instance) => {
      requireState(instance, "running", "stopping", "stopped");
      if (isSpot(instance) && instance.request.InstanceMarketOptions.SpotOptions?.SpotInstanceType !== "persistent") {
        refuse("UnsupportedOperation", `You can't stop the Spot Instance '${instance.id}': its request is one-time.`);
      }
      host.stop(params.Force === "true");
    }),

  TerminateInstances: (params, request) =>
    changeState(params, request, (host, instance) => {
      if (instance.request.DisableApiTermination === "true")
        refuse("OperationNotPermitted", `${instance.id} may not be terminated.`);
      host.terminate({ skipOsShutdown: params.SkipOsShutdown === "true" });
    }),

  RebootInstances(params, request) {
    changeState(params, request, (host, instance) => {
      requireState(instance, "running");
      host.reboot();
    });
    return { return: true };
  },

  DescribeInstanceAttribute({ InstanceId, Attribute }, { world }) {
    const { id, request, userData, type } = find(world.instances, InstanceId);
    const values: Params = {
      userData: userData || undefined,
      instanceType: type,
      disableApiTermination: request.DisableApiTermination ?? false,
      disableApiStop: request.DisableApiStop ?? false,
      instanceInitiatedShutdownBehavior: request.InstanceInitiatedShutdownBehavior ?? "stop",
      sourceDestCheck: interfacesOf(world, id)[0]?.sourceDestCheck,
    };
    return { instanceId: id, [Attribute]: { value: values[Attribute] } };
  },

  // [EC2 API, ModifyInstanceAttribute; terraform-provider-aws#7107 for several interfaces]
  async ModifyInstanceAttribute(params, { cloud, world }) {
    const instance = find(world.instances, params.InstanceId);
    const enis = interfacesOf(world, instance.id);
    if (params.InstanceType || params.UserData) requireState(instance, "stopped");
    if ((params.SourceDestCheck || params.GroupId) && enis.length > 1) {
      refuse(
        "InvalidInstanceID",
        `There are multiple interfaces attached to instance '${instance.id}'. Please specify an interface ID for the operation instead.`,
      );
    }
    if (params.InstanceType) {
      checkLimits(await limitsOf(cloud, params.InstanceType.Value), enis);
      instance.type = params.InstanceType.Value;
    }
    if (params.UserData) {
      checkUserData(params.UserData.Value);
      instance.userData = params.UserData.Value;
    }
    if (params.SourceDestCheck) enis[0]!.sourceDestCheck = params.SourceDestCheck.Value === "true";
    if (params.GroupId) enis[0]!.securityGroupIds = await securityGroupsIn(cloud, enis[0]!.vpcId, params.GroupId);
    for (const { DeviceName, Ebs } of list(params.BlockDeviceMapping)) {
      const volume = volumesOf(world, instance.id).find(({ attachment }) => attachment!.device === DeviceName);
      if (!volume) refuse("InvalidInstanceAttributeValue", `No device is currently mapped at ${DeviceName}`);
      volume.attachment!.deleteOnTermination = Ebs.DeleteOnTermination === "true";
    }
    for (const name of ["DisableApiTermination", "DisableApiStop", "InstanceInitiatedShutdownBehavior"]) {
      if (params[name]) instance.request[name] = params[name].Value;
    }
    return { return: true };
  },

  ModifyInstanceMetadataOptions({ InstanceId, ...options }, { world }) {
    const { request, tags } = find(world.instances, InstanceId);
    // [EC2 guide, work-with-tags-in-IMDS; aws/aws-cli#8825 for the code]
    const invalid =
      options.InstanceMetadataTags === "enabled" && Object.keys(tags).find((key) => /[^\w+=,.@:-]/.test(key));
    if (invalid) refuse("InvalidParameterValue", `'${invalid}' is not a valid tag key.`);
    request.MetadataOptions = { ...request.MetadataOptions, ...options };
    return { instanceId: InstanceId };
  },

  MonitorInstances: monitor(true),
  UnmonitorInstances: monitor(false),

  DescribeInstanceCreditSpecifications: ({ InstanceId }, { world }) => ({
    instanceCreditSpecificationSet: select(world.instances, InstanceId, [], {}).map(({ id, type, request }) => ({
      instanceId: id,
      cpuCredits: request.CreditSpecification?.CpuCredits ?? (type.startsWith("t2") ? "standard" : "unlimited"),
    })),
  }),

  DescribeIamInstanceProfileAssociations({ AssociationId, Filter }, { world }) {
    const ids = AssociationId?.map((id: string) => id.replace("iip-assoc", "i"));
    const found = select(world.instances, ids, Filter, filters(world)).filter((instance) => instance.profileArn);
    return { iamInstanceProfileAssociationSet: found.map(describeProfile) };
  },

  // [EC2 API, AssociateIamInstanceProfile]: an instance has at most one.
  async AssociateIamInstanceProfile({ InstanceId, IamInstanceProfile }, { cloud, world }) {
    const instance = find(world.instances, InstanceId);
    if (instance.profileArn) refuse("IncorrectState", `There is an existing association for instance ${instance.id}`);
    instance.profileArn = await profileArn(cloud, IamInstanceProfile);
    return { iamInstanceProfileAssociation: describeProfile(instance) };
  },

  async ReplaceIamInstanceProfileAssociation({ AssociationId, IamInstanceProfile }, { cloud, world }) {
    const instance = find(world.instances, AssociationId.replace("iip-assoc", "i"));
    instance.profileArn = await profileArn(cloud, IamInstanceProfile);
    return { iamInstanceProfileAssociation: describeProfile(instance) };
  },

  DescribeSpotInstanceRequests: ({ SpotInstanceRequestId }, { world }) => ({
    spotInstanceRequestSet: list<string>(SpotInstanceRequestId).map((id) => {
      const instance = find(world.instances, id.replace("sir", "i"));
      const options = instance.request.InstanceMarketOptions.SpotOptions ?? {};
      return {
        spotInstanceRequestId: id,
        instanceId: instance.id,
        state: "active",
        status: { code: "fulfilled" },
        type: options.SpotInstanceType ?? "one-time",
        spotPrice: options.MaxPrice,
        instanceInterruptionBehavior: options.InstanceInterruptionBehavior ?? "terminate",
      };
    }),
  }),

  CancelSpotInstanceRequests: () => ({ spotInstanceRequestSet: [] }),

  // At most the last 64 KB, and the latest only on Nitro. [EC2 API, GetConsoleOutput]
  GetConsoleOutput({ InstanceId, Latest }, { cloud, world }) {
    const { console: live, postedConsole = "" } = find(world.instances, InstanceId);
    const { console: kind = "live" } = cloud.quirks;
    if (kind === "on-state-change" && Latest === "true")
      refuse("UnsupportedOperation", "The latest console output is not supported for this instance type.");
    const text = { live, "on-state-change": postedConsole, empty: "" }[kind];
    const output = Buffer.from(text).subarray(-65536).toString("base64");
    return { instanceId: InstanceId, timestamp: cloud.now(), output: output || undefined };
  },

  // [EC2 API, DeregisterImage]: instances that were launched from it run on.
  DeregisterImage: ({ ImageId }, { world }) => ({ return: world.images.delete(find(world.images, ImageId).id) }),

  DescribeImages: ({ ImageId, Filter, Owner }, { world }) => ({
    imagesSet: select(world.images, ImageId, Filter, IMAGE_FILTERS)
      .filter((image) => isOwnedBy(image, Owner))
      .map((image) => ({
        imageId: image.id,
        name: image.name,
        imageState: "available",
        imageOwnerId: image.isPublic ? AMAZON_ACCOUNT_ID : ACCOUNT_ID,
        creationDate: image.isPublic ? "2025-12-08T00:00:00.000Z" : "2026-01-01T00:00:00.000Z",
        architecture: image.architecture,
        bootMode: image.bootMode,
        virtualizationType: "hvm",
        rootDeviceType: "ebs",
        rootDeviceName: image.rootDevice,
        blockDeviceMapping: [
          {
            deviceName: image.rootDevice,
            ebs: { volumeSize: image.rootGib, volumeType: "gp3", deleteOnTermination: true },
          },
        ],
        tagSet: tagSet(image.tags),
      })),
  }),
};
