import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import { connect } from "../../src/aws";
import { UserError } from "../../src/errors";
import { readConsole, readStatus } from "../../src/status";

type Reply = string | { status: number; code: string };

let server: Server;
let reply: (action: string, params: URLSearchParams) => Reply | undefined;

beforeAll(async () => {
  server = createServer(async (request, response) => {
    const params = new URLSearchParams(Buffer.concat(await request.toArray()).toString());
    const action = params.get("Action")!;
    const answer = reply(action, params) ?? `<${action}Result></${action}Result>`;
    if (typeof answer === "string") return response.end(`<${action}Response>${answer}</${action}Response>`);
    const error = `<Error><Code>${answer.code}</Code><Message>No.</Message></Error>`;
    response.writeHead(answer.status).end(`<Response><Errors>${error}</Errors></Response>`);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
});
afterAll(() => void server.close().closeAllConnections());

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/nonexistent",
    AWS_SHARED_CREDENTIALS_FILE: "/nonexistent",
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
  });
});

const read = async () => readStatus(await connect({ region: "eu-west-1" }), { group: "proxy" });

function interfacePage(name: string, next = ""): string {
  const tags = Object.entries({ "berth:group": "proxy", "berth:server": name, "berth:interface": "main" })
    .map(([key, value]) => `<item><key>${key}</key><value>${value}</value></item>`)
    .join("");
  const eni = `<item><networkInterfaceId>eni-${name}</networkInterfaceId><tagSet>${tags}</tagSet></item>`;
  return `<networkInterfaceSet>${eni}</networkInterfaceSet>${next && `<nextToken>${next}</nextToken>`}`;
}

test("reads every page, through throttling and server errors", async () => {
  const pages: Reply[] = [
    interfacePage("a", "second"),
    { status: 503, code: "RequestLimitExceeded" },
    { status: 500, code: "InternalError" },
    interfacePage("b"),
  ];
  const tokens: (string | null)[] = [];
  reply = (action, params) => {
    if (action !== "DescribeNetworkInterfaces") return undefined;
    tokens.push(params.get("NextToken"));
    return pages.shift();
  };
  const [group] = await read();
  expect(group?.servers.map(({ name }) => name)).toEqual(["a", "b"]);
  expect(tokens).toEqual([null, "second", "second", "second"]);
}, 60_000);

test("a denied call names the action", async () => {
  reply = (action) => (action === "DescribeVolumes" ? { status: 403, code: "UnauthorizedOperation" } : undefined);
  await expect(read()).rejects.toThrow(/^ec2:DescribeVolumes failed: UnauthorizedOperation: No\. Allow this action/);
});

test("throttling that never ends says what to raise", async () => {
  process.env.AWS_MAX_ATTEMPTS = "1";
  reply = (action) => (action === "DescribeVolumes" ? { status: 503, code: "RequestLimitExceeded" } : undefined);
  await expect(read()).rejects.toThrow("raise AWS_MAX_ATTEMPTS");
});

test("no region is the user's to mend", async () => {
  await expect(connect()).rejects.toThrow("Pass --region");
  await expect(connect()).rejects.toBeInstanceOf(UserError);
});

test("no credentials is the user's to mend", async () => {
  delete process.env.AWS_ACCESS_KEY_ID;
  await expect(read()).rejects.toThrow("Pass --profile");
});

test("the console of an instance without live output is EC2's copy, as plain text", async () => {
  const output = Buffer.from("\x1b[32m  OK  \x1b[0m started\x07\r\n").toString("base64");
  reply = (_, params) =>
    params.get("Latest") === "true" ? { status: 400, code: "UnsupportedOperation" } : `<output>${output}</output>`;
  expect(await readConsole(await connect({ region: "eu-west-1" }), "i-1")).toBe("  OK   started\n");
});
