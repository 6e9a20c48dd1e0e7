import type { AutoscalingGroupConfig } from "@cdktf/provider-aws/lib/autoscaling-group";
import { warmPoolOf } from "../../protocol";
import type { Server } from "../../spec";
import type { Arguments } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import { instanceTypeOf } from "./machine";

type Settings = Partial<Arguments<AutoscalingGroupConfig>>;

/** Where an Auto Scaling group gets its next instance from. */
export function capacityOf(context: Context, server: Server, launchTemplate: Ref): Settings {
  const { spec, lifecycle } = context.group;
  return {
    ...sourceOf(context, server, launchTemplate),
    ...spareOf(context),
    // A successor cannot launch beside an instance that holds its eth0.
    capacityRebalance: (spec.spot && lifecycle === "handover") || undefined,
  };
}

function sourceOf(context: Context, server: Server, launchTemplate: Ref): Settings {
  const { fallbackInstanceTypes, spot } = context.group.spec;
  const [id, version] = [launchTemplate.id, launchTemplate.get("latest_version")];
  if (!fallbackInstanceTypes) return { launchTemplate: { id, version } };

  const types = [instanceTypeOf(context, server), ...fallbackInstanceTypes];
  return {
    mixedInstancesPolicy: {
      instancesDistribution: spot
        ? { onDemandPercentageAboveBaseCapacity: 0, spotAllocationStrategy: "capacity-optimized-prioritized" }
        : { onDemandPercentageAboveBaseCapacity: 100, onDemandAllocationStrategy: "prioritized" },
      launchTemplate: {
        launchTemplateSpecification: { launchTemplateId: id, version },
        override: types.map((instanceType) => ({ instanceType })),
      },
    },
  };
}

function spareOf({ group: { spec } }: Context): Settings {
  if (!spec.standby) return {};
  const { state, min, maxPrepared } = warmPoolOf(spec.standby);
  return {
    warmPool: { poolState: state, minSize: min, maxGroupPreparedCapacity: maxPrepared },
    forceDeleteWarmPool: true,
  };
}
