import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pythonOf } from "../../scripts/tools";
import { serve } from "./process";

/** A process that has loaded moto, and forks a server for each connection to its socket. */
export interface Nursery {
  socket: string;
  stop(): Promise<void>;
}

export async function startNursery(motoServer: string): Promise<Nursery> {
  const folder = mkdtempSync(join(tmpdir(), "berth-moto-"));
  const env = {
    PATH: process.env.PATH,
    AWS_EC2_METADATA_DISABLED: "true",
    MOTO_EC2_LOAD_DEFAULT_AMIS: "false",
    MOTO_IAM_LOAD_MANAGED_POLICIES: "true",
  };
  const args = [join(__dirname, "moto-nursery.py"), join(folder, "socket")];
  const [nursery, socket] = await serve(pythonOf(motoServer), args, env, /Listening on (.*)\n/);
  return {
    socket,
    async stop() {
      nursery.kill();
      await nursery.done;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
