import type { AutoscalingGroup } from "@cdktf/provider-aws/lib/autoscaling-group";
import type { EbsVolume } from "@cdktf/provider-aws/lib/ebs-volume";
import type { Eip } from "@cdktf/provider-aws/lib/eip";
import type { Instance } from "@cdktf/provider-aws/lib/instance";
import type { LaunchTemplate } from "@cdktf/provider-aws/lib/launch-template";
import type { NetworkInterface } from "@cdktf/provider-aws/lib/network-interface";
import { ORIGINAL, own } from "../../spec";
import type { DefinedServer } from "../define-group";
import { referringTo } from "./members";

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

export function resourcesOf({ server, interfaces, volumes, runner }: DefinedServer, prefix: string): ServerResources {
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
