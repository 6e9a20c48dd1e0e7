/** The CDKTF command line, on the app that cdktf.json names and with the providers that the bindings pin. */
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { useLab, viewServer } from "./deployment";
import { ROOT } from "./examples";

const shared = useLab({ tools: "cdktf" });

test("cdktf synth and cdktf deploy work from the repository's root, in an empty account", async () => {
  const { lab, net } = shared;
  // Links to the root, because a deploy in the root itself would write over a developer's state.
  const root = lab.workspace();
  for (const name of ["cdktf.json", "package.json", "tsconfig.json", "examples", "node_modules"]) {
    symlinkSync(join(ROOT, name), root.path(name));
  }
  const env = {
    AMI_ID: net.images[0],
    CI: "true",
    DISABLE_VERSION_CHECK: "true",
    npm_config_offline: "true",
    npm_config_update_notifier: "false",
  };
  const cdktf = async (...args: string[]) => {
    const { code, output } = await lab.spawn(join(ROOT, "node_modules/.bin/cdktf"), [...args, "--no-color"], {
      cwd: root.dir,
      env,
    }).done;
    if (code !== 0) throw new Error(`cdktf ${args[0]} exited with ${code}:\n${output.slice(-6000)}`);
    return output;
  };

  await cdktf("synth");
  expect(existsSync(root.path("cdktf.out/stacks/example/cdk.tf.json"))).toBe(true);
  const output = await cdktf("deploy", "--auto-approve", "--skip-synth");

  for (const name of ["a", "b"]) {
    const { whole, identity } = viewServer(lab, "proxy", name);
    expect(whole).toBe(true);
    expect(
      Object.values(identity.interfaces).filter(({ elasticIp }) => elasticIp && output.includes(elasticIp)),
    ).toHaveLength(2);
  }
  expect(await cdktf("diff")).toContain("No changes.");
});
