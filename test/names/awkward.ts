// Names that run into each other, into Berth's own labels, or into a word of HCL, JavaScript or AWS.
import fc from "fast-check";
import type { Spec } from "../../src";

export const SEED = Number(process.env.BERTH_SEED ?? 1);

export interface Names {
  readonly group: string;
  readonly mode: "instance" | "autoscaling";
  readonly servers: readonly string[];
  readonly retired?: readonly string[];
  readonly interfaces?: readonly string[];
  readonly volumes?: readonly string[];
  readonly targets?: readonly string[];
  readonly records?: readonly string[];
  readonly routes?: readonly string[];
  /** The servers whose interfaces and volumes are given by id. */
  readonly adopted?: readonly string[];
}

const WORDS = [
  "boot agent settings exports user data revision machine tags plain peers given addresses ami id public ips",
  "rollout guard policy arns added disrupted release drain identity recovery volume this internet snapshots ipv6 server",
  "override for null true count each self var local module constructor toString length hasOwnProperty",
  "sg aws berth A a1",
].flatMap((line) => line.split(" "));

const joined = (word: fc.Arbitrary<string>) =>
  fc
    .tuple(
      fc.array(word, { minLength: 1, maxLength: 2 }),
      fc.constantFrom("-", "_", "--"),
      fc.constantFrom("", "", "-"),
    )
    .map(([words, separator, end]) => words.join(separator) + end);

/** Half of the words come from a few, so that one name often starts another. */
export const names: fc.Arbitrary<Names> = fc
  .array(fc.constantFrom(...WORDS), { minLength: 2, maxLength: 2 })
  .chain((few) => {
    const word = fc.oneof(fc.constantFrom(...few), fc.constantFrom(...WORDS));
    const loose = fc.oneof({ weight: 8, arbitrary: joined(word) }, fc.constantFrom("0", "10", "1e3", "n".repeat(32)));
    const parts = (minLength = 0) => fc.uniqueArray(joined(word), { minLength, maxLength: 2 });
    return fc.record({
      group: loose,
      mode: fc.constantFrom("instance" as const, "autoscaling" as const),
      all: fc.uniqueArray(loose, { minLength: 1, maxLength: 3 }),
      extension: fc.option(fc.constantFrom(...few)),
      retires: fc.boolean(),
      adopts: fc.boolean(),
      interfaces: parts(1),
      volumes: parts(),
      targets: parts(),
      records: parts(),
      routes: parts(),
    });
  })
  .map(({ all, extension, retires, adopts, ...rest }) => {
    const servers = [...new Set([...all, ...(extension ? [`${all[0]}-${extension}`] : [])])];
    const retired = retires && servers.length > 1 ? servers.splice(-1) : [];
    return { ...rest, servers, retired, adopted: adopts ? servers.slice(0, 1) : [] };
  });

/** What a spec refers to. Each `index` is a server's or a part's place in its list. */
export interface Surroundings {
  readonly amiId: string;
  readonly subnetId: string;
  readonly zoneId: string;
  readonly domain: string;
  targetGroupArn(index: number): string;
  routeTableId(index: number): string;
  interfaceId(index: number): string;
  volumeId(index: number): string;
}

export const MADE_UP: Surroundings = {
  amiId: "ami-1",
  subnetId: "subnet-1",
  zoneId: "Z1",
  domain: "example.test",
  targetGroupArn: (index) => `arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/${index}`,
  routeTableId: (index) => `rtb-${index}`,
  interfaceId: (index) => `eni-${index}`,
  volumeId: (index) => `vol-${index}`,
};

const each = <Value>(keys: readonly string[] = [], make: (index: number, key: string) => Value) =>
  Object.fromEntries(keys.map((key, index) => [key, make(index, key)]));

export function specOf(names: Names, around = MADE_UP): Spec {
  const { servers, retired = [], interfaces = ["main"], volumes, adopted = [] } = names;
  const given = {
    interfaces: each(interfaces, (index) => ({ id: around.interfaceId(index) })),
    volumes: each(volumes, (index) => ({ id: around.volumeId(index) })),
  };
  return {
    name: names.group,
    mode: names.mode,
    amiId: around.amiId,
    instanceType: "m5.xlarge",
    servers: each(servers, (_, name) => (adopted.includes(name) ? given : {})),
    retired: [...retired],
    subnetIds: each([...servers, ...retired], () => around.subnetId),
    interfaces: each(interfaces, (index) => ({
      elasticIp: index === 0 && adopted.length === 0,
      secondaryIpCount: index === 1 ? 1 : 0,
    })),
    volumes: each(volumes, () => ({ sizeGib: 10, snapshots: {} })),
    targets: each(names.targets, (index) => ({ port: 80 + index })),
    targetGroupArns: each(names.targets, around.targetGroupArn),
    dns: each(names.records, (index) => ({ name: `{server}.r${index}.${around.domain}`, zoneId: around.zoneId })),
    routes: each(names.routes, (index) => ({
      destination: `192.168.${index}.0/24`,
      routeTableIds: each(servers, around.routeTableId),
    })),
    drainSeconds: 0,
    protect: false,
    alarm: {},
    recovery: names.mode === "instance",
  };
}

/** The server of each resource, by `type.label`, worked out from the names alone. */
export function ownersOf(names: Names): Map<string, string> {
  const { servers, retired = [], interfaces = ["main"], volumes = [], targets = [], adopted = [] } = names;
  const owners = new Map<string, string>();
  for (const server of [...servers, ...retired]) {
    const add = (type: string, endings: readonly string[] = []): void => {
      for (const ending of endings) {
        const label = (ending ? `${server}_${ending}` : server).replaceAll("-", "_").replace(/^\d/, "server_$&");
        owners.set(`${type}.${label}`, server);
      }
    };
    if (adopted.includes(server)) {
      add("aws_ec2_tag", [...interfaces, ...volumes.map((name) => `${name}_volume`)]);
    } else {
      add("aws_network_interface", interfaces);
      add("aws_ebs_volume", volumes);
    }
    if (adopted.length === 0) for (const type of ["aws_eip", "aws_eip_association"]) add(type, interfaces.slice(0, 1));
    add("aws_route53_record", names.records);
    if (retired.includes(server)) continue;

    add("aws_route", names.routes);
    add("aws_cloudwatch_metric_alarm", ["identity"]);
    add("terraform_data", ["launch", "image", "preflight"]);
    if (interfaces.length > 1 && !adopted.includes(server)) add("terraform_data", ["holder"]);
    const isGuarded = (name: string) => names.mode === "instance" || !adopted.includes(name);
    if (servers.length > 1 && servers.some(isGuarded)) {
      add("terraform_data", isGuarded(server) ? ["added", "disrupted"] : ["added"]);
      if (names.mode === "autoscaling") add("terraform_data", ["replaced"]);
    }
    if (names.mode === "autoscaling") {
      for (const type of ["aws_launch_template", "aws_autoscaling_group", "aws_autoscaling_group_tag"]) add(type, [""]);
      add("aws_ec2_tag", ["has_launched"]);
      continue;
    }
    add("aws_instance", [""]);
    add("terraform_data", ["boot", "type"]);
    add("time_sleep", targets.length > 0 ? ["release", "drain"] : ["release"]);
    add("aws_network_interface_attachment", interfaces.slice(1));
    add("aws_volume_attachment", volumes);
    add("aws_lb_target_group_attachment", targets);
    add("aws_cloudwatch_metric_alarm", ["recovery"]);
  }
  return owners;
}

/** Every part of `db` has a label that could be of `db-backup`, and the other way round. */
export const DB: Names = {
  group: "store",
  mode: "instance",
  servers: ["db", "db-backup"],
  interfaces: ["backup-a", "backup-b"],
  volumes: ["backup", "backup-data"],
  targets: ["backup-web"],
  records: ["backup-name"],
  routes: ["backup-out"],
};

/** Names that must work, and not be refused. */
export const MUST_WORK: Record<string, Names> = {
  "servers db and db-backup": DB,
  "a server named boot": { group: "booted", mode: "autoscaling", servers: ["boot"] },
  "a group named sg-proxy": { group: "sg-proxy", mode: "autoscaling", servers: ["a"] },
  "a group named sg": { group: "sg", mode: "instance", servers: ["a"] },
  "a server whose file would override others": {
    group: "overridden",
    mode: "instance",
    servers: ["a", "manual_override"],
  },
  "servers named like shared resources": {
    group: "aws-guard",
    mode: "instance",
    servers: ["guard", "policy", "snapshots", "this"],
    volumes: ["this"],
  },
  "names that every object inherits": {
    group: "constructor",
    mode: "autoscaling",
    servers: ["constructor", "toString"],
    interfaces: ["constructor"],
    volumes: ["length"],
    targets: ["constructor"],
    records: ["toString"],
    routes: ["constructor"],
  },
};
