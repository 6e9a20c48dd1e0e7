import { useCommand } from "./support/berth-check";
import { replaced, sample } from "./support/samples";

const { file, run } = useCommand();
const plan = replaced(sample("identity-destroyed").plan, '["b"]', '["b 2"]');

const ignoredBy = async (...ignore: string[]): Promise<string[]> =>
  (JSON.parse((await run(plan, { ignore })).output).ignored ?? []).map(({ address }: { address: string }) => address);

test("an entry covers its address and the instances of it, for its rule alone", async () => {
  expect(await ignoredBy('identity-destroyed aws_eip.app["b 2"] released')).toEqual(['aws_eip.app["b 2"]']);
  expect(await ignoredBy("identity-destroyed aws_eip.app released")).toEqual(['aws_eip.app["b 2"]']);
  expect(await ignoredBy("identity-destroyed aws_eip.ap released")).toEqual([]);
  expect(await ignoredBy("group-outage aws_eip.app released")).toEqual([]);
});

test("an ignored error no longer fails, and is still shown with its reason", async () => {
  const ignore = ["interface-held module.server handed over by a script"];
  const { output, passed } = await run(sample("interface-held").plan, { ignore, format: "text" });
  expect(passed).toBe(true);
  expect(output).toContain("ignored: module.server.aws_instance.app [interface-held]: handed over by a script");
});

test("a file may have comments, empty lines and Windows line ends", async () => {
  const lines = ["\ufeff# Server b is gone", "", "identity-destroyed\taws_eip.app  no longer allow-listed", ""];
  const { output } = await run(plan, { ignoreFile: [file("ignores", lines.join("\r\n"))] });
  expect(JSON.parse(output).ignored).toMatchObject([{ reason: "no longer allow-listed" }]);
});

test("an entry needs a reason and a rule that exists", async () => {
  await expect(ignoredBy("identity-destroyed aws_eip.app")).rejects.toThrow("is not RULE ADDRESS REASON");
  await expect(ignoredBy("identity-destroyed aws_eip.app[b] lost its quotes")).rejects.toThrow("keeps its quotes");
  await expect(run(plan, { ignoreFile: [file("ignores", "\nidentity-destoyed aws_eip.app typo")] })).rejects.toThrow(
    /line 2: there is no rule "identity-destoyed". Did you mean identity-destroyed\?/,
  );
});

test.each([
  ["error", [false, true, true]],
  ["warning", [false, false, true]],
  ["note", [false, false, false]],
  ["never", [true, true, true]],
] as const)("--fail-on %s", async (failOn, passes) => {
  const passed = [];
  for (const rule of ["interface-held", "identity-destroyed", "target-not-drained"]) {
    passed.push((await run(sample(rule).plan, { failOn })).passed);
  }
  expect(passed).toEqual(passes);
});
