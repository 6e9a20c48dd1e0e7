import { describe, expect, test } from "@jest/globals";
import { type FakeInstance, type FakeServer, NOW } from "../../status/inventory";
import { ask } from "./ask";
import { refusal } from "./fake-aws";

// How agents show and see that they live, and what they ask of AWS while nothing happens.

const timeOf = (ageSeconds: number) => new Date(NOW - ageSeconds * 1000).toISOString().replace(".000", "");
const consoleWith = (...lines: string[]) => ({
  "GetConsoleOutput.xml": `<R><output>${Buffer.from(lines.join("\r\n")).toString("base64")}</output></R>`,
});
const sign = (ageSeconds: number) => `[ 9.1] attach-eni[7]: ${timeOf(ageSeconds)} berth: state=ready every=60`;
const metricAt = (...ages: number[]) => ({
  "GetMetricStatistics.xml": `<R><Datapoints>${ages.map((age) => `<member><Timestamp>${timeOf(age)}</Timestamp></member>`).join("")}</Datapoints></R>`,
});
const XEN = { "GetConsoleOutput.xml": refusal("UnsupportedOperation") };
const DENIED = { "GetConsoleOutput.xml": refusal("UnauthorizedOperation") };
const NO_CLOUDWATCH = { "GetMetricStatistics.xml": "" };

const self = (changes: Partial<FakeInstance> = {}): FakeServer => ({
  instances: [{ id: "i-self", group: "a-1", report: { state: "ready", ageSeconds: 86_400 }, ...changes }],
  groups: [{ name: "a-1", tags: { "berth:state:proven": "true" } }],
});

describe("a peer whose report is a day old", () => {
  const b: FakeServer = { instances: [{ id: "i-b", group: "b-1", report: { state: "ready", ageSeconds: 86_400 } }] };
  const JUDGE = "if is_up b; then echo up; elif is_known_silent i-b; then echo silent; else echo unknown; fi";

  test.each<[string, string, Record<string, string>]>([
    ["up", "its console has a sign of 150 s ago", { ...consoleWith(sign(210), sign(150)), ...NO_CLOUDWATCH }],
    ["silent", "that sign is older", consoleWith(sign(151))],
    ["silent", "its console has only other lines", consoleWith(sign(151), `${timeOf(1)} berth: state=healthy`)],
    ["up", "it runs on Xen, and has sent the metric", { ...XEN, ...metricAt(200, 150, 180) }],
    ["up", "its console is empty, and it has sent the metric", { ...consoleWith(), ...metricAt(3) }],
    ["up", "its console may not be read, and it has sent the metric", { ...DENIED, ...metricAt(3) }],
    ["silent", "it runs on Xen, and its metric is old", { ...XEN, ...metricAt(151) }],
    ["unknown", "its console may not be read", DENIED],
    ["unknown", "its console is old, and CloudWatch does not answer", { ...consoleWith(sign(151)), ...NO_CLOUDWATCH }],
  ])("is %s if %s", async (verdict, _, files) => {
    expect((await ask({ a: self(), b }, JUDGE, files)).lines).toEqual([verdict]);
  });

  test("is asked about only once while its sign is fresh", async () => {
    const actions: string[] = [];
    const script = "is_up b && SECONDS=$((SECONDS + 60)) && is_up b";
    const { passed } = await ask({ a: self(), b }, script, consoleWith(sign(5)), (it) =>
      actions.push(it.get("Action")!),
    );

    expect([passed, actions]).toEqual([true, ["GetConsoleOutput"]]);
  });

  test.each([
    ["silent", consoleWith(sign(151)), ["TerminateInstances InstanceId.1=i-b SkipOsShutdown=true Force=true"]],
    ["alive", consoleWith(sign(5)), []],
    ["not to be heard", DENIED, []],
  ])("has its power cut early only if it is known to be silent: %s", async (_, files, calls) => {
    const script = "HARD_FENCE=true; cut_power_if_hung i-b $((SECONDS + 100))";
    expect((await ask({ a: self(), b }, script, files)).lines).toEqual(calls);
  });
});

describe("an hour at rest", () => {
  /** Plays the watchdog's rounds of 5 s on a clock of its own, and counts the calls by their action. */
  async function callsOf(servers: Record<string, FakeServer>, files: Record<string, string>, before = "") {
    const counts: Record<string, number> = {};
    const script = `unset SECONDS; STEP=watch TAGGED_STATE=ready REPORTED=ready NEWS=ready TAGGED_NEWS=ready; ${before}
      for ((SECONDS = 0; SECONDS < 3600; SECONDS += 5)); do autoscaling::follow_changes; report ready; done`;
    const { log } = await ask(servers, script, files, (query) => {
      const action = query.get("Action")! + (query.has("AutoScalingGroupNames.member.1") ? " by name" : "");
      counts[action] = (counts[action] ?? 0) + 1;
    });
    return { counts, signs: log.match(/state=ready every=60/g)?.length };
  }
  const READS = { "DescribeAutoScalingGroups by name": 60, DescribeNetworkInterfaces: 60, GetConsoleOutput: 60 };

  test("changes nothing, and gives a sign of life every minute", async () => {
    expect(await callsOf({ a: self() }, consoleWith(sign(0)))).toEqual({ counts: READS, signs: 60 });
  });

  test("sends the metric too where the console cannot be read back", async () => {
    expect((await callsOf({ a: self() }, XEN)).counts).toEqual({ ...READS, PutMetricData: 60 });
  });

  test("asks for the peers less often if they take several pages, or are many", async () => {
    const peersCalls = async (setting: string) =>
      (await callsOf({ a: self() }, consoleWith(sign(0)), `refresh_peers() { read_own_enis; }; ${setting}`)).counts
        .DescribeNetworkInterfaces;

    expect(await peersCalls("FLEET[eni_pages]=5")).toBe(12);
    expect(await peersCalls("PEERS=$(printf 's%s=10.0.0.1 ' {1..400})")).toBe(9);
  });

  test("backs off while it is throttled, and goes on giving signs of life", async () => {
    const throttle = ["DescribeAutoScalingGroups", "DescribeNetworkInterfaces", "GetConsoleOutput"]
      .map((action) => `cp throttled ${action}.xml`)
      .join("; ");
    const { counts, signs } = await callsOf({ a: self() }, { throttled: refusal("Throttling") }, throttle);

    expect(counts).toEqual({
      "DescribeAutoScalingGroups by name": 9,
      DescribeNetworkInterfaces: 9,
      GetConsoleOutput: 9,
    });
    expect(signs).toBe(60);
  });
});

test("a report that someone has removed is written again", async () => {
  const script = "TAGGED_STATE=ready REPORTED=ready; LAST[report]=$SECONDS; check_report report; report ready";
  const { lines } = await ask({ a: self({ report: null }) }, script);

  expect(lines).toEqual([expect.stringContaining(`Key=berth:state:health Tags.member.1.Value=i-self ready`)]);
});

test("a state that cannot be written is not vouched for", async () => {
  const files = { "CreateOrUpdateTags.xml": refusal("Throttling") };
  const { log } = await ask({ a: self() }, "STEP=watch TAGGED_STATE=ready; report unhealthy", files);

  expect(log).toContain("state=unhealthy\n");
  expect(log).not.toContain("every=");
});

test.each([
  ["throttled", refusal("Throttling"), 15],
  ["unanswered", "", 20],
])(
  "a spare that has counted five quiet rounds, and then has five %s ones, acts no sooner and no later than it should",
  async (_, reply, round) => {
    const script = `STEP=standby; round=-1
    await_answer() { REPLY=1; ((round == 0)) || return 142; }
    stays_in_pool() {
      round=$((round + 1))
      if ((round == 6)); then cp reply DescribeAutoScalingGroups.xml; elif ((round == 11)); then rm Describe*; fi
    }
    answers_afresh() { false; }; report_watch() { :; }; check_pool() { :; }; hold_lock() { :; }
    end_holder() { echo "$round"; }
    FLEET[i-self.address]=10.0.0.1; follow_pulse i-self`;

    expect((await ask({ a: self() }, script, { reply })).lines).toEqual([String(round)]);
  },
);

test("a handover asks for its interfaces by id, and does without one that is gone", async () => {
  const asked: string[] = [];
  const script = `OWN_ENIS+=(eni-gone)
    eval "unwrapped_$(declare -f call_aws)"
    call_aws() {
      if [[ $* == *eni-gone* ]]; then cp gone DescribeNetworkInterfaces.xml; else rm -f Describe*; fi
      unwrapped_call_aws "$@"
    }
    read_own_enis && echo \${FLEET[own_enis]}`;
  const gone = refusal("InvalidNetworkInterfaceID.NotFound", "The networkInterface ID 'eni-gone' does not exist");
  const { lines } = await ask({ a: self() }, script, { gone }, (query) =>
    asked.push([...query.values()].slice(2).join()),
  );

  expect([lines, asked]).toEqual([["eni-a"], ["eni-a,eni-gone", "eni-a"]]);
});
