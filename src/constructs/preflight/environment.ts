import { hcl, type Value } from "../../hcl";
import { exportsEnvironment, labelOf, MAX_ENVIRONMENT_BYTES, MAX_VARIABLE_BYTES, type Server } from "../../spec";
import { environmentOf } from "../boot/user-data";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { builderOf } from "../core/stamps";

/** A value that compresses well fits in user data, and still keeps every script from starting. */
export function environmentConditions(context: Context, server: Server): Condition[] {
  if (!exportsEnvironment(context.group)) return [];
  const local = (ending: string, value: Value, comment?: string): Value =>
    builderOf(context, server).local(labelOf(server.name, ending), value, comment);
  const sizes = local(
    "variable_sizes",
    hcl`{
  for name, value in ${environmentOf(context, server)} :
  name => floor(length(replace(base64encode("\${name}=\${value}"), "=", "")) * 3 / 4)
}`,
    "In bytes, which length does not count.",
  );
  // Terraform prints the local beside the message, which itself may hold nothing sensitive.
  const tooLong = local(
    "too_long",
    hcl`join(", ", [for name, size in ${sizes} : name if size > ${MAX_VARIABLE_BYTES}])`,
  );
  const fix = `so no script of server ${server.name} could start. Shorten the environment.`;
  return [
    {
      condition: hcl`${tooLong} == ""`,
      errorMessage: `Linux passes a program under 128 KB in a variable, ${fix}`,
    },
    {
      condition: hcl`sum(concat([0], values(${sizes}))) <= ${MAX_ENVIRONMENT_BYTES}`,
      errorMessage: `Linux passes a program at most 2 MB of variables, ${fix}`,
    },
  ];
}
