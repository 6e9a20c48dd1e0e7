import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import { forOwnerOf, throughInputs } from "../advice";
import { outlookOf } from "../analysis/unknowns";
import type { RuleFinding, Rule } from "../finding";
import { list } from "../wording";

export const replacedByUnknown: Rule = {
  id: "replaced-by-unknown",
  severity: "warning",
  summary: "A resource is replaced only because a value is unknown at plan time",
  *check(plan) {
    for (const resource of plan.resources) {
      // For a volume that is an error, which data-volume-lost reports.
      if (!resource.isReplaced || !resource.type.startsWith("aws_") || resource.type === "aws_ebs_volume") continue;
      // The provider also blames attributes that are unknown merely because the object is new.
      const paths = resource.replacedBy.filter((path) => outlookOf(plan, resource, path).kind !== "unset");
      const sources = paths.map((path) => hiderOf(plan, resource, path));
      const [source] = sources;
      if (source && sources.every(Boolean)) yield describe(plan, resource, paths, source);
      else if (paths.length === 0) yield* computedAtApply(plan, resource);
    }
  },
};

const REGARDLESS = "Terraform goes through with the replacement even if the value turns out the same.";

function hiderOf(plan: Plan, resource: Resource, path: string): Resource | undefined {
  const outlook = outlookOf(plan, resource, path);
  if (outlook.kind === "hidden") return outlook.source;
  if (outlook.kind !== "new") return undefined;
  const { source } = outlook;
  // A server can outlive another whose address it was told. It cannot outlive its subnet or its interface.
  if (path.startsWith("user_data") && [resource, source].every(({ type }) => type === "aws_instance")) return source;

  // One new element can make a whole list unknown, though the element that is used here stays.
  const today = plan.withId(source.type, resource.was(path));
  if (today?.block !== source.block || today.destroys) return undefined;
  const isPaired = today.json.index !== undefined && today.json.index === resource.json.index;
  return source.isReplaced || isPaired ? source : undefined;
}

function describe(plan: Plan, resource: Resource, paths: readonly string[], source: Resource): RuleFinding {
  const wait = source.isDeferred ? `${source} is read, which is put off to the apply` : `${source} is applied`;
  return {
    resource,
    related: [source],
    severity: looksUpNew(plan, source) ? "note" : "warning",
    message: `It is replaced only because ${list(paths)} is unknown until ${wait}. ${REGARDLESS}`,
    fix: source.isDeferred
      ? readAtPlanTime(plan, source)
      : throughInputs(
          plan,
          resource,
          paths,
          "Take the value from a variable, or straight from a resource that does not change.",
        ),
  };
}

function readAtPlanTime(plan: Plan, lookup: Resource): string {
  return forOwnerOf(
    plan,
    lookup,
    "Let the data source be read at plan time: take depends_on off it and off the module calls around it, or " +
      "look the value up outside the module and pass it in.",
    (call) =>
      `Let the data source be read at plan time: take depends_on off ${call} and the calls around it, or look the ` +
      "value up outside and pass it in. Applying what it waits for alone first, with -target, works too.",
  );
}

/** A look-up of something new may well give a new answer. One that only waits for another look-up is like that one. */
function looksUpNew(plan: Plan, lookup: Resource): boolean {
  if (lookup.reason !== "read_because_config_unknown") return false;
  const inputs = plan.configuration
    .dependenciesOf(lookup.block)
    .flatMap((block) => plan.pendingInstanceOf(block) ?? []);
  return !inputs.some((it) => it.isDeferred) || inputs.some((it) => it.creates || looksUpNew(plan, it));
}

/** With no dependency that changes, only a function such as timestamp() can make a configured value unknown. */
function computedAtApply(plan: Plan, resource: Resource): RuleFinding[] {
  const paths = resource.replacedBy.filter((path) => plan.configuration.isSet(resource.block, path));
  // A block that has known parts is unknown only in what the provider fills in.
  if (paths.some((path) => resource.after(path).length > 0)) return [];
  const isAtRest = (block: string): boolean => plan.pendingInstanceOf(block) === undefined;
  if (paths.length === 0 || ![...plan.dependenciesOf(resource.block)].every(isAtRest)) return [];
  const isAllInView = paths.every((path) => plan.configuration.trace(resource.block, path)?.isPartial === false);
  return [
    {
      resource,
      severity: isAllInView ? "warning" : "note",
      message: `It is replaced only because ${list(paths)} is computed during the apply. ${REGARDLESS}`,
      fix: "If it calls timestamp(), uuid() or bcrypt(), every apply does this. Use a value that is known at plan time.",
    },
  ];
}
