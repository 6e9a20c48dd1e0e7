import { beforeAll, expect, test } from "@jest/globals";
import { publicIpOf, type NetworkInterface } from "../../lab";
import { spellOut } from "../../lab/guest/metadata";
import { Server, service } from "./server";

const server = Server.forFile({
  interfaces: {
    main: { secondaryIpCount: 1, ipv6: true },
    side: { secondaryIpCount: 2, ipv6: true },
    "way-out": { elasticIp: true, deviceIndex: 2 },
  },
  alarm: {},
  ...service(),
  // What the service finds as it starts.
  start: "ip -o address >/run/addresses\nserve 8080\nwhile [[ -e /etc/hold ]]; do sleep 0.2; done",
});

// An endpoint gives the loader its way to SSM. To every other service, eth0 has none.
beforeAll(async () => {
  const { lab, guests, network } = server;
  const ServiceName = `com.amazonaws.${lab.region}.ssm`;
  await lab.call("ec2", "CreateVpcEndpoint", { VpcId: network.vpcId, ServiceName, VpcEndpointType: "Interface" });
  guests.hasRoute = () => true;
});

const addressesOf = (eni: NetworkInterface) => [...eni.privateIps, ...eni.ipv6s];
const allAddresses = () => ["main", "side", "way-out"].flatMap((name) => addressesOf(server.eni(name)));
const elasticIp = () => publicIpOf(server.lab.world, server.eni("way-out"))!;

async function expectWhole(): Promise<void> {
  for (const address of [...allAddresses(), elasticIp()]) {
    expect((await server.guests.client.waitForReply(address, 8080)).body).toBe(`a ${server.guest.id}`);
  }
  await server.until(`[[ $(curl -sm 2 $LAB_ECHO) == ${elasticIp()} ]]`);
}

// moto picks the IPv6 range at random, and may write it with leading zeros.
const asIpPrintsIt = (address: string) =>
  address.includes(":") ? new URL(`http://[${address}]`).hostname.slice(1, -1) : address;

async function expectAllAddressesAtStart(): Promise<void> {
  const found = await server.guest.run("cat /run/addresses");
  for (const address of allAddresses()) expect(found).toContain(` ${asIpPrintsIt(address)}/`);
}

test("the server that Terraform launched answers on every address, and calls out by the Elastic IP", async () => {
  await server.guest.waitForConsole(/state=ready/);
  expect(allAddresses()).toHaveLength(8);
  await expectAllAddressesAtStart();
  await expectWhole();
});

test("with an alarm, the server reports its metric by the egress ENI, which is its only way to CloudWatch", async () => {
  const { params } = await server.lab.waitFor("the metric", () =>
    server.lab.calls.find(
      ({ caller, service, outcome }) => caller === server.guest.id && service !== "ssm" && outcome === "ok",
    ),
  );
  expect(params.Namespace).toBe("Berth");
  expect(params.MetricData).toMatchObject([
    { MetricName: "IdentityHeld", Dimensions: [{ Value: "test" }, { Value: "a" }, { Name: "Deployment" }] },
  ]);
});

test("a connection bound to an address leaves by that address's ENI", async () => {
  await server.boot();
  for (const address of server.eni("side").privateIps) {
    expect(await server.guest.run(`curl -sm 20 --interface ${address} $LAB_ECHO`)).toBe(address);
  }
});

test("links are found by MAC whatever their names, and get the MTU of the first", async () => {
  await server.boot({
    image: `ip link set ens5 mtu 8000
      ip link set ens6 name spare; ip link set ens7 name ens6; ip link set spare name ens7
      ip link add docker0 type veth peer name container`,
  });
  expect(await server.variable("BERTH_SIDE_LINK")).toBe("ens7");
  expect(await server.variable("BERTH_WAY_OUT_LINK")).toBe("ens6");
  expect(await server.variable("BERTH_SIDE_ADDRESSES")).toBe(addressesOf(server.eni("side")).map(spellOut).join(" "));
  expect(await server.guest.run("cat /sys/class/net/{ens6,ens7,docker0}/mtu")).toBe("8000\n8000\n1500");
  await expectWhole();
});

test("the service waits for late links and for metadata that lags", async () => {
  await server.boot({ faults: { linkDelay: 500, metadataLag: 2500 } });
  await expectAllAddressesAtStart();
});

test("routes to containers and to instance metadata are not sent to the egress ENI", async () => {
  const guest = await server.boot();
  await guest.run(`ip link add docker0 type veth peer name container
    ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up; ip link set container up`);
  expect(await guest.run(`ip route get 172.17.0.2 from ${server.eni("side").privateIps[0]}`)).toContain("dev docker0");
  expect(await guest.run("ip route get ${AWS_EC2_METADATA_SERVICE_ENDPOINT#http://}")).toContain("dev ens5");
});

test("everything is back after a reboot, before the service starts", async () => {
  await server.boot();
  await server.after(() => server.guest.reboot(), /state=ready/);
  await expectAllAddressesAtStart();
  await expectWhole();
});

test.each([
  ["flushes a link's addresses", "ip address flush dev ens6"],
  ["removes an IPv6 address", "ip -6 address flush dev ens6 scope global"],
  ["takes a link down", "ip link set ens7 down"],
  ["resets a link's group", "ip link set ens5 group default"],
  ["removes foreign rules", "for pref in 1001 1001 1001 1003; do ip rule delete pref $pref; done"],
  ["removes foreign routes", "ip route flush table 1001; ip -6 route flush table 1001"],
])("the watchdog repairs the damage when a network manager %s", async (_, damage) => {
  if (!server.guest.console.includes("state=ready")) await server.boot();
  const output = await server.after(() => server.guest.run(damage), /restored ens/);
  await expectWhole();
  expect(output).not.toContain("step start");
});

test("links are repaired while the start script is still waiting", async () => {
  const guest = await server.launch({ image: "touch /etc/hold" });
  await server.until("[[ -e /run/serve.8080 ]]");
  await guest.run("ip address flush dev ens6; ip address flush dev ens7");
  await expectWhole();
  expect(guest.console).not.toContain("step health");

  await server.after(() => guest.run("rm /etc/hold"), /step watch/);
  await server.until("(($(pgrep -cf '^/bin/bash /usr/local/sbin/attach-eni') == 1))");
});

test("routes that a network manager adds are left alone, and do no harm", async () => {
  const guest = await server.boot();
  const [address] = server.eni("side").privateIps;
  // DHCP on every link, and the source routes of Amazon Linux.
  await guest.run(`ip address replace ${address}/24 dev ens6
    ip route add default via 10.0.0.1 dev ens6 onlink metric 50
    ip route add default via 10.0.0.1 dev ens6 onlink table 10001
    ip rule add from ${address} pref 10001 table 10001
    sleep 1`);
  await expectWhole();
  expect(await guest.run("ip route show table 10001; ip route show default metric 50")).toMatch(/ens6.*\n.*ens6/);
});

test("links are repaired while metadata is down", async () => {
  const guest = await server.boot();
  guest.faults.metadataDown = true;
  await server.after(() => guest.run("sleep 0.5; ip address flush dev ens6"), /restored ens6/);
  await expectWhole();
  expect(guest.console).not.toContain("state=unhealthy");
});

test("an address that is added later is picked up", async () => {
  await server.boot();
  const eni = server.eni("way-out");
  await server.lab.call("ec2", "AssignPrivateIpAddresses", {
    NetworkInterfaceId: eni.id,
    PrivateIpAddress: ["10.0.0.99"],
  });
  expect((await server.guests.client.waitForReply("10.0.0.99", 8080)).body).toContain(server.guest.id);
  await server.until("grep -q 10.0.0.99 /etc/berth/environment");
});
