import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { check, type CommandOptions } from "../../../src/check/command";

/** A temporary folder for the tests of one file, and the command run in this process on files in it. */
export function useCommand() {
  const dir = mkdtempSync(join(tmpdir(), "berth-check-test-"));
  afterAll(() => rmSync(dir, { recursive: true, force: true }));

  const file = (name: string, content: unknown): string => {
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(dir, name), isRaw ? content : JSON.stringify(content));
    return join(dir, name);
  };
  const run = (plan: unknown, options: Partial<CommandOptions> = {}) =>
    check(file("plan.json", plan), { format: "json", failOn: "error", ...options });
  return { dir, file, run };
}
