import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { startGuestLab, type Guest, type Guests } from ".";
import type { Lab, Network } from "..";
import { ADDRESSES } from "./vpc";

// The guests themselves, without the agent: they must be as unforgiving as EC2, or the agent's tests prove nothing.

let lab: Lab;
let guests: Guests;
let network: Network;

beforeAll(async () => {
  ({ lab, guests } = await startGuestLab({ sharedProvider: false, timing: { shutdown: 0 } }));
  network = await lab.network();
  await lab.call("iam", "CreateInstanceProfile", { InstanceProfileName: "guest" });
}, 120_000);
afterAll(() => lab?.stop(), 60_000);

const SERVICE = "#!/bin/bash\nserve 8080\necho booted\n";
const TIMEOUT = 120_000;

async function launch(subnetId = network.privateSubnetIds[0], userData = SERVICE): Promise<Guest> {
  const { instancesSet } = await lab.call("ec2", "RunInstances", {
    ImageId: network.images[0],
    InstanceType: "t3.small",
    MinCount: 1,
    MaxCount: 1,
    SubnetId: subnetId,
    IamInstanceProfile: { Name: "guest" },
    UserData: Buffer.from(userData).toString("base64"),
  });
  const { instanceId } = instancesSet[0];
  await lab.waitFor("the launch", () => lab.world.instances.get(instanceId)?.state === "running");
  await guests.get(instanceId).waitForConsole(/booted/);
  return guests.get(instanceId);
}

/** The command with which a guest makes a call in its own name. */
function signedCall({ machine }: Guest, service: string, form: string): string {
  const { accessKeyId, secretAccessKey, sessionToken } = machine.credentials!;
  return `curl -sSf -m 20 --aws-sigv4 aws:amz:${lab.region}:${service} -u '${accessKeyId}:${secretAccessKey}' \
    -H 'X-Amz-Security-Token: ${sessionToken}' -d '${form}' $AWS_ENDPOINT_URL/`;
}

const addressOf = (guest: Guest) => guest.machine.interfaces()[0].privateIps[0];

test(
  "an ENI with an address but no source route carries no traffic",
  async () => {
    const guest = await launch();
    const { networkInterface } = await lab.call("ec2", "CreateNetworkInterface", {
      SubnetId: network.privateSubnetIds[0],
    });
    const eni = lab.world.interfaces.get(networkInterface.networkInterfaceId)!;
    await lab.call("ec2", "AttachNetworkInterface", {
      InstanceId: guest.id,
      NetworkInterfaceId: eni.id,
      DeviceIndex: 1,
    });
    await lab.waitFor("the attachment", () => eni.attachment?.state === "attached");
    const [address] = eni.privateIps;
    await guests.client.waitForReply(addressOf(guest), 8080);

    await guest.run(`ip link set ens6 up; ip address add ${address}/24 dev ens6 noprefixroute
      echo 2 >/proc/sys/net/ipv4/conf/ens6/rp_filter`);
    expect(await guests.client.get(address, 8080, "/", 1000)).toBeUndefined();

    await guest.run(`ip route add default via 10.0.10.1 dev ens6 onlink table 7; ip rule add from ${address} table 7`);
    expect((await guests.client.waitForReply(address, 8080)).body).toContain(guest.id);
  },
  TIMEOUT,
);

test(
  "the AWS APIs answer only an ENI with a way out, and metadata only a caller with a token",
  async () => {
    const [routed, isolated] = [await launch(), await launch(network.isolatedSubnetId)];
    const call = "curl -s -m 20 -d Action=DescribeVolumes $AWS_ENDPOINT_URL";
    expect((await routed.tryRun(call)).code).toBe(0);
    expect((await isolated.tryRun(call)).code).not.toBe(0);
    expect(await routed.run("curl -s $AWS_EC2_METADATA_SERVICE_ENDPOINT/latest/meta-data/mac")).toBe("Unauthorized");
  },
  TIMEOUT,
);

test(
  "a proxy takes a guest without a way out to the APIs, plainly and over TLS, and not to metadata",
  async () => {
    const proxy = await guests.proxy({ credentials: { username: "team", password: "p@ss" } });
    const guest = await launch(network.isolatedSubnetId);
    const call = signedCall(guest, "ec2", "Action=DescribeVolumes");
    const span = lab.mark();

    expect((await guest.tryRun(call)).code).not.toBe(0);
    expect(await guest.run(`http_proxy=${proxy.url} ${call}`)).toContain("<DescribeVolumesResponse");
    await guest.run(`echo '${proxy.certificate}' >/run/lab.pem`);
    const overTls = `export HTTPS_PROXY=${proxy.url} AWS_ENDPOINT_URL=${proxy.secureEndpoint} CURL_CA_BUNDLE=/run/lab.pem`;
    expect(await guest.run(`${overTls}; ${call}`)).toContain("<DescribeVolumesResponse");
    await guest.run(`curl -s -x ${proxy.url} $AWS_EC2_METADATA_SERVICE_ENDPOINT`);

    const from = addressOf(guest);
    expect(proxy.requests).toEqual([
      { method: "POST", target: `${ADDRESSES.api}:80`, from, outcome: "passed" },
      { method: "CONNECT", target: `${ADDRESSES.api}:443`, from, outcome: "passed" },
      { method: "GET", target: `${ADDRESSES.metadata}:80`, from, outcome: "forbidden" },
    ]);
    const proxied = { proxied: true, outcome: "ok" };
    expect(span.calls.filter(({ caller }) => caller === guest.id)).toMatchObject([proxied, proxied]);
  },
  TIMEOUT,
);

test(
  "a guest reads the last 64 KB of a console, and writes and reads a metric, with its own credentials",
  async () => {
    const guest = await launch();
    guest.machine.writeConsole(`${"x".repeat(70_000)}the end`);
    const metric = "Namespace=Test&MetricData.member.1.MetricName=Alive&MetricData.member.1.Value=1";
    const [start, end] = [-120_000, 120_000].map((ms) => new Date(Date.now() + ms).toISOString());
    const query = `Namespace=Test&MetricName=Alive&StartTime=${start}&EndTime=${end}&Period=60&Statistics.member.1=Sum`;

    const reply = await guest.run(
      signedCall(guest, "ec2", `Action=GetConsoleOutput&InstanceId=${guest.id}&Latest=true`),
    );
    await guest.run(signedCall(guest, "monitoring", `Action=PutMetricData&${metric}`));
    const statistics = await guest.run(signedCall(guest, "monitoring", `Action=GetMetricStatistics&${query}`));

    expect(atob(/<output>(.*)<\/output>/.exec(reply)![1]!)).toBe("the end".padStart(65_536, "x"));
    expect(statistics).toMatch(/<Timestamp>[\d-]+T\d\d:\d\d:00Z<\/Timestamp>\s*<Sum>1<\/Sum>/);
  },
  TIMEOUT,
);

test(
  "a hung guest answers nobody until it resumes",
  async () => {
    const guest = await launch();
    await guests.client.waitForReply(addressOf(guest), 8080);
    const resume = guest.hang();
    await lab.waitFor("silence", async () => !(await guests.client.get(addressOf(guest), 8080, "/", 500)));
    resume();
    expect((await guests.client.waitForReply(addressOf(guest), 8080)).body).toContain(guest.id);
  },
  TIMEOUT,
);

test(
  "a reboot keeps the root disk, loses /run and does not run the user data again",
  async () => {
    const guest = await launch();
    await guest.run("touch /etc/kept /run/lost");
    await guest.reboot();
    expect(await guest.run("ls /etc/kept; [[ ! -e /run/lost ]]; sleep 0.5")).toBe("/etc/kept");
    expect(guest.console.match(/booted/g)).toHaveLength(1);
  },
  TIMEOUT,
);

test(
  "a mounted volume stays busy, and the kernel lists its filesystem until it is unmounted",
  async () => {
    const guest = await launch();
    const { volumeId } = await lab.call("ec2", "CreateVolume", { AvailabilityZone: network.zones[0], Size: 1 });
    const volume = lab.world.volumes.get(volumeId)!;
    await lab.call("ec2", "AttachVolume", { InstanceId: guest.id, VolumeId: volumeId, Device: "/dev/sdf" });
    await lab.waitFor("the attachment", () => volume.attachment?.state === "attached");
    await guest.run("mkfs.ext4 -q /dev/nvme1n1; mount /dev/nvme1n1 /mnt; [[ -e /sys/fs/ext4/nvme1n1 ]]");

    await lab.call("ec2", "DetachVolume", { VolumeId: volumeId });
    await lab.waitFor("the volume to be busy", () => volume.attachment?.state === "busy");
    await guest.run("umount /mnt; [[ ! -e /sys/fs/ext4/nvme1n1 ]]");
    await lab.waitFor("the volume to come free", () => !volume.attachment);
    expect((await guest.tryRun("[[ -b /dev/nvme1n1 ]]")).code).toBe(1);
  },
  TIMEOUT,
);
