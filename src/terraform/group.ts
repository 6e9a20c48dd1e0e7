import { UserError } from "../errors";
import { TAG } from "../protocol";
import { changes, creates, deletes, type PlanJson, type ResourceChange, resourcesOf } from "./plan";
import type { Diagnostic, PlanRequest, Terraform } from "./terraform";

/** The input of a group's `terraform_data.rollout`, by which tools find it. */
interface Marker {
  readonly group: string;
  readonly mode: "instance" | "autoscaling";
  readonly strategy: "create_first" | "destroy_first";
  readonly max_unavailable: number | string;
  readonly launch_timeout?: number;
  /** Labels by name, for the active servers. */
  readonly servers: Readonly<Record<string, string>>;
}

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

/** The provider stops and starts an instance to change one of these. */
const RESTARTING = ["instance_type", "user_data", "user_data_base64"];

/** What a group makes that cannot carry its tag. */
const UNTAGGED =
  /^(terraform_data|time_sleep|aws_\w+_tag|aws_route|aws_route53_record|aws_iam_role_policy|aws_eip_association|aws_\w+_attachment)$/;

/** One Berth group as Terraform sees it: which resources are its own, and which server each belongs to. */
export class PlannedGroup {
  readonly name: string;
  /** The name before the plan. */
  readonly deployedName: string;
  readonly mode: Marker["mode"];
  readonly createFirst: boolean;
  readonly maxUnavailable: number;
  readonly launchTimeoutSeconds: number;
  /** Without the retired ones, in the order of the chain. */
  readonly servers: readonly string[];
  /** The group's resources in the plan, changed or not. */
  readonly resources: readonly ResourceChange[];

  private readonly serverByLabel = new Map<string, string>();
  private readonly byServer = new Map<string | undefined, ResourceChange[]>();
  /** Of other groups in the same stack, such as `proxy_eu_` beside `proxy_`. */
  private readonly longerPrefixes: readonly string[];

  constructor(
    readonly plan: PlanJson,
    private readonly rollout: ResourceChange,
    private readonly marker: Marker,
  ) {
    this.name = marker.group;
    this.deployedName = (rollout.change.before?.input as Marker | undefined)?.group ?? marker.group;
    this.mode = marker.mode;
    this.createFirst = marker.strategy === "create_first";
    this.servers = Object.keys(marker.servers).sort();
    this.maxUnavailable = Number(marker.max_unavailable) || this.servers.length;
    this.launchTimeoutSeconds = marker.launch_timeout ?? 900;
    this.longerPrefixes = markersOf(plan)
      .map(([other]) => prefixOf(other))
      .filter((other) => other !== prefixOf(rollout) && other.startsWith(prefixOf(rollout)));
    this.resources = resourcesOf(plan).filter((resource) => this.owns(resource));

    for (const [server, label] of Object.entries(marker.servers)) {
      this.serverByLabel.set(prefixOf(rollout) + label, server);
    }
    for (const resource of this.resources) {
      const server = tagOf(resource, TAG.server);
      if (server !== undefined) this.serverByLabel.set(resource.name, server);
    }
    for (const resource of this.resources) {
      const server = this.serverOf(resource);
      this.byServer.set(server, [...this.resourcesOf(server), resource]);
    }
  }

  /** The same group in a later plan, which may be too narrow to hold the marker. */
  in(plan: PlanJson): PlannedGroup {
    return new PlannedGroup(plan, this.rollout, this.marker);
  }

  get markerAddress(): string {
    return this.rollout.address;
  }

  get region(): string | undefined {
    const regions = this.resources.map(({ change }) => (change.before ?? change.after)?.region);
    return regions.find((region) => typeof region === "string");
  }

  /** Changes to everything else. */
  get foreignChanges(): ResourceChange[] {
    return resourcesOf(this.plan).filter((resource) => changes(resource) && !this.owns(resource));
  }

  /** Servers that the plan takes out of service, for a while or for good. */
  get disrupted(): string[] {
    const servers = this.resources.filter(disrupts).flatMap((resource) => this.serverOf(resource) ?? []);
    return [...new Set(servers)].sort();
  }

  /** Active servers that lose an interface, an address, a volume or a registration, and not just their instance. */
  get uprooted(): string[] {
    const uproots = (it: ResourceChange): boolean => disrupts(it) && !COMPUTE.includes(it.type);
    return this.servers.filter((server) => this.resourcesOf(server).some(uproots));
  }

  /** Servers that the plan adds, replaces, restarts or removes. */
  get pending(): string[] {
    return [...new Set([...this.servers, ...this.disrupted])].filter((server) => this.pendingOf(server).length > 0);
  }

  /** `undefined` gives what the servers share. */
  resourcesOf(server: string | undefined): ResourceChange[] {
    return this.byServer.get(server) ?? [];
  }

  /** The server's instances and Auto Scaling groups, deposed ones included. */
  computeOf(server: string): ResourceChange[] {
    return this.resourcesOf(server).filter(({ type }) => COMPUTE.includes(type));
  }

  /** Their ids in the state. */
  recordedIdsOf(server: string): string[] {
    return this.computeOf(server).flatMap(({ change }) => (change.before ? [String(change.before.id)] : []));
  }

  templateOf(server: string): ResourceChange | undefined {
    return this.resourcesOf(server).find(({ type }) => type === "aws_launch_template");
  }

  /** The changes by which the server differs from its configuration in more than tags and the like. */
  pendingOf(server: string): ResourceChange[] {
    return this.resourcesOf(server).filter((it) => disrupts(it) || (creates(it) && COMPUTE.includes(it.type)));
  }

  private serverOf({ name }: ResourceChange): string | undefined {
    // The longest label wins, so that `a_b_drain` belongs to server a_b and not to a.
    for (let label = name; label; label = label.slice(0, Math.max(label.lastIndexOf("_"), 0))) {
      const server = this.serverByLabel.get(label);
      if (server !== undefined) return server;
    }
    return undefined;
  }

  private owns(resource: ResourceChange): boolean {
    if (resource.module_address !== this.rollout.module_address) return false;
    const prefix = prefixOf(this.rollout);
    if (resource.module_address && !prefix) return true;

    // In a CDKTF stack the group shares a module with its neighbours.
    if (!resource.name.startsWith(prefix)) return false;
    const group = tagOf(resource, TAG.group);
    if (group !== undefined) return group === this.name;
    return UNTAGGED.test(resource.type) && !this.longerPrefixes.some((other) => resource.name.startsWith(other));
  }
}

export function disrupts(resource: ResourceChange): boolean {
  const { before, after, actions } = resource.change;
  if (deletes(resource)) return VITAL.includes(resource.type) && !resource.deposed;
  const restarts = RESTARTING.some((key) => (before?.[key] ?? null) !== (after?.[key] ?? null));
  return resource.type === "aws_instance" && actions[0] === "update" && restarts;
}

/** Plans everything. A group's guard may refuse that plan, which is why the user came here, so it is only read. */
export async function planGroups(terraform: Terraform, request: PlanRequest = {}): Promise<PlannedGroup[]> {
  return groupsIn((await terraform.plan(request, isGuard)).json);
}

export function groupsIn(plan: PlanJson): PlannedGroup[] {
  return markersOf(plan).map(([rollout, marker]) => new PlannedGroup(plan, rollout, marker));
}

export function chooseGroup(groups: readonly PlannedGroup[], name: string | undefined, dir: string): PlannedGroup {
  const [only, ...others] = groups.filter((group) => name === undefined || group.name === name);
  if (only && others.length === 0) return only;
  const names = groups.map((group) => group.name).join(", ");
  if (groups.length === 0) {
    throw new UserError(`${dir} has no Berth group. Pass the root module or CDKTF project that deploys it as --dir.`);
  }
  throw new UserError(`${dir} has ${only ? "several groups" : `no group named ${name}`}. Name one of: ${names}.`);
}

// On unknown input a guard fails through its `count`, with Terraform's words instead of ours.
function isGuard({ detail = "", snippet }: Diagnostic): boolean {
  return detail.includes("berth roll") || /\bterraform_data\W+\w*guard/.test(snippet?.context ?? "");
}

function markersOf(plan: PlanJson): [ResourceChange, Marker][] {
  return resourcesOf(plan).flatMap((resource): [ResourceChange, Marker][] => {
    const input = resource.change.after?.input as Partial<Marker> | null | undefined;
    const marks = resource.type === "terraform_data" && resource.name.endsWith("rollout") && input?.strategy;
    return marks && input.group && input.servers ? [[resource, input as Marker]] : [];
  });
}

/** In a CDKTF stack, every label starts with the path of the group's construct. */
function prefixOf(rollout: ResourceChange): string {
  return rollout.name.slice(0, -"rollout".length);
}

function tagOf({ change }: ResourceChange, key: string): string | undefined {
  const read = (attributes: typeof change.after): string | undefined => {
    const blocks = attributes?.tag as readonly { key: string; value: string }[] | undefined;
    const tags = attributes?.tags as Record<string, string> | null | undefined;
    return tags?.[key] ?? blocks?.find((tag) => tag.key === key)?.value;
  };
  return read(change.after) ?? read(change.before);
}
