import { DataAwsServicePrincipal } from "@cdktf/provider-aws/lib/data-aws-service-principal";
import { IamInstanceProfile } from "@cdktf/provider-aws/lib/iam-instance-profile";
import { IamRole } from "@cdktf/provider-aws/lib/iam-role";
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import { IamRolePolicyAttachment } from "@cdktf/provider-aws/lib/iam-role-policy-attachment";
import { at, call, type Expression, hcl, joinText, shortHash, type Text, text, type Value } from "../../hcl";
import { changesInPlace, fixedKeyOf } from "../../spec";
import type { Builder } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { volumeKeyOf } from "../identity/volumes";
import { agentStatements, metricStatement, type Statement, targetStatements, turnStatements } from "./agent-policy";
import { secretIdOf, secretStatements } from "./secrets";

export interface Permissions {
  readonly role?: Ref<IamRole>;
  readonly roleName: Value;
  readonly profile?: Ref<IamInstanceProfile>;
  readonly profileName: Value;
  /** What a server waits for before it launches. */
  readonly policies: readonly Ref[];
}

const SESSION_MANAGER: Statement = {
  Sid: "SessionManager",
  Effect: "Allow",
  Action: [
    "ssm:UpdateInstanceInformation",
    "ssmmessages:CreateControlChannel",
    "ssmmessages:CreateDataChannel",
    "ssmmessages:OpenControlChannel",
    "ssmmessages:OpenDataChannel",
  ],
  Resource: ["*"],
};

export function addPermissions(context: Context): Permissions {
  const { spec, lifecycle } = context.group;
  const build = context.main.in("iam.tf");
  const role = spec.role ? undefined : addServiceRole(context, build, "this", "ec2");
  const roleName = role?.get("name") ?? spec.role ?? null;
  const settings = { namePrefix: text`${context.name}-`, role: roleName };
  const profile = spec.instanceProfile
    ? undefined
    : build.add(IamInstanceProfile, "this", { ...settings, tags: context.plainTags });
  const profileName = profile?.get("name") ?? spec.instanceProfile ?? null;

  const own = [addOwnPolicy, addTargetPolicy, addSecretPolicy, addGivenPolicies].flatMap((add) =>
    add(context, build, roleName),
  );
  const attached = attachPolicies(context, build, roleName);
  // Create-first would pass from a server to the attachments, and then a policy that moves in the list is lost.
  return { role, roleName, profile, profileName, policies: lifecycle === "handover" ? own : [...own, attached] };
}

export function addServiceRole(context: Context, build: Builder, label: string, service: string): Ref<IamRole> {
  const principal = build.add(DataAwsServicePrincipal, service, { serviceName: service });
  return build.add(IamRole, label, {
    namePrefix: text`${context.name}-`,
    permissionsBoundary: context.group.spec.permissionsBoundaryArn,
    assumeRolePolicy: policyOf([
      { Effect: "Allow", Action: "sts:AssumeRole", Principal: { Service: principal.get("name") } },
    ]),
    tags: context.plainTags,
  });
}

export function policyOf(statements: Value): Expression {
  return call("jsonencode", { Version: "2012-10-17", Statement: statements });
}

/** The caller's role may also serve a twin, whose policy of the same name would overwrite this one's. */
export function policyNameOf(context: Context): Text {
  const name = text`berth-${context.name}`;
  return context.group.spec.role ? text`${name}.${context.shortId}` : name;
}

function addOwnPolicy(context: Context, build: Builder, role: Value): Ref[] {
  const { spec, lifecycle, volumes } = context.group;
  const statements = withExpressions((standIn) => [
    ...(lifecycle !== "instance"
      ? agentStatements({
          deployment: standIn(context.deploymentId),
          shortId: standIn(context.shortId),
          partition: standIn(context.partition),
          volumes: volumes.length > 0,
          kmsKeyArns: volumes.filter(fixedKeyOf).map((volume) => standIn(volumeKeyOf(context, volume) as Text)),
          takeOverFrom: Object.values(spec.takeOverFrom ?? {}).flat(),
          hardFence: spec.hardFence,
        })
      : []),
    ...(lifecycle === "instance" && changesInPlace(context.group)
      ? turnStatements({ deployment: standIn(context.deploymentId), partition: standIn(context.partition) })
      : []),
    ...(lifecycle === "instance" && spec.alarm ? [metricStatement] : []),
    ...(spec.sessionManager ? [SESSION_MANAGER] : []),
  ]);
  if (statements.length === 0) return [];
  const config = { name: policyNameOf(context), role, policy: policyOf(statements) };
  const keepsName = {
    notes: { ignore_changes: "A policy keeps the name that it was made with, so that servers are never without it." },
    lifecycle: { ignoreChanges: ["name"] },
  };
  return [build.add(IamRolePolicy, "this", config, spec.role ? keepsName : {})];
}

function addTargetPolicy(context: Context, build: Builder, role: Value): Ref[] {
  const { lifecycle, targets } = context.group;
  if (lifecycle === "instance" || targets.length === 0) return [];
  const arns = targets.map(({ name }) => at(context.input("target_group_arns"), name) as Text);
  const policy = policyOf(withExpressions((standIn) => targetStatements(arns.map(standIn))));
  const comment =
    "A new target group gets a new policy. The old one stays until the old servers are gone, so that they can leave " +
    "the old target group.";
  const name = text`${policyNameOf(context)}-targets-${shortHash(arns)}`;
  return [
    build.add(IamRolePolicy, "targets", { name, role, policy }, { comment, lifecycle: { createBeforeDestroy: true } }),
  ];
}

function addSecretPolicy(context: Context, build: Builder, role: Value): Ref[] {
  const { secrets } = context.group;
  if (secrets.length === 0) return [];
  const policy = policyOf(secretStatements(context, build));
  const comment = "Other secrets get a new policy. The old one stays until an apply has replaced the old servers.";
  const name = text`${policyNameOf(context)}-secrets-${shortHash(secrets.map((it) => secretIdOf(context, it)))}`;
  return [
    build.add(IamRolePolicy, "secrets", { name, role, policy }, { comment, lifecycle: { createBeforeDestroy: true } }),
  ];
}

/** With `for_each` on the module call, a policy of the caller's own would wait for the servers that need it. */
function addGivenPolicies(context: Context, build: Builder, role: Value): Ref[] {
  const config = { namePrefix: text`berth.${hcl`each.key`}.`, role, policy: hcl`each.value` };
  return [build.add(IamRolePolicy, "given", config, { forEach: context.input("iam_inline_policies") })];
}

function attachPolicies(context: Context, build: Builder, role: Value): Ref {
  const arns = context.input("iam_policy_arns");
  const comment =
    "The attachments are counted, since an ARN may be unknown at plan time. When the list changes, this makes every " +
    "detachment run before any attachment, so that a policy that moved is not lost.";
  const order = build.add(TerraformData, "policy_arns", { triggersReplace: call("join", " ", arns) }, { comment });
  return build.add(
    IamRolePolicyAttachment,
    "this",
    { role, policyArn: call("element", arns, hcl`count.index`) },
    { count: call("length", arns), dependsOn: [order] },
  );
}

/** Policies are written on plain strings. This lends them stand-ins for expressions, and puts the expressions back. */
function withExpressions(write: (standIn: (value: Text) => string) => Statement[]): Value[] {
  const lent: Text[] = [];
  const statements = write((value) => `\0${lent.push(value) - 1}\0`);
  const restore = (string: string): Text =>
    joinText(
      string.split("\0").map((part, index) => (index % 2 ? (lent[Number(part)] ?? "") : part)),
      "",
    );
  return JSON.parse(JSON.stringify(statements), (_, value: Value) =>
    typeof value === "string" ? restore(value) : value,
  ) as Value[];
}
