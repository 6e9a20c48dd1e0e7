/** What a roll does with a launch when Terraform fails under it. */
import { afterEach, beforeEach, expect, jest, test } from "@jest/globals";
import type { Aws } from "../../src/aws";
import { Halt } from "../../src/takedown/halt";
import { type InspectedPlan, Session } from "../../src/roll/session";
import { applyAndWatch } from "../../src/roll/watch-apply";
import type { Terraform } from "../../src/terraform";
import { type FakeGroup, type FakeInstance, type FakeServer, NOW, statusOf } from "../status/inventory";
import { groupOf, marker } from "../terraform/plans";

beforeEach(() => void jest.useFakeTimers({ now: NOW }));
afterEach(() => void jest.useRealTimers());

const PROVEN = { "berth:state:proven": "true" };
const OLD = { id: "i-old", group: "a1" };
const BEFORE: FakeServer = { instances: [OLD], groups: [{ name: "a1", tags: PROVEN }] };

const successor = (more: Partial<FakeInstance> = {}): FakeInstance => ({
  id: "i-new",
  group: "a2",
  ageSeconds: 10,
  lifecycle: "Pending:Wait",
  ...more,
});
/** The first of the instances holds the identity. */
const launching = (instances: FakeInstance[], group: Partial<FakeGroup> = {}): FakeServer => ({
  instances,
  groups: [
    { name: "a1", tags: PROVEN, desired: Number(instances.includes(OLD)) },
    { name: "a2", ...group },
  ],
});
const PREPARING = launching([OLD, successor()]);
const PROVING = launching([successor()]);
const FENCED = { ...PROVING, interfaceHolder: null, volumeHolder: null };
const SERVING = launching([successor({ lifecycle: "InService" })], { tags: PROVEN });

/** Terraform fails at once, and server a is then as `serverAt` says so many seconds in. */
async function failUnder(serverAt: (seconds: number) => FakeServer) {
  const scaled: unknown[] = [];
  const send = async ({ input }: { input: object }) => scaled.push(input);
  const aws = { ec2: { send: async () => ({}) }, autoScaling: { send } } as unknown as Aws;
  const session = new Session(aws, {} as Terraform, groupOf(marker()), {}, new AbortController().signal);
  const log = jest.spyOn(session, "log").mockReturnValue();
  jest.spyOn(session, "pause").mockImplementation(async () => {
    for (let turn = 0; turn < 10; turn++) await Promise.resolve();
    jest.advanceTimersByTime(10_000);
  });
  jest.spyOn(session, "apply").mockRejectedValue(new Halt("AccessDenied"));
  jest
    .spyOn(session, "look")
    .mockImplementation(async () => statusOf({ a: serverAt((Date.now() - NOW) / 1000) }))
    .mockResolvedValueOnce(statusOf({ a: BEFORE }));
  const halt = await applyAndWatch(session, {} as InspectedPlan).catch((error: Halt) => error.message);
  return { scaled, halt, log: log.mock.calls.join("\n") };
}

test.each([
  ["has no instance yet", launching([])],
  ["prepares", PREPARING],
  ["has fenced", FENCED],
  ["proves itself", PROVING],
])("a launch that %s is seen through", async (_, stage) => {
  const { scaled, halt, log } = await failUnder((seconds) => (seconds < 60 ? stage : SERVING));
  expect([scaled, halt]).toEqual([[], "AccessDenied"]);
  expect(log).toContain("a: Terraform has failed, and the launch in a2 goes on");
  expect(Date.now() - NOW).toBeGreaterThanOrEqual(60_000);
});

test.each<[string, (seconds: number) => FakeServer]>([
  ["has fenced", () => FENCED],
  ["holds the identity", () => PROVING],
  ["is in service without its tag", () => launching([successor({ lifecycle: "InService" })])],
  [
    "cannot be seen",
    () => {
      throw new Error("AccessDenied");
    },
  ],
])("a launch that %s when the wait is over is left alone", async (_, serverAt) => {
  expect(await failUnder(serverAt)).toMatchObject({ scaled: [], halt: expect.stringMatching(/^AccessDenied/) });
});

test.each<[string, (seconds: number) => FakeServer]>([
  ["fails later", (seconds) => (seconds < 60 ? PROVING : launching([successor({ state: "shutting-down" })]))],
  ["AWS cannot make", () => launching([OLD], { launchFailure: "No capacity." })],
  ["never gets an instance", () => launching([OLD])],
])("a launch that %s is scaled to zero, and the roll says so", async (_, serverAt) => {
  const { scaled, log } = await failUnder(serverAt);
  expect(scaled).toEqual([{ AutoScalingGroupName: "a2", DesiredCapacity: 0 }]);
  expect(log).toContain("a: scaled a2 to zero");
});
