import { runInNewContext } from "node:vm";
import { describe, expect, test } from "@jest/globals";
import { App, TerraformStack } from "cdktf";
import fc from "fast-check";
import { renderModule, ServerGroup, SpecError, UserError } from "../../src";
import { Builder } from "../../src/constructs/core/builder";
import { TerraformData } from "../../src/constructs/core/helper-resources";
import { StackHost } from "../../src/constructs/stack/host";
import { ModuleHost } from "../../src/generate/module-host";
import { readMarker } from "../../src/protocol";
import { synthesize } from "../support/stack";
import { IS_THOROUGH } from "../support/thorough";
import { MUST_WORK, type Names, names, ownersOf, SEED, specOf } from "./awkward";

interface Declared {
  /** Resources as `type.label`, and `data.type.label` and `local.name`. */
  addresses: string[];
  source: string;
  marker: string;
}

function inModule(names: Names): Declared {
  const files = [...renderModule(specOf(names))].filter(([path]) => path.endsWith(".tf"));
  // Terraform merges such a file into the others, and fails if it declares anything new.
  expect(files.map(([path]) => path).filter((path) => /(^|_)override\.tf$/.test(path))).toEqual([]);
  const source = files.map(([, text]) => text).join("");
  const blocks = [...source.matchAll(/^(resource|data) "(.+)" "(.+)" \{/gm)];
  const locals = [...source.matchAll(/^locals \{\n[^]*?\n\}/gm)].flatMap(([it]) => it.match(/(?<=^ {2})\w+(?= +=)/gm)!);
  return {
    addresses: [
      ...blocks.map(([, kind, type, label]) => `${kind === "data" ? "data." : ""}${type}.${label}`),
      ...locals.map((name) => `local.${name}`),
    ],
    source,
    marker: /"terraform_data" "rollout" \{\n {2}input = ([^]*?\n {2}\})/.exec(source)![1]!,
  };
}

function inStack(names: Names): Declared {
  const json = synthesize((stack) => new ServerGroup(stack, "x", specOf(names)));
  const labels = (byType: Record<string, object> = {}, kind = "") =>
    Object.entries(byType).flatMap(([type, all]) => Object.keys(all).map((it) => `${kind}${type}.${it.slice(2)}`));
  return {
    addresses: [...labels(json.resource), ...labels(json.data, "data."), ...labels({ local: json.locals })],
    source: JSON.stringify([json.resource, json.data, json.locals]).replaceAll("local.x_", "local."),
    marker: json.resource.terraform_data.x_rollout.input.slice(2, -1),
  };
}

/** The marker is plain enough to be read as JavaScript. */
function evaluate(hcl: string): unknown {
  const source = hcl.replaceAll(" = ", ": ").replace(/([^[{,])$/gm, "$1,");
  return runInNewContext(`[${source.replaceAll(/(?<=: )var\./g, "vars.")}][0]`, { vars: { name: "any" } });
}

function expectSound({ addresses, source, marker }: Declared, names: Names): void {
  expect(addresses.filter((address, index) => addresses.indexOf(address) !== index)).toEqual([]);
  expect(source.match(/(?<![\w."-])local\.\w+/g)?.filter((it) => !addresses.includes(it))).toEqual([]);
  expect(source).not.toMatch(/\[native code\]|\[object |undefined/);

  const listed = [...readMarker(evaluate(marker))!.owners!];
  const resources = addresses.filter((address) => !/^(data|local)\.|^terraform_data\.rollout$/.test(address));
  expect(listed.map(([address]) => address).sort()).toEqual(resources.sort());
  expect(new Map(listed.filter(([, server]) => server !== undefined))).toEqual(ownersOf(names));
}

describe.each([
  ["a module", inModule],
  ["a stack", inStack],
])("in %s", (_, declare) => {
  test.each(Object.entries(MUST_WORK))("%s is sound", (_, names) => expectSound(declare(names), names));

  test("awkward names are refused by their key, or declare everything once and for the right server", () => {
    const RUNS = Number(process.env.BERTH_RUNS ?? (IS_THOROUGH ? 100 : 30));
    let refused = 0;
    const property = fc.property(names, (names) => {
      try {
        expectSound(declare(names), names);
      } catch (error) {
        if (!(error instanceof SpecError)) throw error;
        expect(error.message).toMatch(
          /\b(name|servers|retired|interfaces|volumes|targets|dns|routes)\S*: .*(Use|[rR]ename)/,
        );
        refused++;
      }
    });
    fc.assert(property, { seed: SEED, numRuns: RUNS });
    expect(refused).toBeLessThan(RUNS / 3);
  }, 300_000);
});

test("an existing interface and an existing volume whose tags would share a label are refused", () => {
  const names: Names = { ...MUST_WORK["a group named sg"]!, interfaces: ["d-volume"], volumes: ["d"], adopted: ["a"] };
  expect(() => inModule(names)).toThrow(/^servers.a.volumes.d: This and servers.a.interfaces.d-volume both get/);
  expectSound(inModule({ ...names, adopted: [] }), { ...names, adopted: [] });
});

test.each(["proxy", "SG-proxy", "sgx", "a-sg-b"])("the security group of %s is named after it as it is", (group) => {
  const { resource } = synthesize(
    (it) => new ServerGroup(it, "x", specOf({ group, mode: "instance", servers: ["a"] })),
  );
  expect(resource.aws_security_group.x_this.name_prefix).toBe(`${group}-`);
});

describe.each([
  ["a module", () => new ModuleHost()],
  ["a stack", () => new StackHost(new ServerGroup(stackOf(), "x", specOf(MUST_WORK["a group named sg"]!)))],
])("%s refuses a second", (_, hostOf) => {
  test.each<[string, (build: Builder) => unknown]>([
    ["local", (build) => build.local("twice", "value")],
    ["terraform_data", (build) => build.add(TerraformData, "twice", {})],
  ])("%s with one name", (kind, add) => {
    const build = new Builder(hostOf());
    add(build);
    expect(() => add(build.in("other.tf"))).toThrow(UserError);
    expect(() => add(build)).toThrow(new RegExp(`${kind}\\.(x_)?twice`));
  });
});

test("two groups of a stack whose locals run together are refused, though their resources do not", () => {
  const stack = stackOf();
  new ServerGroup(stack, "proxy", specOf({ group: "proxy", mode: "autoscaling", servers: ["eu-a"] }));
  const other: Names = { group: "proxy-eu", mode: "instance", servers: ["a"], interfaces: ["eth"] };
  const spec = { ...specOf(other), alarm: undefined, vpcId: "vpc-1" };
  expect(() => new ServerGroup(stack, "proxy-eu", spec)).toThrow(
    /^test\/proxy and test\/proxy-eu both define local\.proxy_eu_a_\w+\. Give one another id\.$/,
  );
});

function stackOf(): TerraformStack {
  return new TerraformStack(new App({ outdir: __dirname }), "test");
}
