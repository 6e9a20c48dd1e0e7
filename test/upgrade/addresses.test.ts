/** Terraform destroys a resource whose address goes, so every released address must stay. */
import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { renderModule, ServerGroup } from "../../src";
import { contentsOf } from "../support";
import { synthesize } from "../support/stack";
import { MODULES, releasedModule, releasedSpecFile, releasedStackFile, STACKS } from "./releases";

/** A server's claim to the name of its alarms held nothing in AWS, and alarms now go by the deployment's id. */
const isDropped = (address: string): boolean => /^terraform_data\.\w+_name$/.test(address);

/** `count` and `for_each` put a key into the address. */
function addressOf(type: string, label: string, keyedBy?: string): string {
  return `${type}.${label}${keyedBy ? `[${keyedBy}]` : ""}`;
}

function addressesInModule(files: Iterable<[string, string]>): string[] {
  const text = [...files].flatMap(([path, content]) => (path.endsWith(".tf") ? content : [])).join("");
  const blocks = text.matchAll(/^resource "(.+)" "(.+)" \{(?:\n {2}#.*)*(?:\n {2}(count|for_each) )?/gm);
  return [...blocks].map(([, type, label, keyedBy]) => addressOf(type!, label!, keyedBy));
}

function addressesInStack(resources: Record<string, Record<string, object>>): string[] {
  return Object.entries(resources).flatMap(([type, blocks]) =>
    Object.entries(blocks).map(([label, block]) => {
      const keyedBy = ["count", "for_each"].find((key) => key in block);
      return addressOf(type, label, keyedBy);
    }),
  );
}

test.each(STACKS)("a stack keeps every address in %s", (name) => {
  const { id, props, addresses } = JSON.parse(readFileSync(releasedStackFile(name), "utf8"));
  const today = addressesInStack(synthesize((stack) => new ServerGroup(stack, id, props)).resource);

  expect(addresses.filter((address: string) => !today.includes(address) && !isDropped(address))).toEqual([]);
});

// The folder of the other one remembers a volume that its spec does not name, which generate/restore.test.ts covers.
test.each(MODULES.filter((name) => name !== "0.2.0/restored"))("a module keeps every address in %s", (name) => {
  const released = addressesInModule(Object.entries(contentsOf(releasedModule(name))));
  const today = addressesInModule(renderModule(releasedSpecFile(name)));

  expect(released).toContain("aws_ebs_volume.a_data");
  expect(released.filter((address) => !today.includes(address) && !isDropped(address))).toEqual([]);
});
