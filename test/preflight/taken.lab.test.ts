/** A fixed address that another interface has. AWS refuses it only once the server has lost something. */
import { expect, test } from "@jest/globals";
import type { Spec } from "../../src";
import { useLab } from "../scenarios/deployment";
import { groupOf, refusalOf } from "./group";

const shared = useLab();

const at = (privateIp: string, ...secondaryIps: string[]): Partial<Spec> => ({
  servers: { a: { interfaces: { main: { privateIp, ...(secondaryIps.length > 0 && { secondaryIps }) } } } },
});

async function occupy(PrivateIpAddress: string): Promise<string> {
  const params = { SubnetId: shared.net.subnetIds[0], PrivateIpAddress };
  return (await shared.lab.call("ec2", "CreateNetworkInterface", params)).networkInterface.networkInterfaceId;
}

test("the refusal names the stranger alone, and an interface keeps its addresses when it gains one", async () => {
  const group = groupOf(shared, at("10.0.0.51", "10.0.0.52"));
  await group.tf.apply();
  const stranger = await occupy("10.0.0.53");

  group.regenerate(at("10.0.0.51", "10.0.0.52", "10.0.0.53"));
  expect(await refusalOf(group)).toContain(`a/main cannot have its new address, which ${stranger} has.`);
  group.regenerate(at("10.0.0.51", "10.0.0.52", "10.0.0.54"));
  expect((await group.tf.tryPlan()).code).toBe(0);
});

test("a create-first server's new interface is refused an address that its old one has", async () => {
  const group = groupOf(shared, at("10.0.0.61", "10.0.0.63"));
  await group.tf.apply();

  for (const addresses of [at("10.0.0.62", "10.0.0.63"), at("10.0.0.63", "10.0.0.61")]) {
    expect(await refusalOf(group.regenerate(addresses))).toMatch(
      /a\/main cannot have .* Give it other addresses first/,
    );
  }
  expect((await group.regenerate(at("10.0.0.62", "10.0.0.64")).tf.tryPlan()).code).toBe(0);
});

test("an address that is taken after an apply of it was cut short is refused all the same", async () => {
  const group = groupOf(shared, { mode: "instance", ...at("10.0.0.71") });
  await group.tf.apply();
  await group.regenerate(at("10.0.0.72")).tf.apply({ args: ["-target=module.group.terraform_data.fixed_addresses"] });
  const stranger = await occupy("10.0.0.72");

  expect(await refusalOf(group)).toContain(`which ${stranger} has.`);
});
