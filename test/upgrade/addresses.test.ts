/** Terraform destroys a resource whose address goes, so every released address must stay. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { renderModule, ServerGroup } from "../../src";
import { contentsOf } from "../support";
import { synthesize } from "../support/stack";
import { MODES, RELEASED, releasedModule, releasedSpecFile } from "./releases";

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

test.each(readdirSync(join(RELEASED, "stacks")))("a stack keeps every address in %s", (file) => {
  const { id, props, addresses } = JSON.parse(readFileSync(join(RELEASED, "stacks", file), "utf8"));
  const today = addressesInStack(synthesize((stack) => new ServerGroup(stack, id, props)).resource);

  expect(addresses.filter((address: string) => !today.includes(address))).toEqual([]);
});

test.each(MODES)("a module in %s mode keeps every address", (mode) => {
  const released = addressesInModule(Object.entries(contentsOf(releasedModule(mode))));
  const today = addressesInModule(renderModule(releasedSpecFile(mode)));

  expect(released).toContain("aws_ebs_volume.a_data");
  expect(released.filter((address) => !today.includes(address))).toEqual([]);
});
