import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import { FAILURE_TAGS, readFailure } from "../../src/protocol";
import { failureLinesOf } from "../../src/status";
import { assess } from "../../src/status/assess";
import { ask } from "../agent/decisions/ask";
import { CLOCK, type FakeServer, inventoryOf, NOW } from "./inventory";

const CAUSE = "FAILED at step health: the health check: it did not pass.";
const DAY = 86_400_000;

/** The tags as the real agent writes them. */
async function recordOf(journal: string[]) {
  const { lines } = await ask(
    { a: { instances: [{ id: "i-self", group: "a-1" }] } },
    `journalctl() { cat journal; }; announce() { :; }; STEP=watch FAILURE='${CAUSE}'; on_exit`,
    { journal: journal.map((line) => `${line}\n`).join("") },
  );
  const fields = lines.join().matchAll(/Key=(\S+) Tag\.\d\.Value=(\S*)/g);
  return Object.fromEntries([...fields].map(([, key, value]) => [key!, value!]));
}

test("the agent's record reads back, without its own lines or anything that a terminal would obey", async () => {
  const tags = await recordOf(["squid: FATAL: bad ACL é", "12:00 berth: step health", "squid: \x1b[2Jbye"]);
  expect(readFailure(tags)).toEqual({
    instanceId: "i-self",
    at: new Date(NOW).toISOString(),
    cause: CAUSE,
    journal: ["squid: FATAL: bad ACL é", "squid:  [2Jbye"],
  });
});

test("a journal that the tags have no room for loses its oldest lines", async () => {
  const journal = Array.from({ length: 15 }, () => randomBytes(100).toString("hex"));
  const tags = await recordOf(journal);
  expect(Object.values(tags).map(({ length }) => length)).toEqual([256, 256, 256, 256]);
  expect(readFailure(tags)!.cause).toBe(CAUSE);
  expect(readFailure(tags)!.journal.slice(-4)).toEqual(journal.slice(-4));
});

test("tags that someone has edited are no failure", () => {
  expect(readFailure({ [FAILURE_TAGS[0]!]: "not gzip at all" })).toBeUndefined();
});

test.each<[string, FakeServer, number, number]>([
  ["down, for however long", { groups: [{ name: "a-1", desired: 0 }] }, NOW - 90 * DAY, 2],
  ["up in the group that it had", { instances: [{ id: "i-1", group: "a-1" }] }, NOW, 2],
  ["up in a later group", { instances: [{ id: "i-1", group: "a-1" }] }, 1000, 0],
])("the lines for a server that is %s", (_, server, at, count) => {
  const inventory = inventoryOf({ a: server });
  inventory.groups[0]!.CreatedTime = new Date(NOW - DAY);
  const Value = gzipSync(`i-0 ${at / 1000} ${CAUSE}\nberth: | why\n`).toString("base64");
  inventory.interfaces[0]!.TagSet!.push({ Key: FAILURE_TAGS[0], Value });

  expect(failureLinesOf(assess(inventory, CLOCK)[0]!.servers[0]!, NOW)).toHaveLength(count);
});
