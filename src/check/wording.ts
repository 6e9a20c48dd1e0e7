const MOST_LISTED = 4;

/** "a, b and c", cut short where a sentence would drown in addresses. */
export function list(items: readonly { toString(): string }[], conjunction = "and"): string {
  const names = items.slice(0, MOST_LISTED).map(String);
  if (items.length > MOST_LISTED) names.push(`${items.length - MOST_LISTED} more`);
  const last = names.pop() ?? "";
  return names.length > 0 ? `${names.join(", ")} ${conjunction} ${last}` : last;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** The characters that could move the cursor, start a line or reorder text. */
export const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Spells out what is unprintable, with the escapes of HCL. */
export function plain(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16);
    return code.length > 4 ? `\\U${code.padStart(8, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}
