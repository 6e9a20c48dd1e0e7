import { restartsFor } from "../analysis/servers";
import type { Rule } from "../finding";

export const userDataNotRun: Rule = {
  id: "user-data-not-run",
  severity: "warning",
  summary: "An edit of user data restarts a server, and the new script does not run",
  *check(plan) {
    for (const resource of plan.ofType("aws_instance")) {
      const path = restartsFor(resource).find((it) => it.startsWith("user_data"));
      if (path === undefined) continue;
      yield {
        resource,
        message:
          `The provider stops the instance, changes its ${path} and starts it again. ` +
          "User data runs on the first boot only, so the server goes down and comes back unchanged.",
        fix: `Set user_data_replace_on_change = true to roll the change out, or list ${path} in ignore_changes.`,
      };
    }
  },
};
