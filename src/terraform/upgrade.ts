import { UserError } from "../errors";
import { UPGRADE_STEP } from "../protocol";

/** What every command says of the groups, by name, that are too old for it. */
export function upgradeStepFor(groups: readonly string[]): string {
  return `Berth 0.1.0 deployed some or all of ${[...new Set(groups)].join(", ")}, which this release cannot work with. ${UPGRADE_STEP}`;
}

/** Its message is the upgrade step. */
export class OutdatedError extends UserError {
  override readonly name = "OutdatedError";

  constructor(readonly groups: readonly string[]) {
    super(upgradeStepFor(groups));
  }
}
