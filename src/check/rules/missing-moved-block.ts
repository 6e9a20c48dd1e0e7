import { canonical } from "../../terraform/plan/plan";
import { movedBlock } from "../advice";
import { isProtectedByBerth } from "../analysis/groups";
import { lossOf } from "../analysis/losses";
import { renamesIn } from "../analysis/renames";
import { LOSSES } from "../catalog/losses";
import type { Rule } from "../finding";

export const missingMovedBlock: Rule = {
  id: "missing-moved-block",
  severity: "warning",
  summary: "An object is destroyed at one address and created alike at another",
  *check(plan) {
    for (const [from, to] of renamesIn(plan)) {
      // stateful-destroyed, deletion-protected and protected-destroyed print the block for these.
      if (canonical(from.type) in LOSSES || isProtectedByBerth(plan, from)) continue;
      yield {
        resource: from,
        related: [to],
        message: `It is destroyed, and ${to} is created with the same settings, which looks like a rename. ${lossOf(plan, from)}`,
        fix: `If they are the same object, add this to the root module (in CDKTF, use moveFromId):${movedBlock(from, to)}`,
      };
    }
  },
};
