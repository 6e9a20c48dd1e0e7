import type { IamRole } from "@cdktf/provider-aws/lib/iam-role";
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import type { SecurityGroup } from "@cdktf/provider-aws/lib/security-group";
import { VpcSecurityGroupIngressRule } from "@cdktf/provider-aws/lib/vpc-security-group-ingress-rule";
import { Aspects, type ITerraformDependable, Token } from "cdktf";
import { Construct, type IConstruct } from "constructs";
import { UserError } from "../../errors";
import { entriesOf, type ValueMap } from "../../hcl";
import { type Frozen, labelOf, namesOf, type Spec, type TargetProps } from "../../spec";
import { port as portField } from "../../spec/fields";
import { Builder } from "../core/builder";
import { lift } from "../core/json-syntax";
import { policyOf } from "../iam/role";
import { outputsOf } from "../outputs";
import { StackDefinition } from "./definition";
import { type HostProps, StackHost } from "./host";
import { refusingTypos } from "./members";
import type { ServerResources } from "./server-resources";

export interface ServerGroupProps extends Spec, HostProps {
  /**
   * What has to exist before a server launches. `node.addDependency` adds to it.
   * @default []
   */
  readonly dependsOn?: readonly (ITerraformDependable | IConstruct)[];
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

/** Where the servers are registered. */
export interface RegistrationProps extends TargetProps {
  /** It may be a token. */
  readonly targetGroupArn: string;
}

/** From server name to interface, volume or record name to a token. Such a name that the spec lacks fails at synth. */
export type ByServer = Readonly<Record<string, Readonly<Record<string, string>>>>;

type Props = Frozen<Spec> & Pick<ServerGroupProps, keyof HostProps | "dependsOn">;

/**
 * Servers whose network interfaces, addresses and volumes outlive every instance.
 *
 * The construct's path is the start of each resource's address, so a new id needs `movedFrom`.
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
  /** Missing if the props name an existing role. */
  readonly role?: IamRole;
  /** Missing if `createSecurityGroup` is off. */
  readonly securityGroup?: SecurityGroup;
  /** For what outlasts a definition. */
  readonly #host: StackHost;
  /** By peer and port, which AWS allows once. */
  readonly #ruleIds = new Map<string, string>();
  #definition: StackDefinition;
  #hasShownServers = false;

  constructor(scope: Construct, id: string, { provider, movedFrom, dependsOn = [], ...spec }: Props) {
    super(scope, id);
    this.#host = new StackHost(this, { provider, movedFrom });
    this.#host.claimName(spec.name);
    this.#definition = new StackDefinition(this, this.#host.props, spec);
    const { group, defined } = this.#definition;

    const outputs = outputsOf(group, defined);
    const tokens = <Held = string>(
      output: keyof typeof outputs,
      known: readonly { name: string }[] = group.interfaces,
      as = (token: string) => token as Held,
    ): Record<string, Record<string, Held>> => {
      const member = output.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
      const servers = entriesOf((outputs[output].value ?? {}) as ValueMap).map(([server, values]) => {
        const parts = entriesOf(values as ValueMap).map(
          ([part, value]) => [part, as(this.#host.token(labelOf(output, server, part), value))] as const,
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
    this.role = defined.permissions.role?.element;
    this.securityGroup = defined.firewall.securityGroup?.element;
    // Last, so that it sees all that the app has done with the group.
    Aspects.of(this).add({ visit: (node) => node === this && this.#definition.finish(dependsOn) });
  }

  /** The resources under each server. */
  get servers(): Readonly<Record<string, ServerResources>> {
    this.#hasShownServers = true;
    return this.#definition.servers;
  }

  /**
   * Lets the servers do something, from before the first `prepare`.
   * @param id - Names the policy, in Terraform and in IAM.
   */
  grant(id: string, { actions, resources, conditions }: GrantProps): IamRolePolicy {
    if (actions.length === 0 || resources.length === 0) {
      throw new UserError(`${this.node.path}: The grant ${id} allows nothing. Give an action and a resource.`);
    }
    const statement = { Effect: "Allow", Action: lift(actions), Resource: lift(resources), Condition: conditions };
    const { element } = new Builder(this.#host).add(IamRolePolicy, this.#labelOf("grant", id), {
      namePrefix: `berth.${id}.`,
      role: this.#definition.defined.permissions.roleName,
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
    if (!portField.safeParse(port).success) {
      throw new UserError(`${this.node.path}: ${port} is no port. Use a whole number from 1 to 65535.`);
    }
    const [to, from] = [securityGroupOf(this), securityGroupOf(peer)];
    const permission = `${from.node.path} ${port}`;
    const twin = this.#ruleIds.get(permission);
    if (twin) {
      throw new UserError(`${this.node.path}: The rule ${twin} admits that peer on that port already. Remove ${id}.`);
    }
    this.#ruleIds.set(permission, id);
    const rule = { securityGroupId: to.id, referencedSecurityGroupId: from.id, ipProtocol: "tcp" };
    const config = { ...rule, fromPort: port, toPort: port, tags: this.#definition.context.tags };
    return new Builder(this.#host).add(VpcSecurityGroupIngressRule, this.#labelOf("allow", id), config).element;
  }

  /**
   * Registers every server in a target group, and drains it before a replacement, as the prop `targets` does.
   * @param id - Names the registration in Terraform.
   */
  registerWith(id: string, { targetGroupArn, ...target }: RegistrationProps): void {
    if (this.#hasShownServers) {
      throw new UserError(
        `${this.node.path}: registerWith makes the resources in servers anew. Call it before you use those.`,
      );
    }
    this.#definition = this.#definition.withTarget(id, targetGroupArn, target);
  }

  #labelOf(verb: string, id: string): string {
    if (/^[\w-]{1,64}$/.test(id)) return labelOf(verb, id);
    throw new UserError(
      `${this.node.path}: ${JSON.stringify(id)} cannot be an id. Use up to 64 letters, digits, - and _.`,
    );
  }
}

function securityGroupOf(peer: ServerGroup | SecurityGroup): SecurityGroup {
  const securityGroup = peer instanceof ServerGroup ? peer.securityGroup : peer;
  if (securityGroup) return securityGroup;
  throw new UserError(`${peer.node.path}: allowFrom needs its security group. Remove createSecurityGroup: false.`);
}
