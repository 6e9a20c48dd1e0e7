/** The rules of CloudWatch's metrics. */
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { cbor, dateToTag } from "@smithy/core/cbor";
import { Lab, type Params } from ".";

let lab: Lab;

beforeAll(async () => {
  lab = await Lab.start({ sharedProvider: false, quirks: { replySeed: 1 } });
});
afterAll(() => lab?.stop());

/** A whole minute, half an hour ago. Times in these tests are seconds after it. */
const BASE = Math.floor(Date.now() / 60_000 - 30) * 60_000;
const at = (seconds: number) => new Date(BASE + seconds * 1000);
const outcomeOf = (call: Promise<unknown>) => call.then(() => "ok").catch((error) => error.code);

const put = (MetricName: string, ...data: Params[]) =>
  lab.call("monitoring", "PutMetricData", {
    Namespace: "Test",
    MetricData: data.map((datum) => ({ MetricName, Timestamp: at(0), ...datum })),
  });

async function get(MetricName: string, more: Params = {}): Promise<Params[]> {
  const range = { StartTime: at(0), EndTime: at(600), Period: 60 };
  const request = { Namespace: "Test", MetricName, Statistics: ["Sum"], ...range, ...more };
  return (await lab.call("monitoring", "GetMetricStatistics", request)).Datapoints || [];
}

const secondsOf = ({ Timestamp }: Params) => (Date.parse(Timestamp) - BASE) / 1000;
const sums = async (name: string, more?: Params) =>
  Object.fromEntries((await get(name, more)).map((point) => [secondsOf(point), Number(point.Sum)]));

test("dimensions must match exactly, in any order, and so must a unit that is named", async () => {
  const [a, b] = ["A", "B"].map((Name) => ({ Name, Value: "1" }));
  await put("exact", { Dimensions: [a, b], Value: 1, Unit: "Count" });

  expect(await sums("exact", { Dimensions: [b, a] })).toEqual({ 0: 1 });
  for (const Dimensions of [[], [a], [a, { ...b, Value: "2" }], [a, b, { Name: "C", Value: "1" }]])
    expect(await get("exact", { Dimensions })).toEqual([]);
  expect(await get("exact", { Dimensions: [a, b], Unit: "Seconds" })).toEqual([]);
});

test("a period sums up single values, lists and sets", async () => {
  const StatisticValues = { SampleCount: 2, Sum: 13, Minimum: 4, Maximum: 9 };
  await put("forms", { Value: 1 }, { Values: [2, 3], Counts: [2, 1] }, { StatisticValues });

  const [point] = await get("forms", { Statistics: ["SampleCount", "Sum", "Average", "Minimum", "Maximum"] });

  expect(point).toMatchObject({
    SampleCount: "6",
    Sum: "21",
    Average: "3.5",
    Minimum: "1",
    Maximum: "9",
    Unit: "None",
  });
});

test("only a sample of high resolution keeps its second", async () => {
  await put("fine", { Timestamp: at(37), Value: 1, StorageResolution: 1 }, { Timestamp: at(37), Value: 2 });

  expect(await sums("fine", { Period: 1 })).toEqual({ 0: 2, 37: 1 });
  expect(await sums("fine", { Period: 10 })).toEqual({ 0: 2, 30: 1 });
  expect(await sums("fine", { Period: 10, StartTime: at(-3 * 3600) })).toEqual({});
});

test("periods count from the start, which is rounded down, and the end is left out", async () => {
  await put("range", ...[65, 75, 130, 190].map((time) => ({ Timestamp: at(time), Value: 1, StorageResolution: 1 })));

  expect(await sums("range", { StartTime: at(79), Period: 120 })).toEqual({ 60: 3, 180: 1 });
  expect(await sums("range", { StartTime: at(79), EndTime: at(190), Period: 10 })).toEqual({ 70: 1, 130: 1 });
});

test("datapoints are in no order of time", async () => {
  await put("order", ...[0, 60, 120, 180].map((time) => ({ Timestamp: at(time), Value: 1 })));

  expect((await get("order")).map(secondsOf)).toEqual([120, 0, 180, 60]);
});

test("a bad request is refused whole", async () => {
  const calls = [
    put("bad", { Value: 1 }, { Value: "NaN" }),
    put("bad", { Value: 1, StorageResolution: 10 }),
    put("bad", { Value: 1, Timestamp: at(3 * 3600) }),
    get("bad", { Period: 45 }),
    get("bad", { EndTime: at(0) }),
    get("bad", { Period: 1, EndTime: at(1441) }),
    get("bad", { Statistics: [] }),
    put("bad", { Value: 1, Dimensions: [{ Name: "A", Value: "" }] }),
  ];

  expect(await Promise.all(calls.map(outcomeOf))).toEqual([
    ...Array(5).fill("InvalidParameterValue"),
    ...Array(2).fill("InvalidParameterCombination"),
    "MissingParameter",
  ]);
  expect(await get("bad")).toEqual([]);
});

test("JSON and CBOR have their own times and errors, and a request may be compressed", async () => {
  const authorization = `AWS4-HMAC-SHA256 Credential=test/20260101/${lab.region}/monitoring/aws4_request, SignedHeaders=host, Signature=0`;
  const json = (action: string, params: Params) =>
    fetch(lab.endpoint, {
      method: "POST",
      headers: {
        authorization,
        "content-type": "application/x-amz-json-1.0",
        "content-encoding": "gzip",
        "x-amz-target": `GraniteServiceVersion20100801.${action}`,
      },
      body: new Uint8Array(gzipSync(JSON.stringify(params))),
    });
  const [Timestamp, EndTime] = [BASE / 1000, BASE / 1000 + 60];
  const request = { Namespace: "Test", MetricName: "wire", Statistics: ["Sum"], Period: 60 };

  await json("PutMetricData", { Namespace: "Test", MetricData: [{ MetricName: "wire", Value: 0, Timestamp }] });
  const inJson = await json("GetMetricStatistics", { ...request, StartTime: Timestamp, EndTime });
  const refusal = await json("GetMetricStatistics", request);
  const inCbor = await fetch(`${lab.endpoint}/service/GraniteServiceVersion20100801/operation/GetMetricStatistics`, {
    method: "POST",
    headers: { authorization, "content-type": "application/cbor", "smithy-protocol": "rpc-v2-cbor" },
    body: new Uint8Array(cbor.serialize({ ...request, StartTime: dateToTag(at(0)), EndTime: dateToTag(at(60)) })),
  });

  expect(await inJson.json()).toEqual({ Label: "wire", Datapoints: [{ Timestamp, Sum: 0, Unit: "None" }] });
  expect(refusal.headers.get("x-amzn-query-error")).toBe("MissingParameter;Sender");
  expect(cbor.deserialize(Buffer.from(await inCbor.arrayBuffer())).Datapoints).toMatchObject([
    { Timestamp: { tag: 1, value: Timestamp }, Sum: 0 },
  ]);
});
