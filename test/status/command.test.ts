import { afterEach, expect, jest, test } from "@jest/globals";
import type { GroupStatus } from "../../src/status";
import { type FakeInstance, statusOf } from "./inventory";

let groups: GroupStatus[];
jest.doMock("../../src/aws", () => ({
  ...jest.requireActual<object>("../../src/aws"),
  connect: async () => ({ region: "eu-west-1" }),
}));
jest.doMock("../../src/status", () => ({
  ...jest.requireActual<object>("../../src/status"),
  readStatus: async () => ({ groups, outdated: [] }),
  withSnapshots: async (_: unknown, group: GroupStatus) => group,
}));
afterEach(() => void jest.restoreAllMocks());

const AGENTS: Record<string, FakeInstance["agent"]> = { up: "ready", unready: "healthy", unknown: undefined };

function groupWith(healths: string): GroupStatus {
  const servers = healths.split(" ").map((it, n) => [`s${n}`, { instances: [{ id: `i-${n}`, agent: AGENTS[it] }] }]);
  return statusOf(Object.fromEntries(servers));
}

test.each<[string[], boolean]>([
  [["unready unready unready"], false],
  [["unready unknown"], false],
  [["up up", "unready unready"], false],
  [["up up unready"], false],
  [["up unknown"], false],
  [["up up", "up"], true],
])("groups that are %j are ok: %s", async (healths, ok) => {
  groups = healths.map(groupWith);
  const log = jest.spyOn(console, "log").mockReturnValue();
  const { status } = await import("../../src/status/command.js");

  expect(await status(undefined, { json: true })).toBe(ok);
  expect(JSON.parse(String(log.mock.calls[0]?.[0]))).toMatchObject({ ok });
});
