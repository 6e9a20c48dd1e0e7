import { chmodSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { afterEach, expect, jest, test } from "@jest/globals";
import { findProgram, run } from "../../src/terraform/process";
import { scratch } from "../support";

const { PATH } = process.env;
afterEach(() => void (process.env.PATH = PATH));

function folderWithProgram(): string {
  const folder = scratch({ terraform: "" });
  chmodSync(join(folder, "terraform"), 0o755);
  return folder;
}

test("the first program on PATH is found, past a folder and a plain file of its name", () => {
  const wanted = folderWithProgram();
  const decoys = [scratch({ "terraform/main.tf": "" }), scratch({ terraform: "" })];
  process.env.PATH = [...decoys, wanted, folderWithProgram()].join(delimiter);

  expect(findProgram("terraform")).toBe(join(wanted, "terraform"));
  expect(findProgram("tofu")).toBeUndefined();
});

test("what is found by a relative path is absolute, since it runs in another folder", () => {
  const folder = folderWithProgram();
  process.env.PATH = relative(".", folder);

  expect(findProgram("terraform")).toBe(join(folder, "terraform"));
  expect(findProgram(relative(".", join(folder, "terraform")))).toBe(join(folder, "terraform"));
  expect(findProgram("./terraform")).toBeUndefined();
});

test("a program gets the variables that name a proxy", async () => {
  const proxies = { HTTPS_PROXY: "http://127.0.0.1:1", http_proxy: "http://127.0.0.1:2", NO_PROXY: ".example.test" };
  const replaced = jest.replaceProperty(process, "env", { ...process.env, ...proxies });
  const { stdout } = await run(process.execPath, ["-p", "JSON.stringify(process.env)"], { cwd: "." });
  replaced.restore();
  expect(JSON.parse(stdout)).toMatchObject(proxies);
});
