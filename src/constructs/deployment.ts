import type { Context } from "./core/context";
import { TerraformData } from "./core/helper-resources";
import type { Ref } from "./core/ref";
import { NOW } from "./core/stamps";
import { addKeptName } from "./kept-name";
import { namesakeConditions } from "./protection/address";
import { addProtectedLists } from "./protection/lists";

/** Every interface and volume has its id in a tag, so even a plan that targets one server passes its checks. */
export function addDeployment(context: Context): Ref {
  return context.main.add(
    TerraformData,
    "deployment",
    { input: NOW },
    {
      comment:
        "Its random id tells this deployment from any other of the same name. Its input is the time of its first plan.",
      dependsOn: [...addProtectedLists(context), ...addKeptName(context)],
      lifecycle: { ignoreChanges: ["input"], postcondition: namesakeConditions(context) },
    },
  );
}
