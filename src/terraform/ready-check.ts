import type { Resource } from "./plan/resource";
import { textOf } from "./user-data";

const SCRIPT = /^(BASE64_)?FILES\[ready-check\]=/m;
const SETTINGS = /^declare -A FILES=/m;
/** The scripts are in SSM documents, whose new content a plan does not show. */
const LOADER = /^BUNDLE_SHA256=/m;

/** Whether the planned user data proves that the servers will have no ready check. Unknown user data proves nothing. */
export function lacksReadyCheck(resources: readonly Resource[]): boolean {
  const encoded = resources.flatMap((it) =>
    it.after(it.type === "aws_launch_template" ? "user_data" : "user_data_base64"),
  );
  const lacks = (text: string): boolean => SETTINGS.test(text) && !LOADER.test(text) && !SCRIPT.test(text);
  return encoded.length > 0 && encoded.map(textOf).every(lacks);
}
