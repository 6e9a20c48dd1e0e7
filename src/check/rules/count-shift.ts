import { indexBy } from "../collections";
import type { Rule } from "../finding";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { list } from "../wording";

/** For each type, the arguments that say which server an instance of it belongs to. */
const IDENTITY: Record<string, readonly string[]> = {
  aws_autoscaling_group: ["name"],
  aws_ebs_volume: ["tags.Name"],
  aws_eip: ["tags.Name", "network_interface", "instance"],
  aws_eip_association: ["allocation_id", "network_interface_id"],
  aws_instance: [
    "tags.Name",
    "private_ip",
    "primary_network_interface.network_interface_id",
    "network_interface.network_interface_id",
  ],
  aws_network_interface: ["tags.Name", "private_ips", "private_ip_list", "description"],
  aws_network_interface_attachment: ["network_interface_id"],
  aws_route53_record: ["name"],
  aws_volume_attachment: ["volume_id"],
};

export const countShift: Rule = {
  id: "count-shift",
  severity: "warning",
  summary: "Identities slide from one index of a count to another",
  *check(plan) {
    for (const [type, paths] of Object.entries(IDENTITY)) {
      const counted = plan.ofType(type).filter((it) => !it.isDeposed && /\[\d+\]/.test(it.address));
      for (const siblings of indexBy(counted, (it) => [it.address.replace(/\[\d+\]/g, "[]")]).values()) {
        const shifts = paths.flatMap((path) => shiftsOf(plan, siblings, path));
        const [first] = shifts;
        if (!first) continue;
        yield {
          resource: first.to,
          related: shifts.flatMap(({ from, to }) => [to, from]),
          message:
            `count goes by position, and the list behind it has shifted: ${list(shifts.map(({ story }) => story))}. ` +
            "Servers that were not meant to change are rebuilt, or end up with another's disks and addresses.",
          fix: "Keep the list as it was, switch to for_each keyed by name with a moved block for each index, then edit it.",
        };
      }
    }
  },
};

interface Shift {
  readonly from: Resource;
  readonly to: Resource;
  readonly story: string;
}

function shiftsOf(plan: Plan, siblings: readonly Resource[], path: string): Shift[] {
  const changed = siblings.filter((it) => it.isWritten && it.changes(path));
  if (changed.length === 0) return [];
  const owners = indexBy(siblings, (it) => [it.before(path).join() || undefined]);

  return changed.flatMap((to) => {
    const value = to.after(path).join();
    const [from, another] = owners.get(value) ?? [];
    // A value that several had, or that its owner keeps, identifies nobody.
    if (!from || another || from.after(path).join() === value) return [];
    return [{ from, to, story: `${to} takes the ${path} ${to.after(path).map((it) => plan.show(it))} of ${from}` }];
  });
}
