/** The sizes of pages, and where they are cut. */
import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import { Lab, type Network, type Params } from ".";
import { PROFILES } from "./timing";

let lab: Lab;
let net: Network;
let ours: string;

beforeAll(async () => {
  lab = await Lab.start({ sharedProvider: false });
  net = await lab.network();
  lab.crowd({ interfaces: 2500, groups: 120 });
  const TagSpecification = [{ ResourceType: "network-interface", Tag: [{ Key: "team", Value: "ours" }] }];
  const created = await lab.call("ec2", "CreateNetworkInterface", { SubnetId: net.subnetIds[0], TagSpecification });
  ours = created.networkInterface.networkInterfaceId;
});
afterEach(() => void Object.assign(lab.quirks, { pagesBeforeTagFilters: false }, PROFILES.fast.quirks));
afterAll(() => lab?.stop());

const outcomeOf = (call: Promise<unknown>) => call.then(() => "ok").catch((error) => error.code);
const OUR_TAG = { Name: "tag:team", Value: ["ours"] };

/** How many items each page has. */
async function pages(service: string, action: string, set: string, params: Params = {}): Promise<number[]> {
  const reply = await lab.call(service, action, params);
  const NextToken = reply.NextToken ?? reply.nextToken;
  return [reply[set].length, ...(NextToken ? await pages(service, action, set, { ...params, NextToken }) : [])];
}

const groupPages = (params?: Params) => pages("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroups", params);
const interfacePages = (params?: Params) => pages("ec2", "DescribeNetworkInterfaces", "networkInterfaceSet", params);

test("Auto Scaling gives 50 groups or tags a page, and at most 100", async () => {
  expect(await groupPages()).toEqual([50, 50, 20]);
  expect(await groupPages({ MaxRecords: 100 })).toEqual([100, 20]);
  expect(await pages("autoscaling", "DescribeTags", "Tags")).toEqual([50, 50, 20]);
  expect(await outcomeOf(groupPages({ MaxRecords: 101 }))).toBe("ValidationError");
  const instances = lab.call("autoscaling", "DescribeAutoScalingInstances", { MaxRecords: 51 });
  expect(await outcomeOf(instances)).toBe("ValidationError");
});

test("Auto Scaling takes more than 50 names only with a page that holds them", async () => {
  const AutoScalingGroupNames = [...lab.world.groups.keys()].slice(0, 51);

  expect(await outcomeOf(groupPages({ AutoScalingGroupNames }))).toBe("ValidationError");
  expect(await groupPages({ AutoScalingGroupNames, MaxRecords: 100 })).toEqual([51]);
});

test.each([
  ["DescribeInstances", 5, 1000],
  ["DescribeInstanceStatus", 5, 1000],
  ["DescribeNetworkInterfaces", 5, 1000],
  ["DescribeLaunchTemplates", 1, 200],
  ["DescribeRouteTables", 5, 100],
  ["DescribeSubnets", 5, 1000],
])("%s takes a MaxResults from %d to %d", async (action, least, most) => {
  const calls = [least - 1, least, most, most + 1].map((MaxResults) => lab.call("ec2", action, { MaxResults }));

  expect(await Promise.all(calls.map(outcomeOf))).toEqual([
    "InvalidParameterValue",
    "ok",
    "ok",
    "InvalidParameterValue",
  ]);
});

test("a page has at most 500 volumes, whatever is asked", async () => {
  for (let i = 0; i < 501; i++) await lab.call("ec2", "CreateVolume", { AvailabilityZone: net.zones[0], Size: 1 });

  expect(await pages("ec2", "DescribeVolumes", "volumeSet", { MaxResults: 1000 })).toEqual([500, 1]);
});

test.each([
  ["DescribeInstances", "InstanceId"],
  ["DescribeInstanceStatus", "InstanceId"],
  ["DescribeNetworkInterfaces", "NetworkInterfaceId"],
  ["DescribeVolumes", "VolumeId"],
  ["DescribeSnapshots", "SnapshotId"],
])("%s refuses ids together with MaxResults", async (action, ids) => {
  expect(await outcomeOf(lab.call("ec2", action, { [ids]: [ours], MaxResults: 5 }))).toBe(
    "InvalidParameterCombination",
  );
});

test("EC2 may cut a page before it filters by tags, but not before ids or a VPC", async () => {
  const byTag = { MaxResults: 1000, Filter: [OUR_TAG] };
  expect(await interfacePages(byTag)).toEqual([1]);

  lab.quirks.pagesBeforeTagFilters = PROFILES.aws.quirks.pagesBeforeTagFilters;

  expect(await interfacePages(byTag)).toEqual([0, 0, 1]);
  expect(await interfacePages({ ...byTag, Filter: [OUR_TAG, { Name: "vpc-id", Value: [net.vpcId] }] })).toEqual([1]);
  expect(await interfacePages({ NetworkInterfaceId: [ours], Filter: [OUR_TAG] })).toEqual([1]);
});

test("pageSize makes pages smaller, unless the call names what it wants", async () => {
  const remove = lab.crowd({ interfaces: 2, vpcId: net.vpcId });
  const Filter = [{ Name: "vpc-id", Value: [net.vpcId] }];
  lab.quirks.pageSize = 2;

  expect(await interfacePages({ Filter })).toEqual([2, 1]);
  expect(await groupPages()).toHaveLength(60);
  expect(await groupPages({ AutoScalingGroupNames: [...lab.world.groups.keys()].slice(0, 3) })).toEqual([3]);
  remove();
  expect(await interfacePages({ Filter })).toEqual([1]);
});
