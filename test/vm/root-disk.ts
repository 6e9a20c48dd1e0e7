import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Machine } from "../lab/hypervisor";
import { run } from "../lab/guest/shell";

export const IMAGE = join(__dirname, "../../.cache/vm");

/** Runs each base64 line that arrives on the second serial port, and answers with its id, exit status and output. */
const TEST_SHELL = `#!/bin/bash
exec <>/dev/ttyS1 >&0
stty raw -echo
echo 'test shell is up' >/dev/console
while read -r id script; do
  output=$(bash -ec "$(base64 -d <<<"$script")" 2>&1 </dev/null)
  echo "$id $? $(base64 -w0 <<<"$output")"
done
`;

/** Copies the image, and adds what cloud-init would learn from EC2: the user data, and which link to run DHCP on. */
export async function makeRootDisk(path: string, machine: Machine): Promise<void> {
  const [eni] = machine.interfaces();
  const primary = { match: { macaddress: eni.mac }, dhcp4: true };
  const seed = "/var/lib/cloud/seed/nocloud";
  const files = {
    [`${seed}/meta-data`]: JSON.stringify({
      "instance-id": machine.instance.id,
      "local-hostname": machine.instance.id,
    }),
    [`${seed}/user-data`]: machine.userData,
    [`${seed}/network-config`]: JSON.stringify({ version: 2, ethernets: { primary } }),
    "/opt/test-shell": TEST_SHELL,
    "/etc/systemd/system/test-shell.service": "[Service]\nExecStart=/bin/bash /opt/test-shell\n",
  };

  const commands = ["/var/lib/cloud", dirname(seed), seed].map((directory) => `mkdir ${directory}`);
  for (const [index, [name, content]] of Object.entries(files).entries()) {
    await writeFile(`${path}.${index}`, content);
    commands.push(`write ${path}.${index} ${name}`);
  }
  await writeFile(`${path}.commands`, commands.join("\n"));
  await run("cp", "--sparse=always", join(IMAGE, "root.img"), path);
  await run("debugfs", "-w", "-f", `${path}.commands`, path);
}
