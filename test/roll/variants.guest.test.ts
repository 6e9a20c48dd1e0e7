import { symlinkSync } from "node:fs";
import path from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { IS_THOROUGH } from "../support/thorough";
import { Deployment, SERVICE, type Site, startSite, TARGET, VOLUME } from "./deployment";

const ROOT = path.join(__dirname, "../..");

let site: Site;
afterEach(() => site.stop());

if (IS_THOROUGH) {
  test("OpenTofu rolls Auto Scaling groups with a pinned eth0, and stops at a bad image", async () => {
    site = await startSite({ tools: "tofu" });
    const group = await Deployment.create(site, {
      name: "licence",
      ...SERVICE,
      servers: ["a", "b"],
      interfaces: { main: { deviceIndex: 0 } },
    });

    group.use("unprepared");
    expect(await group.tf.tryPlan()).toMatchObject({ code: 1, stderr: expect.stringContaining("berth") });
    const failed = await group.roll();
    expect(failed).toMatchObject({ result: { code: 1, stderr: expect.stringContaining("| no such package") } });
    expect(await group.serving()).toEqual({ a: "down", b: "v1" });

    group.use("v2");
    expect(await group.roll()).toMatchObject({ result: { code: 0 }, down: ["a", "b"], mostDown: 1 });
    expect(await group.serving()).toEqual({ a: "v2", b: "v2" });
    expect((await group.tf.plan()).changes).toEqual({});
  });
}

test("in a CDKTF stack, a roll finds all of its group and leaves the neighbours alone", async () => {
  site = await startSite();
  const { lab, network, images } = site;
  const [a, b] = network.privateSubnetIds as [string, string];
  const spec: Spec = { name: "mail", ...SERVICE, mode: "instance", servers: ["a", "b"], subnetIds: { a, b } };
  const neighbour: Spec = {
    ...spec,
    ...VOLUME,
    ...TARGET,
    name: "mail-eu",
    mode: "autoscaling",
    tags: { team: "mail" },
    interfaces: { main: { elasticIp: true } },
    targetGroupArns: { web: await lab.targetGroup({ vpcId: network.vpcId }) },
    routes: {
      office: { destination: "10.9.0.0/16", servers: ["a"], routeTableIds: { a: network.routeTableIds.private } },
    },
    alarm: {},
    sessionManager: true,
  };
  const project = lab.workspace({
    "cdktf.json": JSON.stringify({ language: "typescript", app: "node --import tsx app.ts", sendCrashReports: false }),
    "app.ts": `
      import { AwsProvider } from "@cdktf/provider-aws/lib/provider";
      import { App, TerraformStack, TerraformVariable } from "cdktf";
      import { ServerGroup } from ${JSON.stringify(path.join(ROOT, "src"))};

      const app = new App();
      const stack = new TerraformStack(app, "production");
      new AwsProvider(stack, "aws");
      const amiId = new TerraformVariable(stack, "ami_id", { type: "string" }).stringValue;
      new ServerGroup(stack, "mail", { ...${JSON.stringify(spec)}, amiId });
      new ServerGroup(stack, "mail-eu", { ...${JSON.stringify(neighbour)}, amiId });
      app.synth();`,
  });
  symlinkSync(path.join(ROOT, "node_modules"), project.path("node_modules"));
  project.setVars({ ami_id: images.v1 });
  const group = new Deployment(site, spec, project);

  expect(await group.berth("roll", "mail", "--yes")).toMatchObject({ code: 0 });
  const rolled = await group.roll("mail", "--skip-synth", "--var", `ami_id=${images.v2}`);
  expect(rolled).toMatchObject({ result: { code: 0 }, down: ["a", "b"], mostDown: 1 });
  expect(await group.serving()).toEqual({ a: "v2", b: "v2" });
  expect(lab.interfaces({ "berth:group": "mail-eu" })).toEqual([]);

  const preview = await group.berth("roll", "mail-eu", "--skip-synth", "--dry-run", "--var", `ami_id=${images.v2}`);
  expect(preview).toMatchObject({ code: 0, stdout: expect.stringMatching(/a +add.*\n +b +add/) });
  expect(preview.stdout).not.toContain("Outside the group");
});
