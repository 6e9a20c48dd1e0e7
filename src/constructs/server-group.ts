import type { AutoscalingGroup } from "@cdktf/provider-aws/lib/autoscaling-group";
import type { EbsVolume } from "@cdktf/provider-aws/lib/ebs-volume";
import type { Eip } from "@cdktf/provider-aws/lib/eip";
import type { IamRole } from "@cdktf/provider-aws/lib/iam-role";
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import type { Instance } from "@cdktf/provider-aws/lib/instance";
import type { LaunchTemplate } from "@cdktf/provider-aws/lib/launch-template";
import type { NetworkInterface } from "@cdktf/provider-aws/lib/network-interface";
import type { SecurityGroup } from "@cdktf/provider-aws/lib/security-group";
import { VpcSecurityGroupIngressRule } from "@cdktf/provider-aws/lib/vpc-security-group-ingress-rule";
import { Annotations, type ITerraformDependable, type TerraformProvider, Token } from "cdktf";
import { Construct } from "constructs";
import { deliveryRules } from "../agent";
import { UserError } from "../errors";
import { entriesOf, type ValueMap } from "../hcl";
import { type Frozen, labelOf, namesOf, ORIGINAL, own, parseSpec, type Spec } from "../spec";
import { Context } from "./context";
import { type DefinedGroup, type DefinedServer, defineGroup } from "./define-group";
import { orderLaunches } from "./dependencies";
import { policyOf } from "./iam";
import { lift } from "./json-syntax";
import { referringTo, refusingTypos } from "./members";
import { outputsOf } from "./outputs";
import { StackHost } from "./stack-host";

export interface ServerGroupProps extends Spec {
  /**
   * The AWS provider to use.
   * @default - the stack's default
   */
  readonly provider?: TerraformProvider;
  /**
   * What has to exist before a server launches. `node.addDependency` adds to it.
   * @default []
   */
  readonly dependsOn?: readonly ITerraformDependable[];
}

/** What the servers may do. */
export interface GrantProps {
  /** Such as `s3:GetObject`. */
  readonly actions: readonly string[];
  /** Their ARNs, which may be tokens. */
  readonly resources: readonly string[];
  /**
   * The statement's `Condition`, as IAM spells it.
   * @default - none
   */
  readonly conditions?: Frozen<Record<string, Record<string, string | string[]>>>;
}

/** From server name to interface, volume or record name to a token. A name that the spec lacks fails at synth. */
export type ByServer = Readonly<Record<string, Readonly<Record<string, string>>>>;

/** The resources under one server. What the spec only refers to by id is not among them. */
export interface ServerResources {
  readonly networkInterfaces: Readonly<Record<string, NetworkInterface>>;
  /** Where `eipAllocationId` is given, its attributes are that address's, and it makes nothing. */
  readonly elasticIps: Readonly<Record<string, Eip>>;
  /** Those in use. */
  readonly volumes: Readonly<Record<string, EbsVolume>>;
  readonly instance?: Instance;
  readonly launchTemplate?: LaunchTemplate;
  readonly autoScalingGroup?: AutoscalingGroup;
}

type Props = Frozen<Spec> & Pick<ServerGroupProps, "provider" | "dependsOn">;

/**
 * Servers whose network interfaces, addresses and volumes outlive every instance.
 *
 * The construct's path is the start of each resource's address, so changing its id replaces the servers.
 */
export class ServerGroup extends Construct {
  readonly networkInterfaceIds: ByServer;
  readonly privateIps: ByServer;
  readonly publicIps: ByServer;
  /** With `secondaryElasticIps`: every Elastic IP by server and interface, that of the primary address first. */
  readonly allPublicIps: Readonly<Record<string, Readonly<Record<string, string[]>>>>;
  readonly ipv6Addresses: ByServer;
  readonly macAddresses: ByServer;
  readonly volumeIds: ByServer;
  readonly dnsNames: ByServer;
  readonly servers: Readonly<Record<string, ServerResources>>;
  /** Missing if the props name an existing role. */
  readonly role?: IamRole;
  /** Missing if `createSecurityGroup` is off. */
  readonly securityGroup?: SecurityGroup;

  readonly #context: Context;
  readonly #defined: DefinedGroup;

  constructor(scope: Construct, id: string, { provider, dependsOn = [], ...spec }: Props) {
    super(scope, id);
    const group = parseSpec({ value: spec, folder: ".", locate: () => this.node.path }, [deliveryRules]);
    for (const note of group.notes ?? []) Annotations.of(this).addWarning(note);
    const host = new StackHost(this, provider);
    host.claimName(group.spec.name);
    this.#context = new Context(group, host);
    const defined = (this.#defined = defineGroup(this.#context));

    const outputs = outputsOf(group, defined);
    const tokens = <Held = string>(
      output: keyof typeof outputs,
      known: readonly { name: string }[] = group.interfaces,
      as = (token: string) => token as Held,
    ): Record<string, Record<string, Held>> => {
      const member = output.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
      const servers = entriesOf((outputs[output].value ?? {}) as ValueMap).map(([server, values]) => {
        const parts = entriesOf(values as ValueMap).map(
          ([part, value]) => [part, as(host.token(labelOf(output, server, part), value))] as const,
        );
        const place = `${this.node.path}: ${member}.${server}`;
        return [server, refusingTypos(Object.fromEntries(parts), place, namesOf(known))] as const;
      });
      return Object.fromEntries(servers);
    };
    this.networkInterfaceIds = tokens("network_interface_ids");
    this.privateIps = tokens("private_ips");
    this.publicIps = tokens("public_ips");
    this.allPublicIps = tokens("all_public_ips", group.interfaces, (token) => Token.asList(token));
    this.ipv6Addresses = tokens("ipv6_addresses");
    this.macAddresses = tokens("mac_addresses");
    this.volumeIds = tokens("volume_ids", group.volumes);
    this.dnsNames = tokens("dns_names", group.records);
    this.servers = Object.fromEntries(defined.servers.map((it) => [it.server.name, resourcesOf(it, host.prefix)]));
    this.role = defined.permissions.role?.element;
    this.securityGroup = defined.firewall.securityGroup?.element;

    const launchers = Object.values(this.servers).flatMap((it) => it.instance ?? it.autoScalingGroup ?? []);
    orderLaunches(this, launchers, dependsOn);
  }

  /**
   * Lets the servers do something, from before the first `prepare`.
   * @param id - Names the policy, in Terraform and in IAM.
   */
  grant(id: string, { actions, resources, conditions }: GrantProps): IamRolePolicy {
    const statement = { Effect: "Allow", Action: lift(actions), Resource: lift(resources), Condition: conditions };
    const { element } = this.#context.main.in("iam.tf", []).add(IamRolePolicy, this.#labelOf("grant", id), {
      namePrefix: `berth.${id}.`,
      role: this.#defined.permissions.roleName,
      policy: policyOf([statement]),
    });
    this.node.addDependency(element);
    return element;
  }

  /**
   * Admits TCP from another group, or from a security group.
   * @param id - Names the rule in Terraform.
   */
  allowFrom(id: string, peer: ServerGroup | SecurityGroup, port: number): VpcSecurityGroupIngressRule {
    const [to, from] = [this, peer].map((it) => {
      const securityGroup = it instanceof ServerGroup ? it.securityGroup : it;
      if (securityGroup) return securityGroup.id;
      throw new UserError(`${it.node.path}: allowFrom needs its security group. Remove createSecurityGroup: false.`);
    });
    const rule = { securityGroupId: to ?? null, referencedSecurityGroupId: from, ipProtocol: "tcp" };
    const config = { ...rule, fromPort: port, toPort: port, tags: this.#context.tags };
    return this.#context.main.in("main.tf", []).add(VpcSecurityGroupIngressRule, this.#labelOf("allow", id), config)
      .element;
  }

  #labelOf(verb: string, id: string): string {
    if (/^[\w-]{1,64}$/.test(id)) return labelOf(verb, id);
    throw new UserError(
      `${this.node.path}: ${JSON.stringify(id)} cannot be an id. Use up to 64 letters, digits, - and _.`,
    );
  }
}

function resourcesOf({ server, interfaces, volumes, runner }: DefinedServer, prefix: string): ServerResources {
  const byName = <Part extends { part: { name: string } }, Element>(
    parts: readonly Part[],
    read: (part: Part) => Element | undefined,
  ): Record<string, Element> =>
    Object.fromEntries(
      parts.flatMap((it) => {
        const element = read(it);
        return element ? [[it.part.name, element]] : [];
      }),
    );
  return {
    networkInterfaces: byName(interfaces, ({ resource }) => resource?.element),
    elasticIps: byName(interfaces, ({ part, elasticIp }) => {
      if (!elasticIp) return undefined;
      const given = `data.aws_eip.${prefix}given["${server.name}/${part.name}"]`;
      return own(server.interfaces, part.name)?.eipAllocationId
        ? referringTo(elasticIp.element, given, { allocation_id: "id" })
        : referringTo(elasticIp.element, `${elasticIp.address}[0]`);
    }),
    volumes: byName(volumes, ({ resource, origin }) =>
      resource && origin !== ORIGINAL ? referringTo(resource.element, `${resource.address}[0]`) : resource?.element,
    ),
    instance: runner?.instance?.element,
    launchTemplate: runner?.launchTemplate?.element,
    autoScalingGroup: runner?.autoScalingGroup?.element,
  };
}
