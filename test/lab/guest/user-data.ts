import { gunzipSync } from "node:zlib";

/** The shell scripts in user data, by the file name that cloud-init gives them. Other parts are left out. */
export function scriptsOf(userData: Buffer): Map<string, Buffer> {
  const data = userData[0] === 0x1f && userData[1] === 0x8b ? gunzipSync(userData) : userData;
  // latin1 maps bytes to characters one to one.
  const text = data.toString("latin1");
  if (text.startsWith("#!")) return new Map([["part-001", data]]);

  const scripts = new Map<string, Buffer>();
  const boundary = /^Content-Type: multipart\/mixed;\s*boundary="?([^"\r\n]+)/im.exec(text)?.[1];
  if (!boundary) return scripts;
  for (const [index, part] of text.split(`\n--${boundary}`).slice(1, -1).entries()) {
    const [, headers = "", body = ""] = /^(.*?)\r?\n\r?\n(.*?)\r?$/s.exec(part) ?? [];
    if (!/^Content-Type: text\/x-shellscript/im.test(headers)) continue;
    const name = /filename="?([^"\r\n]+)/.exec(headers)?.[1] ?? `part-${String(index + 1).padStart(3, "0")}`;
    scripts.set(name, Buffer.from(body, /^Content-Transfer-Encoding: base64/im.test(headers) ? "base64" : "latin1"));
  }
  return scripts;
}
