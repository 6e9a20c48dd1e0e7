/** Smithy's RPC v2 CBOR protocol, which recent SDKs speak to CloudWatch. */
import { cbor, dateToTag } from "@smithy/core/cbor";
import type { Params } from "../world";
import { AwsError, Reply } from "./wire";

const HEADERS = { "content-type": "application/cbor", "smithy-protocol": "rpc-v2-cbor" };

export const decodeCbor = (body: Buffer): Params => (body.length ? cbor.deserialize(body) : {});

function withTaggedTimes(value: unknown): unknown {
  if (value instanceof Date) return dateToTag(value);
  if (Array.isArray(value)) return value.map(withTaggedTimes);
  if (typeof value !== "object" || !value) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, withTaggedTimes(member)]));
}

export function renderCbor(outcome: Params | AwsError): Reply {
  const failed = outcome instanceof AwsError;
  const body = Buffer.from(
    cbor.serialize(failed ? { __type: outcome.code, message: outcome.detail } : withTaggedTimes(outcome)),
  );
  return new Reply(failed ? outcome.status : 200, body, HEADERS);
}
