/** What happens around a running server, and must neither replace it nor block its root. */
import { describe, expect, test } from "@jest/globals";
import { Hcl, subnetsFor, useLab } from "../scenarios/deployment";
import { variants } from "../support/thorough";
import { AFTER_NEIGHBOUR, groupOf, LAYOUTS, refusalOf } from "./group";

describe.each(variants(["main"], ["oldest"]))("with the %s tools", (tools) => {
  const shared = useLab({ tools });

  test.each(variants(["autoscaling"], ["instance"]))(
    "a deregistered image in %s mode blocks only a new instance, and not the command import",
    async (mode) => {
      const { lab } = shared;
      const ami_id = lab.image("old", { rootDevice: "/dev/sda1" });
      const group = groupOf(
        shared,
        { mode, interfaces: { main: { secondaryIpCount: 1 } } },
        { ami_id, ...AFTER_NEIGHBOUR },
      );
      group.tf.write({ "early.tf": 'resource "terraform_data" "early" {}\n' });
      await group.tf.init();
      expect(await group.tf.run(["import", "terraform_data.early", "id"])).toMatchObject({ code: 0 });
      await group.tf.apply();
      await lab.call("ec2", "DeregisterImage", { ImageId: ami_id });

      expect(await group.changes()).toEqual({});
      expect((await group.tf.tryPlan({ args: ["-refresh-only"] })).stderr).toBe("");
      expect(await refusalOf(group, { environment: { NEW: "1" } })).toContain("a_image_must_be_available");

      group.tf.write({ "imported.tf": 'resource "terraform_data" "imported" {}\n' });
      expect(await group.tf.run(["import", "terraform_data.imported", "id"])).toMatchObject({ code: 0 });

      // This puts off every lookup of the module.
      const span = lab.mark();
      await group.tf.apply({ vars: { word: "edited" } });
      expect(span.writes.map(({ action }) => action)).toEqual([]);

      await group.tf.destroy();
      expect([group.server("a").instance, (await group.tf.state()).resources]).toEqual([undefined, []]);
    },
  );

  test.each(Object.entries(LAYOUTS))(
    "the guard of a pair (%s) does not block the command import",
    async (_, layout) => {
      const subnet_ids = subnetsFor(shared.net, ["a", "b"]);
      const group = groupOf(shared, { ...layout, servers: ["a", "b"] }, { subnet_ids });
      await group.tf.init();

      expect(await group.tf.run(["import", "terraform_data.neighbour", "id"])).toMatchObject({ code: 0, stderr: "" });
    },
  );

  test("only the addresses that a subnet cannot give are refused, and a sensitive environment is no trouble", async () => {
    const usable = ["10.0.0.4", "10.0.0.254"];
    const unusable = ["10.0.0.0", "10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.255", "10.0.1.4", "10.0.0", "::1"];
    const servers = { a: { interfaces: { main: { privateIp: "10.0.0.100", secondaryIps: usable } } } };
    const environment = new Hcl('{ KEY = sensitive("value") }');
    const group = groupOf(shared, { instanceType: "t3.large", servers, start: "true" }, { environment });

    const { code, output } = await group.tf.tryPlan();
    expect([code, output.match(/Warning: .*sensitive.*/)]).toEqual([0, null]);
    expect(await refusalOf(group, { secondary_ips: { a: { main: [...usable, ...unusable] } } })).toContain(
      `cannot have ${unusable.join(", ")} in 10.0.0.0/24`,
    );
  });
});

describe("a running server", () => {
  const shared = useLab();

  test.each(variants(["instance"], ["autoscaling"]))(
    "in %s mode is not replaced because depends_on hides amiSsmParameter",
    async (mode) => {
      const { lab, net } = shared;
      const amiSsmParameter = `/images/${mode}`;
      await lab.call("ssm", "PutParameter", { Name: amiSsmParameter, Type: "String", Value: net.images[0] });
      const group = groupOf(shared, { mode, amiSsmParameter }, { ami_id: undefined, ...AFTER_NEIGHBOUR });
      await group.tf.apply();

      group.tf.setVars({ word: "edited" });
      expect(await refusalOf(group)).toMatch(/depends_on.*amiSsmParameter.*-target/);
      const pinned = await group.set({ ami_id: net.images[0] }).changes("aws_instance", "aws_autoscaling_group");
      expect(pinned).toEqual({});
      await group.set({ ami_id: undefined }).tf.apply({ args: ["-target=terraform_data.neighbour"] });
      expect(await group.changes()).toEqual({});
    },
  );

  test("with a pinned eth0 is not ended for a root device that its image lacks", async () => {
    const group = groupOf(shared, LAYOUTS.pinned);
    await group.tf.apply();

    group.regenerate({ rootVolume: { deviceName: "/dev/sda1" } });
    expect(await refusalOf(group)).toContain("boots from /dev/xvda, and rootVolume.deviceName is /dev/sda1");
    expect((await group.regenerate({ rootVolume: { deviceName: "/dev/xvda" } }).tf.tryPlan()).code).toBe(0);
  });

  test("with a pinned eth0 is left alone by an apply in which depends_on hides its zone", async () => {
    const group = groupOf(shared, LAYOUTS.pinned, AFTER_NEIGHBOUR);
    await group.tf.apply();
    const { id } = group.server("a").instance!;

    await group.tf.apply({ vars: { word: "edited" } });
    expect(group.server("a").instance?.id).toBe(id);
  });

  test("is not replaced because depends_on hides the region of a zone's letter", async () => {
    const network = { cidr: "10.7.0.0/16", subnets: { a: { zone: "a", index: 1 } } };
    const group = groupOf(
      shared,
      { mode: "instance", network },
      { subnet_ids: undefined, vpc_id: undefined, ...AFTER_NEIGHBOUR },
    );
    await group.tf.apply();
    group.tf.setVars({ word: "edited" });
    expect(await refusalOf(group)).toMatch(/depends_on.*zone.*-target/);
  });

  test("whose image was gone when it was adopted is refused only a new instance", async () => {
    const { lab } = shared;
    const ami_id = lab.image("adopted");
    const group = groupOf(shared, { mode: "instance", adoptedImageGone: true }, { ami_id });
    await group.tf.apply();
    await lab.call("ec2", "DeregisterImage", { ImageId: ami_id });
    // As after an import: the instance is in the state, and none of the module's own records is.
    const records = (await group.tf.run(["state", "list"])).stdout.match(
      /^module\.group\.terraform_data\.a_(?!boot).*/gm,
    );
    await group.tf.run(["state", "rm", ...records!]);

    expect(await group.changes("aws_instance")).toEqual({});
    await group.tf.apply();
    expect(await refusalOf(group, { environment: { NEW: "1" } })).toContain("a_image_must_be_available");
  });

  test("keeps a root disk that AWS describes otherwise than it was asked for, until the spec changes", async () => {
    const { lab } = shared;
    const kms = `arn:aws:kms:${lab.region}:${lab.accountId}`;
    lab.world.encryption.aliases["alias/root"] = "1111";
    await lab.call("ec2", "EnableEbsEncryptionByDefault");
    const group = groupOf(shared, { mode: "instance", rootVolume: { encrypted: false } });
    await group.tf.apply();
    expect(await group.changes()).toEqual({});

    await group.regenerate({ rootVolume: { kmsKeyArn: `${kms}:alias/root` } }).tf.apply();
    const root = lab.volumes().find(({ attachment }) => attachment?.instanceId === group.server("a").instance!.id);
    expect(root?.kmsKeyId).toBe(`${kms}:key/1111`);
    expect(await group.changes()).toEqual({});
  });
});
