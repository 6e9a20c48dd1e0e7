/** The lab's door: names the caller, records the call, applies faults, and picks who answers. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { gunzipSync } from "node:zlib";
import { bodyOf } from "../body";
import { Faults, type Fault } from "../faults";
import { isRead, type Call } from "../record";
import type { Params, World } from "../world";
import { addressActions } from "./addresses";
import { alarmActions } from "./alarms";
import { autoScalingActions } from "./autoscaling";
import { decodeCbor, renderCbor } from "./cbor";
import type { Actions, Cloud } from "./cloud";
import { databaseActions } from "./databases";
import { certificateActions, loadBalancerActions } from "./deletes";
import { Dlm } from "./dlm";
import { encryptionActions } from "./encryption";
import { instanceActions } from "./instances";
import { interfaceActions } from "./interfaces";
import { renderJson } from "./json";
import { shuffled, withEveryMember } from "./members";
import { metricActions } from "./metrics";
import { offeringActions } from "./offerings";
import { Pace } from "./pace";
import { checkMaxResults } from "./paging";
import { securityGroupActions } from "./security-groups";
import { isSignedBy, readSignature } from "./signature";
import { HANDLE_PATH, handleActions, stackActions } from "./stacks";
import { tagActions } from "./tags";
import { targetActions } from "./targets";
import { templateActions } from "./templates";
import { Throttle, throttlingError } from "./throttle";
import { volumeActions } from "./volumes";
import { reachesApi, vpcActions } from "./vpc";
import { API_VERSIONS, AwsError, decodeForm, encodeForm, refuse, renderError, renderResult, Reply } from "./wire";

const SERVICES: Record<string, Actions> = {
  ec2: {
    ...instanceActions,
    ...offeringActions,
    ...interfaceActions,
    ...volumeActions,
    ...encryptionActions,
    ...addressActions,
    ...templateActions,
    ...tagActions,
    ...vpcActions,
    ...securityGroupActions,
  },
  autoscaling: autoScalingActions,
  elasticloadbalancing: { ...targetActions, ...loadBalancerActions },
  acm: certificateActions,
  rds: databaseActions,
  cloudformation: stackActions,
  s3: handleActions,
  monitoring: { ...alarmActions, ...metricActions },
};

/** What answering needs to know of a client that tries again when it is throttled. */
interface Origin {
  address?: string;
  /** Left out, it is the Query protocol. */
  protocol?: "cbor" | "json" | "none";
}

function protocolOf({ headers }: IncomingMessage): Origin["protocol"] {
  if (headers["smithy-protocol"] === "rpc-v2-cbor") return "cbor";
  return headers["content-type"]?.startsWith("application/x-amz-json-") ? "json" : undefined;
}

/** The action and parameters of a request, in whichever of AWS's protocols it came. */
function readRequest(
  { method, url = "/", headers }: IncomingMessage,
  sent: Buffer,
): { action: string; params: Params } {
  // The SDKs compress a large PutMetricData.
  const body = headers["content-encoding"] === "gzip" ? gunzipSync(sent) : sent;
  const type = headers["content-type"] ?? "";
  const { Action, ...form } = decodeForm(
    type.includes("form-urlencoded") ? body.toString() : (url.split("?")[1] ?? ""),
  );
  delete form.Version;
  if (Action) return { action: Action, params: form };
  const named = String(headers["x-amz-target"] ?? "").split(".")[1] ?? /\/operation\/(\w+)/.exec(url)?.[1];
  if (named && type.includes("cbor")) return { action: named, params: decodeCbor(body) };
  const params = type.includes("json") && body.length ? JSON.parse(body.toString()) : {};
  return { action: named ?? `${method![0]}${method!.slice(1).toLowerCase()} ${url}`, params };
}

function errorOf(fault: Fault | undefined, service: string): AwsError | undefined {
  const ec2 = service === "ec2";
  if (fault?.kind === "error") return new AwsError(fault.code, fault.message ?? "Injected by a test", fault.status);
  if (fault?.kind === "server-error")
    return new AwsError(ec2 ? "InternalError" : "InternalFailure", "An internal error has occurred", 500);
  return fault?.kind === "throttle" ? throttlingError(service) : undefined;
}

export class Front {
  readonly faults = new Faults();
  private readonly dlm = new Dlm();
  private readonly pace: Pace;
  private readonly throttle = new Throttle();
  /** Copies of the world, kept only while stale reads are asked for. */
  private past: { time: number; world: World }[] = [];

  constructor(private readonly cloud: Cloud) {
    this.pace = new Pace(cloud);
    cloud.onChange = () => this.remember();
    cloud.call = async (caller, service, action, given) => {
      const params = service in API_VERSIONS ? decodeForm(encodeForm(service, action, given)) : given;
      delete params.Action;
      if (service in API_VERSIONS) delete params.Version;
      return this.answerInProcess({ caller, service, action, params });
    };
    cloud.request = (caller, service, action, params) =>
      this.answerInProcess({ caller, service, action, params }, { protocol: "none" });
  }

  private async answerInProcess(asked: Omit<Call, "seq" | "time">, origin?: Origin): Promise<Params> {
    const { service, action, params } = asked;
    const forward = () => this.cloud.moto.query(service, action, params);
    const reply = await this.answer(this.cloud.recorder.call(asked), forward, origin);
    return reply ? reply.tree() : refuse("NetworkError", `No reply to ${action}`);
  }

  inject(fault: Fault): () => void {
    if (!this.faults.has("stale")) this.past = [];
    const lift = this.faults.add(fault);
    this.remember();
    return lift;
  }

  readonly handle = (request: IncomingMessage, response: ServerResponse): void => this.serve(request, response, false);

  /** A proxy has its own way to the APIs, so its clients need none. */
  readonly handleProxied = (request: IncomingMessage, response: ServerResponse): void =>
    this.serve(request, response, true);

  private serve(request: IncomingMessage, response: ServerResponse, proxied: boolean): void {
    void this.cloud
      .background(async () => {
        // A client that is killed in the middle of a request is no fault of the lab.
        const body = await bodyOf(request).catch(() => undefined);
        const reply = body && (await this.receive(request, body, proxied));
        if (reply)
          response.writeHead(reply.status, { ...reply.headers, "content-length": reply.body.length }).end(reply.body);
      })
      .finally(() => response.writableEnded || response.destroy());
  }

  private async receive(request: IncomingMessage, body: Buffer, proxied: boolean): Promise<Reply | undefined> {
    const { cloud } = this;
    const address = request.socket.remoteAddress?.replace("::ffff:", "");
    if (request.url?.startsWith(HANDLE_PATH)) return this.receiveSignal(request, body, address, proxied);
    const signature = readSignature(request.headers.authorization);
    if (!signature)
      return renderError("ec2", new AwsError("MissingAuthenticationToken", "The request is not signed", 403));
    const { accessKeyId, scope } = signature;
    const service = scope[2]!;
    const machine = [...cloud.hosts.values()].find(
      (host) => host.machine.credentials?.accessKeyId === accessKeyId,
    )?.machine;
    const call = cloud.recorder.call({
      caller: machine?.instance.id ?? accessKeyId,
      service,
      ...readRequest(request, body),
      ...(proxied && { proxied }),
    });

    if (machine ? !isSignedBy(machine, signature, request, body) : accessKeyId.startsWith("ASIA")) {
      call.outcome = service === "ec2" ? "AuthFailure" : "SignatureDoesNotMatch";
      return renderError(service, new AwsError(call.outcome, "The signature, region or session token is wrong", 403));
    }
    if (request.headers["user-agent"]?.includes("terraform-provider-aws")) await this.pace.hold(call);
    const { method = "POST", url: path = "/", headers } = request;
    const forward = async () =>
      service === "dlm"
        ? this.dlm.answer(method, path, call.params)
        : cloud.moto.send(service, call.action, { method, path, headers, body });
    return this.answer(call, forward, { address, protocol: protocolOf(request) });
  }

  /** The address is presigned for a PUT without a content type. */
  private receiveSignal(request: IncomingMessage, body: Buffer, address: string | undefined, proxied: boolean) {
    const { world, recorder } = this.cloud;
    if (request.method !== "PUT" || request.headers["content-type"]) return new Reply(403, Buffer.alloc(0));
    const sender = [...world.interfaces.values()].find(({ privateIps }) => privateIps.includes(address!));
    const params = { Handle: request.url!.slice(HANDLE_PATH.length), Body: body.toString() };
    const caller = sender?.attachment?.instanceId ?? "anonymous";
    const call = recorder.call({ caller, service: "s3", action: "SignalHandle", params, ...(proxied && { proxied }) });
    return this.answer(call, () => refuse("LabError", "moto has no handles"), { address });
  }

  /** Undefined: the connection is cut. */
  private async answer(call: Call, forward: () => Promise<Reply>, origin?: Origin): Promise<Reply | undefined> {
    const { cloud } = this;
    const { caller, service, action, params } = call;
    const routed =
      call.proxied || !cloud.hosts.has(caller) || (await reachesApi(cloud, caller, service, origin?.address));
    const fault = routed ? this.faults.take(call) : undefined;
    call.fault = fault?.kind;
    if (!routed || fault?.kind === "unreachable") return void (call.outcome = "unreachable");
    if (fault?.kind === "delay") await cloud.sleep(fault.ms);
    if (fault?.kind === "hold") await fault.until(call);

    let outcome: Params | Reply | AwsError;
    try {
      const injected = errorOf(fault, service);
      if (injected) throw injected;
      // Calls without HTTP come from fixtures and stand-ins, which do not try again.
      call.throttledBy = origin && this.throttle.take(call, cloud.quirks.rateLimits);
      if (call.throttledBy) throw throttlingError(service);
      if (service === "ec2") checkMaxResults(action, params);
      const handler = SERVICES[service]?.[action];
      if (!handler && service === "autoscaling") refuse("InvalidAction", `The lab lacks ${action}`);
      const world = fault?.kind === "stale" ? this.worldAt(this.cloud.clock.now() - fault.ms) : cloud.world;
      outcome = await (handler ? handler(params, { cloud, world, forward }) : forward());
    } catch (error) {
      // A 400, because clients would retry a 500 for minutes.
      if (!(error instanceof AwsError)) cloud.failures.push(error);
      outcome = error instanceof AwsError ? error : new AwsError("LabError", String(error));
    }
    const reply = this.render(call, outcome, origin);
    call.outcome = outcome instanceof AwsError ? outcome.code : (reply.errorCode ?? "ok");
    if (!isRead(action)) this.remember();
    return fault?.kind === "lost-reply" ? undefined : reply;
  }

  private render(call: Call, outcome: Params | Reply | AwsError, { protocol }: Origin = {}): Reply {
    const { service, action } = call;
    const { indentXml, replySeed } = this.cloud.quirks;
    if (outcome instanceof Reply) return outcome;
    if (protocol === "cbor") return renderCbor(outcome);
    if (protocol === "json") return renderJson(outcome);
    if (outcome instanceof AwsError) return renderError(service, outcome);
    if (protocol === "none") return Reply.of(outcome);
    if (replySeed === undefined) return renderResult(service, action, outcome, indentXml);
    // Other callers parse by the model, and would take a made-up member for a setting.
    const whole = this.cloud.hosts.has(call.caller) ? withEveryMember(service, action, outcome) : outcome;
    return renderResult(service, action, shuffled(whole, replySeed + this.cloud.next(`reply ${action}`)), indentXml);
  }

  private remember(): void {
    if (!this.faults.has("stale")) return;
    this.past.push({ time: this.cloud.clock.now(), world: structuredClone(this.cloud.world) });
    const horizon = this.cloud.clock.now() - this.faults.longestLag;
    while (this.past[1] && this.past[1].time <= horizon) this.past.shift();
  }

  /** Reads may lag writes. [EC2 developer guide, eventual-consistency] */
  private worldAt(time: number): World {
    return (this.past.findLast((copy) => copy.time <= time) ?? this.past[0]!).world;
  }
}
