import { afterAll, beforeAll, expect, test } from "@jest/globals";
import { Deployment, SERVICE, type Site, startSite } from "../roll/deployment";

let site: Site;

beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());

test("a server without a route to AWS is launched and rolled through the proxy of its environment", async () => {
  const { lab, guests, network } = site;
  const proxy = await guests.proxy({ credentials: { username: "team", password: "p@ss" } });
  await lab.call("ssm", "PutParameter", { Name: "/password", Value: "correct-horse", Type: "SecureString" });
  const prepareGuest = guests.onLaunch;
  guests.onLaunch = (guest) => {
    prepareGuest(guest);
    guest.environment.SSL_CERT_FILE = "/etc/lab.pem";
    guest.faults.bootDelay = Infinity;
    void lab
      .waitFor("the guest", () => guest.machine.instance.state === "running")
      .then(() => guest.run(`echo '${proxy.certificate}' >/etc/lab.pem`))
      .then(() => guest.boot());
  };
  const spec = {
    ...SERVICE,
    name: "behind",
    servers: ["a"],
    environment: { HTTPS_PROXY: proxy.url, AWS_ENDPOINT_URL: proxy.secureEndpoint },
    secrets: { "/etc/password": { ssmParameter: "/password" } },
  };
  const group = await Deployment.create(site, spec, { subnetIds: [network.isolatedSubnetId] });
  group.use("v2");
  expect((await group.apply()).result.code).toBe(0);

  expect(await group.guestOf("a").run("cat /etc/password")).toBe("correct-horse");
  const calls = lab.calls.filter(({ caller }) => caller.startsWith("i-"));
  expect(calls.map(({ action }) => action)).toEqual(expect.arrayContaining(["GetDocument", "AttachNetworkInterface"]));
  expect(calls.filter(({ proxied }) => !proxied)).toEqual([]);
});
