/** Giving a VPC a new range, with the real agent on every server. */
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { Spec } from "../../src/spec";
import { startGuestLab, type GuestLab } from "../lab/guest";
import { variants } from "../support/thorough";
import { caller, Deployment, Hcl } from "./deployment";

const SERVERS = ["a", "b"];
const PORT = 8080;

let site: GuestLab;
let image: string;
let ranges = 0;
/** The guests' network holds all VPCs of a lab, so none may overlap. */
const newRange = () => `10.${++ranges}.0.0/16`;

beforeAll(async () => {
  site = await startGuestLab({ timing: { shutdown: 300 } });
  image = site.lab.image("v1");
});
afterAll(() => site?.lab.stop());

test("written the naive way, the gateway cannot leave a VPC that still has a public address", async () => {
  const tf = site.lab.workspace({ "main.tf": caller("naive-network") });
  await tf.apply({ vars: { ami_id: image, cidr: newRange() } });

  const { code, stderr } = await tf.tryApply({ vars: { cidr: newRange() } });

  expect(code).toBe(1);
  expect(stderr.replace(/\s+/g, " ")).toMatch(/Internet Gateway.*DependencyViolation.*mapped public address/);
});

/** Each server serves a random word that it wrote to its volume on its first boot. */
const specOf = (name: string, mode: Spec["mode"]): Spec => ({
  name: `${name}-${mode}`,
  mode,
  instanceType: "t3.small",
  servers: SERVERS,
  interfaces: { main: { elasticIp: true } },
  volumes: { data: { sizeGib: 1, mountPoint: "/srv" } },
  ingress: [{ port: 7000, members: true }],
  start: `[[ -e /srv/word ]] || cat /proc/sys/kernel/random/uuid >/srv/word\nserve ${PORT} /srv`,
  stop: "serve stop",
  healthCheck: { http: PORT },
  drainSeconds: 1,
});

/** What the world sees of each server, and what it keeps. */
function survey(group: Deployment) {
  const surveys = SERVERS.map(async (name) => {
    const { identity, whole } = group.server(name);
    const address = identity.interfaces.main!.elasticIp!;
    await site.guests.client.waitForReply(address, PORT);
    const data = await site.guests.client.get(address, PORT, "/word");
    expect({ whole, data }).toMatchObject({ whole: true, data: { status: 200 } });
    return { address, data: data!.body, volumes: identity.volumes };
  });
  return Promise.all(surveys);
}

async function expectRenumbering(group: Deployment, setRange: (cidr: string) => void): Promise<void> {
  const { lab } = site;
  const primary = (name: string) => lab.world.interfaces.get(group.server(name).identity.interfaces.main!.id)!;
  setRange(newRange());
  await group.tf.apply();
  const before = await survey(group);
  const VpcId = [primary("a").vpcId];

  const cidr = newRange();
  setRange(cidr);
  expect((await group.tf.tryPlan()).stderr).toContain("allow_all_at_once");
  await group.set({ allow_all_at_once: true }).tf.apply();

  expect(await survey(group)).toEqual(before);
  expect(SERVERS.map((name) => primary(name).subnetCidr)).toEqual(
    [0, 1].map((i) => cidr.replace("0.0/16", `${i}.0/24`)),
  );
  await expect(lab.call("ec2", "DescribeVpcs", { VpcId })).rejects.toMatchObject({ code: "InvalidVpcID.NotFound" });
  expect(await group.changes()).toEqual({});
}

describe("one apply keeps the Elastic IPs and the data through a new range", () => {
  test.each(variants(["instance"], ["autoscaling"]))("of the module's network, in %s mode", async (mode) => {
    const network = { cidr: "10.0.0.0/16", subnets: { a: { zone: "a", index: 0 }, b: { zone: "b", index: 1 } } };
    const group = new Deployment(site.lab, { ...specOf("ours", mode), network }, { ami_id: image });

    await expectRenumbering(group, (cidr) => group.set({ vpc_cidr: cidr }));
  });

  test.each(variants(["autoscaling"], ["instance"]))("of the caller's VPC, in %s mode", async (mode) => {
    const subnet_ids = new Hcl(
      "{ for name, association in aws_route_table_association.this : name => association.subnet_id }",
    );
    const group = new Deployment(
      site.lab,
      specOf("theirs", mode),
      { ami_id: image, subnet_ids },
      { "vpc.tf": caller("own-vpc") },
    );

    await expectRenumbering(group, (cidr) => group.tf.setVars({ cidr }));
  });
});
