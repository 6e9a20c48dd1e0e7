import { describe, expect, test } from "@jest/globals";
import { type FakeInstance, type FakeServer, NOW } from "../../status/inventory";
import { ask } from "./ask";

type Report = FakeInstance["report"];

const READY: Report = { state: "ready" };
const UNREADY: Report = { state: "healthy" };
const SICK: Report = { state: "unhealthy" };
const SILENT: Report = { state: "ready", ageSeconds: 151 };

const peer = (name: string, report: Report, more: Partial<FakeServer> = {}): FakeServer => ({
  instances: [{ id: `i-${name}`, group: `${name}-1`, report }],
  ...more,
});

/** Server a, which this instance has claimed from a holder that says this of itself. */
const claimed = (report: Report, tags: Record<string, string> = {}): FakeServer => ({
  instances: [
    { id: "i-holder", group: "a-1", report },
    { id: "i-self", group: "a-2", lifecycle: "Pending:Wait", ageSeconds: 60 },
  ],
  groups: [{ name: "a-1" }, { name: "a-2", tags: { "berth:state:claim": "i-self 7", ...tags } }],
});

const DECIDE = "LEASE[value]='i-self 7'; decide";
const ignoreReady = (seconds: number) => ({ "berth:state:ignore-ready": `${NOW / 1000 + seconds}` });

describe("a server that is in service", () => {
  test.each<[string, Report, Report, Record<string, string>?]>([
    ["its peer is ready", READY, READY],
    ["its peer last spoke 150 s ago", READY, { state: "ready", ageSeconds: 150 }],
    ["it alone is not ready", UNREADY, READY],
    ["it is unhealthy, though its peer is too", SICK, SICK],
    ["it is unhealthy, though its peer is not ready", SICK, UNREADY],
    ["its peer is unhealthy, and the budget is two", READY, SICK, { "berth:max-unavailable": "2" }],
    ["its peer is not ready, and the budget is lifted", READY, UNREADY, { "berth:max-unavailable": "all" }],
    ["its peer is not ready, and a roll says to ignore that", READY, UNREADY, ignoreReady(30)],
  ])("is taken down if %s", async (_, own, other, tags = {}) => {
    const servers = { a: claimed(own, tags), b: peer("b", other) };
    expect(await ask(servers, DECIDE)).toMatchObject({ passed: true, lines: [] });
    expect((await ask(servers, "fence")).lines).toEqual([expect.stringContaining("a-1 DesiredCapacity=0")]);
  });

  const DOWN = "rollout.maxUnavailable: down or being replaced: b";
  const NOT_READY = "readyCheck: it fails on b";
  test.each<[string, Report, Report, string, Record<string, string>?]>([
    ["its peer is unhealthy", READY, SICK, DOWN],
    ["its peer is silent", READY, SILENT, DOWN],
    ["its peer's last report is another instance's", READY, { state: "ready", instanceId: "i-before" }, DOWN],
    ["its peer has never reported", READY, null, DOWN],
    ["it has never reported, and its peer is unhealthy", null, SICK, DOWN],
    ["it is only silent, and its peer is unhealthy", SILENT, SICK, DOWN],
    ["it was unhealthy long ago, and its peer is now", { state: "unhealthy", ageSeconds: 151 }, SICK, DOWN],
    ["its peer is unhealthy, and a roll ignores only readiness", READY, SICK, DOWN, ignoreReady(30)],
    ["its peer is not ready", READY, UNREADY, NOT_READY],
    ["neither it nor its peer is ready", UNREADY, UNREADY, NOT_READY],
    ["its peer is not ready, though the budget is two", READY, UNREADY, NOT_READY, { "berth:max-unavailable": "2" }],
    ["its peer is not ready, and the roll that ignored that is over", READY, UNREADY, NOT_READY, ignoreReady(-1)],
  ])("is left alone if %s", async (_, own, other, cause, tags = {}) => {
    const servers = { a: claimed(own, tags), b: peer("b", other) };
    const log = expect.stringContaining(cause);

    expect(await ask(servers, DECIDE)).toEqual({ passed: false, lines: [expect.stringContaining("Value=none")], log });
    expect(await ask(servers, "fence")).toEqual({ passed: false, lines: [], log });
  });

  test.each([
    ["ends at once if a peer has gone down", SICK, true],
    ["goes on otherwise", READY, false],
  ])("is drained, and the wait for that %s", async (_, other, isOver) => {
    const script = "TARGETS=('arn 80 eni-a'); target_becomes() { return 1; }; API_ERROR=; drain_is_over i-holder";
    expect((await ask({ a: claimed(READY), b: peer("b", other) }, script)).passed).toBe(isOver);
  });

  test("is claimed even while it is unhealthy, since it may recover", async () => {
    const { passed, lines } = await ask({ a: claimed(SICK), b: peer("b", READY) }, "decide");
    expect([passed, lines]).toEqual([false, [expect.stringContaining("Key=berth:state:claim")]]);
  });

  test("is not held back by a ready check that its successor no longer has, nor by a retired peer", async () => {
    expect((await ask({ a: claimed(READY), b: peer("b", UNREADY) }, `FILES=(); ${DECIDE}`)).passed).toBe(true);
    expect((await ask({ a: claimed(READY), b: peer("b", UNREADY, { retired: true }) }, DECIDE)).passed).toBe(true);
  });
});

test.each([
  ["serves is not replaced", {}, false],
  ["has been stopped may be replaced", { state: "stopped" as const }, true],
])("a predecessor in maintenance that %s", async (_, changes, passed) => {
  const a = {
    instances: [
      { id: "i-old", group: "a-1", ...changes },
      { id: "i-self", group: "a-2", lifecycle: "Pending:Wait", ageSeconds: 10 },
    ],
    groups: [{ name: "a-1", tags: { "berth:state:maintenance": "i-old" } }, { name: "a-2" }],
  };
  expect((await ask({ a }, "check_budget i-old")).passed).toBe(passed);
});

describe("a server whose check keeps failing", () => {
  const sick = (budget = "1"): FakeServer => ({
    instances: [{ id: "i-self", group: "a-1" }],
    groups: [{ name: "a-1", tags: { "berth:max-unavailable": budget } }],
  });
  const STAND_INS = "stop_and_unmount() { :; }; stop_service() { echo stop; }; start_service() { echo start; }";
  const outcomeOf = async (servers: Record<string, FakeServer>, script = "handle_trouble health") => {
    const { lines, log } = await ask(servers, `${STAND_INS}; ${script}`);
    expect(lines[0]).toContain(`Key=berth:state:health Tags.member.1.Value=i-self unhealthy ${NOW / 1000}`);
    return [...lines.slice(1), ...(log.includes("FAILED at step replace") ? ["replace"] : [])];
  };

  test.each<[string, Record<string, FakeServer>]>([
    ["has no peers", { a: sick() }],
    ["is the only one", { a: sick(), b: peer("b", READY), c: peer("c", UNREADY) }],
    ["is the second of a budget of two", { a: sick("2"), b: peer("b", SICK), c: peer("c", READY) }],
  ])("is replaced if it %s", async (_, servers) => {
    expect(await outcomeOf(servers)).toEqual(["replace"]);
  });

  test.each<[string, Record<string, FakeServer>]>([
    ["a peer is unhealthy too", { a: sick(), b: peer("b", SICK), c: peer("c", READY) }],
    ["a peer is silent", { a: sick(), b: peer("b", SILENT) }],
    ["a peer has no instance", { a: sick(), b: { groups: [{ name: "b-1" }] } }],
    ["a peer is unhealthy, and the budget was lifted for a roll", { a: sick("all"), b: peer("b", SICK) }],
  ])("restarts in place if %s", async (_, servers) => {
    expect(await outcomeOf(servers)).toEqual(["stop", "start"]);
  });

  test.each([
    ["is left alone in maintenance", "i-self", []],
    ["is replaced although its predecessor was in maintenance", "i-gone", ["replace"]],
  ])("%s", async (_, id, outcome) => {
    const groups = [{ name: "a-1", tags: { "berth:state:maintenance": id } }];
    expect(await outcomeOf({ a: { ...sick(), groups } })).toEqual(outcome);
  });

  test("is left alone in maintenance, although the first call was throttled", async () => {
    const groups = [{ name: "a-1", tags: { "berth:state:maintenance": "i-self" } }];
    const script = "FLEET[a-1.maintenance]=; read_own_asg() { false; }; handle_trouble health";
    expect(await outcomeOf({ a: { ...sick(), groups } }, script)).toEqual([]);
  });

  test("restarts in place while AWS cannot say, and once more before it blames itself", async () => {
    const script = ": >DescribeAutoScalingGroups.xml; handle_trouble health; rm DescribeAutoScalingGroups.xml";
    const outcome = await outcomeOf({ a: sick() }, `${script}; handle_trouble health; handle_trouble health`);
    expect(outcome).toEqual(["stop", "start", "stop", "start", "replace"]);
  });
});

describe("a new service has been healthy for long enough", () => {
  /** Runs the wait on a clock that only naps move, with a check that fails in the given seconds. */
  const hold = (failing: string) =>
    ask(
      { a: claimed(READY) },
      `CHECK_OUTPUT=; unset SECONDS; SECONDS=0
       nap() { SECONDS=$((SECONDS + $1)); }; check() { ! ((${failing})); }
       trap 'echo $SECONDS' EXIT; await_steady_health`,
    );

  test.each([
    ["after 30 s", "0", true, "31"],
    ["30 s after it has restarted once", "SECONDS >= 5 && SECONDS <= 9", true, "40"],
    ["never, if it crashes after 8 s", "SECONDS >= 8", false, "30"],
    ["never, if it crashes after 29 s", "SECONDS >= 29", false, "30"],
    ["never, if it crashes every 8 s", "SECONDS % 8 == 0", false, "32"],
  ])("%s", async (_, failing, passed, second) => {
    expect(await hold(failing)).toMatchObject({ passed, lines: [second] });
  });
});

describe("a successor whose service has failed at the last moment", () => {
  const enter = (lifecycle: string) => {
    const a = { instances: [{ id: "i-self", group: "a-1", lifecycle }] };
    return ask({ a }, "repair_links() { :; }; check_volumes() { :; }; check() { return 1; }; enter_service");
  };

  test("does not enter service", async () => {
    expect(await enter("Pending:Wait")).toMatchObject({ passed: false, lines: [] });
  });

  test("goes on to the watchdog if it has entered already, and only the reply was lost", async () => {
    expect(await enter("InService")).toMatchObject({ passed: true, lines: [] });
  });
});

describe("the watchdog says that a server is down", () => {
  /** The service fails just after a check at second 0, and each check from then on takes so long. */
  const firstReport = async (checkSeconds: number, script = "") => {
    const { lines } = await ask(
      { a: claimed(READY) },
      `RUN_DIR=.; : >started; unset SECONDS; SECONDS=0; LAST+=([healthy]=0 [linked]=0)
       for stub in autoscaling::follow_changes repair_links write_environment check_volumes recover_interfaces; do
         eval "$stub() { :; }"
       done
       check() { SECONDS=$((SECONDS + ${checkSeconds})); return 1; }; autoscaling::publish() { echo "$1 at $SECONDS s"; exit; }
       ${script}
       while ((SECONDS < 60)); do SECONDS=$((SECONDS + 5)); watch_once; done`,
    );
    return lines;
  };

  test.each([
    ["at the second check that fails", 0, "", 10],
    ["at the first check that hangs", 10, "", 15],
    ["at once without a link", 0, "check() { :; }; repair_links() { return 1; }", 5],
    ["at once without a volume", 0, "check() { :; }; check_volumes() { return 1; }", 5],
    ["if its start script failed, though it has no check", 0, "check() { :; }; rm started", 10],
  ])("%s", async (_, checkSeconds, script, second) => {
    expect(await firstReport(checkSeconds, script)).toEqual([`unhealthy at ${second} s`]);
  });
});

test("a state is published when it changes, after a failure to, and every minute", async () => {
  const script = `unset SECONDS; autoscaling::publish() { echo "$SECONDS $1"; ((SECONDS != 10)); }
    for SECONDS in 0 5; do report ready; done
    for SECONDS in 10 15 20 55 60 65; do report unhealthy; done`;
  const { lines } = await ask({ a: claimed(READY) }, script);

  expect(lines).toEqual(["0 ready", "10 unhealthy", "15 unhealthy", "60 unhealthy"]);
});
