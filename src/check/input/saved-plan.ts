import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { messageOf, UserError } from "../../errors";
import { findTerraform } from "../../terraform/root";
import { plain } from "../wording";
import { readStream } from "./bytes";

/** The JSON form of a saved plan. Only Terraform can produce it, with the providers that `init` left in `dir`. */
export async function showSavedPlan(plan: Buffer, source: string, dir: string, wanted?: string): Promise<Buffer> {
  const program = findTerraform({ dir, varFiles: [], synthesized: false }, wanted);
  const name = path.basename(program);
  // The plan may have come down a pipe. It holds secrets in the clear, and only the user can read this folder.
  const folder = mkdtempSync(path.join(tmpdir(), "berth-check-"));
  const file = path.join(folder, "tfplan");
  try {
    writeFileSync(file, plan);
    const child = spawn(program, ["show", "-json", "-no-color", file], { cwd: dir, stdio: ["ignore", "pipe", "pipe"] });
    const [json, errors, [code]] = await Promise.all([
      readStream(child.stdout, `The JSON form of ${source}`),
      text(child.stderr),
      once(child, "close").catch((error: unknown) => {
        throw new UserError(`Could not run ${program}: ${messageOf(error)}`);
      }),
    ]);
    if (code === 0) return json;
    throw new UserError(
      `${source} is a saved plan, and \`${name} show\` could not read it in ${dir}. It needs the version that made ` +
        `the plan, and the folder in which \`${name} init\` ran: pass them as --terraform and --dir.\n\n` +
        errors.trim().split(/\r?\n/).map(plain).join("\n"),
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
