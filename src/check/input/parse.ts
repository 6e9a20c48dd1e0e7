import { UserError } from "../../errors";
import { LOG_STREAM } from "../validate-plan";

/**
 * Parses what Terraform printed, or says what it is instead. The parser's own message is never passed on, since it
 * quotes the input, which may hold secrets.
 */
export function parseJson(text: string, source: string, remedy: string): unknown {
  const whole = tryParse(text);
  if (whole !== undefined) return whole;

  // Terraform prints a plan as one line. Terragrunt and the wrapper of setup-terraform put their own around it.
  const plans = text.split("\n").filter((line) => line.startsWith('{"format_version"'));
  const [only = "", another] = plans;
  const unwrapped = another === undefined ? tryParse(only) : undefined;
  if (unwrapped !== undefined) return unwrapped;
  if (another !== undefined) throw new UserError(`${source} holds ${plans.length} plans. Check one at a time.`);
  throw new UserError(`${source} ${faultOf(text.trim())}. ${remedy}`);
}

function tryParse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function faultOf(text: string): string {
  if (text === "") return "is empty, so the command that wrote it may have failed";
  if (/^\{\s*"@level"/m.test(text)) return LOG_STREAM;
  if (/^\{|^\{"format_version"/.test(text) || text.includes('\n{"format_version"')) {
    return "is not valid JSON: it is cut off, or was changed after Terraform wrote it";
  }
  if (/will perform the following actions|No changes\.|Plan:.* to add/.test(text)) {
    return "is a plan as Terraform prints it for people, which leaves out most values";
  }
  if (/^(resource|module|terraform|provider|variable)\b.*\{/m.test(text)) return "is a Terraform configuration";
  return "is not JSON";
}
