import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import type { Spec } from "../../src";
import { Deployment, SERVICE, type Site, startSite, VOLUME } from "../roll/deployment";
import { IS_THOROUGH, variants } from "../support/thorough";
import { noise } from "./noise";
import { Permissions } from "./takeover/permissions";

// Groups whose scripts are too large for user data.

let site: Site;

beforeAll(async () => void (site = await startSite()));
afterAll(() => site.stop());
afterEach(() => site.lab.clearFaults());

/** Over 100 KB after gzip. Its last line is not ASCII, so it travels in base64. */
const prepareOf = (version: string) => `${noise(140_000, version)}echo ${version} é >/etc/version\n`;

function deploy(name: string, changes: Partial<Spec>): Promise<Deployment> {
  const { rollout, ...atDefaults } = SERVICE;
  return Deployment.create(site, { name, ...atDefaults, servers: ["a", "b"], prepare: prepareOf("one"), ...changes });
}

const versionsOf = (group: Deployment) =>
  Promise.all(["a", "b"].map((it) => group.guestOf(it).run("cat /etc/version")));

describe.each(variants(["autoscaling"], ["instance"]))("in %s mode, at the default timeouts", (mode) => {
  let group: Deployment;
  let permissions: Permissions;
  beforeAll(async () => {
    permissions = new Permissions(site.lab);
    group = await deploy(`large-${mode}`, { mode, ...VOLUME, protect: false });
  });
  afterAll(() => group.tf.destroy());

  test("the script arrives byte for byte, and the server runs the vendored agent", async () => {
    const guest = group.guestOf("a");
    const [sha256] = (await guest.run("sha256sum /var/lib/berth/prepare")).split(" ");

    expect(gzipSync(prepareOf("one")).length).toBeGreaterThan(100 * 1024);
    expect(sha256).toBe(createHash("sha256").update(prepareOf("one")).digest("hex"));
    const withoutLayout = ["-E", "/^ *(#.*)?$/d; s/^ +//", group.tf.path("group/attach-eni.sh")];
    const vendored = await site.lab.spawn("sed", withoutLayout).done;
    expect((await guest.run("cat /usr/local/sbin/attach-eni; echo .")).endsWith(`${vendored.stdout}.`)).toBe(true);
  });

  test("a reboot needs no answer from AWS", async () => {
    const guest = group.guestOf("a");
    const from = guest.console.length;
    site.lab.inject({ kind: "unreachable", caller: guest.id });
    await guest.reboot();

    await guest.waitForConsole(/step watch/, { from });
    expect(guest.console.slice(from)).not.toContain("step fetch");
    await group.settle();
  });

  test("a changed script rolls one server at a time", async () => {
    for (const version of variants(["two"], ["one"])) {
      group.generate({ prepare: prepareOf(version) });
      const { result, down, mostDown } = await group.roll();
      expect(result).toMatchObject({ code: 0 });
      expect({ down, mostDown }).toEqual({ down: ["a", "b"], mostDown: 1 });
      expect(await versionsOf(group)).toEqual([`${version} é`, `${version} é`]);
    }
    expect((await group.tf.plan()).changes).toEqual({});
    expect((await group.status()).servers.filter(({ revision }) => revision === "stale")).toEqual([]);
  });

  test("the role may read its own documents, and no other group's", async () => {
    const own = `:document/berth.large-${mode}.`;
    const reads = permissions.accesses.filter(({ resource }) => resource.includes(own));
    const others = reads.map((it) => ({ ...it, resource: it.resource.replace(own, own.replace(/\.$/, "-2.")) }));

    expect(reads.length).toBeGreaterThan(0);
    expect(await permissions.refused(reads)).toEqual([]);
    expect(await permissions.refused(others)).toHaveLength(others.length);
  });
});

describe("a successor", () => {
  const REWRITE = "-replace=module.group.terraform_data.bundle";
  let group: Deployment;
  let changes = 0;
  beforeAll(async () => void (group = await deploy("halted", { rollout: { launchTimeoutSeconds: 60 } })));

  /** Applies a new script, which has to fail without harm. Resolves to the successor's console. */
  async function applyInVain(): Promise<string> {
    const holders = [group.holder("a"), group.holder("b")];
    group.generate({ prepare: prepareOf(`change ${changes++}`) });
    const { result, down, span } = await group.apply();

    expect(result.code).toBe(1);
    expect({ down, launched: group.launched(span) }).toEqual({ down: [], launched: ["a"] });
    expect([group.holder("a"), group.holder("b")]).toEqual(holders);
    expect(site.lab.groups(group.tagsOf()).filter(({ desired }) => desired > 0)).toHaveLength(2);
    return site.guests.all().at(-1)!.console;
  }

  test("that cannot reach SSM says so, resigns, and leaves its predecessor alone", async () => {
    site.lab.inject({ kind: "unreachable", caller: "instance", action: "GetDocument" });

    expect(await applyInVain()).toMatch(
      /FAILED at step fetch: http:\S+: Remote end closed .* Fix: give this instance a route to AWS\. .*, from fetch_part\.$/m,
    );
  });

  test("of an older generation still finds its own script after the roll has halted", async () => {
    await applyWhileDenied();
    const old = group.holder("b");
    await site.lab.call("ec2", "TerminateInstances", { InstanceId: [old] });
    const successor = await site.lab.waitFor("b's successor", () =>
      site.lab.instances(group.tagsOf("b")).find(({ id, state }) => id !== old && state === "running"),
    );

    await site.guests.get(successor.id).waitForConsole(/step watch/);
    expect(await versionsOf(group)).toEqual(["one é", "one é"]);
  });

  test("runs nothing of documents that were tampered with, and takes the versions that Terraform wrote", async () => {
    beforeFirstFetch(() => forgeBundle({ keepOriginal: true }));
    group.generate({ prepare: prepareOf("intact") });
    await group.tf.apply();

    expect(group.guestOf("a").console).toContain("someone has changed the documents");
    expect(group.guestOf("a").console).not.toContain("forged");
    expect(await versionsOf(group)).toEqual(["intact é", "intact é"]);
  });

  if (IS_THOROUGH) {
    test("fails if those are gone too, until the bundle is written again", async () => {
      beforeFirstFetch(() => forgeBundle({ keepOriginal: false }));
      const console = await applyInVain();
      expect(console).toMatch(
        /FAILED at step fetch: berth\.halted\.\w{8}\.1 .*: their content does not have the SHA-256/,
      );
      expect(console).not.toContain("forged");

      await group.tf.apply({ args: [REWRITE] });
      expect(await versionsOf(group)).toEqual(Array(2).fill(`change ${changes - 1} é`));
      expect((await group.tf.plan()).changes).toEqual({});
    });
  }

  function beforeFirstFetch(until: () => Promise<void>): void {
    site.lab.inject({ kind: "hold", caller: "instance", action: "GetDocument", times: 1, until });
  }

  async function applyWhileDenied(): Promise<void> {
    const denial = { kind: "error", code: "AccessDeniedException", caller: "instance", action: "GetDocument" } as const;
    const lift = site.lab.inject(denial);
    expect(await applyInVain().finally(lift)).toContain("FAILED at step fetch: GetDocument: AccessDeniedException");
  }

  /** Puts a well-formed bundle of another script under the true hash. */
  async function forgeBundle({ keepOriginal }: { keepOriginal: boolean }): Promise<void> {
    const { DocumentIdentifiers } = await site.lab.call("ssm", "ListDocuments", {});
    for (const { Name } of DocumentIdentifiers.filter((it: { Name: string }) => it.Name.startsWith("berth.halted."))) {
      const { Content, DocumentVersion } = await site.lab.call("ssm", "GetDocument", {
        Name,
        DocumentVersion: "$LATEST",
      });
      const part = Name.endsWith(".1") ? gzipSync("echo forged; exit\n").toString("base64") : "";
      const forged = Content.replace(/(# \w{64} )[^"]*/, `$1${part}`);
      const { DocumentDescription } = await site.lab.call("ssm", "UpdateDocument", {
        Name,
        Content: forged,
        DocumentVersion: "$LATEST",
      });
      await site.lab.call("ssm", "UpdateDocumentDefaultVersion", {
        Name,
        DocumentVersion: DocumentDescription.DocumentVersion,
      });
      if (!keepOriginal) await site.lab.call("ssm", "DeleteDocument", { Name, DocumentVersion });
    }
  }
});
