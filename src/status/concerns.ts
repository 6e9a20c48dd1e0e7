import type { InstanceStatusEvent, NetworkInterface } from "@aws-sdk/client-ec2";
import { tagsOf } from "../aws";
import { TAG } from "../protocol";
import { describeTrouble } from "./health";
import type { InstanceStatus } from "./model";

// What is wrong with a server that may serve all the same. None of it counts against the budget.

/** EC2 keeps an event on show for a week after it is over, and marks its description. */
const IS_OVER = /^\[(Completed|Canceled)]/;

export function concernsOf(
  server: string,
  instance: InstanceStatus,
  enis: readonly NetworkInterface[],
  events: readonly InstanceStatusEvent[] = [],
): string[] {
  const trouble = instance.agent === "ready" && describeTrouble(instance);
  return [
    ...(trouble ? [`${trouble}. Its agent tries again every minute.`] : []),
    ...enis.flatMap(lostAddressesOf),
    ...events
      .filter(({ Description = "" }) => !IS_OVER.test(Description))
      .map((it) => describeEvent(server, instance, it)),
  ];
}

function lostAddressesOf({ TagSet, PrivateIpAddresses = [] }: NetworkInterface): string[] {
  const tags = tagsOf(TagSet);
  const [wanted, held] = [Number(tags[TAG.elasticIps]), PrivateIpAddresses.filter((it) => it.Association).length];
  return held < wanted
    ? [`interface ${tags[TAG.interface]} has only ${held} of its ${wanted} Elastic IPs. Run terraform apply.`]
    : [];
}

function describeEvent(server: string, { id, autoScalingGroup }: InstanceStatus, event: InstanceStatusEvent): string {
  const time = event.NotBefore?.toISOString().replace(".000", "");
  const risk = autoScalingGroup ? "Auto Scaling may replace it at any time, outside the budget. " : "";
  return `EC2 has scheduled ${event.Code} for ${id}, at ${time}. ${risk}Run berth roll --recycle --server ${server}.`;
}
