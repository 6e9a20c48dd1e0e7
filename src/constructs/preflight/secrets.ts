import { DataAwsSecretsmanagerSecrets } from "@cdktf/provider-aws/lib/data-aws-secretsmanager-secrets";
import { call, hcl, text, type Value } from "../../hcl";
import type { Server } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { isFresh } from "../core/stamps";
import { accountOf, secretIdOf } from "../iam/secrets";
import type { LaunchStamp } from "./launch-stamp";

/**
 * Terraform ends a destroy-first server before its successor asks for a secret. A parameter is not looked up, since the
 * provider has no way to do that without putting its value in the state.
 */
export function secretConditions(context: Context, server: Server, { launches }: LaunchStamp): Condition[] {
  const { lifecycle, secrets } = context.group;
  if (lifecycle === "handover" || !secrets.some(({ service }) => service === "secretsmanager")) return [];
  const missing = lookUpMissing(context);
  return [
    {
      condition: hcl`!${launches} || ${isFresh(context.deployment)} || length(${missing}) == 0`,
      errorMessage: text`Server ${server.name} would get a new instance, and Secrets Manager has no ${call("join", ", ", missing)}. Correct the name, or create the secret first: with -target, if this root module does.`,
    },
  ];
}

/** It lists names, and so sees neither a value nor the secrets of another account or region. */
function lookUpMissing(context: Context): Value {
  return context.once("missing secrets", () => {
    const build = context.main.in("preflight.tf");
    const secrets = context.group.secrets.filter(({ service }) => service === "secretsmanager");
    const forEach = Object.fromEntries(secrets.map((secret) => [secret.path, secretIdOf(context, secret)]));
    const ids = build.local("secret_ids", forEach);
    const name = hcl`replace(each.value, "/^arn:.*:secret:(.*)-.{6}$/", "$1")`;
    const filter = [{ name: "name", values: [name] }];
    const found = build.add(DataAwsSecretsmanagerSecrets, "named", { filter }, { forEach: ids });
    const here = text`arn:${context.partition}:secretsmanager:${context.region}:${accountOf(context)}:`;
    return build.local(
      "missing_secrets",
      hcl`[
  for path, id in ${ids} : id
  if !contains(setunion(${found.get("[path].names")}, ${found.get("[path].arns")}), id) && (!startswith(id, "arn:") || startswith(id, ${here}))
]`,
    );
  });
}
