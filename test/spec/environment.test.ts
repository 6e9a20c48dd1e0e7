import { execFileSync } from "node:child_process";
import { expect, test } from "@jest/globals";
import { environment } from "../../src/spec/fields";

const bash = (...args: string[]) =>
  execFileSync("/bin/bash", args, { env: {}, encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] });

test("every name that bash knows of is refused, or reaches a script with the user's value", () => {
  const allowed = bash("-c", "f() { true | compgen -v; }; f")
    .trim()
    .split("\n")
    .filter((name) => environment.safeParse({ [name]: "1000" }).success);
  // As the agent does it: one shell exports the file's values, and another runs the script.
  const seen = (name: string) => bash("-a", "-c", `${name}='1000'; exec /bin/bash -c 'printf %s "$${name}"'`);

  expect(allowed).toEqual(expect.arrayContaining(["PATH", "HOSTNAME", "TERM"]));
  expect(allowed.filter((name) => seen(name) !== "1000")).toEqual([]);
});
