import { Ec2Tag } from "@cdktf/provider-aws/lib/ec2-tag";
import { LbTargetGroupAttachment } from "@cdktf/provider-aws/lib/lb-target-group-attachment";
import { hcl, type ValueMap } from "../../hcl";
import { SECONDS, TAG } from "../../protocol";
import { labelOf, targetsOf } from "../../spec";
import type { Context } from "../core/context";
import { TimeSleep } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { type Identity, interfaceOf } from "../identity/identity";
import { targetGroupOf } from "../identity/targets";

/** For metadata to show that a tag is gone, and for the agent to look. */
const NOTICE_SECONDS = 15;

/** Whatever has to end before the instance does: its registrations, and with stepDown its role in the cluster. */
export function addRegistrations(
  context: Context,
  identity: Identity,
  instance: Ref,
  interfaces: ReadonlyMap<string, Ref>,
  volumes: readonly Ref[],
  restarts: ValueMap,
): void {
  const { spec } = context.group;
  const { server } = identity;
  const targets = targetsOf(context.group, server);
  if (targets.length === 0 && !spec.stepDown) return;
  const seconds = Math.max(
    targets.length > 0 ? spec.drainSeconds : 0,
    spec.stepDown ? SECONDS.stepDown + NOTICE_SECONDS : 0,
  );
  const build = context.of(server);
  const carries = (name: string): boolean =>
    targets.some((target) => target.type === "ip" && target.interface === name);
  const carriers = [...interfaces].filter(([name]) => carries(name));

  const drain = build.add(
    TimeSleep,
    labelOf(server.name, "drain"),
    {
      destroyDuration: `${seconds}s`,
      triggers: hcl`${{
        instance: instance.id,
        ...restarts,
        ...Object.fromEntries(carriers.map(([name, { id }]) => [`interface_${name}`, id])),
        ...Object.fromEntries(volumes.map(({ id }, index) => [`volume_${identity.volumes[index]?.part.name}`, id])),
      }}`,
    },
    {
      comment:
        "Waits between deregistering and stopping. It watches only what takes the server down: a reference to the " +
        "whole instance would deregister it on a tag edit.",
      dependsOn: [...interfaces].flatMap(([name, attachment]) => (carries(name) ? [] : [attachment])),
    },
  );
  if (spec.stepDown) {
    build.add(
      Ec2Tag,
      labelOf(server.name, "is_wanted"),
      { resourceId: instance.id, key: TAG.wanted, value: "true" },
      {
        comment: "Removed before the drain, which has the server step down.",
        lifecycle: { replaceTriggeredBy: [drain.id] },
      },
    );
  }
  for (const target of targets) {
    build.add(
      LbTargetGroupAttachment,
      labelOf(server.name, target.name),
      {
        targetGroupArn: targetGroupOf(context, target),
        targetId: target.type === "ip" ? interfaceOf(identity, target.interface).privateIp : instance.id,
        port: target.port,
      },
      {
        comment: "Removed before the drain, and added again once the new instance has all its attachments.",
        lifecycle: { replaceTriggeredBy: [drain.id] },
      },
    );
  }
}
