import { indexBy } from "../collections";
import { UserError } from "../errors";
import { AWAITING_TURN, type Lifecycle, restartingArguments, TAG, UPGRADE_STEP } from "../protocol";
import { OutdatedError } from "./upgrade";
import { labelIn, type FoundMarker, Owners } from "./owners";
import type { Plan } from "./plan/plan";
import type { Resource } from "./plan/resource";
import type { Diagnostic, PlanRequest, Terraform } from "./terraform";

const COMPUTE = ["aws_instance", "aws_autoscaling_group"];

/** Deleting one of these takes a server, or a part of its identity, out of service. */
const VITAL = [
  ...COMPUTE,
  "aws_network_interface",
  "aws_network_interface_attachment",
  "aws_eip",
  "aws_eip_association",
  "aws_ebs_volume",
  "aws_volume_attachment",
  "aws_lb_target_group_attachment",
];

const DEPLOYMENT = { type: "terraform_data", label: "deployment" };

/** No server has this name. */
const SHARED = "";

/** One Berth group as Terraform sees it: which resources are its own, and which server each belongs to. */
export class GroupPlan {
  readonly name: string;
  /** The name before the plan. */
  readonly deployedName: string;
  readonly lifecycle: Lifecycle;
  readonly maxUnavailable: number;
  readonly allowsAllAtOnce: boolean;
  readonly launchTimeoutSeconds: number;
  /** Without the retired ones, in the order of the chain. */
  readonly servers: readonly string[];
  /** The group's resources in the plan, changed or not. */
  readonly resources: readonly Resource[];

  private readonly byServer: Map<string, Resource[]>;

  constructor(
    readonly plan: Plan,
    private readonly marked: FoundMarker,
    private readonly owners: Owners,
  ) {
    const { marker, deployed = marker } = marked;
    this.name = marker.group;
    this.deployedName = deployed.group;
    this.lifecycle = marker.lifecycle;
    this.servers = marker.servers;
    this.maxUnavailable = marker.maxUnavailable;
    this.allowsAllAtOnce = marker.allowsAllAtOnce;
    this.launchTimeoutSeconds = marker.launchTimeoutSeconds;
    this.resources = plan.planned.filter((resource) => this.owns(resource));
    this.byServer = indexBy(this.resources, (resource) => [this.serverOf(resource) ?? SHARED]);
  }

  /** The same group in a later plan, which may be too narrow to hold the marker. */
  in(plan: Plan): GroupPlan {
    return new GroupPlan(plan, this.marked, new Owners(plan, this.owners.groups));
  }

  get markerAddress(): string {
    return this.marked.markerResource.address;
  }

  /** Its module's address, or the path of its construct. Unlike its name, no other group of the root has it. */
  get address(): string {
    const { markerResource, prefix } = this.marked;
    return (markerResource.module + prefix).replace(/[._]$/, "");
  }

  /** The id in the state, which is in the tags of all that the deployment owns. Missing before the first apply. */
  get deploymentId(): string | undefined {
    return this.plan
      .ofType(DEPLOYMENT.type)
      .find((it) => this.isDeployment(it))
      ?.was("id");
  }

  /** Whether it is the resource whose id is the `deploymentId`. */
  isDeployment(resource: Resource): boolean {
    return (
      resource.type === DEPLOYMENT.type && labelIn(this.marked, resource) === DEPLOYMENT.label && this.owns(resource)
    );
  }

  /** Refuses a group whose module or state is too old for this release. */
  requireUpgraded(): void {
    if (this.marked.isOutdated) throw new OutdatedError([this.deployedName]);
  }

  get lacksReadyCheck(): boolean {
    return this.marked.marker.lacksReadyCheck;
  }

  get region(): string | undefined {
    return this.resources.map((it) => it.was("region") ?? it.willBe("region")).find(Boolean);
  }

  /** Changes to everything else. */
  get foreignChanges(): Resource[] {
    return this.plan.planned.filter((resource) => resource.isChanged && !this.owns(resource));
  }

  /** The root module's own resources that hold one of these ids. */
  outsidersNaming(ids: readonly string[]): Resource[] {
    return this.plan.planned.filter((resource) => {
      const values = this.owns(resource) ? "" : JSON.stringify(resource.json.change.before ?? "");
      return ids.some((id) => values.includes(id));
    });
  }

  /** Servers that the plan takes out of service, for a while or for good. */
  get disrupted(): string[] {
    const servers = this.resources.filter(disrupts).flatMap((resource) => this.serverOf(resource) ?? []);
    return [...new Set(servers)].sort();
  }

  /** Active servers that lose an interface, an address, a volume or a registration, and not just their instance. */
  get uprooted(): string[] {
    const uproots = (it: Resource): boolean => disrupts(it) && !COMPUTE.includes(it.type);
    return this.servers.filter((server) => this.resourcesOf(server).some(uproots));
  }

  /** Servers that the plan adds, replaces, restarts or removes. */
  get pending(): string[] {
    return [...new Set([...this.servers, ...this.disrupted])].filter((server) => this.pendingOf(server).length > 0);
  }

  /** `undefined` gives what the servers share. */
  resourcesOf(server: string | undefined): Resource[] {
    return this.byServer.get(server ?? SHARED) ?? [];
  }

  /** The server's instances and Auto Scaling groups, deposed ones included. */
  computeOf(server: string): Resource[] {
    return this.resourcesOf(server).filter(({ type }) => COMPUTE.includes(type));
  }

  /** Their ids in the state. */
  recordedIdsOf(server: string): string[] {
    return this.computeOf(server).flatMap((it) => it.before("id"));
  }

  templateOf(server: string): Resource | undefined {
    return this.resourcesOf(server).find(({ type }) => type === "aws_launch_template");
  }

  /** The changes by which the server differs from its configuration in more than tags and the like. */
  pendingOf(server: string): Resource[] {
    return this.resourcesOf(server).filter((it) => disrupts(it) || (it.creates && COMPUTE.includes(it.type)));
  }

  /** Whether a change is left for a turn of `rollout.turns` that this plan does not give the server. */
  awaitsTurn(server: string): boolean {
    const record = this.resourcesOf(undefined).find(
      (it) => it.type === DEPLOYMENT.type && it.name.endsWith(AWAITING_TURN),
    );
    return record?.willBe(`input.${server}`) === "true";
  }

  /** What a plan has to replace for the server to get a new instance, with all that waits for its turn. */
  replacementsFor(server: string): Resource[] {
    // The wait for eth0 follows the instance's settings, so it does not see a forced replacement.
    const follows = ({ type, name }: Resource): boolean =>
      (type === "time_sleep" && name.endsWith("_release")) || (type === DEPLOYMENT.type && name.endsWith("_turn"));
    return [...this.computeOf(server), ...this.resourcesOf(server).filter(follows)].filter((it) => it.existsAfter);
  }

  private serverOf(resource: Resource): string | undefined {
    return this.owners.of(resource)?.server;
  }

  private owns(resource: Resource): boolean {
    return this.owners.of(resource)?.group === this.marked;
  }
}

export function disrupts(resource: Resource): boolean {
  if (resource.destroys && resource.tag(TAG.kept)) return false;
  if (resource.destroys) return VITAL.includes(resource.type) && !resource.isDeposed;
  const restarts = restartingArguments().some((key) => resource.was(key) !== resource.willBe(key));
  return resource.type === "aws_instance" && resource.updates && restarts;
}

/** Plans everything. A group's guard may refuse that plan, which is why the user came here, so it is only read. */
export async function planGroups(terraform: Terraform, request: PlanRequest = {}): Promise<GroupPlan[]> {
  // A group that is too old says so by itself, and must not hide the others.
  const isTolerated = (error: Diagnostic): boolean => isGuard(error) || !!error.detail?.includes(UPGRADE_STEP);
  return groupsIn((await terraform.plan(request, isTolerated)).plan);
}

export function groupsIn(plan: Plan): GroupPlan[] {
  const owners = new Owners(plan);
  const planned = new Set(plan.planned);
  return owners.groups
    .filter(({ isConfigured, markerResource }) => isConfigured && planned.has(markerResource))
    .map((marked) => new GroupPlan(plan, marked, owners));
}

export function chooseGroup(groups: readonly GroupPlan[], name: string | undefined, dir: string): GroupPlan {
  const [only, ...others] = groups.filter((group) => name === undefined || [group.name, group.address].includes(name));
  if (only && others.length === 0) return only;
  const hasTwin = (group: GroupPlan): boolean => groups.some((it) => it !== group && it.name === group.name);
  const names = groups.map((group) => (hasTwin(group) ? group.address : group.name)).join(", ");
  if (groups.length === 0) {
    throw new UserError(`${dir} has no Berth group. Pass the root module or CDKTF project that deploys it as --dir.`);
  }
  throw new UserError(`${dir} has ${only ? "several groups" : `no group named ${name}`}. Name one of: ${names}.`);
}

/** Some of a guard's refusals do not name the roll, and are known by their place. */
export function isGuard({ detail = "", snippet }: Diagnostic): boolean {
  return detail.includes("berth roll") || /\bterraform_data\W+\w*guard\b/.test(snippet?.context ?? "");
}
