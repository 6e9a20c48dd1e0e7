import { expect, test } from "@jest/globals";
import { INSTANCE_MODE, onShift, PAIR } from "./shift";

const shift = onShift();

test.each([
  ["autoscaling", {}],
  ["instance", INSTANCE_MODE],
])("in %s mode each server has a target group of its own through a roll, and ESP is let in", async (_, layout) => {
  const { lab, network } = shift.site;
  const arns = { first: await lab.targetGroup(network), second: await lab.targetGroup(network) };
  const targets = { first: { port: 8080, servers: ["a"] }, second: { port: 8080, servers: ["b"] } };
  const ingress = [{ protocol: 50, cidr: "203.0.113.50/32" }];
  const operator = await shift.deploy([PAIR, layout, { targets, targetGroupArns: arns, ingress }]);
  operator.use("v2");
  expect((await operator.roll()).code).toBe(0);

  const eniOf = (server: string) => operator.guestOf(server).machine.interfaces().at(-1)!;
  const membersOf = (arn: string) => lab.world.targets.filter(({ groupArn }) => groupArn === arn).map(({ id }) => id);
  expect(Object.values(arns).map(membersOf)).toEqual([eniOf("a").privateIps, eniOf("b").privateIps]);
  const { securityGroupInfo } = await lab.call("ec2", "DescribeSecurityGroups", {
    GroupId: eniOf("a").securityGroupIds,
  });
  expect(securityGroupInfo[0].ipPermissions).toMatchObject([{ ipProtocol: "50" }]);
  expect([(await operator.status()).code, (await operator.plan()).code]).toEqual([0, 0]);
});
