import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { TerraformOutput, TerraformVariable, Token } from "cdktf";
import { ServerGroup } from "../../src";
import { Lab, standInAgent } from "../lab";
import { stackFile } from "../support/stack";
import { filesIn } from "../support/user-data";

let lab: Lab;
beforeAll(async () => void (lab = await Lab.start({ hypervisor: standInAgent() })));
afterAll(() => lab?.stop());

test.each([
  ["instance", "both"],
  ["autoscaling", "balanced"],
] as const)("props of every kind may be tokens in %s mode: %s", async (mode, name) => {
  const net = await lab.network({ cidr: `10.${name.length}.0.0/16` });
  const vars = {
    name,
    image: net.images[0],
    subnets: { a: net.subnetIds[0] },
    groups: [net.securityGroupId],
    tags: { Team: "${edge}" },
    size: 7,
    port: 8080,
    arn: await lab.targetGroup({ vpcId: net.vpcId }),
    word: "it's",
    cidr: "10.9.0.0/16",
  };
  const file = stackFile((stack) => {
    const input = Object.fromEntries(Object.keys(vars).map((name) => [name, new TerraformVariable(stack, name, {})]));
    const group = new ServerGroup(stack, "g", {
      name: input.name!.stringValue,
      mode,
      instanceType: "t3.small",
      amiId: input.image!.stringValue,
      servers: ["a"],
      subnetIds: Token.asStringMap(input.subnets!.value),
      securityGroupIds: input.groups!.listValue,
      tags: Token.asStringMap(input.tags!.value),
      interfaces: { main: { elasticIp: true } },
      // They would move an autoscaling group's scripts out of user data.
      ...(name !== "balanced" && { volumes: { data: { sizeGib: input.size!.numberValue } } }),
      ingress: [{ port: input.port!.numberValue, cidr: input.cidr!.stringValue }],
      targets: { web: { port: input.port!.numberValue } },
      targetGroupArns: { web: input.arn!.stringValue },
      environment: { WORD: `$${input.word!.stringValue}` },
      start: `echo "\${HOME}" ${input.word!.stringValue}`,
      healthCheck: { tcp: input.port!.numberValue },
    });
    new TerraformOutput(stack, "address", { value: `${group.publicIps.a!.main} ${group.privateIps.a!.main}` });
  });
  const tf = lab.workspace({ "cdk.tf.json": file });
  await tf.apply({ vars });

  const ours = { "berth:group": name };
  const [eni] = lab.interfaces(ours);
  expect(eni).toMatchObject({ tags: vars.tags, securityGroupIds: expect.arrayContaining(vars.groups) });
  expect((await tf.outputs()).address).toMatch(new RegExp(`^[\\d.]+ ${eni!.privateIps[0]}$`));
  expect(await filesIn(lab, Buffer.from(lab.instances(ours)[0]!.userData, "base64"))).toEqual({
    start: `echo "\${HOME}" it's`,
    environment: `WORD='$it'"'"'s'\n`,
    "health-check": "exec 3<>/dev/tcp/127.0.0.1/8080\n",
  });
  expect((await tf.plan()).changes).toEqual({});
});
