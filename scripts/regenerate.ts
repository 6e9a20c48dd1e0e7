// Rewrites every committed file that is derived from the source. A test fails when one of them is stale.
import { writeFileSync } from "node:fs";
import { generateModule } from "../src/generate";
import { STARTERS } from "../src/init/starters";
import { derivedFiles } from "./derived-files";

for (const [path, content] of derivedFiles()) writeFileSync(path, content);
for (const name of Object.keys(STARTERS)) {
  generateModule(`examples/${name}.yaml`, { out: `modules-out/${name}`, force: true, allowDestroy: true });
}
