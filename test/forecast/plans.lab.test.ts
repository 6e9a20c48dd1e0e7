import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { cpSync } from "node:fs";
import { generateModule, type GenerateResult } from "../../src";
import { chunks } from "../../src/aws";
import { Lab, type Network, type Params, standInAgent, type Workspace } from "../lab";
import { variants } from "../support/thorough";
import { type Change, changesOf, type Layout, LAYOUTS, patched, startsOf, type Surroundings } from "./changes";
import { createSurroundings, MADE_UP } from "./surroundings";

// A few groups are deployed. Each change gets a module call with a copy of one group's state, so that one plan
// answers for many of them.

/** The time of a plan grows with the square of its size. */
const CHANGES_A_PLAN = 15;

let lab: Lab;
let net: Network;

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent() });
  net = await lab.network({ ipv6: true });
});
afterAll(() => lab.stop());

const callsOf = (names: string[]) => names.map((name) => `module "${name}" {\n  source = "./${name}"\n}\n`).join("");
const changesIn = (layout: Layout, has: Surroundings) =>
  changesOf(has).filter(({ layouts }) => layouts.includes(layout));

interface Outcome {
  forecast: GenerateResult;
  planned: Params[];
}

async function tryChanges(layout: Layout, has: Surroundings): Promise<Outcome[]> {
  const changes = changesIn(layout, has);
  const starts = startsOf(layout, has);
  const deployed = [...new Set(changes.map(({ from }) => from))];
  const before = lab.workspace({ "main.tf": callsOf(deployed) });
  for (const name of deployed) generateModule(starts[name], { out: before.path(name) });
  await before.apply({ timeoutMs: 300_000 });
  await before.apply({ timeoutMs: 300_000, args: ["-refresh-only"] });

  const outcomes: Outcome[] = [];
  for (const some of chunks(changes, CHANGES_A_PLAN)) outcomes.push(...(await planChanges(some, starts, before)));
  return outcomes;
}

async function planChanges(
  changes: Change[],
  starts: ReturnType<typeof startsOf>,
  before: Workspace,
): Promise<Outcome[]> {
  const state = await before.state();
  const copies = changes.flatMap(({ from }, index) => {
    const own = state.resources.filter(({ module }: Params) => module === `module.${from}`);
    return JSON.parse(JSON.stringify(own).replaceAll(`"module.${from}`, `"module.change_${index}`));
  });
  const after = lab.workspace({
    "main.tf": callsOf(changes.map((_, index) => `change_${index}`)),
    "terraform.tfstate": JSON.stringify({ ...state, resources: copies, check_results: null }),
  });
  const forecasts = changes.map(({ from, patch }, index) => {
    const out = after.path(`change_${index}`);
    cpSync(before.path(from), out, { recursive: true });
    return generateModule(patched(starts[from], patch), { out, allowDestroy: true });
  });
  const { json } = await after.plan({ timeoutMs: 600_000, args: ["-refresh=false"] });
  return forecasts.map((forecast, index) => ({
    forecast,
    planned: json.resource_changes.filter((it: Params) => it.module_address === `module.change_${index}`),
  }));
}

const isReplaced = ({ change }: Params): boolean => change.actions.length === 2;
const isDeleted = ({ change }: Params): boolean => change.actions.includes("delete");

/** What a plan does, in the forecast's words. */
function effectsOf(planned: Params[]) {
  const ofType = (...types: string[]) => planned.filter(({ type }) => types.includes(type));
  const isResized = ({ change: { before, after } }: Params) =>
    before && after && before.instance_type !== after.instance_type;
  const named = (kind: string, tag: string, resources: Params[]) =>
    resources.map(({ change: { before } }) => `server ${before.tags["berth:server"]}: ${kind} ${before.tags[tag]}`);
  const interfaces = ofType("aws_network_interface").filter(isDeleted);
  return {
    replaced: ofType("aws_instance", "aws_autoscaling_group")
      .filter((it) => isReplaced(it) || isResized(it))
      .map(({ name }) => name),
    replacedInterfaces: named("interface", "berth:interface", interfaces.filter(isReplaced)),
    destroyed: [
      ...named(
        "interface",
        "berth:interface",
        interfaces.filter((it) => !isReplaced(it)),
      ),
      ...named("Elastic IP of", "berth:interface", ofType("aws_eip").filter(isDeleted)),
      ...named("volume", "berth:volume", ofType("aws_ebs_volume").filter(isDeleted)),
    ],
  };
}

function expectedOf({ replaces, both, replacedInterfaces = [], destroyed = [] }: Change, layout: Layout) {
  const servers = both ? ["a", "b"] : ["a"];
  return { replaced: replaces.includes(layout) ? servers : [], replacedInterfaces, destroyed };
}

/** A launch template without what may wait for the next launch. The provider writes "unset" in several ways. */
function launchSettingsOf(template: Params): unknown {
  const deferred = ["tags", "tags_all", "tag_specifications", "security_groups", "latest_version"];
  const isUnset = (value: unknown) => !value || (Array.isArray(value) && value.length === 0);
  return JSON.parse(
    JSON.stringify(template, (key, value) => (deferred.includes(key) || isUnset(value) ? undefined : value)),
  );
}

describe.each(variants<Layout>(["autoscaling"], ["instance", "pinned"]))("%s", (layout) => {
  let outcomes: Outcome[];
  beforeAll(async () => {
    outcomes = await tryChanges(layout, await createSurroundings(lab, net, LAYOUTS.indexOf(layout)));
  });

  test.each(changesIn(layout, MADE_UP).map((change, index) => ({ ...change, index })))("$title", (change) => {
    const { forecast, planned } = outcomes[change.index]!;
    const expected = expectedOf(change, layout);
    expect({ plan: effectsOf(planned), forecast }).toMatchObject({ plan: expected, forecast: expected });
    expect(forecast.awaitingTurn).toEqual(change.awaitingTurn ?? []);

    const replacedNames = (type: string) =>
      planned.filter((it) => it.type === type && isReplaced(it)).map(({ name }) => name);
    // The wait for eth0 comes with every new instance, and with nothing else.
    expect(replacedNames("time_sleep").filter((name) => name.endsWith("_release"))).toEqual(
      replacedNames("aws_instance").map((name) => `${name}_release`),
    );
    // berth status would call a server stale whose template changed in more.
    const stale = [...expected.replaced, ...forecast.awaitingTurn];
    for (const {
      type,
      name,
      change: { before, after },
    } of planned) {
      if (type !== "aws_launch_template" || !before || !after || stale.includes(name)) continue;
      expect(launchSettingsOf(after)).toEqual(launchSettingsOf(before));
    }
  });
});
