// CDKTF hides values that only Terraform knows in marked strings, map keys and huge negative numbers.
// Knowing the marks here lets validation step around them without loading CDKTF.
const TOKEN_MARK = /[$#&]\{TfToken\[/;
const TOKEN_NUMBERS_BELOW = -1e280;

export function isToken(value: unknown): boolean {
  if (typeof value === "string") return TOKEN_MARK.test(value);
  return typeof value === "number" && value < TOKEN_NUMBERS_BELOW && Number.isFinite(value);
}

/** Whether even the keys of this map are unknown until Terraform runs. */
export function isTokenMap(map: object): boolean {
  return Object.keys(map).some(isToken);
}
