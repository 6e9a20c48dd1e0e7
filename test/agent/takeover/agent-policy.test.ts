import { expect, test } from "@jest/globals";
import { type AgentNeeds, agentStatements } from "../../../src/constructs/iam/agent-policy";
import { ACCOUNT_ID, isAllowed } from "./iam";

// What no agent in the lab calls for. faults.guest.test.ts judges the rest of the policy, on real calls.

const KEY = `arn:aws:kms:us-east-1:${ACCOUNT_ID}:key/ours`;
const [OURS, NAMESAKE] = ["id-of-staging", "id-of-production"];
const PLAIN: AgentNeeds = {
  deployment: OURS,
  shortId: "0a1b2c3d",
  partition: "aws",
  volumes: false,
  kmsKeyArns: [],
  takeOverFrom: [],
};

function allows(needs: Partial<AgentNeeds>, action: string, resource: string, context = {}): Promise<boolean> {
  const policy = { Version: "2012-10-17", Statement: agentStatements({ ...PLAIN, ...needs }) };
  return isAllowed([policy], { action, resource, context });
}

test.each([
  ["kms:CreateGrant", { "kms:GrantIsForAWSResource": "true" }],
  ["kms:Decrypt", { "kms:ViaService": "ec2.us-east-1.amazonaws.com" }],
])("%s works through EC2 on the volumes' key, and neither directly nor on another key", async (action, throughEc2) => {
  const needs = { volumes: true, kmsKeyArns: [KEY] };

  expect(await allows(needs, action, KEY, throughEc2)).toBe(true);
  expect(await allows(needs, action, KEY)).toBe(false);
  expect(await allows(needs, action, KEY.replace("ours", "theirs"), throughEc2)).toBe(false);
});

test("an agent may mark its group's volumes as used, and write no other tag or value", async () => {
  const volume = `arn:aws:ec2:us-east-1:${ACCOUNT_ID}:volume/vol-1`;
  const mayTag = (resource: string, deployment: string, tags: Record<string, string>) =>
    allows({ volumes: true }, "ec2:CreateTags", resource, {
      "aws:ResourceTag/berth:deployment": deployment,
      "aws:TagKeys": Object.keys(tags),
      ...Object.fromEntries(Object.entries(tags).map(([key, value]) => [`aws:RequestTag/${key}`, value])),
    });
  const used = { "berth:state:used": "true" };

  expect(await mayTag(volume, OURS, used)).toBe(true);
  expect(await mayTag(volume, NAMESAKE, used)).toBe(false);
  expect(await mayTag(volume.replace("volume/vol", "instance/i"), OURS, used)).toBe(false);
  expect(await mayTag(volume, OURS, { "berth:state:used": "" })).toBe(false);
  expect(await mayTag(volume, OURS, { ...used, "berth:server": "b" })).toBe(false);
});

test("an agent may delete an Auto Scaling group of its own, but none that has ever served", async () => {
  const group = `arn:aws:autoscaling:us-east-1:${ACCOUNT_ID}:autoScalingGroup:1:autoScalingGroupName/proxy-a`;
  const mayDelete = (key: string, value: string) =>
    allows({}, "autoscaling:DeleteAutoScalingGroup", group, {
      "aws:ResourceTag/berth:deployment": OURS,
      "aws:ResourceTag/berth:state:proven": "false",
      [`aws:ResourceTag/${key}`]: value,
    });

  expect(await mayDelete("berth:server", "a")).toBe(true);
  expect(await mayDelete("berth:deployment", NAMESAKE)).toBe(false);
  expect(await mayDelete("berth:state:proven", "true")).toBe(false);
  expect(await mayDelete("berth:state:revived", "2026")).toBe(false);
  const untagged = { "aws:ResourceTag/berth:deployment": OURS };
  expect(await allows({}, "autoscaling:DeleteAutoScalingGroup", group, untagged)).toBe(false);
});

test("an agent may put Berth's tags back on a group with its id in the name, and give it no other id", async () => {
  const mayTag = (name: string, key: string, value: string) =>
    allows(
      {},
      "autoscaling:CreateOrUpdateTags",
      `arn:aws:autoscaling:us-east-1:${ACCOUNT_ID}:autoScalingGroup:1:autoScalingGroupName/${name}`,
      {
        "aws:TagKeys": [key],
        [`aws:RequestTag/${key}`]: value,
      },
    );
  const [own, namesake] = ["proxy-a-11111111-0a1b2c3d-2027", "proxy-a-11111111-99999999-2027"];

  expect([await mayTag(own, "berth:deployment", OURS), await mayTag(own, "berth:server", "a")]).toEqual([true, true]);
  expect(await mayTag(namesake, "berth:deployment", OURS)).toBe(false);
  expect(await mayTag(own, "berth:deployment", NAMESAKE)).toBe(false);
  expect(await mayTag(own, "berth:take-over-from", "other")).toBe(false);
});

test("an agent may read the console of its own deployment's instances alone, and send only Berth's metrics", async () => {
  const instance = `arn:aws:ec2:us-east-1:${ACCOUNT_ID}:instance/i-1`;
  const mayRead = (id: string) =>
    allows({}, "ec2:GetConsoleOutput", instance, { "aws:ResourceTag/berth:deployment": id });
  const maySend = (namespace: string) =>
    allows({}, "cloudwatch:PutMetricData", "*", { "cloudwatch:namespace": namespace });

  expect([await mayRead(OURS), await mayRead(NAMESAKE)]).toEqual([true, false]);
  expect([await maySend("Berth"), await maySend("Billing")]).toEqual([true, false]);
  expect(await allows({}, "cloudwatch:GetMetricStatistics", "*")).toBe(true);
});

test("the policy names its own partition", async () => {
  const eni = `arn:aws-cn:ec2:cn-north-1:${ACCOUNT_ID}:network-interface/eni-1`;
  const tags = { "aws:ResourceTag/berth:deployment": OURS };

  expect(await allows({ partition: "aws-cn" }, "ec2:AttachNetworkInterface", eni, tags)).toBe(true);
  expect(await allows({ partition: "aws" }, "ec2:AttachNetworkInterface", eni, tags)).toBe(false);
});

test("a group gets no action for a feature that it lacks", () => {
  const actions = agentStatements(PLAIN).flatMap(({ Action }) => Action);

  expect(actions.filter((action) => /Volume|^kms:|^elasticloadbalancing:|UpdateAutoScalingGroup/.test(action))).toEqual(
    [],
  );
  expect(actions).toContain("ec2:AttachNetworkInterface");
});
