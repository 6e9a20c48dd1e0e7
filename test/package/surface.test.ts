import { expect, test } from "@jest/globals";
import * as library from "../../src";
import { createProgram } from "../../src/cli/program";
import { specSchema } from "../../src/spec";
import { EVERY_FEATURE } from "../support/every-feature";
import { synthesize } from "../support/stack";

// These snapshots are promises. A line may be added. One that goes or changes breaks a user, and a changed address
// replaces a server unless it ships with a moved block: see docs/compatibility.md.

test("exports", () => expect(Object.keys(library).sort()).toMatchSnapshot());

test("spec keys", () => expect(Object.keys(specSchema.shape).sort()).toMatchSnapshot());

test("commands and flags", () => {
  const commands = createProgram().commands.map((it) =>
    [it.name(), it.usage(), ...it.options.map(({ flags }) => flags)].join(" | "),
  );
  expect(commands.sort()).toMatchSnapshot();
});

test.each(Object.entries(EVERY_FEATURE))("variables, outputs and addresses of the %s module", (_, spec) => {
  const text = [...library.renderModule(spec)]
    .flatMap(([path, content]) => (/^[^/]+\.tf$/.test(path) ? [content] : []))
    .join("");
  const blocks = [...text.matchAll(/^(variable|output|resource) (.*) \{(?:\n {2}(count|for_each) )?/gm)];
  const lines = blocks.map(([, kind, labels, keyed]) =>
    `${kind} ${labels!.replaceAll('"', "").replace(" ", ".")} ${keyed ?? ""}`.trim(),
  );
  expect(lines.sort().join("\n")).toMatchSnapshot();
});

test("addresses in a stack", () => {
  const { resource } = synthesize((stack) => {
    const network = new library.Network(stack, "net", { cidr: "10.0.0.0/16", subnets: { a: { zone: "a", index: 0 } } });
    const props = { name: "g", instanceType: "t3.small", amiId: "ami-1", servers: ["a"], subnetIds: network.subnetIds };
    new library.ServerGroup(stack, "my-group", props);
  });
  const addresses = Object.entries<object>(resource).flatMap(([type, labels]) =>
    Object.keys(labels).map((label) => `${type}.${label}`),
  );
  expect(addresses.sort().join("\n")).toMatchSnapshot();
});

test.each(Object.entries(EVERY_FEATURE))("the %s module requires no other variable than the three", (_, spec) => {
  const blocks = library
    .renderModule(spec)
    .get("variables.tf")!
    .split(/^variable /m)
    .slice(1);
  const required = blocks.filter((block) => !/^ {2}default +=/m.test(block)).map((block) => block.split('"')[1]);
  expect(["ami_id", "subnet_ids", "target_group_arns"]).toEqual(expect.arrayContaining(required));
});
