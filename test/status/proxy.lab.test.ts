/** The built command behind a proxy. The endpoint with TLS answers only through that. */
import { createHash } from "node:crypto";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import { createCertificate } from "../lab/certificate";
import { HttpProxy } from "../lab/proxy";
import { ROOT, run, scratch } from "../support";
import { mockAws, serverReplies } from "./mock-aws";

const mock = mockAws();
const EXPIRY = new Date(Date.now() + 3_600_000);
const UP = { code: 0, stderr: "", stdout: expect.stringContaining("1 of 1 up") };
const NO_KEYS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };

let proxy: HttpProxy;
let keysUsed: Set<string>;

/** AWS as the proxy reaches it, with the portal of IAM Identity Center. */
const behindProxy: RequestListener = (request, response) => {
  if (request.url?.startsWith("/federation/credentials")) {
    const roleCredentials = { accessKeyId: "SSO", secretAccessKey: "s", sessionToken: "t", expiration: +EXPIRY };
    return void response.end(JSON.stringify({ roleCredentials }));
  }
  keysUsed.add(/Credential=(\w+)/.exec(request.headers.authorization ?? "")![1]!);
  mock.handle(request, response);
};

async function listen(server: Server): Promise<string> {
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

beforeAll(async () => {
  const certificate = await createCertificate(scratch(), ["127.0.0.1"]);
  const credentials = { username: "team", password: "p@ss" };
  proxy = await HttpProxy.start({ listen, endpoint: mock.endpoint }, behindProxy, certificate, { credentials });
});
afterAll(() => proxy.stop());

beforeEach(() => {
  const replies = serverReplies({ "berth:state:health": `i-1 ready ${Math.floor(Date.now() / 1000)}` });
  const keys = `<AccessKeyId>STS</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>`;
  replies.AssumeRole = `<AssumeRoleResult><Credentials>${keys}<Expiration>${EXPIRY.toISOString()}</Expiration></Credentials></AssumeRoleResult>`;
  mock.reply = (action) => replies[action];
  proxy.requests.length = 0;
  keysUsed = new Set();
});

const status = (env: NodeJS.ProcessEnv) =>
  run(process.execPath, [join(ROOT, "dist/cli/main.js"), "status", "--region", "eu-west-1"], ROOT, env);
const withTls = () => ({ AWS_ENDPOINT_URL: proxy.secureEndpoint, NODE_EXTRA_CA_CERTS: proxy.certificateFile });
const methods = () => [...new Set(proxy.requests.map(({ method }) => method))];

test.each([
  ["HTTPS_PROXY", true, ["CONNECT"]],
  ["https_proxy", true, ["CONNECT"]],
  ["HTTP_PROXY", false, ["POST"]],
  ["http_proxy", false, ["POST"]],
  ["HTTPS_PROXY", false, []],
])("with %s, calls with TLS (%s) reach the proxy as %j", async (name, isSecure, expected) => {
  expect(await status({ [name]: proxy.url, ...(isSecure && withTls()) })).toMatchObject(UP);
  expect(methods()).toEqual(expected);
});

test("a proxy without a scheme is one without TLS", async () => {
  expect(await status({ ...withTls(), HTTPS_PROXY: proxy.url.replace("http://", "") })).toMatchObject(UP);
  expect(methods()).toEqual(["CONNECT"]);
});

test.each(["100%", "a#b"])("a password such as %s, which is not encoded, is refused with the fix", async (password) => {
  const outcome = await status({ ...withTls(), HTTPS_PROXY: proxy.url.replace(/team:.*@/, `team:${password}@`) });
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringMatching(/^HTTPS_PROXY is no URL.*%25/) });
  expect(outcome.stderr).not.toContain(password);
});

test.each(["NO_PROXY", "no_proxy"])("a host in %s is called directly", async (name) => {
  expect(await status({ ...proxy.env, [name]: ".example.test,127.0.0.1" })).toMatchObject(UP);
  expect(methods()).toEqual([]);
});

test.each([
  ["role", ["base", "STS"]],
  ["sso", ["SSO"]],
])("the profile %s gets its credentials through the proxy", async (AWS_PROFILE, keys) => {
  const portal = "https://portal.example.test/start";
  const HOME = scratch({
    config: [
      "[profile base]\naws_access_key_id = base\naws_secret_access_key = s",
      "[profile role]\nrole_arn = arn:aws:iam::123456789012:role/operator\nsource_profile = base",
      `[profile sso]\nsso_start_url = ${portal}\nsso_region = eu-west-1\nsso_account_id = 123456789012\nsso_role_name = operator`,
    ].join("\n"),
    [`.aws/sso/cache/${createHash("sha1").update(portal).digest("hex")}.json`]: JSON.stringify({
      accessToken: "t",
      expiresAt: EXPIRY,
    }),
  });
  const profile = { ...NO_KEYS, HOME, AWS_PROFILE, AWS_CONFIG_FILE: join(HOME, "config") };
  expect(await status({ ...proxy.env, ...withTls(), ...profile })).toMatchObject(UP);
  expect([...keysUsed]).toEqual(keys);
});

test("a container's credentials are fetched directly", async () => {
  const keys = { AccessKeyId: "CONTAINER", SecretAccessKey: "s", Token: "t", Expiration: EXPIRY };
  const server = createServer((_, response) => response.end(JSON.stringify(keys)));
  const container = { ...NO_KEYS, AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://${await listen(server)}/` };
  const outcome = await status({ ...proxy.env, ...withTls(), ...container });
  server.close();
  expect([outcome, [...keysUsed], methods()]).toMatchObject([UP, ["CONTAINER"], ["CONNECT"]]);
});

test("a proxy that wants other credentials is named as the cause", async () => {
  const outcome = await status({ ...withTls(), HTTPS_PROXY: proxy.url.replace("team:", "other:") });
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringMatching(/failed: .*407.*HTTPS_PROXY/) });
});
