import { describe, expect, test } from "@jest/globals";
import { PROGRAMS } from "../../../src/agent";
import type { FakeInstance, FakeServer } from "../../status/inventory";
import { ask } from "./ask";

const SELF: FakeInstance = { id: "i-self", group: "a-2", lifecycle: "Pending:Wait", ageSeconds: 60 };
const GROUPS = [{ name: "a-1" }, { name: "a-2" }, { name: "a-3" }];
const UP: FakeServer = { instances: [{ id: "i-b", group: "b-1" }] };
const DOWN: FakeServer = { groups: [{ name: "b-1" }] };

/** Server a, whose identity `i-holder` has. `tags` are those of this instance's own group. */
function heldBy(holder: Partial<FakeInstance>, tags: Record<string, string> = {}): FakeServer {
  return {
    instances: [{ id: "i-holder", group: "a-1", ...holder }, SELF],
    groups: GROUPS.map((group) => (group.name === SELF.group ? { ...group, tags } : group)),
  };
}

describe("a predecessor", () => {
  test.each<[string, Partial<FakeInstance>, boolean]>([
    ["of an older generation", {}, true],
    ["of an older generation, though launched later", { ageSeconds: 1 }, true],
    ["launched earlier in the same generation", { group: "a-2", ageSeconds: 61 }, true],
    ["launched at the same moment, with a smaller id", { group: "a-2", ageSeconds: 60 }, true],
    ["launched later in the same generation", { group: "a-2", ageSeconds: 59 }, false],
    ["of a newer generation", { group: "a-3" }, false],
    ["of a newer generation that is marked unhealthy", { group: "a-3", unhealthy: true }, true],
    ["of a newer generation that is being terminated", { group: "a-3", lifecycle: "Terminating:Wait" }, true],
    ["that was detached from its group", { group: undefined }, false],
    ["that was detached from its group and is shutting down", { group: undefined, state: "shutting-down" }, true],
  ])("may be an instance %s: %j, %s", async (_, holder, expected) => {
    expect((await ask({ a: heldBy(holder) }, "is_predecessor i-holder")).passed).toBe(expected);
  });

  test.each(["i-b", "i-stranger", "none"])("is never %s, which is not of this server", async (id) => {
    const b = { instances: [{ id: "i-b", group: "b-1", unhealthy: true }] };
    expect((await ask({ a: heldBy({}), b }, `is_predecessor ${id}`)).passed).toBe(false);
  });

  test("is not the instance of an older generation that a roll has revived since", async () => {
    const groups = [{ name: "a-1", tags: { "berth:state:revived": "2026-01-01T11:00:00.000Z" } }, { name: "a-2" }];
    expect((await ask({ a: { ...heldBy({}), groups } }, "is_predecessor i-holder")).passed).toBe(false);
  });
});

describe("taking over", () => {
  const CLAIM = /^CreateOrUpdateTags .*ResourceId=a-2 .*Key=berth:state:claim Tags.member.1.Value=i-self \d+$/;

  test.each<[string, FakeServer]>([
    ["nobody holds the identity", { instances: [SELF], interfaceHolder: null, volumeHolder: null }],
    ["its holder is marked unhealthy", heldBy({ unhealthy: true })],
    ["its holder is stopped", heldBy({ state: "stopped" })],
  ])("needs no budget where %s", async (_, a) => {
    const groups = [{ name: "a-1" }, { name: "a-2", tags: { "berth:state:claim": "i-self 7" } }];
    const answer = await ask({ a: { ...a, groups }, b: DOWN }, "LEASE[value]='i-self 7'; decide");
    expect(answer).toMatchObject({ passed: true, lines: [] });
  });

  test("in a server's only generation needs no claim either, if it is down", async () => {
    const a = { instances: [{ id: "i-holder", group: "a-2", unhealthy: true }, SELF] };
    expect(await ask({ a, b: DOWN }, "decide")).toMatchObject({ passed: true, lines: [] });
  });

  test.each<[string, Partial<FakeInstance>]>([
    ["is launching", { lifecycle: "Pending:Wait" }],
    ["is about to be replaced", { unhealthy: true }],
  ])(
    "starts with a claim where an older generation's instance %s, which may have the server up in a moment",
    async (_, holder) => {
      const { passed, lines } = await ask({ a: heldBy(holder), b: UP }, "decide");
      expect([passed, ...lines]).toEqual([false, expect.stringMatching(CLAIM)]);
    },
  );

  test("from a serving holder starts with a claim, which counts only once it can be read", async () => {
    const first = await ask({ a: heldBy({}), b: UP }, "decide");
    expect(first.passed).toBe(false);
    expect(first.lines).toEqual([expect.stringMatching(CLAIM)]);

    const a = heldBy({}, { "berth:state:claim": "i-self 7" });
    expect(await ask({ a, b: UP }, "LEASE[value]='i-self 7'; decide")).toMatchObject({ passed: true, lines: [] });
  });

  test("does not trust a claim from before the agent was restarted", async () => {
    const { passed, lines } = await ask({ a: heldBy({}, { "berth:state:claim": "i-self x" }), b: UP }, "decide");
    expect([passed, ...lines]).toEqual([false, expect.stringMatching(CLAIM)]);
  });

  test.each([
    ["1", false],
    ["2", true],
    ["all", true],
  ])("beside one server that is down, with a budget of %s, goes ahead: %s", async (budget, expected) => {
    const a = heldBy({}, { "berth:state:claim": "i-self 7", "berth:max-unavailable": budget });
    const { passed, lines } = await ask({ a, b: DOWN }, "LEASE[value]='i-self 7'; decide");

    expect(passed).toBe(expected);
    expect(lines).toEqual(expected ? [] : [expect.stringContaining("Value=none")]);
  });

  test.each<[string, FakeServer, string]>([
    [
      "a stranger has the interface",
      { ...heldBy({}), interfaceHolder: "i-x" },
      "eni-a: it is held by i-x, which is not",
    ],
    ["a successor has the volume", heldBy({ group: "a-3" }), "vol-a: it is held by i-holder, which is not"],
    ["the volume would go with its holder", { ...heldBy({}), deleteOnTermination: true }, "vol-a: it would be deleted"],
    [
      "the instance has been let go",
      { ...heldBy({}), groups: [{ name: "a-1" }, { name: "a-2", desired: 0 }] },
      "let it go",
    ],
  ])("changes nothing where %s", async (_, a, cause) => {
    for (const step of ["decide", "fence"]) {
      expect(await ask({ a }, step)).toEqual({ passed: false, lines: [], log: expect.stringContaining(cause) });
    }
  });

  test("does not go ahead if the budget is no number", async () => {
    const a = heldBy({}, { "berth:state:claim": "i-self 7", "berth:max-unavailable": "many" });
    expect((await ask({ a, b: UP }, "LEASE[value]='i-self 7'; decide")).passed).toBe(false);
  });

  test("waits for an Elastic IP", async () => {
    const { passed, log } = await ask({ a: heldBy({ unhealthy: true }) }, "INTERFACES=('main eni-a 1 public'); decide");
    expect([passed, log]).toEqual([false, expect.stringContaining("eni-a: it has no Elastic IP")]);
  });

  test("fences the older generations and the older instances of its own, and nothing else", async () => {
    const sibling = (id: string, ageSeconds: number) => ({ id, group: "a-2", ageSeconds });
    const a = heldBy({});
    a.instances!.push(sibling("i-older", 100), sibling("i-newer", 1));

    expect((await ask({ a, b: UP }, "fence")).lines).toEqual([
      "SetDesiredCapacity AutoScalingGroupName=a-1 DesiredCapacity=0",
      "TerminateInstanceInAutoScalingGroup InstanceId=i-older ShouldDecrementDesiredCapacity=false",
    ]);
  });
});

describe("a launch that is abandoned", () => {
  const PROVEN = { "berth:state:proven": "true" };
  const ON_TRIAL = { "berth:state:proven": "false" };
  const scaled = (name: string, to: number) => `SetDesiredCapacity AutoScalingGroupName=${name} DesiredCapacity=${to}`;

  const DELETED = "DeleteAutoScalingGroup AutoScalingGroupName=a-2 ForceDelete=true";
  const ABANDONED = expect.stringMatching(/berth-launch LifecycleActionResult=ABANDON$/);

  test.each<[string, Record<string, string>, unknown[]]>([
    ["deletes its generation if that never worked", {}, [scaled("a-2", 0), DELETED]],
    [
      "first restores the last one that did, if asked",
      { "berth:rollback": "true" },
      [scaled("a-1", 1), scaled("a-2", 0), DELETED],
    ],
    ["only empties one that a roll has borrowed", { "berth:state:revived": "2026" }, [scaled("a-2", 0), ABANDONED]],
    ["leaves a generation that has worked to launch again", { ...PROVEN, "berth:rollback": "true" }, [ABANDONED]],
    ["does the same if someone has removed the tag that says so", { "berth:state:proven": "" }, [ABANDONED]],
  ])("%s", async (_, tags, expected) => {
    const groups = [
      { name: "a-0", desired: 0, tags: PROVEN },
      { name: "a-1", desired: 0, tags: PROVEN },
      { name: "a-1-failed", desired: 0, tags: ON_TRIAL },
      { name: "a-2", tags: { ...ON_TRIAL, ...tags } },
    ];
    const { lines } = await ask({ a: { instances: [SELF], groups } }, "abandon_launch");

    expect(lines).toEqual(expected);
  });
});

test("a target's state is that of its health, wherever an override's stands", async () => {
  const reply = `<R><TargetHealthDescriptions><member>
    <AdministrativeOverride><State>no_override</State></AdministrativeOverride>
    <TargetHealth><State>healthy</State></TargetHealth><Target><Id>10.0.0.5</Id></Target>
  </member></TargetHealthDescriptions></R>`;
  const files = { "DescribeTargetHealth.xml": reply };

  expect((await ask({ a: heldBy({}) }, "target_is healthy arn 10.0.0.5 80", files)).passed).toBe(true);
  expect((await ask({ a: heldBy({}) }, "target_becomes unused arn 10.0.0.5 80", files)).log).toContain("it is healthy");
});

test("a link that is detached while it is being set up is an obstacle, and no fault of the script", async () => {
  const script = `EGRESS_INTERFACE=
    LINK=([eni-a.mac]=02 [eni-a.ipv4]=10.0.0.5 [eni-a.ipv6]= [eni-a.subnet]=10.0.0.0/24 [mtu]=1500)
    RUN_DIR=.
    find_link() { echo no-such-link; }
    take_from_manager() { :; }
    metadata() { return 1; }
    ip() { cat >/dev/null; return 1; }
    configure_link _boot eni-a 0 || configure_link main eni-a 1 || echo "\${OBSTACLE[0]}"`;

  expect(await ask({ a: heldBy({}) }, script)).toMatchObject({ lines: ["main (eni-a)"], log: "" });
});

describe("a failure names the function", () => {
  test.each([
    [
      "that gave up",
      "DEADLINE=0; require_time 1",
      /it is too late to take over\. Fix: .*\. Function: require_time\.$/m,
    ],
    ["that met the obstacle", "await -1 decide", /it is held by .*\. Function: check_holders, from decide\.$/m],
    [
      "whose command failed",
      `set -E; trap 'on_error $? "$BASH_COMMAND"' ERR; STATE_DIR=missing; prepare() { cat "$STATE_DIR"; }; prepare`,
      /the command `cat "\$STATE_DIR"` exited with 1\. .* Function: prepare\.$/m,
    ],
  ])("%s", async (_, script, message) => {
    expect((await ask({ a: heldBy({ group: "a-3" }) }, script)).log).toMatch(message);
  });
});

test("every return states its status, since in a trap a bare one gives that from before the trap", () => {
  for (const { sent } of Object.values(PROGRAMS)) {
    expect(sent.replace(/<<'PYTHON'[^]*?^PYTHON/gm, "")).not.toMatch(/(^|\|\||&&) *return *(;|$)/m);
  }
});
