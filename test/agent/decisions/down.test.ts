import { describe, expect, test } from "@jest/globals";
import { blockersOf } from "../../../src/takedown/budget";
import { type FakeInstance, type FakeServer, NOW, statusOf } from "../../status/inventory";
import { ask } from "./ask";

// One table for the agent and the command: does server b use up the budget that server a wants?

const A: FakeServer = {
  instances: [
    { id: "i-old", group: "a-1" },
    { id: "i-self", group: "a-2", lifecycle: "Pending:Wait", ageSeconds: 10 },
  ],
};

const serving = (changes: Partial<FakeInstance> = {}): FakeInstance => ({
  id: "i-b",
  group: "b-1",
  report: { state: "ready" },
  ...changes,
});
const only = (changes: Partial<FakeInstance>): FakeServer => ({ instances: [serving(changes)] });
const locked = (seconds: number | string): FakeServer => ({
  instances: [serving()],
  groups: [
    { name: "b-1", tags: { "berth:state:lock": typeof seconds === "string" ? seconds : `${NOW / 1000 + seconds}` } },
  ],
});
const succeeded = (successor: Partial<FakeInstance>, claim?: string, desired = 1): FakeServer => ({
  instances: [serving(), { id: "i-next", group: "b-2", lifecycle: "Pending:Wait", ageSeconds: 5, ...successor }],
  groups: [{ name: "b-1" }, { name: "b-2", desired, tags: claim ? { "berth:state:claim": claim } : {} }],
});

const UP: [string, FakeServer][] = [
  ["serves", only({})],
  ["serves on two interfaces", { ...only({}), secondInterfaceHolder: "i-b" }],
  ["is retired", { retired: true }],
  ["is retired, and its instance is going", { ...only({ state: "shutting-down" }), retired: true }],
  ["has a successor that has made no claim", succeeded({})],
  ["has a successor that has withdrawn its claim", succeeded({}, "none")],
  ["has the claim of an instance that is gone", succeeded({}, "i-gone 7")],
  ["has the claim of a generation that has resigned", succeeded({}, "i-next 7", 0)],
  ["has the claim of a successor that is marked unhealthy", succeeded({ unhealthy: true }, "i-next 7")],
  ["has the claim of a successor that is shutting down", succeeded({ state: "shutting-down" }, "i-next 7")],
  [
    "still has the claim of its own launch",
    { ...only({}), groups: [{ name: "b-1", tags: { "berth:state:claim": "i-b 7" } }] },
  ],
  [
    "has replaced an instance in maintenance",
    { ...only({}), groups: [{ name: "b-1", tags: { "berth:state:maintenance": "i-gone" } }] },
  ],
  ["has a lock that has run out", locked(-1)],
  ["has a lock that is no time", locked("soon")],
];

const DOWN: [string, FakeServer][] = [
  ["has a group without an instance", { groups: [{ name: "b-1" }] }],
  ["is launching", only({ lifecycle: "Pending:Wait", ageSeconds: 5 })],
  ["is in standby", only({ lifecycle: "Standby" })],
  ["is being terminated", only({ lifecycle: "Terminating:Wait" })],
  ["is marked unhealthy", only({ unhealthy: true })],
  ["is stopped", only({ state: "stopped" })],
  ["is shutting down", only({ state: "shutting-down" })],
  ["is in service in a group that was scaled to zero", { ...only({}), groups: [{ name: "b-1", desired: 0 }] }],
  ["is in service without any interface", { ...only({}), interfaceHolder: null }],
  ["has lost one of two interfaces to a stranger", { ...only({}), secondInterfaceHolder: "i-stranger" }],
  ["has lost its only interface to a stranger", { ...only({}), interfaceHolder: "i-stranger" }],
  ["has lost its interface to another server", { ...only({}), interfaceHolder: "i-old" }],
  ["has a successor that has made its claim", succeeded({}, "i-next 7")],
  ["lacks its Elastic IP", { ...only({}), publicIp: null }],
  ["is locked by a roll", locked(30)],
  ["is in maintenance", { ...only({}), groups: [{ name: "b-1", tags: { "berth:state:maintenance": "i-b" } }] }],
];

// The agent cannot see these, or cannot tell them from a part that waits for its server's turn in this roll.
const DOWN_FOR_THE_COMMAND_ALONE: [string, FakeServer][] = [
  ["fails its EC2 status checks", only({ impaired: true })],
  ["fails at its load balancer", { ...only({}), target: "unhealthy" }],
  ["lacks its volume", { ...only({}), volumeHolder: null }],
  [
    "is still held by a group that it takes over from",
    { interfaceHolder: "i-foreign", groups: [{ name: "b-1", desired: 0, tags: { "berth:take-over-from": "old-b" } }] },
  ],
  ["lacks its second interface", { ...only({}), secondInterfaceHolder: null }],
];

describe.each([
  ["up", UP, { agent: [], command: [] }],
  ["down", DOWN, { agent: ["b"], command: ["b"] }],
  ["down for the command alone", DOWN_FOR_THE_COMMAND_ALONE, { agent: [], command: ["b"] }],
])("a server is %s", (_, rows, expected) => {
  test.each(rows)("if it %s", async (_, b) => {
    const { lines: agent } = await ask({ a: A, b }, 'find_down_peers i-old; echo "${DOWN_PEERS[@]}"');
    const command = blockersOf("a", statusOf({ a: A, b }), 1, []).map(({ name }) => name);

    expect({ agent, command }).toEqual(expected);
  });
});
