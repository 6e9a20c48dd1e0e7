import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Address, Instance, NetworkInterface, Volume } from "@aws-sdk/client-ec2";

// What the survey finds, in the SDK's own shapes. Everything after the survey is a pure function of this.

export interface FoundInterface {
  readonly id: string;
  readonly deviceIndex: number;
  readonly eni: NetworkInterface;
  readonly addresses: readonly Address[];
}

export interface FoundVolume {
  readonly id: string;
  readonly device: string;
  readonly deleteOnTermination: boolean;
  readonly volume: Volume;
}

export interface Registration {
  readonly arn: string;
  readonly groupName: string;
  /** An instance id or an address. */
  readonly target: string;
  readonly port: number;
  readonly drainSeconds: number;
}

export interface FoundRoute {
  readonly tableId: string;
  readonly destination: string;
  readonly interfaceId: string;
}

export interface FoundInstance {
  readonly id: string;
  readonly instance: Instance;
  /** By device index. */
  readonly interfaces: readonly FoundInterface[];
  readonly root?: Volume;
  /** By device, without the root disk. */
  readonly volumes: readonly FoundVolume[];
  readonly registrations: readonly Registration[];
  readonly routes: readonly FoundRoute[];
  readonly autoScalingGroup?: AutoScalingGroup;
  readonly profile?: { readonly name: string; readonly role?: string };
  readonly imageExists: boolean;
  readonly hasUserData: boolean;
  readonly terminationProtection: boolean;
  readonly stopProtection: boolean;
  readonly terminatesOnShutdown: boolean;
}

export interface FoundServer extends FoundInstance {
  readonly name: string;
}

export type Fleet = readonly [FoundServer, ...FoundServer[]];

/** The interfaces that outlive the instance. In an Auto Scaling group, eth0 is a throwaway. */
export function lastingInterfaces({ interfaces, autoScalingGroup }: FoundInstance): FoundInterface[] {
  return interfaces.filter(({ deviceIndex }) => !autoScalingGroup || deviceIndex !== 0);
}

/** Those of them that a spec can describe, which knows of one network card. */
export function pinnableInterfaces(found: FoundInstance): FoundInterface[] {
  return lastingInterfaces(found).filter(({ eni }) => !eni.Attachment?.NetworkCardIndex);
}

export function pinnableVolumes({ volumes }: FoundInstance): FoundVolume[] {
  return volumes.filter(({ device, volume }) => /^\/dev\/(sd|xvd)[b-z]$/.test(device) && !volume.MultiAttachEnabled);
}
