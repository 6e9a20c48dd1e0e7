import type { Agent } from "node:http";
import { UserError } from "../errors";

const PROXY_VARIABLE = /^(https?|all)_proxy$/i;

/** The SDK ignores HTTPS_PROXY, HTTP_PROXY and NO_PROXY unless it is given agents that read them. */
export async function proxyAgents(): Promise<{ httpAgent?: Agent; httpsAgent?: Agent }> {
  const names = Object.keys(process.env).filter((name) => PROXY_VARIABLE.test(name) && process.env[name]);
  if (names.length === 0) return {};
  for (const name of names) process.env[name] = urlIn(name);
  const { ProxyAgent } = await import("proxy-agent");
  // On a kept connection without TLS, the library sends every request but the first without the proxy's password.
  return { httpAgent: new ProxyAgent(), httpsAgent: new ProxyAgent({ keepAlive: true }) };
}

/** To curl, Terraform and the agent, a bare host is a proxy without TLS. The library would give it the request's scheme. */
function urlIn(name: string): string {
  const value = process.env[name] ?? "";
  const url = value.includes("://") ? value : `http://${value}`;
  try {
    decodeURIComponent(new URL(url).href);
    return url;
  } catch {
    throw new UserError(
      `${name} is no URL. Write http://user:password@host:port, with %25 for % and %23 for # in the password.`,
    );
  }
}
