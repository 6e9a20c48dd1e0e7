import { expect, test } from "@jest/globals";
import { ELASTIC_IP, onShift, PAIR, SINGLE, VOLUME } from "./shift";

// After any failure, the old values bring the server back.

const shift = onShift();

const latest = () => shift.site.guests.all().at(-1)!;
const atStep = (step: string) => () => latest().console.includes(`step ${step}`);

test.each([
  ["has failed", "unhealthy", () => latest().machine.instance.state === "shutting-down"],
  ["is about to fail", "unhealthy", atStep("health")],
  ["has yet to take over", "unhealthy", atStep("prepare")],
  ["has taken over", "v2", atStep("watch")],
] as const)("Terraform is killed, and the old values are applied when the successor %s", async (_, image, moment) => {
  const operator = await shift.deploy([SINGLE, VOLUME]);
  const first = operator.guestOf("a");
  operator.use(image);
  const isLaunching = () => latest() !== first;
  expect(await operator.killApply(isLaunching)).toBe(true);
  await shift.site.lab.waitFor("the moment", moment);

  const resume = first.isStarted ? latest().hang() : undefined;
  operator.use("v1");
  expect((await operator.apply()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v1" });
  const { id } = operator.guestOf("a");
  resume?.();
  await operator.wait(1000);
  expect(operator.clients.servingOf("a")?.id).toBe(id);
});

test("a roll says why the old version does not come back either, at its first failed launch", async () => {
  const operator = await shift.deploy([SINGLE, { rollout: { rollback: true } }]);
  const { guests, lab } = shift.site;
  const { onLaunch } = guests;
  guests.onLaunch = (guest) => (guest.scripts.start = () => guest.after(1000, 7));
  const span = lab.mark();
  operator.use("v2");
  const { code, output } = await operator.roll().finally(() => (guests.onLaunch = onLaunch));

  expect(code).toBe(1);
  expect(output).toMatch(/The previous version of a did not come back either\.[^]*the start script: it exited with 7/);
  expect(span.events.filter(({ kind, state }) => kind === "instance" && state === "running").length).toBeLessThan(4);
});

const atAddress = (privateIp: string) => ({ servers: { a: { interfaces: { main: { privateIp } } } } });

test("an old fixed address that a failed change still holds is refused in the plan, which says what will work", async () => {
  const operator = await shift.deploy([SINGLE, ELASTIC_IP, atAddress("10.0.0.93"), { protect: false }]);
  const old = operator.clients.interfacesOf("a")[0]!;
  operator.edit(atAddress("10.0.0.94"));
  operator.use("unprepared");
  expect((await operator.apply()).code).toBe(1);

  operator.edit(atAddress("10.0.0.93"));
  operator.use("v1");
  for (const command of [() => operator.apply(), () => operator.roll("--allow-destroy")]) {
    const { result, span } = await operator.observe(command);
    expect(result.output.replace(/\s+/g, " ")).toContain(`which ${old.id} has. If a change that failed has left that`);
    expect(span.writes.filter(({ caller, outcome }) => caller === "terraform" && outcome === "ok")).toEqual([]);
  }

  for (const address of ["10.0.0.94", "10.0.0.93"]) {
    operator.edit(atAddress(address));
    expect((await operator.apply()).code).toBe(0);
    expect(operator.clients.images()).toEqual({ a: "v1" });
  }
  expect(operator.clients.interfacesOf("a").map(({ privateIps }) => privateIps)).toEqual([["10.0.0.93"]]);
});

test("a stranger's address is refused before the server loses anything, and its own is not", async () => {
  const operator = await shift.deploy([SINGLE, ELASTIC_IP, { protect: false }]);
  const { lab, network } = shift.site;
  await lab.call("ec2", "CreateNetworkInterface", { SubnetId: network.subnetIds[0], PrivateIpAddress: "10.0.0.95" });

  operator.edit(atAddress("10.0.0.95"));
  expect((await operator.apply()).output).toMatch(/a\/main cannot have its new address/);
  expect(operator.clients.images()).toEqual({ a: "v1" });

  operator.edit(atAddress(operator.clients.interfacesOf("a")[0]!.privateIps[0]!));
  expect(await operator.observe(() => operator.apply())).toMatchObject({ result: { code: 0 }, down: [] });
});

test("a rollback says that the Elastic IP has gone on to a new interface, and the old values bring it back", async () => {
  const operator = await shift.deploy([SINGLE, ELASTIC_IP, { protect: false, rollout: { rollback: true } }]);
  const { spec } = operator;
  operator.edit(atAddress("10.0.0.96"));
  operator.use("unstartable");
  const { output } = await operator.roll("--allow-destroy");
  expect(output).toContain("The previous version of a still runs, but is down (interface main has no Elastic IP).");

  operator.configure(spec);
  expect((await operator.roll("--allow-destroy")).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v1" });
});

test("the old values also reach a server that a roll has relaunched ahead of its turn", async () => {
  const operator = await shift.deploy(PAIR);
  operator.use("v2");
  expect((await operator.roll("--server", "b")).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v1", b: "v2" });

  operator.use("v1");
  const { result, launched } = await operator.observe(() => operator.apply());
  expect([result.code, launched, operator.clients.images()]).toEqual([0, ["b"], { a: "v1", b: "v1" }]);
});
