/** The command stopped, and said why. Nothing is left half-done that running it again would not pick up. */
export class Halt extends Error {
  override readonly name = "Halt";
}
