import type { Instance, NetworkInterface, Volume } from "@aws-sdk/client-ec2";
import { planAdoption } from "../../src/adopt/adoption";
import { filesOf } from "../../src/adopt/files";
import { requireFit } from "../../src/adopt/fit";
import type { FoundInstance, FoundInterface, FoundVolume } from "../../src/adopt/found";
import { nameServers } from "../../src/adopt/names";
import { parseSelection } from "../../src/adopt/select";
import { generateModule } from "../../src/generate";
import { scratch } from "../support";

// The cases that the lab's AWS cannot make, or that need no Terraform.

const ARN = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/8080-web/0123";

function eni(server: number, deviceIndex: number, more: NetworkInterface = {}): FoundInterface {
  const id = `eni-${server}${deviceIndex}`;
  const PrivateIpAddress = `10.0.${server}.1${deviceIndex}`;
  const defaults = { SubnetId: "subnet-1", Groups: [{ GroupId: "sg-1" }], Attachment: { AttachmentId: `${id}-at` } };
  const addresses = { PrivateIpAddress, PrivateIpAddresses: [{ PrivateIpAddress, Primary: true }] };
  return { id, deviceIndex, eni: { ...defaults, ...addresses, ...more }, addresses: [] };
}

function disk(id: string, device: string, more: Volume = {}): FoundVolume {
  return { id, device, deleteOnTermination: false, volume: { Size: 10, VolumeType: "gp2", Iops: 100, ...more } };
}

function found(server: number, more: Partial<FoundInstance> = {}, instance: Instance = {}): FoundInstance {
  return {
    id: `i-${server}`,
    instance: { InstanceType: "m5.large", ImageId: "ami-1", SubnetId: "subnet-1", VpcId: "vpc-1", ...instance },
    interfaces: [eni(server, 0)],
    root: disk(`vol-root${server}`, "/dev/xvda").volume,
    volumes: [],
    registrations: [],
    routes: [],
    profile: { name: "profile", role: "role" },
    imageExists: true,
    hasUserData: false,
    terminationProtection: false,
    stopProtection: false,
    terminatesOnShutdown: false,
    ...more,
  };
}

const tagged = (tags: Record<string, string>): Instance => ({
  Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
});
const inGroup = (name: string) => ({
  autoScalingGroup: { AutoScalingGroupName: name } as FoundInstance["autoScalingGroup"],
});

/** Also checks that the spec, read back from its file, generates the module that was written. */
function adopt(...instances: FoundInstance[]) {
  requireFit(instances);
  const adoption = planAdoption("app", nameServers(instances, "app", new Map()));
  const files = Object.fromEntries(filesOf(adoption, "us-east-1"));
  const root = scratch(files);
  expect(generateModule(`${root}/berth.yaml`, { out: `${root}/modules/app` }).changed).toEqual([]);
  return { ...adoption, files, report: files["adoption.txt"]!, imported: adoption.imports.map(({ id }) => id) };
}

test.each([
  [[], [], /by their ids, or with --tag/],
  [["i-1"], ["a=b"], /by their ids, or with --tag/],
  [["web-1"], [], /web-1 is not an instance/],
  [["a b=i-1"], [], /a b cannot name a server/],
  [["a=i-1", "i-1"], [], /i-1 is given twice/],
  [[], ["Role"], /Use KEY=VALUE/],
])("refuses the instances %j with the tags %j", (instances, tags, message) => {
  expect(() => parseSelection(instances, tags)).toThrow(message);
});

test("names a server after its Name tag, or after its instance if that is missing or shared", () => {
  const instances = ["App-blue", "Café / 2", "twin", "Twin", "", "ignored"].map((Name, n) =>
    found(n, {}, tagged({ Name })),
  );
  const names = (given: [string, string][]) => nameServers(instances, "app", new Map(given)).map(({ name }) => name);
  expect(names([["i-5", "given"]])).toEqual(["Caf-2", "blue", "given", "i-2", "i-3", "i-4"]);
  expect(() =>
    names([
      ["i-0", "x-y"],
      ["i-1", "x_y"],
    ]),
  ).toThrow(/Two servers would be named like x-y/);
});

test("prints the sets that are alike when instances cannot share a group", () => {
  const odd = found(2, { interfaces: [eni(2, 0), eni(2, 1)] }, { MetadataOptions: { HttpTokens: "required" } });
  expect(() => requireFit([found(1), odd, found(3)])).toThrow(
    /differ in: device indexes of the interfaces; metadata options\.\n.*\n {2}i-1 i-3\n {2}i-2$/,
  );
  expect(() => requireFit([found(1, { root: undefined })])).toThrow(/i-1 has no EBS root disk/);
  const pinned = eni(1, 1, { TagSet: [{ Key: "berth:group", Value: "proxy" }] });
  expect(() => requireFit([found(1, { interfaces: [eni(1, 0), pinned] })])).toThrow(/belongs to the Berth group proxy/);
});

test("writes no guard and no instance outputs when nothing is at risk", () => {
  const { files, spec, imported } = adopt(found(1));
  expect(Object.keys(files).filter((path) => !path.includes("/"))).toEqual([
    "berth.yaml",
    "main.tf",
    "imports.tf",
    "adoption.txt",
  ]);
  expect(spec.instanceOutputs).toBeUndefined();
  expect(imported).toEqual(["i-1", "eni-10"]);
});

test("keeps each server's image and type, and lists the settings on which servers disagree", () => {
  const { spec, report } = adopt(
    found(1, {}, { KeyName: "old", ImageId: "ami-0", InstanceType: "c5.large" }),
    found(2),
    found(3),
  );
  expect(spec).toMatchObject({ amiId: "ami-1", servers: { "i-1": { amiId: "ami-0", instanceType: "c5.large" } } });
  expect(spec.keyName).toBeUndefined();
  expect(report).toContain("i-1: The servers differ in their key pair (here: old)");
});

test("uses an interface by id, and still imports its attachment, if an import would change its security groups", () => {
  const servers = [1, 2, 3].map((n) =>
    found(n, { interfaces: [eni(n, 0), eni(n, 1, n === 1 ? { Groups: [{ GroupId: "sg-2" }] } : {})] }),
  );
  const { spec, imported, report } = adopt(...servers);
  expect(spec.servers).toMatchObject({ "i-1": { interfaces: { eth1: { id: "eni-11" } } } });
  expect(imported.filter((id) => id.startsWith("eni-11"))).toEqual(["eni-11-at"]);
  expect(report).toContain("eni-11 differs from the other servers' eth1");
});

test("allocates no Elastic IP for the servers that have none, and lists those of the others", () => {
  const addresses = [{ AllocationId: "eipalloc-1", PublicIp: "192.0.2.1", PrivateIpAddress: "10.0.1.10" }];
  const { spec, report } = adopt(found(1, { interfaces: [{ ...eni(1, 0), addresses }] }), found(2));
  expect(spec.interfaces!.main!.elasticIp).toBeUndefined();
  expect(report).toContain("eni-10 also keeps, outside the spec: the Elastic IP 192.0.2.1.");
});

test("lists the parts that a spec cannot hold, and guards them all the same", () => {
  const card = eni(1, 1, { Attachment: { AttachmentId: "at-1", NetworkCardIndex: 1, DeleteOnTermination: true } });
  const volumes = [
    { ...disk("vol-1", "/dev/sdf1"), deleteOnTermination: true },
    disk("vol-2", "/dev/sdg", { MultiAttachEnabled: true }),
  ];
  const { spec, report, files } = adopt(found(1, { interfaces: [eni(1, 0), card], volumes }));
  expect([Object.keys(spec.interfaces!), spec.volumes]).toEqual([["main"], undefined]);
  expect(report).toMatch(/eni-11 is on a further network card[^]*vol-1 .* is not on[^]*vol-2 .* several instances/);
  expect(files["keep.tf"]).toMatch(/"eni-11"[^]*"vol-1"/);
  expect(files["keep.sh"]).toMatch(/eni-11 .*at-1[^]*i-1 .*\/dev\/sdf1/);
});

test("lists what a successor would lack or trip over", () => {
  const { report, spec } = adopt(
    found(
      1,
      { imageExists: false, terminationProtection: true },
      {
        Platform: "Windows",
        HibernationOptions: { Configured: true },
        ...tagged({ "aws:cloudformation:stack-name": "old" }),
      },
    ),
  );
  expect(report).toMatch(/stack old owns it[^]*ami-1 is gone[^]*Windows[^]*protection[^]*lacks them: hibernation/);
  expect([spec.adoptedImageGone, adopt(found(1)).spec.adoptedImageGone]).toEqual([true, undefined]);
});

test("carries any tag that a spec can hold, and lists the rest without its control characters", () => {
  const kept = { "a: b": "# not\na comment", null: "~", Numeric: "010", Hcl: "${x} %{y}", Padded: " x " };
  const { spec, report } = adopt(
    found(1, {}, tagged({ ...kept, "\u001b[2Je\u0301": "x", Token: "${TfToken[TOKEN.1]}" })),
  );
  expect(spec.servers).toMatchObject({ "i-1": { tags: kept } });
  expect(report).toContain("The tag \\u001b[2Je\u0301 of i-1 is removed");
  expect(report).toContain("The tag Token of i-1 is removed");
});

test("gives two registrations in one target group two names, and a long drain the time to finish", () => {
  const registration = { arn: ARN, groupName: "8080-web", target: "10.0.1.11", drainSeconds: 1200 };
  const registrations = [80, 443].map((port) => ({ ...registration, port }));
  const { spec } = adopt(found(1, { ...inGroup("old"), interfaces: [eni(1, 0), eni(1, 1)], registrations }));
  expect(spec).toMatchObject({
    targets: { "to-8080-web": { port: 80, interface: "eth1" }, "to-8080-web-2": { port: 443 } },
    drainSeconds: 1200,
    rollout: { launchTimeoutSeconds: 1800 },
  });
});

test("gives each server its own target group, and one that all share to the whole group", () => {
  const of = (server: number) =>
    [`own-${server}`, "all"].map((groupName) => ({
      arn: ARN.replace("8080-web", groupName),
      groupName,
      target: `i-${server}`,
      port: 80,
      drainSeconds: 30,
    }));
  const { spec, report } = adopt(found(1, { registrations: of(1) }), found(2, { registrations: of(2) }));

  expect(spec.targets).toEqual({
    "own-1": { port: 80, type: "instance", servers: ["i-1"] },
    "own-2": { port: 80, type: "instance", servers: ["i-2"] },
    all: { port: 80, type: "instance" },
  });
  expect(report).not.toContain("not registered");
});

test("lists what hangs on the eth0 of an Auto Scaling group, which no takeover moves", () => {
  const addresses = [{ AllocationId: "eipalloc-1", PublicIp: "192.0.2.1", PrivateIpAddress: "10.0.1.10" }];
  const routes = [{ tableId: "rtb-1", destination: "0.0.0.0/0", interfaceId: "eni-10" }];
  const { spec, imported, report } = adopt(
    found(1, { ...inGroup("old"), interfaces: [{ ...eni(1, 0), addresses }], routes }),
  );
  expect([spec.servers, imported]).toEqual([{}, []]);
  expect(report).toContain("It holds no secondary interface, and gets a new one");
  expect(report).toMatch(
    /eipAllocationId: eipalloc-1[^]*deviceIndex: 0[^]*rtb-1 points at eni-10, which is not pinned/,
  );
});
