// Fixes for resources in a module that the user calls and does not edit.
import { checkPlan } from "../../src/check";
import type { Params } from "../lab";
import { asModules } from "./support/enlarge";
import { recordingOf } from "./support/recordings";
import { RULE_IDS, runsOfRule } from "./support/runs";
import { sample } from "./support/samples";
import { deleted, sketch } from "./support/sketch";

/** The whole of a recorded plan, as the inside of `module.copy0of` from a registry. */
function packaged(plan: Params): Params {
  const moved = asModules([plan], 1);
  moved.configuration.root_module.module_calls.copy0of.source = "example/thing/aws";
  return moved;
}

const fixOf = (plan: Params, rule: string): string => checkPlan(plan).find((it) => it.rule === rule)!.fix;

/** What only the module's authors can write. */
const EDITS =
  /create_before_destroy = |(Remove|remove) create_before|prevent_destroy|ignore_changes =|in ignore_changes and|replace_triggered_by|depends_on = |time_sleep|switch to for_each|restore the block|= aws_|from aws_/;

test.each(RULE_IDS)("%s advises no edit inside a registry module", (rule) => {
  const plans = runsOfRule(rule).map((run) => recordingOf(run).plan);
  const fixes = plans.filter((it) => it.resource_changes.length > 0).flatMap((it) => checkPlan(packaged(it)));
  expect(fixes.map(({ fix }) => fix).filter((fix) => EDITS.test(fix))).toEqual([]);
});

test("an argument is set through the input that feeds it", () => {
  const plan = packaged(sample("deletion-protected").plan);
  const { resources } = plan.configuration.root_module.module_calls.copy0of.module;
  const { expressions } = resources.find(({ type }: Params) => type === "aws_lb");
  const fedBy = (input?: string): string => {
    expressions.enable_deletion_protection = input && { references: [input] };
    return fixOf(JSON.parse(JSON.stringify(plan)), "deletion-protected");
  };
  expect(fedBy("var.enable_deletion_protection")).toContain(
    "set enable_deletion_protection = false on module.copy0of,",
  );
  expect(fedBy("var.protect")).toContain("through the input protect of module.copy0of");
  expect(fedBy()).toContain("change its enable_deletion_protection in AWS");
});

test("what a caller cannot order or replace in the code is done from the command line", () => {
  expect(fixOf(packaged(sample("steps-unordered").plan), "steps-unordered")).toContain(
    "\nterraform apply -target 'module.copy0of.aws_instance.app'",
  );
  expect(fixOf(packaged(sample("gateway-order").plan), "gateway-order")).toContain(
    "\nterraform plan -replace 'module.copy0of.aws_internet_gateway.main'",
  );
});

test("a moved block is offered only where Terraform accepts it", () => {
  const offers = RULE_IDS.flatMap(runsOfRule).flatMap((run) => {
    const { plan } = recordingOf(run);
    const actionsOf = (address = "") =>
      plan.resource_changes.find((it: Params) => `${it.address}.`.startsWith(`${address}.`)).change.actions;
    const moves = checkPlan(plan).flatMap(({ fix }) => [...fix.matchAll(/from = (.*)\n {2}to {3}= (.*)/g)]);
    return moves.map(([, from, to]) => `${actionsOf(from)} ${actionsOf(to)}`);
  });
  expect(new Set(offers)).toEqual(new Set(["delete create"]));
  expect(fixOf(sample("name-taken", "swap priorities").plan, "name-taken")).not.toContain("moved");
});

test("a caller who cannot name a final snapshot is not sent to AWS for a setting that only Terraform has", () => {
  const database = deleted("aws_db_instance.db", { identifier: "db", skip_final_snapshot: false });
  const resources = [{ address: database.address, mode: "managed", type: database.type, name: "db" }];
  const plan = { ...sketch(database), configuration: { root_module: { resources } } };
  expect(fixOf(packaged(plan), "deletion-protected")).toContain(
    "delete it in AWS with a final snapshot, and plan again.",
  );
});
