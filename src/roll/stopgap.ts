import { CreateAutoScalingGroupCommand } from "@aws-sdk/client-auto-scaling";
import { ON_TRIAL, TAG } from "../protocol";
import type { Resource } from "../terraform";
import type { Session } from "./session";

/**
 * Terraform makes a lost Auto Scaling group again only in its turn, and those before it wait for this very server. So the
 * roll makes an empty one as the plan describes it, in which the server runs until then.
 */
export async function createStopgap(session: Session, server: string, template: Resource): Promise<void> {
  const { aws, group } = session;
  const planned = group.computeOf(server).find(({ creates }) => creates);
  const ofInstance = template.blocksAfter("tag_specifications").find((it) => it.resource_type === "instance")?.tags;
  const tags: Record<string, string> = {
    ...(ofInstance as Record<string, string>),
    [TAG.maxUnavailable]: String(group.maxUnavailable),
    [TAG.proven]: ON_TRIAL,
  };
  const name = [group.name, server, tags[TAG.revision], tags[TAG.deployment]?.slice(0, 8), "stopgap"].join("-");

  session.log(`${server}: creating ${name}, since it has lost its Auto Scaling group`);
  session.hasChanged = true;
  session.stopgaps.push({ server, name });
  await aws.autoScaling.send(
    new CreateAutoScalingGroupCommand({
      AutoScalingGroupName: name,
      LaunchTemplate: { LaunchTemplateId: template.was("id"), Version: template.was("latest_version") },
      VPCZoneIdentifier: planned?.after("vpc_zone_identifier").join(),
      HealthCheckType: planned?.willBe("health_check_type"),
      MinSize: 0,
      MaxSize: 1,
      DesiredCapacity: 0,
      Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: false })),
      LifecycleHookSpecificationList: planned?.blocksAfter("initial_lifecycle_hook").map((hook) => ({
        LifecycleHookName: String(hook.name),
        LifecycleTransition: String(hook.lifecycle_transition),
        HeartbeatTimeout: Number(hook.heartbeat_timeout),
        DefaultResult: String(hook.default_result),
      })),
    }),
  );
  await session.until(async () => !!(await session.lookAt(server))?.autoScalingGroups.some((it) => it.name === name));
}
