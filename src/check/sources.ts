import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { cached } from "../collections";
import { blockOf } from "../terraform/address";
import type { ModuleJson } from "../terraform/plan/json";
import { STANDARD_INPUT } from "./input/bytes";

export interface Place {
  /** Relative to the current folder. */
  readonly file: string;
  readonly line: number;
}

const HEADER = /^\s*(resource|module)\s+"?([\w-]+)"?(?:\s+"?([\w-]+)"?)?\s*\{/;

/** Finds where a resource is declared, so that a code host can show a finding on its line. Plan JSON does not say. */
export class Sources {
  private readonly folders = new Map<string, Map<string, Place>>();

  constructor(
    private readonly root: ModuleJson | undefined,
    private readonly dir: string,
    private readonly planFile: string,
  ) {}

  /** The resource's block, else the nearest module call that is in view, else the plan itself. */
  locate(address: string): Place {
    const steps = blockOf(address).split(".");
    let place = { file: this.planFile === STANDARD_INPUT ? "plan.json" : path.relative(".", this.planFile), line: 1 };
    let [module, dir] = [this.root, this.dir];
    for (;;) {
      const [kind, name = ""] = steps.splice(0, 2);
      place = cached(this.folders, dir, () => blocksIn(dir)).get(`${kind}.${name}`) ?? place;
      const call = kind === "module" ? module?.module_calls?.[name] : undefined;
      if (!call?.source?.startsWith(".")) return place;
      [module, dir] = [call.module, path.join(dir, call.source)];
    }
  }
}

function blocksIn(dir: string): Map<string, Place> {
  const blocks = new Map<string, Place>();
  try {
    for (const name of readdirSync(dir).filter((it) => /\.(tf|tofu)$/.test(it))) {
      const file = path.relative(".", path.join(dir, name));
      for (const [index, text] of readFileSync(file, "utf8").split("\n").entries()) {
        const [, kind, first, second] = HEADER.exec(text) ?? [];
        if (kind) blocks.set(kind === "module" ? `module.${first}` : `${first}.${second}`, { file, line: index + 1 });
      }
    }
  } catch {
    // A plan is often checked away from its configuration.
  }
  return blocks;
}
