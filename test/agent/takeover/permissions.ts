import type { Call, Lab, Params, Tags } from "../../lab";
import { isAllowed, type Question } from "./iam";
import { observe } from "./observe";

export interface Access extends Question {
  /** The caller's, as they were at the time of the call. */
  policies: Promise<Params[]>;
  /** The resource's. */
  tags: Tags;
}

type Resource = Pick<Access, "resource" | "tags">;

/** Collects what the agents call, to be judged by the policies that Terraform sent. */
export class Permissions {
  private readonly seen = new Map<string, Access>();
  private readonly policies = new Map<string, Promise<Params[]>>();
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

  async allows({ policies, tags, context, ...question }: Access): Promise<boolean> {
    const tagKeys = Object.entries(tags).map(([key, value]) => [`aws:ResourceTag/${key}`, value]);
    return isAllowed(await policies, { ...question, context: { ...Object.fromEntries(tagKeys), ...context } });
  }

  private note(call: Call): void {
    const { profileArn: profile, tags: callerTags } = this.lab.world.instances.get(call.caller)!;
    // The address of a wait condition is presigned.
    if (!profile || !callerTags["berth:group"] || call.action === "SignalHandle") return;
    const version = `${profile} ${this.policyChanges}`;
    if (!this.policies.has(version)) this.policies.set(version, this.readPolicies(profile));
    const action = `${call.service.replace("monitoring", "cloudwatch")}:${call.action}`;
    const context = contextOf(call.params);
    for (const { resource, tags } of this.resourcesOf(call)) {
      // Calls that differ only in an id get the same answer.
      const kind = resource.replace(/\/(i|eni|vol)-\w+$|autoScalingGroup:.*/, "");
      const owner = tags["berth:deployment"] ?? resource;
      const access = { policies: this.policies.get(version)!, action, resource, tags: { ...tags }, context };
      this.seen.set(JSON.stringify([version, action, kind, owner, context]), access);
    }
  }

  async readPolicies(profile: string): Promise<Params[]> {
    const iam = (action: string, params: Params) => this.lab.call("iam", action, params);
    const { InstanceProfile } = await iam("GetInstanceProfile", { InstanceProfileName: profile.split("/").at(-1) });
    const RoleName: string = InstanceProfile.Roles[0].RoleName;
    const policies = [];
    for (const PolicyName of (await iam("ListRolePolicies", { RoleName })).PolicyNames) {
      const { PolicyDocument } = await iam("GetRolePolicy", { RoleName, PolicyName });
      policies.push(JSON.parse(decodeURIComponent(PolicyDocument)));
    }
    return policies;
  }

  /** By AWS's Service Authorization Reference. What is gone already is left out: AWS says so, whoever asks. */
  private resourcesOf({ service, action, params }: Call): Resource[] {
    const { world, region, accountId } = this.lab;
    if (action.startsWith("Describe") || service === "monitoring") return [{ resource: "*", tags: {} }];
    if (action === "GetParameter")
      return [
        { resource: `arn:aws:ssm:${region}:${accountId}:parameter/${params.Name.replace(/^\/|:\d+$/g, "")}`, tags: {} },
      ];
    if (service === "secretsmanager") {
      const arn = `arn:aws:secretsmanager:${region}:${accountId}:secret:${params.SecretId}-AbCdEf`;
      return [{ resource: params.SecretId.startsWith("arn:") ? params.SecretId : arn, tags: {} }];
    }
    if (service === "ssm")
      return [{ resource: `arn:aws:ssm:${region}:${accountId}:document/${params.Name}`, tags: {} }];
    if (service === "elasticloadbalancing") return [{ resource: params.TargetGroupArn, tags: {} }];
    if (service === "autoscaling") {
      const name =
        params.AutoScalingGroupName ??
        params.Tags?.[0].ResourceId ??
        world.instances.get(params.InstanceId)?.tags["aws:autoscaling:groupName"];
      const group = world.groups.get(name);
      return group ? [{ resource: group.arn, tags: group.tags }] : [];
    }
    if (!/^((At|De)tach(NetworkInterface|Volume)|CreateTags|GetConsoleOutput|TerminateInstances)$/.test(action))
      throw new Error(`Unknown call ${service}:${action}`);

    const attached = this.lab
      .interfaces()
      .find(({ attachment }) => attachment && attachment.id === params.AttachmentId);
    const named = {
      instance: world.instances.get([params.InstanceId].flat()[0] ?? attached?.attachment?.instanceId),
      "network-interface": attached ?? world.interfaces.get(params.NetworkInterfaceId ?? params.ResourceId?.[0]),
      volume: world.volumes.get(params.VolumeId ?? params.ResourceId?.[0]),
    };
    return Object.entries(named).flatMap(([type, found]) =>
      found ? [{ resource: `arn:aws:ec2:${region}:${accountId}:${type}/${found.id}`, tags: found.tags }] : [],
    );
  }
}

function contextOf({ Tags, Tag, Namespace }: Params): Access["context"] {
  if (Tag) {
    const values = Tag.map(({ Key, Value }: Params) => [`aws:RequestTag/${Key}`, Value]);
    return { ...contextOf({ Tags: Tag }), ...Object.fromEntries(values) };
  }
  if (Tags) return { "aws:TagKeys": Tags.map(({ Key }: Params) => Key) };
  return Namespace ? { "cloudwatch:namespace": Namespace } : {};
}
