import type { LaunchTemplate } from "@cdktf/provider-aws/lib/launch-template";
import { Aspects, TerraformLocal, Tokenization } from "cdktf";
import type { Construct } from "constructs";

/** What waits for a server's next launch, as it does when the props change, and what is not for AWS at all. */
const REPLACES_NOTHING =
  /^(\/\/|tags|tag_specifications|description|lifecycle|depends_on|vpc_security_group_ids|network_interfaces\.\d+\.security_groups)(\.|$)/;

/** Makes whatever the app changes on a launch template a part of the server's revision, so that the change rolls. */
export function rollOnOverrides(scope: Construct, template: LaunchTemplate, revision: TerraformLocal): void {
  const defined = settingsOf(template);
  const ofProps = (revision.toTerraform() as { locals: Record<string, string> }).locals[revision.friendlyUniqueId];
  const changes = (): Record<string, unknown> => {
    const now = settingsOf(template);
    const paths = [...new Set([...defined.keys(), ...now.keys()])].filter((it) => now.get(it) !== defined.get(it));
    return Object.fromEntries(paths.map((path) => [path, now.get(path) ?? "removed"]));
  };
  // On the template itself, so that it runs after the aspects of the stack.
  Aspects.of(template).add({
    visit() {
      const id = `${revision.node.id}_inputs`;
      scope.node.tryRemoveChild(id);
      if (Object.keys(changes()).length === 0) return;
      const label = `${revision.friendlyUniqueId}_inputs`;
      new TerraformLocal(scope, id, { props: ofProps, ...changes() }).overrideLogicalId(label);
      revision.expression = `\${substr(sha256(jsonencode(local.${label})), 0, 8)}`;
    },
  });
}

/** Single values by their path. A whole block would not do: some of its other values are made from the revision. */
function settingsOf(template: LaunchTemplate): Map<string, unknown> {
  const { resource } = template.toTerraform() as { resource: Record<string, Record<string, object>> };
  const leavesOf = (value: unknown, path: readonly string[]): [string, unknown][] =>
    typeof value === "object" && value !== null && !Tokenization.isResolvable(value)
      ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, [...path, key]))
      : [[path.join("."), value]];
  const leaves = leavesOf(resource[template.terraformResourceType]?.[template.friendlyUniqueId], []);
  return new Map(leaves.filter(([path, value]) => value !== undefined && !REPLACES_NOTHING.test(path)));
}
