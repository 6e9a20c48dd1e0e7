// Written from schema.ts and parts.ts by: npm run regenerate

/** A group of servers. These are the keys of a spec file, and the props of `ServerGroup`. */
export interface Spec {
  /**
   * Version of the spec format.
   * @default 1
   */
  version?: 1;
  /** Name of the group. It can change only while every server is retired. */
  name: string;
  /**
   * What runs each server.
   * @default "autoscaling"
   */
  mode?: "autoscaling" | "instance";
  /** Server names, or a map from name to overrides. */
  servers: string[] | Record<string, ServerProps>;
  /**
   * Servers with no instance, whose addresses and volumes are kept.
   * @default []
   */
  retired?: string[] | Record<string, ServerProps>;
  /**
   * Tags for every resource.
   * @default {}
   */
  tags?: Record<string, string>;
  /**
   * Refuse any plan that destroys an Elastic IP or a volume.
   * @default true
   */
  protect?: boolean;
  /**
   * How servers are replaced.
   * @default {}
   */
  rollout?: RolloutProps;
  /**
   * Output instance ids or Auto Scaling group names too.
   * @default false
   */
  instanceOutputs?: boolean;
  /** Instance type. */
  instanceType: string;
  /**
   * Types to launch, in this order, when the zone has no capacity of instanceType.
   * @default - none
   */
  fallbackInstanceTypes?: string[];
  /**
   * Image. Without one, the module's caller gives ami_id.
   * @default - none
   */
  amiId?: string;
  /**
   * SSM parameter that holds the image. A new value rolls like any other change.
   * @default - none
   */
  amiSsmParameter?: string;
  /**
   * Lets a first apply import instances whose image no longer exists. berth adopt sets it.
   * @default false
   */
  adoptedImageGone?: boolean;
  /**
   * EC2 key pair.
   * @default - none
   */
  keyName?: string;
  /**
   * The root disk, which goes with its instance.
   * @default {}
   */
  rootVolume?: RootVolumeProps;
  /**
   * Volumes of every server, by name.
   * @default {}
   */
  volumes?: Record<string, VolumeProps>;
  /**
   * Run on Spot capacity.
   * @default false
   */
  spot?: boolean;
  /**
   * Name of an existing placement group.
   * @default - none
   */
  placementGroup?: string;
  /**
   * Tenancy.
   * @default - that of the VPC
   */
  tenancy?: "default" | "dedicated";
  /**
   * Set to optional for software that reads instance metadata without a token (IMDSv1).
   * @default "required"
   */
  metadataTokens?: "required" | "optional";
  /**
   * Set to 2 to let containers reach instance metadata.
   * @default 1
   */
  metadataHopLimit?: number;
  /**
   * CloudWatch metrics every minute.
   * @default false
   */
  detailedMonitoring?: boolean;
  /**
   * Recover an instance whose host fails, in instance mode.
   * @default false
   */
  recovery?: boolean;
  /**
   * Keep a prepared spare for each server. A running one watches it.
   * @default - none
   */
  standby?: "running" | "stopped";
  /**
   * End a hung instance without a shutdown, to free its volumes. Writes that it has not flushed are lost.
   * @default false
   */
  hardFence?: boolean;
  /**
   * A CloudWatch alarm for each server that is without its identity.
   * @default - none
   */
  alarm?: AlarmProps;
  /**
   * Subnet by server, retired ones too. Without it, the module's caller gives subnet_ids.
   * @default - none
   */
  subnetIds?: Record<string, string>;
  /**
   * VPC of the subnets.
   * @default - looked up
   */
  vpcId?: string;
  /**
   * Create a small VPC for the group.
   * @default - none
   */
  network?: VpcProps;
  /**
   * Interfaces of every server, by name.
   * @default - one, named main
   */
  interfaces?: Record<string, InterfaceProps>;
  /**
   * The interface that outbound traffic leaves by, or eth0.
   * @default - the first with an Elastic IP, or else eth0
   */
  egressInterface?: string;
  /**
   * The throwaway eth0 of autoscaling mode.
   * @default {}
   */
  bootInterface?: BootInterfaceProps;
  /**
   * Existing security groups for every interface.
   * @default []
   */
  securityGroupIds?: string[];
  /**
   * Create a group that allows all outbound and only ingress.
   * @default true
   */
  createSecurityGroup?: boolean;
  /**
   * Inbound rules, each with one source.
   * @default []
   */
  ingress?: IngressRuleProps[];
  /**
   * Registrations in target groups that the caller owns, by name.
   * @default {}
   */
  targets?: Record<string, TargetProps>;
  /**
   * Target group by target. Without it, the module's caller gives target_group_arns.
   * @default - none
   */
  targetGroupArns?: Record<string, string>;
  /**
   * Wait between deregistering the targets and stopping. Without targets, nothing waits.
   * @default 300
   */
  drainSeconds?: number;
  /**
   * Route 53 records for every server, by name.
   * @default {}
   */
  dns?: Record<string, DnsRecordProps>;
  /**
   * VPC routes that point at a pinned interface, by name.
   * @default {}
   */
  routes?: Record<string, RouteProps>;
  /**
   * Runs first, while a predecessor still serves.
   * @default - none
   */
  prepare?: string | FileReference;
  /**
   * Starts the service, once addresses and volumes are in place.
   * @default - none
   */
  start?: string | FileReference;
  /**
   * Stops the service, before volumes are unmounted.
   * @default - none
   */
  stop?: string | FileReference;
  /**
   * Hands the server's role to a peer before a planned takedown. If it fails, the server goes on serving.
   * @default - none
   */
  stepDown?: string | FileReference;
  /**
   * Has the service read a changed secret, or a file with onChange: reload.
   * @default - none
   */
  reload?: string | FileReference;
  /**
   * Checks new files and secrets at their real paths, before they count.
   * @default - none
   */
  validate?: string | FileReference;
  /**
   * Files to put in place before start, by path.
   * @default - none
   */
  files?: Record<string, FileProps>;
  /**
   * Files whose content the server reads from AWS and keeps up to date, by path.
   * @default - none
   */
  secrets?: Record<string, SecretProps>;
  /**
   * A cloud-config document, applied before prepare.
   * @default - none
   */
  cloudConfig?: string | FileReference;
  /**
   * Local check that gates a launch and feeds the watchdog.
   * @default - none
   */
  healthCheck?: CheckProps;
  /**
   * Cluster-wide check that gates replacing a server that still serves.
   * @default - none
   */
  readyCheck?: CheckProps;
  /**
   * Values for the scripts. User data is no place for secrets.
   * @default {}
   */
  environment?: Record<string, string>;
  /**
   * Fetch the agent and the scripts from SSM at first boot.
   * @default - if the server calls AWS, or they do not fit in user data
   */
  loader?: boolean;
  /**
   * Fill in BERTH_PEERS in instance mode, as autoscaling mode always does.
   * @default - if a script or a file names it
   */
  peers?: boolean;
  /**
   * Existing Auto Scaling groups that a server may take its identity from, by server.
   * @default - none
   */
  takeOverFrom?: Record<string, string[]>;
  /**
   * Managed policies for the servers' role.
   * @default []
   */
  iamPolicyArns?: string[];
  /**
   * Name of an existing role to use, which is never destroyed.
   * @default - none
   */
  role?: string;
  /**
   * Name of the existing instance profile that holds role.
   * @default - none
   */
  instanceProfile?: string;
  /**
   * Boundary for the roles that Berth creates.
   * @default - none
   */
  permissionsBoundaryArn?: string;
  /**
   * Allow shell access through Session Manager.
   * @default false
   */
  sessionManager?: boolean;
}

/** What one server has of its own. */
export interface ServerProps {
  /**
   * Image of this server.
   * @default - none
   */
  amiId?: string;
  /**
   * Instance type of this server.
   * @default - none
   */
  instanceType?: string;
  /**
   * Subnet of this server.
   * @default - none
   */
  subnetId?: string;
  /**
   * Its subnet in network.
   * @default - the one of its name, or the only one
   */
  subnet?: string;
  /**
   * Values for this server's scripts.
   * @default - none
   */
  environment?: Record<string, string>;
  /**
   * Further tags for this server's instances. A Name replaces Berth's.
   * @default - none
   */
  tags?: Record<string, string>;
  /**
   * Further tags for their root disks. A Name replaces Berth's.
   * @default - none
   */
  rootVolumeTags?: Record<string, string>;
  /**
   * Addresses, by interface.
   * @default {}
   */
  interfaces?: Record<string, ServerInterfaceProps>;
  /**
   * Sources, by volume.
   * @default {}
   */
  volumes?: Record<string, ServerVolumeProps>;
}

/** The addresses of one interface of one server. */
export interface ServerInterfaceProps {
  /**
   * Fixed primary address.
   * @default - AWS picks one, which then stays
   */
  privateIp?: string;
  /**
   * Further fixed addresses; needs privateIp.
   * @default - none
   */
  secondaryIps?: string[];
  /**
   * Fixed IPv6 addresses; needs ipv6. Records name the first.
   * @default - none
   */
  ipv6Addresses?: string[];
  /**
   * Own subnet, in the server's zone.
   * @default - none
   */
  subnetId?: string;
  /**
   * An existing Elastic IP. It is moved here, and never released.
   * @default - none
   */
  eipAllocationId?: string;
  /**
   * An existing interface. It is tagged, keeps its Elastic IP and is never destroyed.
   * @default - none
   */
  id?: string;
  /**
   * Shown in the console.
   * @default - none
   */
  description?: string;
  /**
   * Further tags for this interface. A Name replaces Berth's.
   * @default - none
   */
  tags?: Record<string, string>;
  /**
   * Further tags for its Elastic IP. A Name replaces Berth's.
   * @default - none
   */
  elasticIpTags?: Record<string, string>;
}

/** Where one volume of one server comes from. */
export interface ServerVolumeProps {
  /**
   * Snapshot to create the volume from.
   * @default - none
   */
  snapshotId?: string;
  /**
   * Snapshot to give the server a new volume from. The old one is kept.
   * @default - none
   */
  restoreFrom?: string;
  /**
   * Earlier volumes to keep: original, or the snapshot that one came from.
   * @default - original
   */
  keep?: string[];
  /**
   * An existing volume, which is tagged and never destroyed.
   * @default - none
   */
  id?: string;
  /**
   * Further tags for this volume. A Name replaces Berth's.
   * @default - none
   */
  tags?: Record<string, string>;
}

/** How servers are replaced. */
export interface RolloutProps {
  /**
   * How many servers may be down at once.
   * @default 1
   */
  maxUnavailable?: number;
  /**
   * Bring back the previous version of a server that fails its launch.
   * @default - unless the new one has run start on a volume
   */
  rollback?: boolean;
  /**
   * Time from launch to service, with boot, preparation and draining.
   * @default 900
   */
  launchTimeoutSeconds?: number;
  /**
   * Time for the service to pass healthCheck.
   * @default 300
   */
  healthTimeoutSeconds?: number;
  /**
   * Time for the script stop.
   * @default 60
   */
  stopTimeoutSeconds?: number;
  /**
   * How long a successor must stay healthy before the roll goes on. It serves meanwhile.
   * @default - 30, or less where the drain leaves little of launchTimeoutSeconds
   */
  minHealthySeconds?: number;
  /**
   * Replace a server only when its number here changes, from 0, or when berth roll --server names it.
   * @default - none
   */
  turns?: Record<string, number>;
  /**
   * Keep a successor that fails a roll for so long, to inspect it. Instance mode always keeps it.
   * @default - none
   */
  keepFailedSeconds?: number;
  /**
   * Lift the budget. Default of the variable allow_all_at_once.
   * @default false
   */
  allowAllAtOnce?: boolean;
}

/** The root disk, which goes with its instance. */
export interface RootVolumeProps {
  /**
   * Size.
   * @default - that of the image
   */
  sizeGib?: number;
  /**
   * EBS volume type.
   * @default "gp3"
   */
  type?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
  /**
   * Provisioned IOPS, for gp3, io1 and io2.
   * @default - none
   */
  iops?: number;
  /**
   * Throughput in MiB/s, for gp3.
   * @default - none
   */
  throughput?: number;
  /**
   * Turn off only to adopt a disk that is not encrypted.
   * @default true
   */
  encrypted?: boolean;
  /**
   * Customer key.
   * @default - the account's key for EBS
   */
  kmsKeyArn?: string;
  /**
   * The image's root device, in autoscaling mode.
   * @default - looked up
   */
  deviceName?: string;
}

/** A volume that every server has. */
export interface VolumeProps {
  /** Size. It can grow in place, and never shrink. */
  sizeGib: number;
  /**
   * Where to mount it.
   * @default - attached, but neither formatted nor mounted
   */
  mountPoint?: string;
  /**
   * Made only on a volume that is blank.
   * @default "ext4"
   */
  filesystem?: "ext4" | "xfs";
  /**
   * Owner of the mount point.
   * @default "root:root"
   */
  owner?: string;
  /**
   * Options for mount.
   * @default "defaults"
   */
  mountOptions?: string;
  /**
   * Name of the attachment.
   * @default - /dev/sdf and up, in order
   */
  deviceName?: string;
  /**
   * EBS volume type.
   * @default "gp3"
   */
  type?: "gp3" | "gp2" | "io1" | "io2" | "st1" | "sc1" | "standard";
  /**
   * Provisioned IOPS, for gp3, io1 and io2.
   * @default - none
   */
  iops?: number;
  /**
   * Throughput in MiB/s, for gp3.
   * @default - none
   */
  throughput?: number;
  /**
   * Turn off only to adopt a disk that is not encrypted.
   * @default true
   */
  encrypted?: boolean;
  /**
   * Customer key.
   * @default - the account's key for EBS
   */
  kmsKeyArn?: string;
  /**
   * Scheduled snapshots, by Data Lifecycle Manager.
   * @default - none
   */
  snapshots?: SnapshotScheduleProps;
}

/** Snapshots by Data Lifecycle Manager. */
export interface SnapshotScheduleProps {
  /**
   * Hours between snapshots.
   * @default 24
   */
  everyHours?: 1 | 2 | 3 | 4 | 6 | 8 | 12 | 24;
  /**
   * Snapshots to keep for each volume.
   * @default 7
   */
  keep?: number;
}

/** A CloudWatch alarm for each server. */
export interface AlarmProps {
  /**
   * What to notify, such as SNS topics.
   * @default []
   */
  actions?: string[];
}

/** A small VPC with public subnets. */
export interface VpcProps {
  /** Range of the VPC. Default of the variable vpc_cidr. */
  cidr: string;
  /** Public subnets by name. */
  subnets: Record<string, SubnetProps>;
}

/** A public subnet. */
export interface SubnetProps {
  /** us-east-1a, or just a. */
  zone: string;
  /** Which 256th of the range: 1 of 10.0.0.0/16 is 10.0.1.0/24. */
  index: number;
}

/** A network interface that every server has. */
export interface InterfaceProps {
  /**
   * Slot on the instance; 0 is eth0.
   * @default - counts up from 0 in instance mode and from 1 otherwise
   */
  deviceIndex?: number;
  /**
   * Give the interface an Elastic IP.
   * @default false
   */
  elasticIp?: boolean;
  /**
   * Give each further private address an Elastic IP too.
   * @default false
   */
  secondaryElasticIps?: boolean;
  /**
   * Turn off for a server that forwards packets.
   * @default true
   */
  sourceDestCheck?: boolean;
  /**
   * Further security groups, for this interface only.
   * @default []
   */
  securityGroupIds?: string[];
  /**
   * Further private addresses, chosen by AWS. Lowering it to 0 removes none.
   * @default 0
   */
  secondaryIpCount?: number;
  /**
   * Give the interface a primary IPv6 address.
   * @default false
   */
  ipv6?: boolean;
  /**
   * Refuse any plan that destroys or replaces the interface.
   * @default false
   */
  protect?: boolean;
}

/** The throwaway eth0 of autoscaling mode. */
export interface BootInterfaceProps {
  /**
   * Give it a public address.
   * @default - with network, or with Elastic IPs and no subnets of its own
   */
  publicIp?: boolean;
  /**
   * Subnet by server, in the server's zone.
   * @default - the server's subnet
   */
  subnetIds?: Record<string, string>;
}

/** An inbound rule, with one source. */
export interface IngressRuleProps {
  /**
   * Its label in Terraform.
   * @default - what it allows, or its place in the list if that is a token
   */
  name?: string;
  /**
   * Protocol, or the number of another, such as 50 for IPsec's ESP.
   * @default "tcp"
   */
  protocol?: "tcp" | "udp" | "icmp" | "all" | number;
  /**
   * A single port.
   * @default - none
   */
  port?: number;
  /**
   * First port of a range.
   * @default - none
   */
  fromPort?: number;
  /**
   * Last port of a range.
   * @default - none
   */
  toPort?: number;
  /**
   * Source: an IPv4 or IPv6 range.
   * @default - none
   */
  cidr?: string;
  /**
   * Source: a security group.
   * @default - none
   */
  securityGroupId?: string;
  /**
   * Source: a prefix list.
   * @default - none
   */
  prefixListId?: string;
  /**
   * Source: the primary IPv4 range of the servers' VPC.
   * @default false
   */
  vpc?: boolean;
  /**
   * Source: the servers of this group.
   * @default false
   */
  members?: boolean;
  /**
   * Shown in the console.
   * @default - none
   */
  description?: string;
}

/** A registration of every server in a target group. */
export interface TargetProps {
  /** Port that the load balancer sends to. */
  port: number;
  /**
   * Target type of the target group.
   * @default "ip"
   */
  type?: "ip" | "instance";
  /**
   * Which interface.
   * @default - the first
   */
  interface?: string;
  /**
   * Servers that are registered.
   * @default - all
   */
  servers?: string[];
}

/** A Route 53 record for every server. */
export interface DnsRecordProps {
  /** Full name, in which {server} and {group} are filled in. */
  name: string;
  /**
   * Default of the variable dns_zone_ids.
   * @default - none
   */
  zoneId?: string;
  /**
   * Which interface.
   * @default - the first
   */
  interface?: string;
  /**
   * Point at the Elastic IP, not the private address.
   * @default false
   */
  public?: boolean;
  /**
   * Time to live, in seconds.
   * @default 300
   */
  ttl?: number;
}

/** A VPC route that points at a server. */
export interface RouteProps {
  /** Range to send to the server. */
  destination: string;
  /**
   * Which interface.
   * @default - the first
   */
  interface?: string;
  /**
   * Servers that get the route.
   * @default - all
   */
  servers?: string[];
  /**
   * Route table by server. Default of the variable route_table_ids.
   * @default - none
   */
  routeTableIds?: Record<string, string>;
}

/** A file to read in place of text. */
export interface FileReference {
  /** Path of the script, from the spec's folder. */
  file: string;
}

/** A file on every server. */
export interface FileProps {
  /** Text, or { file: path }. It arrives byte for byte. */
  content: string | FileReference;
  /**
   * A user, or user:group, that exists once prepare has run.
   * @default "root"
   */
  owner?: string;
  /**
   * Permissions.
   * @default "0644"
   */
  mode?: string;
  /**
   * What a change takes: a new instance, or in place the reload script, or stop and start.
   * @default "replace"
   */
  onChange?: "replace" | "reload" | "restart";
}

/** A file on every server, with the content of a secret. */
export interface SecretProps {
  /**
   * Name or full ARN of a secret in Secrets Manager.
   * @default - none
   */
  secretsManager?: string;
  /**
   * Name or full ARN of a parameter in Parameter Store.
   * @default - none
   */
  ssmParameter?: string;
  /**
   * A user, or user:group, that exists once prepare has run.
   * @default "root"
   */
  owner?: string;
  /**
   * Permissions.
   * @default "0600"
   */
  mode?: string;
}

/** A check: one of `command`, `tcp` and `http`. */
export interface CheckProps {
  /**
   * A script that exits 0 when all is well.
   * @default - none
   */
  command?: string | FileReference;
  /**
   * A local port that must accept a connection.
   * @default - none
   */
  tcp?: number;
  /**
   * A local port that must answer a GET without an error status.
   * @default - none
   */
  http?: number;
  /**
   * Path for http.
   * @default - /
   */
  path?: string;
}
