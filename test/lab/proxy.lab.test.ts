/** The proxy fixture, as a command on this machine meets it. */
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Lab, type HttpProxy } from ".";

let lab: Lab;

beforeAll(async () => {
  lab = await Lab.start({ sharedProvider: false });
});
afterAll(() => lab?.stop());

/** Resolves to the statuses of the tunnel and of the call, with 000 for one that did not take place. */
async function call(url: string, args: string[], env = {}): Promise<string> {
  const signed = ["--aws-sigv4", `aws:amz:${lab.region}:ec2`, "-u", "test:lab", "-d", "Action=DescribeVolumes"];
  const quiet = ["-s", "-m", "20", "-o", "/dev/null", "-w", "%{http_connect} %{http_code}"];
  return (await lab.spawn("curl", [...signed, ...quiet, ...args, url], { env }).done).stdout;
}

const outcomesOf = (proxy: HttpProxy) => proxy.requests.map(({ method, outcome }) => `${method} ${outcome}`);

test("plain requests, tunnels and TLS reach the lab, and show in both records", async () => {
  const proxy = await lab.proxy();
  const span = lab.mark();

  expect(await call(lab.endpoint, ["-x", proxy.url])).toBe("000 200");
  expect(await call(lab.endpoint, ["-x", proxy.url, "--proxytunnel"])).toBe("200 200");
  expect(await call(proxy.secureEndpoint, ["--cacert", proxy.certificateFile], proxy.env)).toBe("200 200");
  expect(await call(proxy.secureEndpoint, ["--cacert", proxy.certificateFile])).toBe("000 000");
  expect(await call(lab.endpoint, [])).toBe("000 200");

  expect(outcomesOf(proxy)).toEqual(["POST passed", "CONNECT passed", "CONNECT passed"]);
  expect(span.calls.map(({ proxied }) => proxied)).toEqual([true, true, true, undefined]);
});

test("a proxy with credentials demands them", async () => {
  const proxy = await lab.proxy({ credentials: { username: "team", password: "p@ss:word" } });
  const anonymous = `http://${new URL(proxy.url).host}`;

  expect(await call(lab.endpoint, ["-x", anonymous])).toBe("000 407");
  expect(await call(lab.endpoint, ["-x", anonymous, "-U", "team:wrong", "--proxytunnel"])).toBe("407 000");
  expect(await call(lab.endpoint, ["-x", proxy.url])).toBe("000 200");

  expect(outcomesOf(proxy)).toEqual(["POST unauthenticated", "CONNECT unauthenticated", "POST passed"]);
});

test("a proxy leads nowhere but to the lab, and nowhere once it has stopped", async () => {
  const [proxy, elsewhere] = [await lab.proxy(), await lab.proxy()];

  expect(await call(elsewhere.url, ["-x", proxy.url])).toBe("000 403");
  expect(await call(elsewhere.url, ["-x", proxy.url, "--proxytunnel"])).toBe("403 000");
  expect([outcomesOf(proxy), elsewhere.requests]).toEqual([["POST forbidden", "CONNECT forbidden"], []]);
  proxy.stop();
  expect(await call(lab.endpoint, ["-x", proxy.url])).toBe("000 000");
});
