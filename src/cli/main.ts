#!/usr/bin/env node
import { CommanderError } from "commander";
import { UserError } from "../errors";
import { createProgram } from "./program";

const COULD_NOT_RUN = 2;

function exitCodeFor(error: unknown): number {
  // Commander has already printed its own message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : COULD_NOT_RUN;
  if (error instanceof UserError) console.error(error.message);
  else console.error("Berth failed unexpectedly. Please report this:", error);
  return COULD_NOT_RUN;
}

// A reader such as `head` may close the pipe early. The command still finishes, and its exit code still counts.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

createProgram()
  .parseAsync()
  .catch((error: unknown) => {
    process.exitCode = exitCodeFor(error);
  });
