import { at, joinText, type Text, type ValueMap } from "../../hcl";
import { targetTag } from "../../protocol";
import type { Target } from "../../spec";
import type { Context } from "../core/context";

export function targetGroupOf(context: Context, { name }: Target): Text {
  return at(context.input("target_group_arns"), name) as Text;
}

/** Tells `berth status`, and a departing server, which registrations are meant to be there. */
export function targetTags(context: Context, targets: readonly Target[]): ValueMap {
  const { lifecycle, interfaces } = context.group;
  const isAmbiguous = lifecycle === "instance" && interfaces.length > 1;
  return Object.fromEntries(
    targets.map((target) => {
      const carrier = isAmbiguous && target.type === "ip" ? target.interface : undefined;
      return targetTag({ ...target, arn: targetGroupOf(context, target), carrier }, joinText);
    }),
  );
}
