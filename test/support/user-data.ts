import { scratch, succeed } from ".";
import { scriptsOf } from "../lab/guest/user-data";

/** The files that user data carries, as bash reads them. Only the settings are run, which end where the agent starts. */
export async function filesIn(userData: Buffer): Promise<Record<string, string>> {
  const script = [...scriptsOf(userData).values()].join("");
  const agentStart = script.lastIndexOf("\nset -Eeuo pipefail\n");
  if (agentStart < 0) throw new Error("Cannot tell where the agent starts.");
  const settings = `${script.slice(0, agentStart)}\nprintf '%s\\n' "\${FILES[@]}"`;
  const entries = (await succeed("bash", ["settings"], scratch({ settings }))).split("\n").filter(Boolean);
  return Object.fromEntries(
    entries
      .map((entry) => entry.split(" "))
      .map(([name, content]) => [name, Buffer.from(content!, "base64").toString()]),
  );
}
