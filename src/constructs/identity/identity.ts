import type { Expression } from "../../hcl";
import type { Server } from "../../spec";
import type { Context } from "../core/context";
import type { Firewall } from "../network/security-group";
import { addInterface, type PinnedInterface } from "./interfaces";
import { addVolumes, type PinnedVolume } from "./volumes";

/** Everything of a server that outlives its instances. */
export interface Identity {
  readonly server: Server;
  readonly interfaces: readonly PinnedInterface[];
  readonly volumes: readonly PinnedVolume[];
  /** Those that a restore has set aside. */
  readonly keptVolumes: readonly PinnedVolume[];
}

export function addIdentity(context: Context, firewall: Firewall, server: Server): Identity {
  const interfaces = context.group.interfaces.map((part) => addInterface(context, firewall, server, part));
  const volumes = context.group.volumes.flatMap((part) => addVolumes(context, server, part));
  return {
    server,
    interfaces,
    volumes: volumes.filter(({ isKept }) => !isKept),
    keptVolumes: volumes.filter(({ isKept }) => isKept),
  };
}

export function interfaceOf({ server, interfaces }: Identity, name: string): PinnedInterface {
  const found = interfaces.find(({ part }) => part.name === name);
  if (!found) throw new Error(`Server ${server.name} has no interface ${name}, though the spec was checked.`);
  return found;
}

/** The interface that is eth0, if one is pinned. */
export function primaryOf({ interfaces }: Identity): PinnedInterface | undefined {
  return interfaces.find(({ part }) => part.deviceIndex === 0);
}

/** Each changes when an Elastic IP leaves its address. */
export function associationsOf({ interfaces }: Identity): Expression[] {
  return interfaces.flatMap(({ association, secondaryAssociations }) =>
    [association?.id, secondaryAssociations?.all].filter((it) => it !== undefined),
  );
}
