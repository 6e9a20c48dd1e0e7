import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

export interface Certificate {
  /** The path of `cert`. */
  file: string;
  cert: string;
  key: string;
}

/** Makes a self-signed certificate for some IP addresses, in a directory. */
export async function createCertificate(dir: string, addresses: string[]): Promise<Certificate> {
  const [file, keyFile] = [join(dir, "certificate.pem"), join(dir, "key.pem")];
  await promisify(execFile)("openssl", [
    ..."req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=lab".split(" "),
    ...["-addext", `subjectAltName=${addresses.map((address) => `IP:${address}`).join(",")}`],
    ...["-out", file, "-keyout", keyFile],
  ]);
  return { file, cert: await readFile(file, "utf8"), key: await readFile(keyFile, "utf8") };
}
