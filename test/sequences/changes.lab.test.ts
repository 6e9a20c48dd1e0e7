import { expect, test } from "@jest/globals";
import { createRouteTable, routesOf } from "../features/surroundings";
import { imageId } from "../simulation/images";
import { ELASTIC_IP, onShift, PAIR, SINGLE, VOLUME } from "./shift";

// An operator changes two things at once, and the apply may halt.

const shift = onShift();

test("a server is judged by what its instance was launched with, and not by what waits for its turn", async () => {
  const operator = await shift.deploy(PAIR);
  operator.edit([VOLUME, { interfaces: { main: {}, back: {} } }, await shift.target()]);
  operator.use("unhealthy");
  expect((await operator.apply()).code).toBe(1);

  expect(await operator.healths()).toEqual({ a: "down", b: "up" });
  expect((await operator.roll("--server", "b")).output).toContain("Server b cannot be taken down");
  expect(operator.clients.images()).toEqual({ a: "down", b: "v1" });
});

test("a new image and a new address for one server are refused by the plan, and rolled in turn", async () => {
  const operator = await shift.deploy([PAIR, ELASTIC_IP, { protect: false }]);
  operator.edit({ amiId: imageId("v2"), servers: { b: { interfaces: { main: { privateIp: "10.0.1.77" } } } } });

  expect((await operator.apply()).output).toMatch(/takes down servers a, b of \w+ at once/);
  expect((await operator.roll()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v2", b: "v2" });

  // The plan cannot see whether b is healthy while it replaces b's Auto Scaling group.
  operator.edit({ amiId: imageId("v3"), servers: { a: { interfaces: { main: { privateIp: "10.0.0.77" } } } } });
  expect((await operator.apply()).output).toMatch(/takes down servers a, b of \w+ at once/);
  expect((await operator.roll()).code).toBe(0);
  expect(operator.clients.images()).toEqual({ a: "v3", b: "v3" });
});

test("routes and records point at a new interface only once the server holds it", async () => {
  const { lab, network } = shift.site;
  const table = await createRouteTable(lab, network);
  const routes = { far: { destination: "10.9.0.0/16", routeTableIds: { a: table } } };
  const root = {
    "main.tf": `resource "aws_route53_zone" "it" { name = "example.test" }
      module "group" {
        source       = "./group"
        dns_zone_ids = { own = aws_route53_zone.it.zone_id }
      }`,
  };
  const dns = { own: { name: "{server}.example.test" } };
  const operator = await shift.deploy([SINGLE, { interfaces: { main: {} }, routes, dns }], root);
  const eni = (name: string) =>
    operator.clients.interfacesOf("a").find(({ tags }) => tags["berth:interface"] === name)!;

  const span = lab.mark();
  operator.edit([{ interfaces: undefined }, { interfaces: { front: {}, main: {} } }]);
  operator.use("unprepared");
  expect((await operator.apply()).code).toBe(1);
  expect(await routesOf(lab, table)).toEqual({ "10.9.0.0/16": eni("main").id });
  expect(span.writes.filter(({ service }) => service === "route53")).toEqual([]);

  operator.use("v1");
  expect((await operator.apply()).code).toBe(0);
  expect(await routesOf(lab, table)).toEqual({ "10.9.0.0/16": eni("front").id });
  expect(span.writes.filter(({ service }) => service === "route53")).toHaveLength(1);
});

test("a server that is relaunched ahead of its turn gets the permissions and the rules that it needs", async () => {
  const operator = await shift.deploy(PAIR);
  const span = shift.site.lab.mark();
  operator.edit([VOLUME, { ingress: [{ port: 8080, vpc: true }] }]);

  expect((await operator.roll("--server", "b")).code).toBe(0);
  const beforeLaunch = span.writes.slice(
    0,
    span.writes.findIndex(({ action }) => action.startsWith("Terminate")),
  );
  expect(beforeLaunch.map(({ action }) => action)).toContain("AuthorizeSecurityGroupIngress");
  expect(beforeLaunch.map(({ params }) => params.PolicyDocument ?? "").join()).toContain("ec2:AttachVolume");
});
