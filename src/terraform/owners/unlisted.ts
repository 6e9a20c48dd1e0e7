// A marker of Berth 0.1.0 lists no resources. These tables hold what that release declares, and need no new rows.
import { cached, indexBy } from "../../collections";
import { TAG } from "../../protocol";
import { labelOf } from "../../spec/labels";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { isNamed, labelIn, type FoundMarker, type Owner } from "./found-marker";

/** These are labelled `<server><ending>`, which leaves no doubt. Any other of a server is `<server>_<name of a part>`. */
const ENDINGS = new Map([
  ["aws_instance", [""]],
  ["aws_launch_template", [""]],
  ["aws_autoscaling_group", [""]],
  ["aws_autoscaling_group_tag", [""]],
  ["aws_cloudwatch_metric_alarm", ["_identity", "_recovery"]],
  ["terraform_data", ["_boot", "_added", "_disrupted"]],
  ["time_sleep", ["_release", "_drain"]],
]);

/** Never a server's, even where a subnet or a volume is named like one. */
const SHARED_TYPE = /^aws_(vpc|subnet|internet_gateway|route_table|security_group|iam|dlm)(_|$)/;

const UNTAGGED_OF_SERVERS =
  /^(terraform_data|time_sleep|aws_(ec2_tag|autoscaling_group_tag|route|route53_record|eip_association|(volume|network_interface|lb_target_group)_attachment))$/;

const UNTAGGED_AND_SHARED = [
  "aws_iam_role_policy.snapshots",
  "aws_iam_role_policy.targets",
  "aws_iam_role_policy.this",
  "aws_iam_role_policy_attachment.this",
  "aws_route.internet",
  "terraform_data.guard",
  "terraform_data.policy_arns",
];

/** An interface, its Elastic IP, and the look-up and the tags of an existing one all have one label. */
const OF_AN_INTERFACE = /(?:^|\.)aws_(?:network_interface|eip)\.([^.]+)$/;

interface Tagged {
  readonly group?: string;
  readonly server?: string;
}

/**
 * Finds the owner of a resource that no marker lists and no tag assigns. Its label narrows the choice: `db_backup_data`
 * is of server `db` or of `db-backup`. The tags of what it is attached to decide.
 */
export class UnlistedOwners {
  private readonly servers = new Map<FoundMarker, Map<string, string>>();
  private byModule?: Map<string, Resource[]>;

  constructor(private readonly plan: Plan) {}

  /** For a resource that is known to be the group's. */
  serverIn(group: FoundMarker, resource: Resource): string | undefined {
    if (SHARED_TYPE.test(resource.type) || isUntaggedAndShared(group, resource)) return undefined;
    const owner = this.choose(resource, this.candidatesIn(group, resource));
    // What the user has added to a module goes with the server that it is named after.
    return owner?.server ?? this.serversNaming(group, `${labelIn(group, resource)}_`)[0];
  }

  /** For a resource without tags in a stack, which may well be the user's own. */
  ownerAmong(groups: readonly FoundMarker[], resource: Resource): Owner | undefined {
    if (resource.type === "aws_route_table_association") {
      const { group: name } = this.tagsOf(resource, `aws_subnet.${resource.name}`);
      const group = groups.find((it) => isNamed(it, name));
      return group && { group };
    }
    const candidates = groups.flatMap((group): Owner[] => {
      if (isUntaggedAndShared(group, resource)) return [{ group }];
      return UNTAGGED_OF_SERVERS.test(resource.type) ? this.candidatesIn(group, resource) : [];
    });
    return this.choose(resource, candidates);
  }

  private candidatesIn(group: FoundMarker, resource: Resource): Owner[] {
    const label = labelIn(group, resource);
    const endings = ENDINGS.get(resource.type)?.filter((ending) => label.endsWith(ending));
    const servers = endings
      ? endings.flatMap((ending) => this.serversOf(group).get(label.slice(0, label.length - ending.length)) ?? [])
      : this.serversNaming(group, label);
    return servers.map((server) => ({ group, server }));
  }

  /** The servers whose label and an underscore start this one, the longest first. */
  private serversNaming(group: FoundMarker, label: string): string[] {
    const starts = [...label.matchAll(/_/g)].map(({ index }) => label.slice(0, index));
    return starts.reverse().flatMap((start) => this.serversOf(group).get(start) ?? []);
  }

  /** By label. Those that are retired or half removed are in no marker, but have left their tags. */
  private serversOf(group: FoundMarker): Map<string, string> {
    return cached(this.servers, group, () => {
      const { marker, deployed, markerResource, prefix } = group;
      this.byModule ??= indexBy(this.plan.resources, (it) => (it.isData ? [] : [it.module]));
      const tagged = (this.byModule.get(markerResource.module) ?? [])
        .filter((it) => it.name.startsWith(prefix))
        .map((it) => this.tagsOf(it, `${it.type}.${it.name}`))
        .flatMap((tags) => (tags.server && isNamed(group, tags.group) ? [tags.server] : []));
      return new Map([...tagged, ...(deployed?.servers ?? []), ...marker.servers].map((it) => [labelOf(it), it]));
    });
  }

  private choose(resource: Resource, candidates: readonly Owner[]): Owner | undefined {
    if (candidates.length <= 1) return candidates[0];
    for (const tags of this.tagsAround(resource)) {
      const owner = candidates.find(({ group, server }) => server === tags.server && isNamed(group, tags.group));
      if (owner) return owner;
    }
    return candidates[0];
  }

  /** The surest first. What hangs on an instance may depend on its peers' interfaces too, but on no other instance. */
  private tagsAround(resource: Resource): Tagged[] {
    const dependencies = [...this.plan.dependenciesOf(resource.block)];
    const launchers = dependencies.flatMap(
      (block) => /\baws_(instance|autoscaling_group)\.[^.]+$/.exec(block)?.[0] ?? [],
    );
    const interfaces = dependencies.flatMap((block) => OF_AN_INTERFACE.exec(block)?.[1] ?? []);
    const givenById = this.plan.where("aws_ec2_tag", "resource_id", anyOf(resource, "network_interface_id"));
    return [
      `${resource.type}.${resource.name}`,
      ...launchers,
      ...interfaces.flatMap((name) => [`aws_network_interface.${name}`, `aws_ec2_tag.${name}`]),
      ...givenById.map(({ name }) => `aws_ec2_tag.${name}`),
    ]
      .map((address) => this.tagsOf(resource, address))
      .filter(({ group }) => group !== undefined);
  }

  /** Of the block with this address in the same module as `near`. An `aws_ec2_tag` has an instance for each tag. */
  private tagsOf(near: Resource, address: string): Tagged {
    const tag = (key: string): string | undefined => {
      if (!address.startsWith("aws_ec2_tag.")) return this.plan.at(near.module + address)?.tag(key);
      const instance = this.plan.at(`${near.module}${address}["${key}"]`);
      return instance && anyOf(instance, "value");
    };
    return { group: tag(TAG.group), server: tag(TAG.server) };
  }
}

function isUntaggedAndShared(group: FoundMarker, resource: Resource): boolean {
  return UNTAGGED_AND_SHARED.includes(`${resource.type}.${labelIn(group, resource)}`);
}

function anyOf(resource: Resource, path: string): string | undefined {
  return resource.willBe(path) ?? resource.was(path);
}
