import { runSimulation } from "@cloud-copilot/iam-simulate";

export const ACCOUNT_ID = "123456789012";

/** One resource of one call, as IAM is asked about it. */
export interface Question {
  action: string;
  resource: string;
  context: Record<string, string | string[]>;
}

/** The verdict of an evaluator that is not ours, on a role with these policies. A key has the default key policy. */
export async function isAllowed(policies: object[], { action, resource, context }: Question): Promise<boolean> {
  const account = `arn:${resource.split(":")[1] ?? "aws"}:iam::${ACCOUNT_ID}`;
  const keyPolicy = {
    Version: "2012-10-17",
    Statement: [{ Effect: "Allow", Principal: { AWS: `${account}:root` }, Action: "kms:*", Resource: "*" }],
  };
  const result = await runSimulation(
    {
      identityPolicies: policies.map((policy, index) => ({ name: String(index), policy })),
      resourcePolicy: action.startsWith("kms:") ? keyPolicy : undefined,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      request: {
        principal: `${account}:role/server`,
        action,
        resource: { accountId: ACCOUNT_ID, resource },
        contextVariables: context,
      },
    },
    {},
  );
  if (result.resultType === "error") throw new Error(`${action} on ${resource}: ${JSON.stringify(result.errors)}`);
  return result.overallResult === "Allowed";
}
