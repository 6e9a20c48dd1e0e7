import { outlookOf } from "../analysis/unknowns";
import type { Problem, Rule } from "../finding";
import type { Plan } from "../plan/plan";
import type { Resource } from "../plan/resource";
import { list } from "../wording";

export const replacedByUnknown: Rule = {
  id: "replaced-by-unknown",
  severity: "warning",
  summary: "A resource is replaced only because a value is unknown at plan time",
  *check(plan) {
    for (const resource of plan.resources) {
      // For a volume that is an error, which data-volume-lost reports.
      if (!resource.isReplaced || !resource.type.startsWith("aws_") || resource.type === "aws_ebs_volume") continue;
      const paths = resource.replacedBy.filter((path) => outlookOf(plan, resource, path).kind !== "unset");
      const sources = paths.map((path) => hiderOf(plan, resource, path));
      const [source] = sources;
      if (source && sources.every(Boolean)) yield describe(plan, resource, paths, source);
    }
  },
};

function hiderOf(plan: Plan, resource: Resource, path: string): Resource | undefined {
  const outlook = outlookOf(plan, resource, path);
  if (outlook.kind === "hidden") return outlook.source;
  if (outlook.kind !== "new" || !outlook.source.isReplaced) return undefined;
  // One replaced element can make a whole list unknown, though the element that is used here stays.
  const today = plan.withId(outlook.source.type, resource.was(path));
  const hasNewcomer = (): boolean => plan.instancesOf(outlook.source.block).some((it) => it.creates && !it.destroys);
  return today?.block === outlook.source.block && !today.destroys && !hasNewcomer() ? outlook.source : undefined;
}

function describe(plan: Plan, resource: Resource, paths: readonly string[], source: Resource): Problem {
  const wait = source.isDeferred ? `${source} is read, which is put off to the apply` : `${source} is applied`;
  // A look-up of something new may well give a new answer.
  const looksUpNew =
    source.reason === "read_because_config_unknown" &&
    plan.configuration.dependenciesOf(source.block).some((block) => plan.counterpart(block, source)?.creates);
  return {
    resource,
    related: [source],
    severity: looksUpNew ? "note" : "warning",
    message:
      `It is replaced only because ${list(paths)} is unknown until ${wait}. ` +
      "Terraform goes through with the replacement even if the value turns out the same.",
    fix: source.isDeferred
      ? "Let the data source be read at plan time: take depends_on off it and off the module calls around it, or " +
        "look the value up outside the module and pass it in."
      : "Take the value from a variable, or straight from a resource that does not change.",
  };
}
