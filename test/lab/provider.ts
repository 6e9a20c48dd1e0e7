/**
 * One AWS provider process for all of a lab's commands. Left to itself, Terraform hashes the provider (over a gigabyte),
 * starts it several times a command, and has it send and check the schemas of all its 1,600 resource types each time.
 */
import { createHash, randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import {
  connect,
  createServer,
  type ClientHttp2Session,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from "node:http2";
import { connect as connectSocket, type Socket } from "node:net";
import { join } from "node:path";
import { CACHE } from "../../scripts/tools";
import { bodyOf } from "./body";
import { serve } from "./process";

/** The types whose schemas Terraform gets to see. Add to it when a test needs another service. */
const KEPT_TYPES = new RegExp(
  `^aws_(${[
    "ami|instance|launch_|key_pair|placement_group|spot_instance|ec2_(instance|tag|managed_prefix)|ebs_|volume_|dlm_",
    "vpc|subnet|default_|route($|s$|_table)|main_route|nat_|internet_|egress_only|network_(acl|interface)|eip|security_group",
    "autoscaling_|a?lb($|_)|iam_|kms_(key|alias)|ssm_(parameter|document)|route53_(zone|record)|cloudwatch_(metric_alarm|log_group)",
    "sns_topic|sqs_queue|s3_bucket$|secretsmanager_secret|availability_zone|caller_identity|partition|region|arn$|service_principal",
    "acm_certificate$|cloudformation_stack$|db_(instance|parameter_group|subnet_group)$|dynamodb_table$|s3_bucket_notification$",
  ].join("|")})`,
);

const SCHEMA_CALL = /\/(GetSchema|GetProviderSchema|GetResourceIdentitySchemas)$/;
/** The provider answers these from the request alone, so each is asked once. */
const VALIDATION_CALL = /\/(PrepareProviderConfig|Validate\w+)$/;
const ADDRESSES = ["registry.terraform.io/hashicorp/aws", "registry.opentofu.org/hashicorp/aws"];

export interface SharedProvider {
  /** The value of TF_REATTACH_PROVIDERS. */
  reattach: string;
  stop(): Promise<void>;
}

export async function shareProvider(
  program: string,
  env: NodeJS.ProcessEnv,
  socketPath: string,
): Promise<SharedProvider> {
  const quiet = { TF_LOG: "off", TF_LOG_PROVIDER: "off", TF_LOG_PROVIDER_AWS: "off", TF_LOG_SDK: "off" };
  const [provider, json] = await serve(program, ["-debug"], { ...env, ...quiet }, /TF_REATTACH_PROVIDERS='(.*)'/);
  const [plugin] = Object.values(JSON.parse(json)) as [{ Addr: { String: string } }];
  const replies = new Map<string, Promise<Buffer>>();
  const sockets = new Set<Socket>();
  const dial = () =>
    connect("http://provider", { createConnection: () => connectSocket(plugin.Addr.String) }).on("error", ignore);
  const own = dial();
  const askOnce = (headers: IncomingHttpHeaders, request: Buffer): Promise<Buffer> => {
    const path = headers[":path"]!;
    const key = `${path} ${request.toString("latin1")}`;
    if (!replies.has(key)) {
      const ask = () => bodyOf(own.request(headers).end(request));
      replies.set(
        key,
        SCHEMA_CALL.test(path) ? remembered([program, path, KEPT_TYPES], () => ask().then(trim)) : ask(),
      );
    }
    return replies.get(key)!;
  };

  const relay = createServer({ maxSessionMemory: 1000 });
  relay.on("connection", (socket) => sockets.add(socket));
  relay.on("session", (session) => {
    // A connection of its own, so that the provider cancels the work of a Terraform that was killed.
    const upstream = dial();
    session.on("error", ignore).on("close", () => upstream.destroy());
    session.on("stream", (stream, headers) => {
      const path = headers[":path"]!;
      stream.on("error", ignore);
      if (!SCHEMA_CALL.test(path) && !VALIDATION_CALL.test(path)) return pass(stream, headers, upstream);
      void bodyOf(stream)
        .then((request) => askOnce(headers, request))
        .then(
          (reply) => answer(stream, reply),
          () => stream.destroy(),
        );
    });
  });
  await new Promise<void>((resolve) => relay.listen(socketPath, resolve));

  const relayed = { ...plugin, Addr: { Network: "unix", String: socketPath } };
  return {
    reattach: JSON.stringify(Object.fromEntries(ADDRESSES.map((address) => [address, relayed]))),
    async stop() {
      relay.close();
      own.destroy();
      for (const socket of sockets) socket.destroy();
      provider.kill();
      await provider.done;
    },
  };
}

/** The provider takes a second over its schemas, so they are kept on disk for every later lab. */
async function remembered(key: unknown[], ask: () => Promise<Buffer>): Promise<Buffer> {
  const file = join(CACHE, `schemas-${createHash("sha256").update(String(key)).digest("hex").slice(0, 16)}`);
  if (existsSync(file)) return readFileSync(file);
  const [reply, draft] = [await ask(), join(CACHE, randomUUID())];
  // Renamed into place, since two labs may get here at once.
  writeFileSync(draft, reply);
  renameSync(draft, file);
  return reply;
}

/** Either end may be killed at any time, and the other then reports it. */
function ignore(): void {}

/** Relays a gRPC call as it is. */
function pass(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, upstream: ClientHttp2Session): void {
  if (upstream.destroyed) return void stream.destroy();
  const request = upstream.request(headers);
  let trailers: IncomingHttpHeaders = {};
  request.on("error", () => stream.destroy()).on("trailers", (received) => (trailers = received));
  request.on("response", (response) => {
    if (stream.destroyed) return;
    if ("grpc-status" in response) return stream.respond(response, { endStream: true });
    stream.respond(response, { waitForTrailers: true });
    request.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
  });
  stream.on("close", () => request.destroy()).pipe(request);
}

function answer(stream: ServerHttp2Stream, reply: Buffer): void {
  if (stream.destroyed) return;
  stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).end(reply);
}

/** gRPC puts a flag and a length before each message. */
function frame(message: Buffer): Buffer {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}

/** Drops whole entries from the maps of type name to schema, and leaves the rest byte for byte. [tfplugin5.proto] */
function trim(reply: Buffer): Buffer {
  const kept: Buffer[] = [];
  for (let start = 5; start < reply.length;) {
    const [content, end] = readField(reply, start);
    const name = content[0] === 0x0a ? readField(content, 0)[0].toString("latin1") : "";
    if (!name.startsWith("aws_") || KEPT_TYPES.test(name)) kept.push(reply.subarray(start, end));
    start = end;
  }
  return frame(Buffer.concat(kept));
}

/** The content and the end of a protobuf field. All of these have a one-byte tag and a length. */
function readField(message: Buffer, start: number): [content: Buffer, end: number] {
  let at = start + 1;
  let length = 0;
  for (let shift = 0; shift === 0 || message[at - 1]! & 0x80; shift += 7) length += (message[at++]! & 0x7f) << shift;
  return [message.subarray(at, at + length), at + length];
}
