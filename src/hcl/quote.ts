import { STRING_TOKEN } from "../tokens";

const SHORT_ESCAPES: Partial<Record<string, string>> = {
  "\\": "\\\\",
  '"': '\\"',
  "\n": "\\n",
  "\r": "\\r",
  "\t": "\\t",
};

/** Text as it must stand between the quotes of an HCL string. CDKTF's tokens stay, and become interpolations. */
export function escape(text: string, beforeInterpolation = false): string {
  const parts = text.split(STRING_TOKEN);
  const isLast = (index: number): boolean => index === parts.length - 1;
  return parts
    .map((part, index) => (index % 2 ? part : escapePlain(part, beforeInterpolation || !isLast(index))))
    .join("");
}

export function quote(text: string): string {
  return `"${escape(text)}"`;
}

function escapePlain(text: string, beforeInterpolation: boolean): string {
  const escaped = text
    .replace(/[\\"\p{Cc}\u2028\u2029\ufeff]/gu, (character) => SHORT_ESCAPES[character] ?? byCode(character))
    // HCL's own escape, doubling, is only dependable for a mark that stands alone.
    .replace(/[$%]+(?=\{)/g, (marks) => (marks.length === 1 ? marks + marks : byCode(marks)));
  return beforeInterpolation ? escaped.replace(/[$%]+$/, byCode) : escaped;
}

function byCode(characters: string): string {
  return [...characters].map((character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
}
