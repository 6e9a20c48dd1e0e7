import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import { execFile } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { findTool } from "../../scripts/tools";
import { PROGRAMS } from "../../src/agent";
import { scratch } from "../support";

// The agent's API client alone, under the oldest Python that it supports. One server on loopback is its metadata
// service and its proxy, so no request leaves this machine, and the proxy sees where each was meant to go.

const KEYS = { AccessKeyId: "ASIAEXAMPLE", SecretAccessKey: "sEcReT/kEy+1", Token: "sEsSiOn/tOkEn+1==" };

interface Request {
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}
type Reply = [status: number, body: string] | ((response: ServerResponse) => void);

let directory: string;
let address: string;
let metadata: Record<string, string>;
let requests: Request[];
let replies: Reply[];

const server = createServer(async (request, response) => {
  const { url = "", headers } = request;
  const body = await text(request);
  if (url.startsWith("/latest/")) return response.end(metadata[url.replace(/^\/latest\/(meta-data\/)?/, "")]);
  requests.push({ url, headers, body });
  const reply = replies.shift() ?? [200, "<Response/>"];
  return Array.isArray(reply) ? response.writeHead(reply[0]).end(reply[1]) : reply(response);
}).on("connect", ({ url = "", headers }, socket) => {
  requests.push({ url, headers, body: "" });
  socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
});

beforeAll(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const spy = `#!/bin/bash\necho "$* $(export -p)" >>arguments\nexec ${await findTool("python-oldest")} "$@"\n`;
  directory = scratch({ agent: PROGRAMS.full.sent, python3: spy });
}, 600_000);
afterAll(() => void server.close());
beforeEach(() => {
  requests = [];
  replies = [];
  metadata = {
    "api/token": "mEtAdAtA-tOkEn",
    "instance-id": "i-1",
    "placement/region": "eu-west-1",
    "services/domain": "amazonaws.com",
    "iam/security-credentials/": "role",
    "iam/security-credentials/role": JSON.stringify(KEYS, null, 2).replaceAll('": ', '" : '),
  };
});

function run(script: string, env: Record<string, string> = {}): Promise<{ stdout: string; stderr: string }> {
  const program = `
    set -Eeuo pipefail
    . ./agent
    chmod +x python3
    RUN_DIR=. STATE_DIR=. MODE=instance LIVE_FILES= SECRETS=()
    curl() { echo "$*" >>arguments; command curl "$@"; }
    ${script}`;
  const options = {
    cwd: directory,
    timeout: 60_000,
    env: {
      PATH: `${directory}:${process.env.PATH}`,
      AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${address}`,
      AWS_ENDPOINT_URL: "http://aws.test",
      HTTP_PROXY: `http://${address}`,
      HTTPS_PROXY: `http://${address}`,
      ...env,
    },
  };
  return new Promise((resolve, reject) =>
    execFile("bash", ["--norc", "-c", program], options, (error, stdout, stderr) =>
      error ? reject(error) : resolve({ stdout, stderr }),
    ),
  );
}

/** Signature Version 4, as the IAM User Guide gives it. */
function signatureOf({ headers, body }: Request, scope: string): string {
  const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
  const hmac = (key: Buffer, text: string) => createHmac("sha256", key).update(text).digest();
  const signed = /SignedHeaders=([^,]+)/.exec(headers.authorization!)![1]!;
  const lines = signed.split(";").map((name) => `${name}:${headers[name]}`);
  const canonical = ["POST", "/", "", ...lines, "", signed, sha256(body)].join("\n");
  const date = String(headers["x-amz-date"]);
  const parts = [date.slice(0, 8), ...scope.split("/"), "aws4_request"];
  const key = parts.reduce<Buffer>(hmac, Buffer.from(`AWS4${KEYS.SecretAccessKey}`));
  return hmac(key, ["AWS4-HMAC-SHA256", date, parts.join("/"), sha256(canonical)].join("\n")).toString("hex");
}

const error = (status: number, code: string, message = "No."): Reply => [
  status,
  `<?xml version="1.0"?>\n<Response><Error>\n<Code>${code}</Code>\n<Message>${message}</Message></Error></Response>`,
];

test("a form and a document are signed whole, and keep awkward values intact", async () => {
  await run(`call_aws ec2 A 'Value=a b&c=d/+%41é@x'; call_aws ssm B 'Name="$b' Flag:=true`);

  const [form, document] = requests as [Request, Request];
  const signed = "content-type;host;x-amz-date;x-amz-security-token";
  expect(form.headers.authorization).toMatch(
    /^AWS4-HMAC-SHA256 Credential=ASIAEXAMPLE\/\d{8}\/eu-west-1\/ec2\/aws4_request,/,
  );
  expect(form.headers.authorization).toContain(`=${signed}, Signature=${signatureOf(form, "eu-west-1/ec2")}`);
  expect(document.headers.authorization).toContain(
    `=${signed};x-amz-target, Signature=${signatureOf(document, "eu-west-1/ssm")}`,
  );
  expect(form.headers["x-amz-security-token"]).toBe(KEYS.Token);
  expect(Object.fromEntries(new URLSearchParams(form.body))).toEqual({
    Action: "A",
    Version: "2016-11-15",
    Value: "a b&c=d/+%41é@x",
  });
  expect([document.headers["x-amz-target"], JSON.parse(document.body)]).toEqual([
    "AmazonSSM.B",
    { Name: '"$b', Flag: true },
  ]);
});

test.each([
  ["eu-west-1", "amazonaws.com"],
  ["cn-north-1", "amazonaws.com.cn"],
  ["us-iso-east-1", "c2s.ic.gov"],
])("in %s it asks its proxy for a tunnel to the endpoints under %s", async (region, domain) => {
  Object.assign(metadata, { "placement/region": region, "services/domain": domain });
  const script = "STEP=watch; call_aws ec2 A || call_aws ssm@other-1 B || true";
  const { stderr } = await run(script, { AWS_ENDPOINT_URL: "", HTTPS_PROXY: `http://team:p%40ss@${address}` });

  expect(requests.map(({ url }) => url)).toEqual([`ec2.${region}.${domain}:443`, `ssm.other-1.${domain}:443`]);
  expect(requests[0]!.headers["proxy-authorization"]).toBe(`Basic ${btoa("team:p@ss")}`);
  expect(stderr).toContain(`waiting for https://ec2.${region}.${domain}/: Tunnel connection failed: 403 Forbidden`);
  expect(stderr).not.toMatch(/p(%40|@)ss/);
});

test("an override for one service wins over the general one, and NO_PROXY over the proxy", async () => {
  await run("call_aws ec2 A; call_aws autoscaling B; call_aws secretsmanager C", {
    AWS_ENDPOINT_URL_AUTO_SCALING: "http://scaling.test/",
    AWS_ENDPOINT_URL_SECRETS_MANAGER: `http://${address}`,
    NO_PROXY: "127.0.0.1",
  });

  expect(requests.map(({ url }) => url)).toEqual(["http://aws.test/", "http://scaling.test/", "/"]);
});

test("throttling, server errors and expired credentials are tried again, and a refusal is not", async () => {
  replies = [error(503, "RequestLimitExceeded"), error(400, "Throttling"), error(400, "RequestExpired")];
  await run("call_aws ec2 A");
  expect(requests).toHaveLength(4);

  replies = [error(403, "UnauthorizedOperation"), [400, '{"__type": "Denied", "message": "Not\\nthis."}']];
  const { stdout } = await run('call_aws ec2 A || echo "$API_ERROR"; call_aws ssm A || echo "$API_ERROR"');
  expect(stdout).toBe("UnauthorizedOperation: No.\nDenied: Not\n");
  expect(requests).toHaveLength(6);
});

test("pages are joined, also past an empty and a throttled one, and tags are read with any text", async () => {
  const page = (items: string, token = ""): Reply => [
    200,
    `<?xml version="1.0"?>\n<R xmlns="http://a/b/"><networkInterfaceSet>\n ${items}</networkInterfaceSet>${token && `<nextToken>${token}</nextToken>`}</R>`,
  ];
  const eni = (id: string, tags: string) => `<item>\n  <tagSet>${tags}</tagSet>
     <attachment><instanceId>i-${id}</instanceId></attachment><description/>
     <networkInterfaceId>eni-${id}</networkInterfaceId></item>`;
  const note = "<item><key>note</key><value>one\neni-1 holder i-3 $(false) &lt;</value></item>";
  replies = [
    page(eni("1", "<item><key>berth:server</key><value>a</value></item>"), "p+2/="),
    page("", "p3"),
    error(503, "RequestLimitExceeded"),
    page(eni("2", `${note}<item><value>b</value><key>berth:server</key></item><item><key>x</key><value/></item>`)),
  ];
  const { stdout } = await run(
    "call_aws ec2 A; load_enis enis\n" +
      "for id in ${FLEET[enis]}; do echo $id ${FLEET[$id.holder]} ${FLEET[$id.server]}; done",
  );

  expect(stdout).toBe("eni-1 i-1 a\neni-2 i-2 b\n");
  expect(requests.map(({ body }) => new URLSearchParams(body).get("NextToken"))).toEqual([null, "p+2/=", "p3", "p3"]);
});

test("a reply that drips is given up after 15 s, and one that is no reply of AWS counts as none", async () => {
  const drip = (response: ServerResponse) => {
    const timer = setInterval(() => response.write(" "), 1000);
    response.on("close", () => clearInterval(timer));
  };
  replies = [drip, [200, "Please log in"]];
  const { stderr } = await run("call_aws ec2 A");

  expect(stderr).toMatch(/aws\.test\/: timed out\n.*aws\.test\/: HTTP 200, and no reply of AWS\n$/);
  expect(requests).toHaveLength(3);
});

test("one Python serves every call, is started again once it has ended, and is not shared with a subshell", async () => {
  const { stdout } = await run(`call_aws ec2 A; first=\${CLIENT[process]}
    (call_aws ec2 B; [[ \${CLIENT[process]} != "$first" ]])
    call_aws ec2 C; [[ \${CLIENT[process]} == "$first" ]]
    kill "$first"; call_aws ec2 D; echo done`);

  expect(stdout).toBe("done\n");
  expect(requests.map(({ body }) => new URLSearchParams(body).get("Action"))).toEqual([..."ABCD"]);
});

test("an image without Python is told so", async () => {
  const { stderr } = await run(
    "mkdir -p empty; identify; refresh_keys; nap() { :; }; (PATH=empty; await -1 call_aws ec2 A) || true",
  );

  expect(stderr).toMatch(/FAILED .* python3: it ended without an answer\. Fix: check that the image has Python 3\.9/);
});

test.each([
  ["a parameter", { Parameter: { Value: "é\0\n\n" } }, Buffer.from("é\0\n\n")],
  ["a string", { SecretString: '{"a": 1}' }, Buffer.from('{"a": 1}')],
  ["bytes", { SecretString: null, SecretBinary: "AP8K" }, Buffer.from([0, 255, 10])],
])("a secret that is %s arrives byte for byte", async (kind, reply, bytes) => {
  const VersionId = kind.replace(" ", "-");
  replies = [[200, JSON.stringify({ ...reply, VersionId })]];
  await run("SOURCES[part]='s secretsmanager arn:aws:secretsmanager:far-1:1:secret:s'; read_secret part");

  expect(readFileSync(join(directory, `s.${VersionId}.held`))).toEqual(bytes);
  expect(requests[0]!.headers.authorization).toContain("/far-1/secretsmanager/");
});

test("no credential reaches the log, a command line or an environment, even when AWS quotes it", async () => {
  const quote = `The signature does not match.\n\nThe Canonical String should have been\nx-amz-security-token:${KEYS.Token}`;
  replies = [error(403, "SignatureDoesNotMatch", quote)];
  const { stderr } = await run("call_aws autoscaling A || true");

  expect(stderr).toContain("SignatureDoesNotMatch");
  const seen = stderr + readFileSync(join(directory, "arguments"), "utf8");
  for (const secret of [...Object.values(KEYS), metadata["api/token"]!]) expect(seen).not.toContain(secret);
});
