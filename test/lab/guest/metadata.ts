import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { type Clock, REAL_CLOCK } from "../clock";
import type { Machine } from "../hypervisor";
import type { NetworkInterface } from "../world";

export interface MetadataFaults {
  /** After boot, until there are credentials. */
  credentialsDelay?: number;
  /** After an attachment, until all of the ENI's keys are there. They appear one by one. */
  metadataLag?: number;
  /** Every request gets a 503. */
  metadataDown?: boolean;
  /** A detached ENI stays listed until a stop and start. [EC2 API, DetachNetworkInterface, Force] */
  metadataKeepsDetached?: boolean;
}

type Keys = Record<string, string | undefined>;

/** Metadata need not spell an IPv6 address as the API and the kernel do, so here it never uses "::". */
export function spellOut(address: string): string {
  return address.replace("::", `:${"0:".repeat(9 - address.split(":").length)}`);
}

/** One boot of one instance's metadata service. It speaks IMDSv2 only. */
export class Metadata {
  private readonly bootedAt: number;
  private readonly tokens = new Map<string, number>();

  constructor(
    private readonly machine: Machine,
    private readonly faults: MetadataFaults,
    private readonly detached: readonly NetworkInterface[] = [],
    private readonly clock: Clock = REAL_CLOCK,
  ) {
    this.bootedAt = clock.now();
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    const [status, body] = this.answer(request);
    response.writeHead(status, { "content-type": "text/plain" }).end(body);
  }

  private answer({ method, url = "", headers }: IncomingMessage): [number, string] {
    if (this.faults.metadataDown) return [503, "Service Unavailable"];
    if (method === "PUT" && url === "/latest/api/token") {
      const seconds = Number(headers["x-aws-ec2-metadata-token-ttl-seconds"]);
      if (!(seconds >= 1 && seconds <= 21600)) return [400, "Bad Request"];
      const token = randomUUID();
      this.tokens.set(token, this.clock.now() + seconds * 1000);
      return [200, token];
    }
    if ((this.tokens.get(String(headers["x-aws-ec2-metadata-token"])) ?? 0) < this.clock.now())
      return [401, "Unauthorized"];

    return this.read(url.replace("/latest/meta-data/", ""));
  }

  /** The status and the body for a path under meta-data/, to a client that has a token. */
  read(path: string): [number, string] {
    if (this.faults.metadataDown) return [503, "Service Unavailable"];
    const keys = this.keys();
    if (keys[path]) return [200, keys[path]];
    const directory = path.replace(/([^/])$/, "$1/");
    const children = Object.keys(keys)
      .filter((key) => keys[key] && key.startsWith(directory))
      .map((key) => key.slice(directory.length).replace(/\/.*/, "/"));
    const body = [...new Set(children)].sort().join("\n");
    return body ? [200, body] : [404, "Not Found"];
  }

  private keys(): Keys {
    const { instance, region } = this.machine;
    const interfaces = this.machine.interfaces();
    const [primary] = interfaces;
    const shownTags =
      instance.request.MetadataOptions?.InstanceMetadataTags === "enabled" ? Object.entries(instance.tags) : [];
    return Object.assign(
      {
        "ami-id": instance.imageId,
        "instance-id": instance.id,
        "instance-type": instance.type,
        mac: primary?.mac,
        "local-ipv4": primary?.privateIps[0],
        "public-ipv4": primary && this.machine.publicIp(primary),
        "placement/availability-zone": instance.zone,
        "placement/region": region,
        "services/domain": "amazonaws.com",
        "services/partition": "aws",
        "autoscaling/target-lifecycle-state": this.machine.targetLifecycleState(),
        "iam/security-credentials/role": this.credentials(),
      },
      Object.fromEntries(shownTags.map(([key, value]) => [`tags/instance/${key}`, value])),
      ...[...this.detached, ...interfaces].map((eni) => this.interfaceKeys(eni)),
    );
  }

  private credentials(): string | undefined {
    const { credentials } = this.machine;
    if (!credentials || this.clock.now() - this.bootedAt < (this.faults.credentialsDelay ?? 0)) return undefined;
    const time = (ms: number) => new Date(ms).toISOString().replace(/\.\d+/, "");
    const document = {
      Code: "Success",
      LastUpdated: time(this.bootedAt),
      Type: "AWS-HMAC",
      AccessKeyId: credentials.accessKeyId,
      SecretAccessKey: credentials.secretAccessKey,
      Token: credentials.sessionToken,
      Expiration: time(this.clock.now() + 6 * 3600_000),
    };
    return JSON.stringify(document, null, 2).replaceAll('": ', '" : ');
  }

  private interfaceKeys(eni: NetworkInterface): Keys {
    const { deviceIndex, time } = eni.attachment!;
    const lag = deviceIndex === 0 ? 0 : (this.faults.metadataLag ?? 0);
    const progress = lag ? Math.min(1, (this.clock.now() - Date.parse(time)) / lag) : 1;
    const keys = Object.entries({
      mac: eni.mac,
      "device-number": String(progress < 1 ? 0 : deviceIndex),
      "interface-id": eni.id,
      "subnet-id": eni.subnetId,
      "vpc-id": eni.vpcId,
      "local-ipv4s": eni.privateIps.join("\n"),
      "subnet-ipv4-cidr-block": eni.subnetCidr,
      "public-ipv4s": eni.privateIps.flatMap((address) => this.machine.publicIp(eni, address) ?? []).join("\n"),
      "subnet-ipv6-cidr-blocks": eni.subnetIpv6Cidr,
      ipv6s: eni.ipv6s.map(spellOut).join("\n"),
    });
    return Object.fromEntries(
      keys
        .slice(0, Math.floor(keys.length * progress))
        .map(([key, value]) => [`network/interfaces/macs/${eni.mac}/${key}`, value]),
    );
  }
}
