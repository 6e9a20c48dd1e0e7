import type { Agent } from "node:http";

const PROXY_VARIABLE = /^(https?|all)_proxy$/i;

/** The SDK ignores HTTPS_PROXY, HTTP_PROXY and NO_PROXY unless it is given agents that read them. */
export async function proxyAgents(): Promise<{ httpAgent?: Agent; httpsAgent?: Agent }> {
  if (!Object.keys(process.env).some((name) => PROXY_VARIABLE.test(name))) return {};
  const { ProxyAgent } = await import("proxy-agent");
  // On a kept connection without TLS, the library sends every request but the first without the proxy's password.
  return { httpAgent: new ProxyAgent(), httpsAgent: new ProxyAgent({ keepAlive: true }) };
}
