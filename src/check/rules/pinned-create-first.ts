import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { causeOfCreateFirst, createsFirst } from "../analysis/create-first";
import { templateOf } from "../analysis/servers";
import type { Rule } from "../finding";

export const pinnedCreateFirst: Rule = {
  id: "pinned-create-first",
  severity: "warning",
  summary: "A pinned server is create-first, so its next replacement will fail (needs state)",
  *check(plan) {
    if (!plan.state) return;
    for (const server of plan.ofType("aws_instance", "aws_autoscaling_group")) {
      if (server.creates || server.destroys || createsFirst(plan, server) !== true) continue;
      const pin = pinOf(plan, server);
      if (!pin) continue;

      const cause = causeOfCreateFirst(plan, server);
      yield {
        resource: server,
        related: cause.related,
        message:
          `Nothing replaces it yet, but it is create-first and has ${pin.what}. Its next replacement will ask for ` +
          `that while the old instance holds it, and AWS will refuse with ${pin.code}. ${cause.explanation}`,
        fix: cause.remedy,
      };
    }
  },
};

function pinOf(plan: Plan, server: Resource): { what: string; code: string } | undefined {
  // State has these attributes for every instance. Only the configuration tells whether they were asked for.
  const isSet = (path: string): boolean => plan.configuration.isSet(server.block, path);
  // An attachment that this plan replaces is for the rules that report errors.
  const isLatent = (attachment: Resource): boolean => !attachment.destroys && createsFirst(plan, attachment) === true;
  const template = templateOf(plan, server, "after");
  const primary = server.was("primary_network_interface_id");
  const hasInterface =
    plan.withId("aws_network_interface", primary) ??
    template?.willBe("network_interfaces.network_interface_id") ??
    plan.where("aws_network_interface_attachment", "instance_id", server.was("id")).find(isLatent) ??
    ["primary_network_interface", "network_interface"].find((path) => isSet(path));
  if (hasInterface) return { what: "a network interface of its own", code: "InvalidNetworkInterface.InUse" };

  if (isSet("private_ip") || template?.willBe("network_interfaces.private_ip_address")) {
    return { what: "a fixed private address", code: "InvalidIPAddress.InUse" };
  }
  const attachments = plan.where("aws_volume_attachment", "instance_id", server.was("id"));
  if (attachments.some(isLatent)) return { what: "a volume whose attachment is create-first too", code: "VolumeInUse" };
  const isKept = attachments.some((it) => it.was("skip_destroy") === "true");
  return isKept ? { what: "a volume that is never detached (skip_destroy)", code: "VolumeInUse" } : undefined;
}
