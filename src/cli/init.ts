import { Argument, type Command } from "commander";
import type { InitOptions } from "../init";
import { type Starter, STARTERS } from "../init/starters";
import { PACKAGE_ROOT, packageVersion } from "../package";
import { shellWord } from "../text";

const EXAMPLES = `
Starters:
${Object.entries(STARTERS)
  .map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`)
  .join("\n")}

Examples:
  berth init proxy
  berth init cluster --name store --network
  berth init licence-server --cdktf --out infra`;

/** No registry has the package, so the app takes a copy of this one, which can be committed with it. */
function cdktfSteps(folder: string): string {
  return [
    ...(folder === "." ? [] : [`cd ${shellWord(folder)}`]),
    `npm pack --ignore-scripts ${shellWord(PACKAGE_ROOT)}`,
    `npm install ./cdktf-berth-${packageVersion()}.tgz`,
    "npm install --save-dev cdktf-cli tsx",
    "npx cdktf synth",
  ].join(" && ");
}

export function registerInit(program: Command): void {
  program
    .command("init")
    .description("write a starter spec or CDKTF app")
    .addArgument(new Argument("[starter]", "what to start from").choices(Object.keys(STARTERS)).default("proxy"))
    .option("-o, --out <dir>", "the folder to write into", ".")
    .option("--name <name>", "the group's name (default: the starter's)")
    .option("--cdktf", "write a CDKTF app in TypeScript, not a spec")
    .option("--network", "add a VPC and a stock image, to deploy into an empty account")
    .option("--force", "overwrite files that exist")
    .addHelpText("after", EXAMPLES)
    .action(async (starter: Starter, options: InitOptions) => {
      const { init } = await import("../init/index.js");
      const files = init(starter, options);
      const next = options.cdktf
        ? cdktfSteps(options.out)
        : `berth generate ${files[0]} --out modules/${options.name ?? starter}`;
      console.log(`Wrote ${files.join(", ")}.\nNext: ${next}`);
    });
}
