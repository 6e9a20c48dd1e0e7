import { runSimulation } from "@cloud-copilot/iam-simulate";
import type { Call, Lab, Params, Tags } from "../lab";
import { observe } from "./observe";

/** One resource of one call, as IAM is asked about it. [Service Authorization Reference] */
export interface Access {
  /** The caller's, as it was at the time of the call. */
  role: Promise<Role>;
  action: string;
  resource: string;
  tags: Tags;
  context: Record<string, string | string[]>;
}

interface Role {
  name: string;
  policies: { name: string; policy: Params }[];
}

type Resource = Pick<Access, "resource" | "tags">;

/** Collects what the agents call, for an evaluator that is not ours to judge by the policies that Terraform sent. */
export class Permissions {
  private readonly seen = new Map<string, Access>();
  private readonly roles = new Map<string, Promise<Role>>();
  private policyChanges = 0;

  constructor(private readonly lab: Lab) {
    observe(lab, { action: /^(Put|Delete)RolePolicy$/ }, () => this.policyChanges++);
    observe(lab, { caller: "instance" }, (call) => this.note(call));
  }

  get accesses(): Access[] {
    return [...this.seen.values()];
  }

  /** The accesses, by default all that were made, that the caller's policies refuse. */
  async refused(accesses = this.accesses): Promise<string[]> {
    const refused: string[] = [];
    for (const access of accesses)
      if (!(await this.allows(access))) refused.push(`${access.action} on ${access.resource}`);
    return refused;
  }

  async allows({ role, action, resource, tags, context }: Access): Promise<boolean> {
    const { accountId } = this.lab;
    const { name, policies } = await role;
    const tagKeys = Object.entries(tags).map(([key, value]) => [`aws:ResourceTag/${key}`, value]);
    const result = await runSimulation(
      {
        identityPolicies: policies,
        serviceControlPolicies: [],
        resourceControlPolicies: [],
        request: {
          principal: `arn:aws:iam::${accountId}:role/${name}`,
          action,
          resource: { accountId, resource },
          contextVariables: { ...Object.fromEntries(tagKeys), ...context },
        },
      },
      {},
    );
    if (result.resultType === "error") throw new Error(`${action} on ${resource}: ${JSON.stringify(result.errors)}`);
    return result.overallResult === "Allowed";
  }

  private note(call: Call): void {
    const { profileArn: profile, tags: callerTags } = this.lab.world.instances.get(call.caller)!;
    if (!profile || !callerTags["berth:group"]) return;
    const version = `${profile} ${this.policyChanges}`;
    if (!this.roles.has(version)) this.roles.set(version, this.readRole(profile));
    const action = `${call.service.replace("monitoring", "cloudwatch")}:${call.action}`;
    const context = contextOf(call.params);
    for (const { resource, tags } of this.resourcesOf(call)) {
      // Calls that differ only in an id get the same answer.
      const kind = resource.replace(/\/(i|eni|vol)-\w+$|autoScalingGroup:.*/, "");
      const owner = tags["berth:group"] ?? resource;
      const access = { role: this.roles.get(version)!, action, resource, tags: { ...tags }, context };
      this.seen.set(JSON.stringify([version, action, kind, owner, context]), access);
    }
  }

  private async readRole(profile: string): Promise<Role> {
    const iam = (action: string, params: Params) => this.lab.call("iam", action, params);
    const { InstanceProfile } = await iam("GetInstanceProfile", { InstanceProfileName: profile.split("/").at(-1) });
    const RoleName: string = InstanceProfile.Roles[0].RoleName;
    const policies = [];
    for (const PolicyName of (await iam("ListRolePolicies", { RoleName })).PolicyNames) {
      const { PolicyDocument } = await iam("GetRolePolicy", { RoleName, PolicyName });
      policies.push({ name: PolicyName, policy: JSON.parse(decodeURIComponent(PolicyDocument)) });
    }
    return { name: RoleName, policies };
  }

  /** What is gone already is left out: AWS then says so, whoever asks. */
  private resourcesOf({ service, action, params }: Call): Resource[] {
    const { world, region, accountId } = this.lab;
    if (action.startsWith("Describe") || action === "PutMetricData") return [{ resource: "*", tags: {} }];
    if (service === "elasticloadbalancing") return [{ resource: params.TargetGroupArn, tags: {} }];
    if (service === "autoscaling") {
      const name =
        params.AutoScalingGroupName ??
        params.Tags?.[0].ResourceId ??
        world.instances.get(params.InstanceId)?.tags["aws:autoscaling:groupName"];
      const group = world.groups.get(name);
      return group ? [{ resource: group.arn, tags: group.tags }] : [];
    }
    if (!/^(At|De)tach(NetworkInterface|Volume)$/.test(action)) throw new Error(`Unknown call ${service}:${action}`);

    const attached = this.lab
      .interfaces()
      .find(({ attachment }) => attachment && attachment.id === params.AttachmentId);
    const named = {
      instance: world.instances.get(params.InstanceId ?? attached?.attachment?.instanceId),
      "network-interface": attached ?? world.interfaces.get(params.NetworkInterfaceId),
      volume: world.volumes.get(params.VolumeId),
    };
    return Object.entries(named).flatMap(([type, found]) =>
      found ? [{ resource: `arn:aws:ec2:${region}:${accountId}:${type}/${found.id}`, tags: found.tags }] : [],
    );
  }
}

function contextOf({ Tags, Namespace }: Params): Access["context"] {
  if (Tags) return { "aws:TagKeys": Tags.map(({ Key }: Params) => Key) };
  return Namespace ? { "cloudwatch:namespace": Namespace } : {};
}
