import { expect, test } from "@jest/globals";
import { generateModule } from "../../src";
import { patched } from "../forecast/changes";
import { INSTANCE_MODE, onShift, PAIR, SINGLE } from "./shift";

// Each command names what replaces a server, and what reloads.

const shift = onShift();

const fixed = (content: string) => ({ files: { "/etc/app/main.cfg": { content } } });
const live = (content: string) => ({
  files: { "/etc/app/allow.list": { content, onChange: "reload" } },
  reload: "true",
});

test.each([
  ["the loader", {}],
  ["user data alone", INSTANCE_MODE],
])("a replacement is told by its keys and files, with %s", async (_, layout) => {
  const operator = await shift.deploy([SINGLE, layout, fixed("one"), { stop: "A='1\nstart=2'" }]);
  const changed = patched(operator.spec, [fixed("two"), { stop: "A='1\nstart=3'", environment: { NEW: "1" } }]);
  const { causes } = generateModule(changed, { out: operator.tf.path("group") });

  expect(causes.toSorted()).toEqual(["environment", "file /etc/app/main.cfg", "stop"]);
  for (const { output } of [await operator.roll("--dry-run"), await operator.berth("status", "--dir", ".")]) {
    expect(/a change of ([^\n]*?)\.?\n/.exec(output)?.[1]!.split(", ").sort()).toEqual([
      "environment",
      "file main.cfg",
      "stop",
    ]);
  }
});

test("a change in place is told by its path, and a roll makes it without a new instance", async () => {
  const operator = await shift.deploy([SINGLE, live("one")]);
  const { replaced, inPlace } = generateModule(patched(operator.spec, live("two")), { out: operator.tf.path("group") });
  expect([replaced, inPlace]).toEqual([[], ["reload for /etc/app/allow.list"]]);
  expect((await operator.berth("status", "--dir", ".")).output).toContain("in place: reload for /etc/app/allow.list.");

  const { result, launched } = await operator.observe(() => operator.roll());
  expect([result.code, launched]).toEqual([0, []]);
  expect(result.output).toContain("In place, on each server in turn:\n  reload for /etc/app/allow.list\n");
  expect(operator.guestOf("a").files.get("/etc/app/allow.list")).toBe("two");
});

test("a roll of a destroy-first group with a new file too leaves the gate until every server is replaced", async () => {
  const operator = await shift.deploy([PAIR, INSTANCE_MODE, live("one")]);
  operator.edit(live("two"));
  operator.use("v2");
  const { result, launched, mostDown } = await operator.observe(() => operator.roll());

  expect([result.code, launched, mostDown, (await operator.plan()).code]).toEqual([0, ["a", "b"], 1, 0]);
  expect(operator.guestOf("b").files.get("/etc/app/allow.list")).toBe("two");
});

test("a roll of one server says that it leaves a change in place undone", async () => {
  const operator = await shift.deploy([SINGLE, live("one")]);
  operator.edit(live("two"));

  expect((await operator.roll("--server", "a")).output).toContain(
    "without --server:\n  reload for /etc/app/allow.list",
  );
});
