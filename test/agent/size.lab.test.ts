import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { generateModule, type Spec } from "../../src";
import { deliveryRules, usesLoader } from "../../src/agent";
import { parseSpec } from "../../src/spec";
import { Lab, type Network, standInAgent } from "../lab";
import { noise } from "./noise";

// berth generate estimates the size of user data. What it lets through at the very limit has to apply.

const BASE = { instanceType: "t3.small", amiId: "ami-0", protect: false } satisfies Partial<Spec>;
const PEERS = Array.from({ length: 12 }, (_, index) => `s${noise(24, `${index}`).replace(/\W/g, "")}`);

const CASES: Record<string, (text: string) => Partial<Spec>> = {
  "inline-peers": (start) => ({ mode: "instance", servers: PEERS, peers: true, loader: false, start }),
  "inline-largest": (start) => ({
    mode: "instance",
    servers: ["a"],
    volumes: { d: { sizeGib: 1 } },
    loader: false,
    start,
  }),
  "loader-instance": (text) => ({ mode: "instance", servers: ["a"], cloudConfig: `#cloud-config\n${text}` }),
  "loader-autoscaling": (text) => ({ servers: ["a"], cloudConfig: `#cloud-config\n${text}`, start: noise(200_000) }),
};

let lab: Lab;
let network: Network;

beforeAll(async () => {
  lab = await Lab.start({ hypervisor: standInAgent() });
  network = await lab.network();
});
afterAll(() => lab?.stop());

const groupOf = (value: Spec) => parseSpec({ value, folder: ".", locate: () => "" }, [deliveryRules]);

function largest(specOf: (length: number) => Spec): Spec {
  let [fits, fails] = [100, 30_000];
  while (fails - fits > 1) {
    const length = Math.floor((fits + fails) / 2);
    try {
      groupOf(specOf(length));
      fits = length;
    } catch {
      fails = length;
    }
  }
  return specOf(fits);
}

test.each(Object.entries(CASES))("the largest %s group that generates also applies", async (name, changes) => {
  const spec = largest((length) => ({ ...BASE, name, ...changes(noise(length)) }) as Spec);
  const terraform = lab.workspace();
  generateModule(spec, { out: terraform.dir, force: true });
  const subnet_ids = Object.fromEntries((spec.servers as string[]).map((it) => [it, network.privateSubnetIds[0]]));
  await terraform.apply({ vars: { ami_id: network.images[0], subnet_ids } });

  expect(usesLoader(groupOf(spec))).toBe(name.startsWith("loader"));
  const { userData } = lab.instances({ "berth:group": name })[0]!;
  expect(Buffer.from(userData!, "base64").length).toBeGreaterThan(15.25 * 1024);
});
