import { renamesIn } from "../analysis/renames";
import type { Rule } from "../finding";
import { plain } from "../wording";
import { lossOf } from "./identity-destroyed";

export const missingMovedBlock: Rule = {
  id: "missing-moved-block",
  severity: "warning",
  summary: "An object is destroyed at one address and created alike at another",
  *check(plan) {
    for (const [from, to] of renamesIn(plan)) {
      yield {
        resource: from,
        related: [to],
        message: `It is destroyed, and ${to} is created with the same settings, which looks like a rename. ${lossOf(plan, from)}`,
        fix: [
          "If they are the same object, add this to the root module (in CDKTF, use moveFromId):",
          "moved {",
          `  from = ${plain(from.address)}`,
          `  to   = ${plain(to.address)}`,
          "}",
        ].join("\n"),
      };
    }
  },
};
