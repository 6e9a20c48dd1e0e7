import { Annotations, type ITerraformDependable, type TerraformLocal } from "cdktf";
import type { Construct, IConstruct } from "constructs";
import { deliveryRules } from "../../agent";
import { UserError } from "../../errors";
import { type Frozen, type Group, labelOf, own, parseSpec, type Spec, type TargetProps } from "../../spec";
import { Context } from "../core/context";
import { type Definition, defineGroup } from "../define-group";
import { orderLaunches } from "./dependencies";
import { type HostProps, StackHost } from "./host";
import { keepSettings } from "./kept-settings";
import { rollOnOverrides } from "./overrides";
import { resourcesOf, type ServerResources } from "./server-resources";
import { warnOfUpgrade } from "./upgrade-warning";

/** The resources that one spec makes under a `ServerGroup`. */
export class StackDefinition {
  readonly context: Context;
  readonly defined: Definition;
  readonly servers: Readonly<Record<string, ServerResources>>;
  private readonly host: StackHost;
  private readonly made: readonly IConstruct[];

  constructor(
    private readonly scope: Construct,
    hostProps: HostProps,
    private readonly spec: Frozen<Spec>,
    readonly group = groupOf(scope, spec),
  ) {
    const others = new Set(scope.node.children);
    this.host = new StackHost(scope, hostProps);
    this.context = new Context(group, this.host);
    this.defined = defineGroup(this.context);
    this.made = scope.node.children.filter((child) => !others.has(child));

    const { prefix } = this.host;
    this.servers = Object.fromEntries(this.defined.servers.map((it) => [it.server.name, resourcesOf(it, prefix)]));
    for (const [name, { launchTemplate }] of Object.entries(this.servers)) {
      const revision = scope.node.tryFindChild(`local.${labelOf(name, "revision")}`) as TerraformLocal;
      if (launchTemplate) rollOnOverrides(scope, launchTemplate, revision);
    }
    keepSettings(scope, this.made);
  }

  /** A target changes the user data, the tags and the policies, so all is defined again, at the same addresses. */
  withTarget(name: string, arn: string, target: TargetProps): StackDefinition {
    const { scope, spec, host, defined } = this;
    if (own(this.group.spec.targets, name))
      throw new UserError(`${scope.node.path}: It has a target ${name} already. Use another id.`);
    const targets = { ...spec.targets, [name]: target };
    const wider = { ...spec, targets, targetGroupArns: { ...spec.targetGroupArns, [name]: arn } };
    const group = groupOf(scope, wider);

    // The app may hold these two, and no target changes them.
    const kept: unknown[] = [defined.permissions.role?.element, defined.firewall.securityGroup?.element];
    for (const child of this.made) if (!kept.includes(child)) scope.node.tryRemoveChild(child.node.id);
    host.release();
    return new StackDefinition(scope, host.props, wider, group);
  }

  /** At synth. */
  finish(dependsOn: readonly (ITerraformDependable | IConstruct)[]): void {
    const { scope, group, servers, defined } = this;
    const launchers = Object.values(servers).flatMap((it) => it.instance ?? it.autoScalingGroup ?? []);
    orderLaunches(scope, launchers, dependsOn);
    for (const note of group.notes ?? []) Annotations.of(scope).addWarning(note);
    warnOfUpgrade(scope, group, defined.marker);
  }
}

function groupOf(scope: Construct, spec: Frozen<Spec>): Group {
  return parseSpec({ value: spec, folder: ".", locate: () => scope.node.path }, [deliveryRules]);
}
