import type { Rule } from "../finding";

export const protectedInstance: Rule = {
  id: "protected-instance",
  severity: "warning",
  summary: "An instance with termination protection is destroyed",
  *check(plan) {
    for (const resource of plan.ofType("aws_instance")) {
      if (!resource.destroys || resource.was("disable_api_termination") !== "true") continue;
      yield {
        resource,
        message:
          `It is ${resource.isReplaced ? "replaced" : "destroyed"} although disable_api_termination is set. Depending ` +
          "on its version and on force_destroy, the provider either lifts the protection and terminates the instance, " +
          "or fails with OperationNotPermitted after its attachments are gone.",
        fix: "If this is meant, apply disable_api_termination = false first. If not, add prevent_destroy.",
      };
    }
  },
};
