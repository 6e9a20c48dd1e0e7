/** Data Lifecycle Manager, which moto lacks. It stores policies and takes no snapshots. [DLM API reference] */
import type { Params } from "../world";
import { ACCOUNT_ID, newId, REGION } from "./cloud";
import { Reply } from "./wire";

const json = (status: number, body: Params, headers = {}): Reply =>
  new Reply(status, Buffer.from(JSON.stringify(body)), { "content-type": "application/json", ...headers });

export class Dlm {
  private readonly policies = new Map<string, Params>();

  answer(method: string, path: string, body: Params): Reply {
    const url = new URL(path, "http://lab");
    if (method === "POST" && url.pathname === "/policies") {
      const PolicyId = newId("policy");
      const PolicyArn = `arn:aws:dlm:${REGION}:${ACCOUNT_ID}:policy/${PolicyId}`;
      this.policies.set(PolicyId, { Tags: {}, ...body, PolicyId, PolicyArn });
      return json(200, { PolicyId });
    }
    const policy = this.policies.get(/policy-\w+/.exec(url.pathname)?.[0] ?? "");
    if (!policy)
      return json(404, { __type: "ResourceNotFoundException" }, { "x-amzn-errortype": "ResourceNotFoundException" });

    if (url.pathname.startsWith("/tags/")) {
      Object.assign(policy.Tags, body.Tags);
      for (const key of url.searchParams.getAll("tagKeys")) delete policy.Tags[key];
      return json(200, { Tags: policy.Tags });
    }
    if (method === "DELETE") this.policies.delete(policy.PolicyId);
    Object.assign(policy, body);
    policy.PolicyDetails &&= {
      PolicyType: "EBS_SNAPSHOT_MANAGEMENT",
      PolicyLanguage: "STANDARD",
      ...policy.PolicyDetails,
    };
    return json(200, method === "GET" ? { Policy: policy } : {});
  }
}
