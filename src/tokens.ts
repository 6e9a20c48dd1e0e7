// CDKTF hides values that only Terraform knows in marked strings, map keys and huge negative numbers.
// Knowing the marks here lets validation and quoting step around them without loading CDKTF.
const TOKEN_MARK = /[$#&]\{TfToken\[/;
const NUMBER_IN_TEXT = /-\d\.\d{10,16}e\+289/;
const TOKEN_MAP_VALUE = "String Map Token Value";
const TOKEN_NUMBERS_BELOW = -1e280;

/** Splitting on this leaves text at the even positions and tokens at the odd ones. */
export const STRING_TOKEN = /(\$\{TfToken\[[^\]]+\]\})/;

export function isToken(value: unknown): boolean {
  if (typeof value === "string")
    return TOKEN_MARK.test(value) || NUMBER_IN_TEXT.test(value) || value === TOKEN_MAP_VALUE;
  return typeof value === "number" && value < TOKEN_NUMBERS_BELOW && Number.isFinite(value);
}

/** Whether even the keys of this map are unknown until Terraform runs. */
export function isTokenMap(map: object): boolean {
  return Object.keys(map).some((key) => key.startsWith("&{TfToken["));
}

/** Whether even the length of this list is unknown until Terraform runs. */
export function isTokenList(list: readonly unknown[]): boolean {
  return list.some((item) => typeof item === "string" && item.startsWith("#{TfToken["));
}
