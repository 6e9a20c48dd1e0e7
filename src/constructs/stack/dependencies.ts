import {
  type ITerraformDependable,
  TerraformDataSource,
  TerraformModule,
  TerraformResource,
  TerraformStack,
} from "cdktf";
import type { IConstruct } from "constructs";
import { UserError } from "../../errors";

/**
 * Makes the servers of a group wait for `given`, and for what `node.addDependency` names on it or around it,
 * which CDKTF itself ignores. Nothing else of the group waits: a lookup that is put off can replace what is made from it.
 */
export function orderLaunches(
  group: IConstruct,
  launchers: readonly TerraformResource[],
  given: readonly (ITerraformDependable | IConstruct)[],
): void {
  const wrappers = group.node.scopes.slice(TerraformStack.of(group).node.scopes.length);
  const added = wrappers.flatMap(({ node }) => node.dependencies);
  const addresses = [...given, ...added].flatMap((dependency) => addressesOf(group, dependency));
  if (addresses.length === 0) return;
  for (const launcher of launchers) launcher.dependsOn = [...new Set([...(launcher.dependsOn ?? []), ...addresses])];
}

function addressesOf(group: IConstruct, dependency: IConstruct | ITerraformDependable): string[] {
  if (!("node" in dependency)) return [dependency.fqn];
  if (TerraformStack.of(dependency) !== TerraformStack.of(group)) {
    const fix = "Order the stacks instead, with stack.addDependency.";
    throw new UserError(`${group.node.path}: It cannot wait for ${dependency.node.path}, in another stack. ${fix}`);
  }
  return dependency.node.findAll().flatMap((it) => {
    if (it instanceof TerraformModule) return `module.${it.friendlyUniqueId}`;
    if (it instanceof TerraformDataSource) return `data.${it.terraformResourceType}.${it.friendlyUniqueId}`;
    return it instanceof TerraformResource ? `${it.terraformResourceType}.${it.friendlyUniqueId}` : [];
  });
}
