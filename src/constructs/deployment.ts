import type { Ref } from "./builder";
import type { Context } from "./context";
import { TerraformData } from "./helper-resources";
import { NOW } from "./preflight-stamps";
import { addProtectedLists } from "./protection";
import { namesakeConditions } from "./protection-address";

/** Every interface and volume has its id in a tag, so even a plan that targets one server passes its checks. */
export function addDeployment(context: Context): Ref {
  return context.main.add(
    TerraformData,
    "deployment",
    { input: NOW },
    {
      comment:
        "Its random id tells this deployment from any other of the same name. Its input is the time of its first plan.",
      dependsOn: addProtectedLists(context),
      lifecycle: { ignoreChanges: ["input"], postcondition: namesakeConditions(context) },
    },
  );
}
