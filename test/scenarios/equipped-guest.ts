import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Rack } from "../lab/guest/guest";
import { NamespaceGuest } from "../lab/guest/namespace-guest";
import type { Machine } from "../lab/hypervisor";

const SOURCE = join(__dirname, "software");
const INSTALLED = "/opt/software";

/** A guest with stand-ins, first on its PATH, for the software that the examples' scripts call. */
export class EquippedGuest extends NamespaceGuest {
  constructor(machine: Machine, rack: Rack) {
    super(machine, rack);
    this.environment.PATH = `${INSTALLED}:${this.environment.PATH}`;
    // The boot waits for the software.
    this.faults.bootDelay = Infinity;
  }

  override async powerOn(): Promise<void> {
    await super.powerOn();
    // A guest need not see the checkout, so the files travel in the command.
    const copies = readdirSync(SOURCE).map(
      (name) => `base64 -d <<<${readFileSync(join(SOURCE, name), "base64")} >${name}; chmod +x ${name}`,
    );
    await this.run([`mkdir -p ${INSTALLED}`, `cd ${INSTALLED}`, ...copies].join("\n"));
    await this.boot();
  }
}
