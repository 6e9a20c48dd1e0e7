/** The JSON protocol of SSM and others, which the SDK for JavaScript also speaks to CloudWatch. [@aws-sdk/client-cloudwatch, runtimeConfig] */
import type { Params } from "../world";
import { AwsError, Reply } from "./wire";

const HEADERS = { "content-type": "application/x-amz-json-1.0" };

/** The model names these errors otherwise than the Query protocol does. [@aws-sdk/client-cloudwatch, awsQueryError] */
const SHAPES: Record<string, string> = {
  InvalidParameterCombination: "InvalidParameterCombinationException",
  InvalidParameterValue: "InvalidParameterValueException",
  MissingParameter: "MissingRequiredParameterException",
};

export function renderJson(outcome: Params | AwsError): Reply {
  if (!(outcome instanceof AwsError))
    return new Reply(200, Buffer.from(JSON.stringify(outcome, timesAsSeconds)), HEADERS);
  const { code, detail, status } = outcome;
  const body = Buffer.from(JSON.stringify({ __type: SHAPES[code] ?? code, message: detail }));
  return new Reply(status, body, { ...HEADERS, "x-amzn-query-error": `${code};Sender` });
}

function timesAsSeconds(this: Params, key: string, value: unknown): unknown {
  return this[key] instanceof Date ? this[key].getTime() / 1000 : value;
}
