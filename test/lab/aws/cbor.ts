/** Smithy's RPC v2 CBOR protocol, which recent SDKs speak to CloudWatch. */
import { cbor } from "@smithy/core/cbor";
import type { Params } from "../world";
import { AwsError, Reply } from "./wire";

const HEADERS = { "content-type": "application/cbor", "smithy-protocol": "rpc-v2-cbor" };

export const decodeCbor = (body: Buffer): Params => (body.length ? cbor.deserialize(body) : {});

export function renderCbor(outcome: Params | AwsError): Reply {
  const failed = outcome instanceof AwsError;
  const body = Buffer.from(cbor.serialize(failed ? { __type: outcome.code, message: outcome.detail } : outcome));
  return new Reply(failed ? outcome.status : 200, body, HEADERS);
}
