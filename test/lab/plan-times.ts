import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

/**
 * Berth tells one plan from the next by plantimestamp(), which counts whole seconds. Only in the lab can a plan, its
 * apply and the next plan fit into one. This writes a command of Terraform's name that makes no plan in a second that
 * the state has on record, and returns its path.
 */
export function withDistinctPlanTimes(terraform: string, folder: string): string {
  const command = join(folder, basename(terraform));
  const script = `#!/bin/sh
case $1 in plan | apply | destroy)
  while grep -qs "$(date -u '+"%FT%TZ"')" ./*.tfstate; do sleep 0.05; done
esac
exec '${terraform}' "$@"
`;
  mkdirSync(folder, { recursive: true });
  writeFileSync(command, script, { mode: 0o755 });
  return command;
}
