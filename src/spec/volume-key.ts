import { isToken } from "../tokens";
import type { Volume } from "./group";

/** The key that AWS will show for a new volume, if the spec tells. AWS resolves an alias, and a token may be one. */
export function fixedKeyOf({ kmsKeyArn }: Volume): string | undefined {
  return kmsKeyArn?.includes(":alias/") || isToken(kmsKeyArn) ? undefined : kmsKeyArn;
}
