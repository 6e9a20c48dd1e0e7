import type { Command } from "commander";

export const repeatable = (value: string, previous: readonly string[] = []): string[] => [...previous, value];

/** The flags of the commands that operate a running group. */
export function withOperatingOptions(command: Command): Command {
  command
    .optionsGroup("Terraform:")
    .option("--dir <folder>", "the root module, Terragrunt unit or CDKTF project")
    .option("--stack <name>", "the CDKTF stack, if there are several")
    .option("--skip-synth", "use the CDKTF stack as it was last synthesized")
    .option("--var <name=value>", "set a variable (repeatable)", repeatable)
    .option("--var-file <file>", "read variables from a file (repeatable)", repeatable)
    .option("--backend-config <setting>", "a key=value or a file, for init (repeatable)", repeatable)
    .option("--lock-timeout <duration>", "how long to wait for the state lock (default: 30m)")
    .option("--terraform <program>", "terraform, tofu, terragrunt or a path (default: the one in use)");
  return withAwsOptions(command, "(default: the plan's, else the environment's)");
}

export function withAwsOptions(command: Command, regionHelp = "(default: the environment's)"): Command {
  return command
    .optionsGroup("AWS:")
    .option("--region <region>", regionHelp)
    .option("--profile <profile>", "(default: the standard credential chain)");
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const SAVING = "\nInterrupted. Waiting for Terraform to save its state; interrupt again to leave it to that.";

/** Runs a command that answers yes or no. A signal makes it wind down, so that Terraform can save its state. */
export async function answer(command: (signal: AbortSignal) => Promise<boolean>, farewell = SAVING): Promise<void> {
  const controller = new AbortController();
  const interrupt = (): void => {
    console.error(farewell);
    for (const signal of SIGNALS) process.off(signal, interrupt);
    controller.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    if (!(await command(controller.signal))) process.exitCode = 1;
  } catch (error) {
    if (!controller.signal.aborted) throw error;
    console.error("Stopped. Run the command again to resume.");
    process.exitCode = 1;
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}
