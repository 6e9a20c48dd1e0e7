/** Each has a template of its name in `templates/init`. */
export const STARTERS = {
  proxy: { summary: "outbound proxies with two Elastic IPs each", zones: ["a", "b"] },
  "licence-server": { summary: "one server with a fixed MAC address and a data volume", zones: ["a"] },
  cluster: { summary: "three servers with volumes that need a majority", zones: ["a", "b", "c"] },
  postgres: { summary: "a PostgreSQL primary and a streaming replica", zones: ["a", "b"] },
  nat: { summary: "a NAT gateway for each zone", zones: ["a", "b"] },
};

export type Starter = keyof typeof STARTERS;
