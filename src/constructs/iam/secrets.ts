import { DataAwsCallerIdentity } from "@cdktf/provider-aws/lib/data-aws-caller-identity";
import { type Expression, hcl, lookup, type Text, text, type Value } from "../../hcl";
import type { Secret } from "../../spec";
import type { Builder } from "../core/builder";
import type { Context } from "../core/context";

// Terraform knows only which secrets there are. It reads none, so none is in a plan or a state.

const SERVICES = {
  secretsmanager: {
    sid: "Secrets",
    action: "secretsmanager:GetSecretValue",
    keyContext: "SecretARN",
    // Secrets Manager ends an ARN with six characters of its own.
    resource: text`secret:${hcl`id`}-??????`,
  },
  ssm: {
    sid: "Parameters",
    action: "ssm:GetParameter",
    keyContext: "PARAMETER_ARN",
    resource: text`parameter/${hcl`trimprefix(id, "/")`}`,
  },
};

export function secretIdOf(context: Context, { path, id }: Secret): Text {
  return lookup(context.input("secret_ids"), [path], id) as Text;
}

export function accountOf(context: Context): Expression {
  const lookUp = (): Expression =>
    context.main.in("iam.tf").add(DataAwsCallerIdentity, "current", {}).get("account_id");
  return context.once("account", lookUp);
}

export function secretStatements(context: Context, build: Builder): Value[] {
  const account = accountOf(context);
  return Object.entries(SERVICES).flatMap(([service, { sid, action, keyContext, resource }]) => {
    const ids = context.group.secrets.filter((it) => it.service === service).map((it) => secretIdOf(context, it));
    if (ids.length === 0) return [];
    const arn = text`arn:${context.partition}:${service}:${context.region}:${account}:${resource}`;
    const arns = build.local(
      `${service}_arns`,
      hcl`[
  for id in ${ids} :
  startswith(id, "arn:") ? id : ${arn}
]`,
    );
    const forThem = { "kms:ViaService": `${service}.*`, [`kms:EncryptionContext:${keyContext}`]: arns };
    return [
      { Sid: `Read${sid}`, Effect: "Allow", Action: action, Resource: arns },
      {
        Sid: `Decrypt${sid}`,
        Effect: "Allow",
        Action: "kms:Decrypt",
        Resource: "*",
        Condition: { StringLike: forThem },
      },
    ];
  });
}
