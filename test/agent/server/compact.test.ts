import { expect, test } from "@jest/globals";
import { execFileSync } from "node:child_process";
import { compactAgent } from "../../../src/agent/compact";

const bash = (script: string) => execFileSync("bash", ["-euc", `SERVER=a\n${script}`], { encoding: "utf8" });

test("a compacted script does the same under shorter names", () => {
  const script = [
    "declare -A SEEN_AT HOLDER",
    "ATTEMPTS=0",
    "note_holder() {",
    "local resource=$1 seconds",
    'read -r seconds <<<"$2"',
    "HOLDER[$resource]=$SERVER SEEN_AT[$resource]=$seconds &&",
    "((++ATTEMPTS)) ||",
    "echo never",
    "}",
    "note_holder \\",
    "eni-1 7",
    'echo "${HOLDER[eni-1]} ${SEEN_AT[eni-1]} $ATTEMPTS"',
  ].join("\n");
  const compact = compactAgent(script, ["SERVER"]);
  expect(compact).not.toMatch(/SEEN_AT|HOLDER|ATTEMPTS|note_holder|resource|seconds/);
  expect(bash(compact)).toBe("a 7 1\n");
});

test.each([
  ["a setting", 'SERVER=$SERVER.b; bash -c "echo $SERVER"'],
  ["a variable of bash", 'IFS=: read -r _ REPLY <<<a:b; echo "$REPLY $IFS"'],
  ["a variable for another program", "LC_ALL=C sort <<<$LC_ALL"],
  ["a variable from the environment", 'echo "${NOTIFY_SOCKET:-}"'],
  ["a word that is also text", 'LINK=1; echo LINK "$LINK"'],
  ["a word that is also a key", 'f() { local state=1; echo "state=$state"; }'],
  ["a function that is also a word", 'check() { echo "check the link"; }'],
])("%s keeps its name", (_, script) => {
  expect(compactAgent(script, ["SERVER"])).toBe(script);
});
