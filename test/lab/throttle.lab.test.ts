/** The account's rate limits. */
import { afterAll, afterEach, beforeAll, expect, test } from "@jest/globals";
import { Lab, type Call, type Params } from ".";
import { Throttle } from "./aws/throttle";
import { encodeForm, Reply } from "./aws/wire";
import { PROFILES } from "./timing";

let lab: Lab;

beforeAll(async () => {
  lab = await Lab.start({ sharedProvider: false });
});
afterEach(() => {
  lab.quirks.rateLimits = undefined;
});
afterAll(() => lab?.stop());

/** Resolves to "ok", or to the status and the code of the error. */
async function send(service: string, action: string, params: Params = {}, caller = "one"): Promise<string> {
  const authorization = `AWS4-HMAC-SHA256 Credential=${caller}/20260101/${lab.region}/${service}/aws4_request, SignedHeaders=host, Signature=0`;
  const form = { "content-type": "application/x-www-form-urlencoded" };
  const json = { "content-type": "application/x-amz-json-1.1", "x-amz-target": `AmazonSSM.${action}` };
  const response = await fetch(lab.endpoint, {
    method: "POST",
    headers: { authorization, ...(service === "ssm" ? json : form) },
    body: service === "ssm" ? JSON.stringify(params) : encodeForm(service, action, params),
  });
  const { errorCode } = new Reply(response.status, Buffer.from(await response.text()));
  return errorCode ? `${response.status} ${errorCode}` : "ok";
}

const only = (size: number) => ({ size, refillPerSecond: 0 });

test("all callers and actions of Auto Scaling share one bucket, and the record shows who was refused", async () => {
  const lift = lab.throttle("autoscaling", only(2));
  const span = lab.mark();

  expect(await send("autoscaling", "DescribeAutoScalingGroups")).toBe("ok");
  expect(await send("autoscaling", "DescribeTags", {}, "other")).toBe("ok");
  expect(await send("autoscaling", "DescribeScalingActivities", {}, "third")).toBe("400 Throttling");
  await lab.call("autoscaling", "DescribeTags");
  lift();
  expect(await send("autoscaling", "DescribeTags")).toBe("ok");

  expect(span.calls.filter(({ throttledBy }) => throttledBy)).toMatchObject([
    { caller: "third", outcome: "Throttling", throttledBy: "autoscaling" },
  ]);
});

test("each of EC2's actions has a bucket of its class, and a throttled write has no effect", async () => {
  lab.quirks.rateLimits = { "ec2:read": only(1), "ec2:unfiltered": only(0), "ec2:write": only(0) };
  const create = () => send("ec2", "CreateVolume", { AvailabilityZone: "us-east-1a", Size: 1 });

  expect(await send("ec2", "DescribeVolumes")).toBe("503 RequestLimitExceeded");
  expect(await send("ec2", "DescribeVolumes", { MaxResults: 5 })).toBe("ok");
  expect(await send("ec2", "DescribeVolumes", { MaxResults: 5 })).toBe("503 RequestLimitExceeded");
  expect(await send("ec2", "DescribeAddresses")).toBe("ok");
  expect([await create(), lab.volumes()]).toEqual(["503 RequestLimitExceeded", []]);
  lab.throttle("ec2:CreateVolume", only(1));
  expect(await create()).toBe("ok");
});

test("any other service can be limited, and answers with its own error", async () => {
  lab.quirks.rateLimits = { ssm: only(0), "monitoring:PutMetricData": only(0) };

  expect(await send("ssm", "ListDocuments")).toBe("400 ThrottlingException");
  expect(await send("monitoring", "PutMetricData")).toBe("400 Throttling");
  expect(await send("monitoring", "DescribeAlarms")).toBe("ok");
});

test("a bucket refills at its rate up to its size, and only the aws profile has any", () => {
  const throttle = new Throttle();
  const takenAt = (time: number, { rateLimits } = PROFILES.aws.quirks) => {
    const call = { service: "autoscaling", action: "DescribeTags", params: {}, time } as Call;
    return Array.from({ length: 500 }).filter(() => !throttle.take(call, rateLimits)).length;
  };

  expect([takenAt(0), takenAt(500), takenAt(60_000)]).toEqual([100, 10, 100]);
  expect(takenAt(60_000, PROFILES.fast.quirks)).toBe(500);
});
