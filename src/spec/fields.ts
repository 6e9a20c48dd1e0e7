import { isIPv4, isIPv6 } from "node:net";
import { z } from "zod";
import { RESERVED_TAG, RESERVED_TAGS_NOTE } from "../protocol";
import { isToken } from "../tokens";

/** A string that passes a test, or a token. `expected` completes the sentence "Use …". */
export function checked(test: (value: string) => boolean, expected: string): z.ZodString {
  return z.string().refine((value) => isToken(value) || test(value), `Use ${expected}.`);
}

export function matching(pattern: RegExp, expected: string): z.ZodString {
  return checked((value) => pattern.test(value), expected);
}

/** A whole number in a range, or a token. */
export function amount(min: number, max: number): z.ZodNumber {
  return z
    .number()
    .refine((value) => isToken(value) || (Number.isInteger(value) && value >= min && value <= max), range(min, max))
    .meta({ minimum: min, maximum: max });
}

/** A whole number that shapes the resources, so it cannot be a token. */
export function fixedAmount(min: number, max: number): z.ZodNumber {
  const message = range(min, max);
  return z.number().min(min, { message, abort: true }).max(max, { message, abort: true }).int(message);
}

function range(min: number, max: number): string {
  return `Use a whole number from ${min} to ${max}.`;
}

export function awsId(prefix: string): z.ZodString {
  return matching(new RegExp(`^${prefix}-[0-9A-Za-z]+$`), `an id such as ${prefix}-0123456789abcdef0`);
}

export const GROUP_NAME = /^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$/;
export const VARIABLE_NAME = /^[A-Za-z_][A-Za-z0-9_]*$/;
/** Bash sets these itself, or refuses to have them set, so a script would not see the user's value. */
export const BASH_VARIABLE = new RegExp(
  "^(_|E?UID|GROUPS|PPID|(OLD)?PWD|S?RANDOM|SECONDS|EPOCH(REALTIME|SECONDS)|IFS|LINENO|OPT(ERR|IND)|PS[124]|SH(ELLOPTS|LVL)|" +
    "COMP_WORDBREAKS|DIRSTACK|FUNCNAME|HISTCMD|PIPESTATUS|BASH(OPTS|PID|_(ALIASES|ARG(C|V0?)|CMDS|COMMAND|EXECUTION_STRING|" +
    "LINENO|MONOSECONDS|SOURCE|SUBSHELL|VERSINFO|VERSION))?)$",
);
export const BASH_VARIABLE_NOTE =
  "Bash sets it itself, so your value would not arrive. Use another, such as APP_UID for UID.";
const NAME_RULE = "up to 32 letters, digits, - and _";

export const groupName = matching(GROUP_NAME, `${NAME_RULE}, starting with a letter or digit`);
export const serverName = z.string().regex(GROUP_NAME, `Use ${NAME_RULE}, starting with a letter or digit.`);
export const partName = z.string().regex(/^[A-Za-z][A-Za-z0-9_-]{0,31}$/, `Use ${NAME_RULE}, starting with a letter.`);

export const arn = matching(/^arn:[a-z-]+:[a-z0-9-]+:[a-z0-9-]*:[a-z0-9]*:[\w+=,.@:/-]+$/, "a full ARN");
export const instanceType = matching(/^[a-z0-9-]+\.[a-z0-9-]+$/, "an instance type such as t3.small");
export const iamName = matching(/^[\w+=,.@-]{1,128}$/, "the name, not the ARN");
export const port = amount(1, 65535);
export const ipv4 = checked(isIPv4, "an IPv4 address such as 10.0.1.10");
export const ipv6 = checked(isIPv6, "an IPv6 address such as 2001:db8::10");
export const cidr = checked(isCidr, "a range such as 10.0.0.0/16 or ::/0");

export function isCidr(value: string): boolean {
  const [, address = "", bits] = /^(.+)\/(\d{1,3})$/.exec(value) ?? [];
  return isIPv4(address) ? Number(bits) <= 32 : isIPv6(address) && Number(bits) <= 128;
}

/** Text that passes through a Terraform string, which would silently compose its accents. */
export const text = checked(
  (value) => value === value.normalize("NFC") && !/[\0\p{Surrogate}]/u.test(value),
  "composed Unicode (NFC) without NUL characters: Terraform would change anything else",
);

const tagKey = text
  .min(1, "A tag needs a key.")
  .max(128, "Use a key of at most 128 characters.")
  .refine((key) => !RESERVED_TAG.test(key.toLowerCase()), `Use another key: ${RESERVED_TAGS_NOTE}.`);

export const tags = z.record(tagKey, text.max(256, "Use a value of at most 256 characters."));

export const absolutePath = matching(
  /^(\/(?!\.\.?(\/|$))[\w.+@-]+)+$/,
  "an absolute path of letters, digits and _.+@-, other than /",
);
export const owner = matching(/^\w[\w.-]*(:\w[\w.-]*)?$/, "user or user:group");
/** A name or an ARN, in Secrets Manager or Parameter Store. The secrets that RDS manages have a "!". */
export const SECRET_ID = /^[\w/+=.@:!-]+$/;

export const environment = z.record(
  checked(
    (name) => VARIABLE_NAME.test(name) && !name.startsWith("BERTH_"),
    "a shell variable name that does not start with BERTH_",
  ).refine((name) => !BASH_VARIABLE.test(name), BASH_VARIABLE_NOTE),
  text,
);

export const script = z.union([
  z.string(),
  z.strictObject({ file: z.string().describe("Path of the script, from the spec's folder.") }),
]);
