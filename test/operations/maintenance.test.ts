import { afterEach, expect, jest, test } from "@jest/globals";
import { maintain } from "../../src/maintain/command";
import { mockAws, serverReplies } from "../status/mock-aws";

const mock = mockAws();
afterEach(() => void jest.restoreAllMocks());

test.each([false, true])(
  "a server whose tag never shows is not taken out, and is untagged (--force: %s)",
  async (force) => {
    const now = Date.now();
    const replies = serverReplies({ "berth:state:health": `i-1 ready ${Math.floor(now / 1000)}` });
    mock.reply = (action) => {
      // Each look takes longer than the command waits for the tag.
      if (action === "DescribeInstances") jest.spyOn(Date, "now").mockReturnValue(Date.now() + 31_000);
      return replies[action];
    };
    const [, err] = [jest.spyOn(console, "log").mockReturnValue(), jest.spyOn(console, "error").mockReturnValue()];

    expect(await maintain("proxy", "a", { region: "eu-west-1", force }, new AbortController().signal)).toBe(false);
    expect(mock.asked.filter((action) => !action.startsWith("Describe"))).toEqual(["CreateOrUpdateTags", "DeleteTags"]);
    expect(err.mock.calls.join()).toContain("AWS has not shown the tag");
  },
);

test("a server whose tag cannot be read back is untagged", async () => {
  const replies = serverReplies({ "berth:state:health": `i-1 ready ${Math.floor(Date.now() / 1000)}` });
  mock.reply = (action) =>
    action === "DescribeVolumes" && mock.asked.includes("CreateOrUpdateTags")
      ? { status: 403, code: "UnauthorizedOperation" }
      : replies[action];

  await expect(maintain("proxy", "a", { region: "eu-west-1" }, new AbortController().signal)).rejects.toThrow(
    "ec2:DescribeVolumes",
  );
  expect(mock.asked).toContain("DeleteTags");
});
