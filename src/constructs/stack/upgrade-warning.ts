import { Annotations, App, TerraformStack } from "cdktf";
import type { Construct } from "constructs";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { PROGRAMS } from "../../agent";
import { MARKER } from "../../protocol";
import { type Group, namesOf } from "../../spec";
import type { Ref } from "../core/ref";

/** Kept in the marker's comment, which Terraform ignores. */
const stampSchema = z.object({ agent: z.string() });
const markerSchema = z.object({ "//": z.object({ berth: stampSchema.optional() }).optional() });
const stackSchema = z.object({ resource: z.object({ [MARKER.type]: z.record(z.string(), markerSchema) }) });

/** Warns if the last synth of this stack had another boot agent. A synth cannot see the state. */
export function warnOfUpgrade(scope: Construct, group: Group, marker: Ref): void {
  const stamp = { agent: hashOf(Object.values(PROGRAMS).map(({ sent }) => sent)) };
  marker.element.addOverride("//.berth", stamp);

  const earlier = earlierMarker(scope, marker.element.friendlyUniqueId)?.["//"]?.berth;
  if (!earlier || earlier.agent === stamp.agent || group.running.length === 0) return;
  const how = group.lifecycle === "handover" ? "The next deploy rolls them" : "berth roll replaces them one at a time";
  Annotations.of(scope).addWarning(
    `The boot agent has changed since the last synth, as it does with an upgrade of Berth. ` +
      `That replaces these servers: ${namesOf(group.running).join(", ")}. ${how}.`,
  );
}

function earlierMarker(scope: Construct, label: string): z.output<typeof markerSchema> | undefined {
  const file = join(App.of(scope).outdir, "stacks", TerraformStack.of(scope).node.id, "cdk.tf.json");
  if (!existsSync(file)) return undefined;
  try {
    return stackSchema.parse(JSON.parse(readFileSync(file, "utf8"))).resource[MARKER.type][label];
  } catch {
    // It had no group, or was cut short.
    return undefined;
  }
}

const hashOf = (data: unknown): string => createHash("sha256").update(JSON.stringify(data)).digest("hex").slice(0, 12);
