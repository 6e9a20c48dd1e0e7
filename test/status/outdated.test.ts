/** What the commands say of a group that Berth 0.1.0 deployed, beside one of today. */
import { afterEach, beforeEach, expect, jest, test } from "@jest/globals";
import { maintain } from "../../src/maintain/command";
import { status } from "../../src/status/command";
import { Plan, Terraform } from "../../src/terraform";
import { upgradeStepFor } from "../../src/terraform/upgrade";
import { marker, resource } from "../terraform/plans";
import { ec2Tags, mockAws, serverReplies } from "./mock-aws";

const mock = mockAws();
const REGION = { region: "eu-west-1" };
const STEP = upgradeStepFor(["mail"]);

beforeEach(() => {
  const today = serverReplies({ "berth:state:health": `i-1 ready ${Math.floor(Date.now() / 1000)}` });
  const old = ["a", "b"]
    .map((server) => ec2Tags({ "berth:group": "mail", "berth:server": server, "berth:interface": "main" }))
    .map((tags) => `<item>${tags}</item>`)
    .join("");
  mock.reply = (action, params) => {
    const name = params.get("Filter.1.Value.1") ?? params.get("Filters.member.1.Values.member.1");
    if (action !== "DescribeNetworkInterfaces" || name === "proxy") return name === "mail" ? undefined : today[action];
    const others = name === "mail" ? "<networkInterfaceSet></networkInterfaceSet>" : String(today[action]);
    return others.replace("</networkInterfaceSet>", `${old}</networkInterfaceSet>`);
  };
  const resource_changes = [
    marker({ group: "mail", resources: undefined }, { module_address: "module.mail" }),
    marker({ servers: { a: "a" } }),
    resource("keep", "terraform_data.deployment", { before: { id: "d-1" } }),
  ];
  const terraform = { dir: ".", plan: async () => ({ plan: new Plan({ resource_changes }) }), close: () => undefined };
  jest.spyOn(Terraform, "open").mockResolvedValue(terraform as unknown as Terraform);
});
afterEach(() => void jest.restoreAllMocks());

test.each([{}, { dir: "." }])("status with %j shows the other groups, and names the step once", async (options) => {
  const [out, err] = [jest.spyOn(console, "log").mockReturnValue(), jest.spyOn(console, "error").mockReturnValue()];
  expect(await status(undefined, { ...REGION, ...options, json: true })).toBe(false);
  expect(JSON.parse(String(out.mock.calls[0]?.[0]))).toMatchObject({
    ok: false,
    groups: [{ name: "proxy", servers: [{ health: "up" }] }],
    outdated: ["mail"],
  });
  expect(err.mock.calls.join().trim()).toBe(STEP);
  expect(await status("proxy", { ...REGION, ...options })).toBe(true);
});

test.each<[string, () => Promise<boolean>]>([
  ["status", () => status("mail", REGION)],
  ["status --dir", () => status("mail", { ...REGION, dir: "." })],
  ["maintain", () => maintain("mail", "a", REGION, new AbortController().signal)],
])("%s of that group only names the step", async (_, command) => {
  await expect(command()).rejects.toMatchObject({ message: STEP });
});
