import { Resource } from "../../terraform/plan/resource";
import type { Rule } from "../finding";

const WHOLE_PLAN = new Resource({ address: "plan", type: "", change: { actions: [] } });

export const planIncomplete: Rule = {
  id: "plan-incomplete",
  severity: "error",
  summary: "Part of the plan is missing, so part of the apply cannot be judged",
  *check({ json }) {
    if (json.errored) {
      yield {
        resource: WHOLE_PLAN,
        message:
          "Planning stopped at an error. This plan cannot be applied, and what came after the error is unchecked.",
        fix: "Fix the error that `terraform plan` printed, and check the new plan.",
      };
    }
    for (const { resource_change } of json.deferred_changes ?? []) {
      yield {
        resource: new Resource(resource_change),
        severity: "note",
        message: "Its change is deferred to a later plan, so it is unchecked.",
        fix: "Check the next plan too.",
      };
    }
  },
};
