import { gzipSync } from "node:zlib";
import { describe, expect, test } from "@jest/globals";
import { connect } from "../../src/aws";
import { UserError } from "../../src/errors";
import { readConsole, readPlannedStatus, readStatus } from "../../src/status";
import { status } from "../../src/status/command";
import type { ChangeJson } from "../../src/terraform/plan/json";
import { type Action, groupOf, marker, resource } from "../terraform/plans";
import { ec2Tags, groupReply, mockAws, OWN_TAGS, type Reply, serverReplies } from "./mock-aws";

const mock = mockAws();

const read = async () => (await readStatus(await connect({ region: "eu-west-1" }), { group: "proxy" })).groups;

function interfacePage(name: string, next = ""): string {
  const tags = ec2Tags({ ...OWN_TAGS, "berth:server": name, "berth:interface": "main" });
  const eni = `<item><networkInterfaceId>eni-${name}</networkInterfaceId>${tags}</item>`;
  return `<networkInterfaceSet>${eni}</networkInterfaceSet>${next && `<nextToken>${next}</nextToken>`}`;
}

test("reads every page, through throttling and server errors", async () => {
  const pages: Reply[] = [
    interfacePage("a", "second"),
    { status: 503, code: "RequestLimitExceeded" },
    { status: 500, code: "InternalError" },
    interfacePage("b"),
  ];
  const tokens: (string | null)[] = [];
  mock.reply = (action, params) => {
    if (action !== "DescribeNetworkInterfaces") return undefined;
    tokens.push(params.get("NextToken"));
    return pages.shift();
  };
  const [group] = await read();
  expect(group?.servers.map(({ name }) => name)).toEqual(["a", "b"]);
  expect(tokens).toEqual([null, "second", "second", "second"]);
}, 60_000);

test.each([
  "ec2:DescribeVolumes",
  "ec2:DescribeLaunchTemplates",
  "ec2:DescribeSnapshots",
  "autoscaling:DescribeScalingActivities",
])("a denied call names the action %s", async (denied) => {
  const volume = `<volumeId>vol-1</volumeId>${ec2Tags({ ...OWN_TAGS, "berth:volume": "data" })}`;
  const replies: Record<string, Reply> = {
    DescribeAutoScalingGroups: groupReply(OWN_TAGS),
    DescribeVolumes: `<volumeSet><item>${volume}</item></volumeSet>`,
  };
  const code = denied.startsWith("ec2") ? "UnauthorizedOperation" : "AccessDenied";
  mock.reply = (action) => (denied.endsWith(`:${action}`) ? { status: 403, code } : replies[action]);
  await expect(status("proxy", { region: "eu-west-1" })).rejects.toThrow(
    new RegExp(`^${denied} failed: ${code}: No\\. Allow this action`),
  );
});

test("throttling that never ends says what to raise", async () => {
  process.env.AWS_MAX_ATTEMPTS = "1";
  mock.reply = (action) => (action === "DescribeVolumes" ? { status: 503, code: "RequestLimitExceeded" } : undefined);
  await expect(read()).rejects.toThrow("raise AWS_MAX_ATTEMPTS");
});

test("no region is the user's to mend", async () => {
  await expect(connect()).rejects.toThrow("Pass --region");
  await expect(connect()).rejects.toBeInstanceOf(UserError);
});

test("no credentials is the user's to mend", async () => {
  delete process.env.AWS_ACCESS_KEY_ID;
  await expect(read()).rejects.toThrow("Pass --profile");
});

test("the console of an instance without live output is EC2's copy, as plain text", async () => {
  const output = Buffer.from("\x1b[32m  OK  \x1b[0m started\x07\r\n").toString("base64");
  mock.reply = (_, params) =>
    params.get("Latest") === "true" ? { status: 400, code: "UnsupportedOperation" } : `<output>${output}</output>`;
  expect(await readConsole(await connect({ region: "eu-west-1" }), "i-1")).toEqual({
    text: "  OK   started\n",
    live: false,
  });
});

describe("credentials for another account than the provider's", () => {
  const eni = (action: Action, values: object) =>
    resource(action, "aws_network_interface.a_main", { server: "a", before: values });
  const readWith = async (change: ChangeJson) =>
    readPlannedStatus(await connect({ region: "eu-west-1" }), groupOf(marker(), change));

  test("are refused, though that account has a group of the name", async () => {
    const twin = interfacePage("a").replace("<tagSet>", "<ownerId>222222222222</ownerId><tagSet>");
    mock.reply = (action) => (action === "DescribeNetworkInterfaces" ? twin : undefined);
    await expect(readWith(eni("keep", { id: "eni-own", owner_id: "111111111111" }))).rejects.toThrow(
      /in account 111111111111, but Berth finds none of them in eu-west-1 of account 222222222222. .*--profile/,
    );
  });

  test("are refused in a new workspace", async () => {
    mock.reply = (action) =>
      action === "DescribeSubnets" ? { status: 400, code: "InvalidSubnetID.NotFound" } : undefined;
    await expect(readWith(eni("create", { subnet_id: "subnet-1" }))).rejects.toThrow(/subnet-1.*--profile/);
  });

  test("are not ruled out where a policy does not allow reading subnets", async () => {
    mock.reply = (action) =>
      action === "DescribeSubnets" ? { status: 403, code: "UnauthorizedOperation" } : undefined;
    await expect(readWith(eni("create", { subnet_id: "subnet-1" }))).rejects.toThrow("ec2:DescribeSubnets failed");
  });
});

test.each([
  ["the same text, compressed in another way", "#!/bin/bash\ntrue\n", "current"],
  ["another text", "#!/bin/bash\nfalse\n", "stale"],
])("a server whose template now has %s", async (_, text, revision) => {
  const versions = [gzipSync("#!/bin/bash\ntrue\n", { level: 9 }), gzipSync(text, { level: 0 })].map(
    (bytes) => `<item><launchTemplateData><userData>${bytes.toString("base64")}</userData></launchTemplateData></item>`,
  );
  const DescribeLaunchTemplateVersions = `<launchTemplateVersionSet>${versions.join("")}</launchTemplateVersionSet>`;
  const replies: Record<string, Reply> = { ...serverReplies({}), DescribeLaunchTemplateVersions };
  mock.reply = (action) => replies[action];
  expect(await read()).toMatchObject([{ servers: [{ revision }] }]);
});

test("every listing asks for the largest page, and goes on past an empty one", async () => {
  const replies = serverReplies({});
  const sizes: Record<string, (string | null)[]> = {};
  mock.reply = (action, params) => {
    const size = params.get("MaxResults") ?? params.get("MaxRecords");
    if (!size) return undefined;
    (sizes[action] ??= []).push(size);
    if (params.has("NextToken")) return replies[action];
    return params.has("MaxResults")
      ? "<nextToken>2</nextToken>"
      : `<${action}Result><NextToken>2</NextToken></${action}Result>`;
  };
  expect(await read()).toMatchObject([{ servers: [{ instance: { id: "i-1", lifecycleState: "InService" } }] }]);
  expect(sizes).toEqual({
    DescribeAutoScalingGroups: ["100", "100"],
    DescribeInstances: ["1000", "1000"],
    DescribeLaunchTemplates: ["200", "200"],
    DescribeNetworkInterfaces: ["1000", "1000"],
    DescribeVolumes: ["500", "500"],
  });
});
