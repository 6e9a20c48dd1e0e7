import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import { call, hcl, text, type Value } from "../../hcl";
import { fixedKeyOf, labelOf, ORIGINAL } from "../../spec";
import type { Builder } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";
import type { Identity } from "../identity/identity";
import { lookUpVolume } from "../identity/volumes";
import { keyStatements } from "./agent-policy";
import { policyOf } from "./role";

/** The inline policies of a role hold 10,240 characters in all, and one of these takes about 500. */
const MAX_POLICIES = 10;

/**
 * Lets a server attach the volumes whose key the spec does not spell out: the account's default, an alias's, a
 * snapshot's or an existing volume's. The volume itself says which key it has.
 */
export function allowVolumeKeys(context: Context, role: Value, identity: Identity, all: readonly Identity[]): Ref[] {
  const { lifecycle, running } = context.group;
  if (lifecycle === "instance") return [];
  // Servers that are destroyed first are rolled with -target, which a shared policy would lead to the others' volumes.
  if (lifecycle !== "handover" && running.length <= MAX_POLICIES) {
    return addPolicy(context, context.of(identity.server), labelOf(identity.server.name, "keys"), role, [identity]);
  }
  const holders = all.filter(({ server }) => !server.retired);
  return context.once("volume keys", () => addPolicy(context, context.main.in("iam.tf"), "keys", role, holders));
}

function addPolicy(context: Context, build: Builder, label: string, role: Value, holders: readonly Identity[]): Ref[] {
  const volumes = holders
    // A rollback attaches a kept one again.
    .flatMap(({ server, volumes, keptVolumes }) => [...volumes, ...keptVolumes].map((it) => ({ server, ...it })))
    .filter(({ part, resource, isKept }) => !resource || isKept || !fixedKeyOf(part));
  if (volumes.length === 0) return [];

  // A plan shows an alias as the key of a new volume, and Terraform fails when the apply turns it into another value.
  const keys = volumes.map(({ server, ...volume }) => {
    const { part, keyArn, origin, isKept } = volume;
    const mayBeNew = origin === ORIGINAL || !isKept;
    return keyArn && !(part.kmsKeyArn && mayBeNew) ? keyArn : lookUpVolume(context, server, volume).get("kms_key_id");
  });
  const found = call("distinct", call("compact", keys));
  const hasKey = volumes.some(({ part, resource, isKept }) => resource && !isKept && part.encrypted);
  const arns = build.local(
    `volume_${label}`,
    hasKey ? found : call("coalescelist", found, [text`arn:${context.partition}:kms:*:*:key/none`]),
    hasKey ? undefined : "It may be that no volume is encrypted, and IAM refuses a statement without a resource.",
  );
  const statements = keyStatements([]).map((statement) => ({ ...statement, Resource: hcl`${arns}` }));
  return [
    build.add(
      IamRolePolicy,
      label,
      { namePrefix: text`berth-${context.name}.keys.`, role, policy: policyOf(statements) },
      { comment: "Attaching a volume takes rights to its key, if that is a customer's." },
    ),
  ];
}
