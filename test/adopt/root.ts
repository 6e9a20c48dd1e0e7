import { readFileSync, rmSync } from "node:fs";
import { delimiter } from "node:path";
import { parse, stringify } from "yaml";
import { checkPlan, generateModule } from "../../src";
import { expectEmptyPlan } from "../features/deployment";
import type { Lab, Params, Workspace } from "../lab";
import { berthIn } from "./command";
import { allTags } from "./estate";

/** What the command wrote, and the means to work with it. */
export class Root {
  readonly tf: Workspace;

  constructor(
    private readonly lab: Lab,
    private readonly name: string,
  ) {
    this.tf = lab.workspace();
    rmSync(this.tf.path("lab-provider.tf"));
  }

  run(...args: string[]) {
    return berthIn(this.lab, this.tf.dir, "adopt", "--name", this.name, "--out", ".", ...args);
  }

  /** Resolves to the report. */
  async adopt(...args: string[]): Promise<string> {
    const span = this.lab.mark();
    const { code, stdout, stderr } = await this.run(...args);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(span.writes).toEqual([]);
    expect(stdout).toContain(this.read("adoption.txt"));
    return stdout;
  }

  read(file: string): string {
    return readFileSync(this.tf.path(file), "utf8");
  }

  generate(): readonly string[] {
    return generateModule(this.tf.path("berth.yaml"), { out: this.tf.path("modules", this.name) }).changed;
  }

  edit(change: (spec: Params) => unknown): void {
    const spec = parse(this.read("berth.yaml"));
    change(spec);
    this.tf.write({ "berth.yaml": stringify(spec, { compat: "yaml-1.1" }) });
    this.generate();
  }

  /** Applies the first plan, which must be harmless. Resolves to the actions of the calls that changed something. */
  async import(): Promise<string[]> {
    const tags = allTags(this.lab);
    const { changes, json, file } = await this.tf.plan();
    expect(Object.entries(changes).filter(([, actions]) => actions.includes("delete"))).toEqual([]);
    expect(checkPlan(json)).toEqual([]);

    const span = this.lab.mark();
    expect(await this.tf.run(["apply", file])).toMatchObject({ code: 0, stderr: "" });
    expect(allTags(this.lab)).toMatchObject(tags);
    rmSync(this.tf.path("imports.tf"));
    await expectEmptyPlan(this.tf);
    return [...new Set(span.writes.filter(({ service }) => service !== "iam").map(({ action }) => action))].sort();
  }

  async expectRefusal(message: RegExp): Promise<void> {
    const { code, stderr } = await this.tf.tryPlan();
    expect([code, stderr.replace(/\s+/g, " ")]).toEqual([1, expect.stringMatching(message)]);
  }

  /** Runs keep.sh with an `aws` that prints its arguments, and makes the calls that they stand for. */
  async keep(): Promise<void> {
    this.tf.write({ "bin/aws": '#!/bin/sh\nprintf "%s\\t" "$@"; echo\n' });
    const env = { PATH: [this.tf.path("bin"), this.lab.env.PATH].join(delimiter) };
    const { stdout } = await this.lab.spawn("sh", ["-c", "chmod +x bin/aws && sh keep.sh"], { cwd: this.tf.dir, env })
      .done;
    for (const [, command, , id, , json] of stdout
      .trim()
      .split("\n")
      .map((line) => line.split("\t"))) {
      await (command === "modify-instance-attribute"
        ? this.lab.call("ec2", "ModifyInstanceAttribute", { InstanceId: id, BlockDeviceMapping: JSON.parse(json!) })
        : this.lab.call("ec2", "ModifyNetworkInterfaceAttribute", {
            NetworkInterfaceId: id,
            Attachment: JSON.parse(json!),
          }));
    }
  }
}
