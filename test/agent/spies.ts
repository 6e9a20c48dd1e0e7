import type { Guest } from "../lab/guest";

/** From the guest's next boot, each program on its PATH first writes its arguments and environment to /var/log/commands. */
export async function spyOnCommands(guest: Guest): Promise<void> {
  await guest.run(`mkdir /opt/spies && cd /opt/spies
    printf '%s\\n' >.spy '#!/bin/bash' 'echo "$0 $* $(export -p)" >>/var/log/commands' \\
      'exec "$(PATH=\${PATH#*:} type -P "\${0##*/}")" "$@"'
    chmod +x .spy && set -f
    node -e 'for (const name of new Set(process.argv.slice(1))) fs.symlinkSync(".spy", name)' $(ls /usr/bin; ls /usr/sbin)`);
  guest.environment.PATH = `/opt/spies:${guest.environment.PATH}`;
}
