import type { AutoscalingGroup } from "@cdktf/provider-aws/lib/autoscaling-group";
import type { EbsVolume } from "@cdktf/provider-aws/lib/ebs-volume";
import type { Eip } from "@cdktf/provider-aws/lib/eip";
import type { IamRole } from "@cdktf/provider-aws/lib/iam-role";
import type { Instance } from "@cdktf/provider-aws/lib/instance";
import type { LaunchTemplate } from "@cdktf/provider-aws/lib/launch-template";
import type { NetworkInterface } from "@cdktf/provider-aws/lib/network-interface";
import type { SecurityGroup } from "@cdktf/provider-aws/lib/security-group";
import { Annotations, type TerraformProvider, Token } from "cdktf";
import { Construct } from "constructs";
import { deliveryRules } from "../agent";
import { entriesOf, type ValueMap } from "../hcl";
import { labelOf, parseSpec, type Spec } from "../spec";
import { Context } from "./context";
import { type DefinedServer, defineGroup } from "./define-group";
import { outputsOf } from "./outputs";
import { StackHost } from "./stack-host";

export interface ServerGroupProps extends Spec {
  /** The AWS provider to use. Default: the stack's default. */
  readonly provider?: TerraformProvider;
}

/** From server name to interface, volume or record name to a token. */
export type ByServer = Readonly<Record<string, Readonly<Record<string, string>>>>;

/** The resources under one server. What the spec only refers to by id is not among them. */
export interface ServerResources {
  readonly networkInterfaces: Readonly<Record<string, NetworkInterface>>;
  /** Each has a `count`, which is 0 where `eipAllocationId` is given. */
  readonly elasticIps: Readonly<Record<string, Eip>>;
  /** Those in use. One from `restoreFrom` has a `count` of 1. */
  readonly volumes: Readonly<Record<string, EbsVolume>>;
  readonly instance?: Instance;
  readonly launchTemplate?: LaunchTemplate;
  readonly autoScalingGroup?: AutoscalingGroup;
}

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

  constructor(scope: Construct, id: string, { provider, ...spec }: ServerGroupProps) {
    super(scope, id);
    const group = parseSpec({ value: spec, folder: ".", locate: () => this.node.path }, [deliveryRules]);
    for (const note of group.notes ?? []) Annotations.of(this).addWarning(note);
    const host = new StackHost(this, provider);
    host.claimName(group.spec.name);
    const defined = defineGroup(new Context(group, host));

    const outputs = outputsOf(group, defined);
    const tokensAs = <Held>(
      output: keyof typeof outputs,
      as: (token: string) => Held,
    ): Record<string, Record<string, Held>> =>
      Object.fromEntries(
        entriesOf((outputs[output].value ?? {}) as ValueMap).map(([server, parts]) => [
          server,
          Object.fromEntries(
            entriesOf(parts as ValueMap).map(([part, value]) => [
              part,
              as(host.token(labelOf(output, server, part), value)),
            ]),
          ),
        ]),
      );
    const tokens = (output: keyof typeof outputs): ByServer => tokensAs(output, String);
    this.networkInterfaceIds = tokens("network_interface_ids");
    this.privateIps = tokens("private_ips");
    this.publicIps = tokens("public_ips");
    this.allPublicIps = tokensAs("all_public_ips", (token) => Token.asList(token));
    this.ipv6Addresses = tokens("ipv6_addresses");
    this.macAddresses = tokens("mac_addresses");
    this.volumeIds = tokens("volume_ids");
    this.dnsNames = tokens("dns_names");
    this.servers = Object.fromEntries(defined.servers.map((it) => [it.server.name, resourcesOf(it)]));
    this.role = defined.permissions.role?.element;
    this.securityGroup = defined.firewall.securityGroup?.element;
  }
}

function resourcesOf({ interfaces, volumes, runner }: DefinedServer): ServerResources {
  const byName = <Part extends { part: { name: string } }, Element>(
    parts: readonly Part[],
    read: (part: Part) => { element: Element } | undefined,
  ): Record<string, Element> =>
    Object.fromEntries(parts.flatMap((it) => [read(it) ?? []].flat().map(({ element }) => [it.part.name, element])));
  return {
    networkInterfaces: byName(interfaces, ({ resource }) => resource),
    elasticIps: byName(interfaces, ({ elasticIp }) => elasticIp),
    volumes: byName(volumes, ({ resource }) => resource),
    instance: runner?.instance?.element,
    launchTemplate: runner?.launchTemplate?.element,
    autoScalingGroup: runner?.autoScalingGroup?.element,
  };
}
