import { call, type Expression, hcl, type Value } from "../../hcl";
import { givenAddressesOf, labelOf, namesOf, ownPartsOf } from "../../spec";
import type { Builder } from "../core/builder";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";

// prevent_destroy leaves with its block, so it does not stop the loss of a part that leaves the spec.
// These lists stay, and refuse to lose one of their keys. They need no lookup, so no unknown value puts them off.

/** Terraform shows a label in its error, and in a stack nothing else. */
const LIST_LABEL = "protected_keep_it_or_set_protect_false";
const WAYS =
  "Put it back in the spec, where retired or keep can hold it. To let it go, set protect: false. If only the call has a new key, add a moved block.";

export const protectionBuilder = (context: Context): Builder => context.main.in("protection.tf");

/** One block for each `protect` of the spec, with an instance for each part that it covers. States hold their keys. */
export function addProtectedLists(context: Context): Ref[] {
  const { spec, interfaces } = context.group;
  const parts = ownPartsOf(context.group);
  const addList = (label: string, names: Value, comment: string): Ref =>
    protectionBuilder(context).add(
      TerraformData,
      label,
      {},
      { comment, errorHint: WAYS, forEach: names, lifecycle: { preventDestroy: true } },
    );

  const lists = interfaces
    .filter(({ protect }) => protect)
    .map(({ name }) => {
      const servers = parts.filter(({ kind, of }) => kind === "interface" && of === name);
      const comment = `Refuses a plan that drops a server with its interface ${name}.`;
      return addList(labelOf(name, LIST_LABEL), call("toset", namesOf(servers)), comment);
    });
  if (!spec.protect) return lists;

  const comment =
    "Refuses a plan that drops a volume or an Elastic IP, whose own prevent_destroy leaves with its block.";
  return [addList(LIST_LABEL, volumesAndAddressesOf(context), comment), ...lists];
}

/** A module's caller may bring an Elastic IP that the spec does not, or the reverse, so Terraform works that out. */
function volumesAndAddressesOf(context: Context): Expression {
  const { group } = context;
  const parts = [...ownPartsOf(group).filter(({ kind }) => kind !== "interface"), ...givenAddressesOf(group)];
  const names = namesOf(parts).sort();
  if (!parts.some(({ kind }) => kind === "address")) return call("toset", names);
  const given = hcl`flatten([
  for server, ids in ${context.input("eip_allocation_ids")} :
  [for name in keys(ids) : "server \${server}: Elastic IP of \${name}"]
])`;
  return call("setsubtract", names, given);
}
