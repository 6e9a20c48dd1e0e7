/** Follows docs/first-deploy.md, on real systemd with real squid. */
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { type GuestLab, startGuestLab } from "../lab/guest";
import { useSystemd } from "../lab/guest/systemd";
import { ROOT } from "../support";

const PAGE = readFileSync(join(ROOT, "docs/first-deploy.md"), "utf8");
const NPX = `npx() { shift; ${JSON.stringify(process.execPath)} ${JSON.stringify(join(ROOT, "dist/cli/main.js"))} "$@"; }`;
const DIFFERS_BY_RUN = /\b(i|eni|ami)-\w+|\b\d+(\.\d+){3}\b|\d\d:\d\d:\d\d|(-\w{8}){2}-\w{26}/g;

const linesOf = (text: string): string[] =>
  text
    .split("\n")
    .map((line) => line.replace(DIFFERS_BY_RUN, "*").replace(/\s+/g, " ").trim())
    .filter((line) => line && line !== "…");

let site: GuestLab;
beforeAll(async () => {
  site = await startGuestLab();
  await useSystemd(site.guests);
  const Name = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";
  site.lab.image("stock", { id: (await site.lab.call("ssm", "GetParameter", { Name })).Parameter.Value });
});
afterAll(() => site?.lab.stop());

test("each command of the page works, and prints what the page shows", async () => {
  const { lab } = site;
  const tf = lab.workspace({ "main.tf": /^```hcl\n(.*?)^```/ms.exec(PAGE)![1]! });
  const steps = [...PAGE.matchAll(/^\$ (.*)\n((?:(?!\$ |```).*\n)*)/gm)];
  expect(steps.length).toBeGreaterThan(10);

  for (const [, command, shown] of steps) {
    const options = { cwd: tf.dir, env: { TF_CLI_ARGS: "-no-color" } };
    const { code, output } = await lab.spawn("bash", ["-c", `${NPX}; ${command}`], options).done;
    // For whoever updates the page.
    if (process.env.BERTH_TRANSCRIPT) appendFileSync(process.env.BERTH_TRANSCRIPT, `$ ${command}\n${output}`);
    expect({ command, code, output }).toMatchObject({ code: 0 });
    expect(linesOf(output)).toEqual(expect.arrayContaining(linesOf(shown!)));
  }
  expect([lab.instances(), lab.interfaces(), lab.groups()]).toEqual([[], [], []]);
});
