import { afterEach, beforeEach, describe, expect, jest, test } from "@jest/globals";
import type { Aws } from "../../src/aws";
import { ProgressLog } from "../../src/roll/progress";
import { Session } from "../../src/roll/session";
import type { Step, Wishes } from "../../src/roll/steps";
import { renewIgnoreReady } from "../../src/roll/ignore-ready";
import { formatGroup, type Health } from "../../src/status";
import type { Terraform } from "../../src/terraform";
import { type FakeInstance, type FakeServer, NOW, statusOf } from "../status/inventory";
import { groupOf, marker } from "../terraform/plans";

beforeEach(() => void jest.useFakeTimers({ now: NOW }));
afterEach(() => void jest.useRealTimers());

const saying = (state: NonNullable<FakeInstance["agent"]>, ageSeconds = 0, id = "i-a"): FakeServer => ({
  instances: [{ id, report: { state, ageSeconds } }],
});

/** A roll whose pauses take no time, of a group that is as `serversAt` says so many seconds in. */
function sessionOf(serversAt: (seconds: number) => Record<string, FakeServer>, wishes: Wishes = {}): Session {
  const aws = { ec2: { send: async () => ({}) } } as unknown as Aws;
  const session = new Session(aws, {} as Terraform, groupOf(marker()), wishes, new AbortController().signal);
  jest.spyOn(session, "log").mockReturnValue();
  jest.spyOn(session, "pause").mockImplementation(async () => jest.advanceTimersByTime(10_000));
  jest.spyOn(session, "look").mockImplementation(async () => statusOf(serversAt((Date.now() - NOW) / 1000)));
  return session;
}

describe("a successor", () => {
  test("is given its time to stay healthy, also past the launch timeout", async () => {
    const session = sessionOf((seconds) => ({
      a: saying(seconds < 930 ? "starting" : "ready", seconds < 930 ? seconds : 0),
    }));
    await session.awaitHealth("a", "up");
    expect(Date.now() - NOW).toBe(930_000);
  });

  test.each<[Health, Wishes, string]>([
    ["up", {}, "a did not come up: its ready check does not pass."],
    ["up", { ignoreReady: true }, "passed"],
    ["unready", {}, "passed"],
    ["down", {}, "passed"],
  ])("that is unready, of a predecessor that was %s, with %j", async (predecessor, wishes, outcome) => {
    const waiting = sessionOf(() => ({ a: saying("healthy") }), wishes).awaitHealth("a", predecessor);
    expect(
      await waiting.then(
        () => "passed",
        (halt: Error) => halt.message.split("\n")[0],
      ),
    ).toBe(outcome);
  });
});

describe("a successor whose console stays empty", () => {
  const mute = (wishes: Wishes) =>
    sessionOf((seconds) => ({ a: { instances: [{ id: "i-a", console: "empty", ageSeconds: seconds }] } }), wishes);

  test("halts the roll at its launch timeout, with the way on", async () => {
    await expect(mute({}).awaitHealth("a", "unknown")).rejects.toThrow(
      /^Nothing says whether a works.*--trust-unknown/s,
    );
    expect(Date.now() - NOW).toBe(900_000);
  });

  test("is given that long by --trust-unknown too", async () => {
    await mute({ trustUnknown: true }).awaitHealth("a", "unknown");
    expect(Date.now() - NOW).toBe(900_000);
  });
});

describe("a peer that becomes ready after five minutes", () => {
  const slowPeer = () =>
    sessionOf((seconds) => ({ a: saying("ready"), b: saying(seconds < 300 ? "healthy" : "ready", 0, "i-b") }));

  test("halts a roll that has done nothing to bring that about", async () => {
    await expect(slowPeer().awaitBudget("a", [])).rejects.toThrow("--ignore-ready");
  });

  test.each([
    [false, 30],
    [true, 900],
  ])("is named with the limit of the wait, and the way round it (has replaced: %s)", async (hasReplaced, seconds) => {
    const session = slowPeer();
    if (hasReplaced) await session.awaitHealth("a", "down");
    await Promise.allSettled([session.awaitBudget("a", [])]);
    expect(jest.mocked(session.log).mock.calls).toEqual([
      [expect.stringMatching(new RegExp(`^a waits for b, for at most ${seconds} s\\. .*--ignore-ready`))],
    ]);
  });

  test("is waited for once the roll has replaced a server", async () => {
    const session = slowPeer();
    await session.awaitHealth("a", "down");
    await session.awaitBudget("a", []);
    expect(Date.now() - NOW).toBe(300_000);
  });
});

test.each<[string, FakeServer, boolean, boolean]>([
  ["is still unhealthy", saying("unhealthy"), true, false],
  ["has recovered", saying("ready"), true, true],
  ["has fallen silent", saying("unhealthy", 200), true, true],
  ["has recovered, but is due anyway", saying("ready"), false, false],
])("by its turn, a server that was down %s", async (_, a, onlyIfDown, spared) => {
  const step: Step = { server: "a", action: "repair", reason: "", force: true, instanceId: "i-a", onlyIfDown };
  expect(await sessionOf(() => ({ a })).hasRecovered(step)).toBe(spared);
});

test("--ignore-ready is renewed on the Auto Scaling groups where it is missing or half spent", async () => {
  const until = (seconds: number) => ({ "berth:state:ignore-ready": String(NOW / 1000 + seconds) });
  const groups = [{ name: "fresh", tags: until(151) }, { name: "spent", tags: until(149) }, { name: "new" }];
  const sent: unknown[] = [];
  const send = async ({ input }: { input: { Tags: unknown[] } }) => sent.push(...input.Tags);

  await renewIgnoreReady({ autoScaling: { send } } as unknown as Aws, statusOf({ a: { groups } }));

  const tag = { Key: "berth:state:ignore-ready", Value: String(NOW / 1000 + 300) };
  expect(sent).toMatchObject([
    { ResourceId: "new", ...tag },
    { ResourceId: "spent", ...tag },
  ]);
});

test("a failed launch is told once, and remembered for the halt until an instance launches", () => {
  const progress = new ProgressLog();
  const see = (a: FakeServer) => progress.newsOf(statusOf({ a }).servers[0]!);
  const failing = { groups: [{ name: "a1", launchFailure: "No capacity." }] };
  const failure = "a: Auto Scaling group a1 cannot launch: No capacity.";

  expect([see(failing), see(failing)]).toEqual([[failure], []]);
  see({ groups: [{ name: "a1", desired: 0 }] });
  expect(progress.failuresOf("a")).toEqual([failure]);
  see({ instances: [{ id: "i-a", group: "a1", lifecycle: "Pending:Wait" }] });
  expect(progress.failuresOf("a")).toEqual([]);
});

test("a failed instance that an earlier roll has kept is not taken for a successor", () => {
  const progress = new ProgressLog();
  const serving = { id: "i-a", group: "a1" };
  const kept = { id: "i-kept", group: "a2", lifecycle: "Pending:Wait" };
  const see = (a: FakeServer) => progress.newsOf(statusOf({ a }).servers[0]!);
  const both = (desired: number) => ({ instances: [serving, kept], groups: [{ name: "a1" }, { name: "a2", desired }] });

  see({ instances: [serving] });
  expect(see(both(0))).toEqual([]);
  expect(formatGroup(statusOf({ a: both(0) }))).toContain("a: i-kept still runs.");
  expect(see(both(1))).toEqual(["a is up on i-a; i-kept is preparing to take over"]);
});
