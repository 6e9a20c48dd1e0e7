/** A fault that the user can fix. The command prints its message, without a stack trace, and exits with 2. */
export class UserError extends Error {
  override readonly name: string = "UserError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
