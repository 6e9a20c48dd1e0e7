import { expect, test } from "@jest/globals";
import { renderModule, type Spec } from "../../src";

const generate = (scripts: Partial<Spec>) => () =>
  renderModule({ name: "g", instanceType: "t3.small", servers: ["a"], ...scripts });

test.each<[Partial<Spec>, string]>([
  [{ start: "if true; then\n  serve\n" }, "start: Bash cannot read this script, at line 2: expected 'fi'"],
  [{ stop: "#!/usr/bin/env bash\necho it's over\n" }, "stop: Bash cannot read this script, at line 2: unterminated"],
  [{ healthCheck: { command: "true &&" } }, "healthCheck: Bash cannot read this script, at line 1"],
])("%j is refused", (scripts, message) => {
  expect(generate(scripts)).toThrow(message);
});

test.each([
  ["another language", "#!/usr/bin/python3\nprint('it')\n"],
  ["data after an exit", "tail -n 1 $0\nexit 0\n)('\n"],
  ["a quote in a here-document", "cat <<EOF\nit's\nEOF\n"],
])("a script with %s is let through", (_, start) => {
  expect(generate({ start })().get("scripts/start")).toBe(start);
});
