import type { Spec } from "../../src";

// Changes to a spec, and what each does to a running group. Between them they change every key.

export const LAYOUTS = ["autoscaling", "pinned", "instance"] as const;
export type Layout = (typeof LAYOUTS)[number];

/** What the specs refer to. Each list has two or more, and all subnets are in one zone. */
export interface Surroundings {
  vpcId: string;
  subnetIds: string[];
  images: string[];
  /** Holds the second image. */
  imageParameter: string;
  securityGroupId: string;
  targetGroupArns: string[];
  keyArns: string[];
  snapshotIds: string[];
  interfaceIds: string[];
  volumeIds: string[];
  allocationIds: string[];
  /** Free in the first subnet. */
  addresses: string[];
  ipv6Address: string;
  policyArn: string;
  profiles: { role: string; instanceProfile: string }[];
}

/** Merged into a spec key by key. `undefined` removes a key. A list is merged in turn. */
export type Patch = Record<string, unknown>;

export interface Change {
  title: string;
  from: keyof ReturnType<typeof startsOf>;
  patch: Patch | Patch[];
  /** The layouts that allow it, or in which it is worth a plan. */
  layouts: readonly Layout[];
  /** The layouts in which it replaces or restarts server a. */
  replaces: readonly Layout[];
  /** Whether server b, where there is one, goes the same way. */
  both?: boolean;
  awaitingTurn?: string[];
  replacedInterfaces?: string[];
  destroyed?: string[];
}

export function patched<Target extends object>(target: Target, patch: Patch | Patch[]): Target {
  if (Array.isArray(patch)) return patch.reduce<Target>(patched, target);
  const isMap = (value: unknown): value is Patch => typeof value === "object" && !Array.isArray(value);
  const result = { ...target } as Patch;
  for (const [key, value] of Object.entries(patch)) {
    const old = result[key];
    if (value === undefined) delete result[key];
    else result[key] = isMap(value) ? patched(isMap(old) ? old : {}, value) : value;
  }
  return result as Target;
}

const ofA = (overrides: Patch): Patch => ({ servers: { a: overrides } });
const mainOfA = (overrides: Patch): Patch => ofA({ interfaces: { main: overrides } });
const dataOfA = (overrides: Patch): Patch => ofA({ volumes: { data: overrides } });
const file = (settings: Patch): Patch => ({ files: { "/etc/a": settings } });
const data = (settings: Patch): Patch => ({ volumes: { data: settings } });

/** The groups that are deployed. */
export function startsOf(layout: Layout, has: Surroundings) {
  const start = (name: string, patch: Patch): Spec =>
    patched<Spec>(
      {
        name: `${layout}-${name}`,
        mode: layout === "instance" ? "instance" : "autoscaling",
        instanceType: "m5.large",
        amiId: has.images[0],
        servers: { a: {} },
        subnetIds: { a: has.subnetIds[0]!, b: has.subnetIds[0]! },
        interfaces: { main: layout === "pinned" ? { deviceIndex: 0 } : {} },
        protect: false,
        rollout: { allowAllAtOnce: true },
      },
      patch,
    );
  const alone = { subnetIds: { b: undefined } };
  return {
    plain: start("plain", alone),
    loaded: start("loaded", {
      ...alone,
      loader: true,
      start: "true",
      files: { "/etc/a": { content: "one" } },
      secrets: { "/etc/b": { secretsManager: "b" } },
    }),
    live: start("live", { ...alone, start: "true", reload: "true", ...file({ content: "one", onChange: "reload" }) }),
    pair: start("pair", { servers: { b: {} } }),
    disks: start("disks", {
      ...alone,
      volumes: {
        data: { sizeGib: 10, mountPoint: "/data", deviceName: "/dev/sdf" },
        log: { sizeGib: 10, mountPoint: "/data/log", deviceName: "/dev/sdg" },
      },
    }),
    retired: start("retired", { ...alone, servers: [], retired: ["a"], ...data({ sizeGib: 10 }) }),
    wired: start("wired", {
      ...alone,
      interfaces: { main: { elasticIp: true }, back: {} },
      targets: { web: { port: 80 } },
      targetGroupArns: { web: has.targetGroupArns[0] },
    }),
    particular: start("particular", {
      ...alone,
      ...ofA({
        interfaces: { main: { privateIp: has.addresses[0], subnetId: has.subnetIds[0] } },
        volumes: { data: { snapshotId: has.snapshotIds[0] } },
      }),
      ...has.profiles[0],
      interfaces: { main: { ipv6: true } },
      volumes: { data: { sizeGib: 10, kmsKeyArn: has.keyArns[0] } },
      rootVolume: { kmsKeyArn: has.keyArns[0] },
      keyName: "ops",
      tenancy: "dedicated",
      spot: true,
      environment: { ONE: "1", TWO: "2" },
      healthCheck: { http: 80 },
    }),
    borrowed: start("borrowed", {
      ...alone,
      ...ofA({
        interfaces: { main: { id: has.interfaceIds[0] }, back: { eipAllocationId: has.allocationIds[0] } },
        volumes: { data: { id: has.volumeIds[0] } },
      }),
      interfaces: { back: { elasticIp: true } },
      volumes: { data: { sizeGib: 10 } },
    }),
    network: start("network", {
      subnetIds: undefined,
      servers: { a: { subnet: "one" } },
      interfaces: { main: { elasticIp: true } },
      network: { cidr: "10.8.0.0/16", subnets: { one: { zone: "a", index: 1 }, two: { zone: "a", index: 2 } } },
    }),
  };
}

const ALWAYS = LAYOUTS;
const NEVER: Layout[] = [];
const SCALING: Layout[] = ["autoscaling", "pinned"];
const MODES: Layout[] = ["autoscaling", "instance"];
const MAIN = { replacedInterfaces: ["server a: interface main"], layouts: LAYOUTS };
const DATA = { destroyed: ["server a: volume data"] };

export function changesOf(has: Surroundings): Change[] {
  const changes: Change[] = [];
  const from =
    (start: Change["from"]) =>
    (title: string, replaces: readonly Layout[], patch: Change["patch"], more: Partial<Change> = {}) =>
      changes.push({ title, from: start, patch, replaces, layouts: MODES, ...more });
  const [plain, pair, disks, wired] = [from("plain"), from("pair"), from("disks"), from("wired")];
  const [particular, borrowed, network] = [from("particular"), from("borrowed"), from("network")];
  const everywhere = { layouts: LAYOUTS };
  const only = (...layouts: Layout[]) => ({ layouts });
  const tags = { Team: "edge" };

  // Keys that replace nothing can share a plan. One that replaces needs its own, or it would hide the others.
  plain(
    "what surrounds the servers",
    NEVER,
    {
      ...ofA({ tags, rootVolumeTags: tags, interfaces: { main: { tags, description: "Front" } } }),
      version: 1,
      tags,
      protect: true,
      instanceOutputs: true,
      rollout: { maxUnavailable: 2, allowAllAtOnce: false },
      vpcId: has.vpcId,
      securityGroupIds: [has.securityGroupId],
      interfaces: { main: { sourceDestCheck: false, securityGroupIds: [has.securityGroupId], protect: true } },
      ingress: [
        { port: 22, prefixListId: "pl-01", description: "Office" },
        { protocol: "udp", fromPort: 1, toPort: 2, cidr: "10.0.0.0/8" },
        { port: 80, securityGroupId: has.securityGroupId },
        { name: "peers", port: 81, members: true },
        { port: 82, vpc: true },
        { protocol: 50, cidr: "203.0.113.50/32" },
      ],
      routes: { far: { destination: "10.9.0.0/16", interface: "main", servers: ["a"], routeTableIds: { a: "rtb-1" } } },
      drainSeconds: 7,
      peers: true,
      iamPolicyArns: [has.policyArn],
      permissionsBoundaryArn: has.policyArn,
      sessionManager: true,
    },
    everywhere,
  );
  plain("rollback", NEVER, { rollout: { rollback: true } }, only("autoscaling"));
  plain("recovery", NEVER, { recovery: true }, only("instance"));
  plain("adoptedImageGone", NEVER, { adoptedImageGone: true }, only("instance"));
  plain("role", NEVER, { role: has.profiles[0]!.role });
  plain("more addresses", NEVER, { interfaces: { main: { secondaryIpCount: 2, ipv6: true } } });

  plain("name, with the servers retired", NEVER, { name: "other", servers: [], retired: { a: {} } }, only("instance"));
  plain("amiId", ALWAYS, { amiId: has.images[1] }, everywhere);
  plain("amiSsmParameter", ALWAYS, { amiId: undefined, amiSsmParameter: has.imageParameter });
  plain("instanceType", ALWAYS, { instanceType: "m5.xlarge" });
  plain("keyName", ALWAYS, { keyName: "ops" });
  plain("spot", ALWAYS, { spot: true });
  plain("fallbackInstanceTypes", ALWAYS, { fallbackInstanceTypes: ["m5a.large"] }, only("autoscaling"));
  plain("standby", ALWAYS, { standby: "running" }, only("autoscaling"));
  plain("placementGroup", ALWAYS, { placementGroup: "spread" });
  plain("tenancy", ALWAYS, { tenancy: "dedicated" });
  plain("rootVolume.encrypted", ALWAYS, { rootVolume: { encrypted: false } });
  plain("rootVolume.kmsKeyArn", ALWAYS, { rootVolume: { kmsKeyArn: has.keyArns[0] } });
  plain("rootVolume.sizeGib", SCALING, { rootVolume: { sizeGib: 40 } });
  plain("rootVolume.type", SCALING, { rootVolume: { type: "gp2" } });
  plain("rootVolume.iops", SCALING, { rootVolume: { iops: 4000 } });
  plain("rootVolume.throughput", SCALING, { rootVolume: { throughput: 200 } });
  plain("rootVolume.deviceName", SCALING, { rootVolume: { deviceName: "/dev/xvda" } });
  plain("metadataTokens", SCALING, { metadataTokens: "optional" });
  plain("metadataHopLimit", SCALING, { metadataHopLimit: 2 });
  plain("detailedMonitoring", SCALING, { detailedMonitoring: true });
  plain("instanceProfile", SCALING, { ...has.profiles[0] });
  plain(
    "createSecurityGroup",
    SCALING,
    { createSecurityGroup: false, securityGroupIds: [has.securityGroupId] },
    everywhere,
  );
  plain("bootInterface.publicIp", ALWAYS, { bootInterface: { publicIp: false } }, only("autoscaling"));
  plain("a boot subnet", ALWAYS, { bootInterface: { subnetIds: { a: has.subnetIds[1] } } }, only("autoscaling"));
  plain("the same boot subnet", NEVER, { bootInterface: { subnetIds: { a: has.subnetIds[0] } } }, only("autoscaling"));
  plain("takeOverFrom", NEVER, { takeOverFrom: { a: ["old"] } }, only("autoscaling"));
  plain("alarm", ALWAYS, { alarm: { actions: ["arn:aws:sns:us-east-1:123456789012:pager"] } });
  plain("launchTimeoutSeconds", ALWAYS, { rollout: { launchTimeoutSeconds: 600 } });
  plain(
    "the service's timeouts",
    NEVER,
    { rollout: { healthTimeoutSeconds: 600, stopTimeoutSeconds: 90 } },
    everywhere,
  );
  plain("minHealthySeconds", ALWAYS, { rollout: { minHealthySeconds: 60 } });
  plain("egressInterface", ALWAYS, { egressInterface: "main" });
  plain("environment", ALWAYS, { environment: { ONE: "1" } });
  for (const script of ["prepare", "start", "stop", "stepDown"]) plain(script, ALWAYS, { [script]: "true" });
  plain("keepFailedSeconds", SCALING, { rollout: { keepFailedSeconds: 600 } });
  plain("cloudConfig", ALWAYS, { cloudConfig: "#cloud-config\npackages: [jq]\n" });
  plain("healthCheck.command", ALWAYS, { healthCheck: { command: "true" } });
  plain("healthCheck.tcp", ALWAYS, { healthCheck: { tcp: 80 } });
  plain("readyCheck", ALWAYS, { readyCheck: { http: 80 } });
  plain("a first volume", ALWAYS, data({ sizeGib: 10 }));
  plain("a further interface", SCALING, { interfaces: { back: {} } }, everywhere);
  plain("an Elastic IP", SCALING, { interfaces: { main: { elasticIp: true } } }, everywhere);
  plain("pinning eth0", ALWAYS, { interfaces: { main: { deviceIndex: 0 } } }, only("autoscaling"));
  plain("subnetIds", ALWAYS, { subnetIds: { a: has.subnetIds[1] } }, MAIN);
  plain("a server's subnetId", ALWAYS, { subnetIds: undefined, ...ofA({ subnetId: has.subnetIds[1] }) }, MAIN);
  plain("an interface's subnetId", ALWAYS, mainOfA({ subnetId: has.subnetIds[1] }), MAIN);
  plain("a first privateIp", ALWAYS, mainOfA({ privateIp: has.addresses[1] }), MAIN);
  plain("the same values, said of the server", NEVER, {
    ...ofA({ amiId: has.images[0], instanceType: "m5.large", interfaces: { main: { subnetId: has.subnetIds[0] } } }),
  });
  plain("an existing interface in place of its own", ALWAYS, mainOfA({ id: has.interfaceIds[1] }), {
    destroyed: ["server a: interface main"],
  });

  plain(
    "turns",
    NEVER,
    { amiId: has.images[1], start: "true", rollout: { turns: { a: 0 } } },
    { ...only("pinned", "instance"), awaitingTurn: ["a"] },
  );
  plain("first turns", NEVER, { rollout: { turns: {} } }, only("autoscaling"));
  plain("first turns with a change", ALWAYS, { start: "true", rollout: { turns: {} } }, only("autoscaling"));

  const loaded = from("loaded");
  const secret = (settings: Patch): Patch => ({ secrets: { "/etc/b": settings } });
  const once = only("autoscaling");
  loaded("a file's content", ALWAYS, file({ content: "two" }));
  loaded("a file's owner and mode", ALWAYS, file({ owner: "app", mode: "0600" }), once);
  loaded("a secret's source", ALWAYS, secret({ secretsManager: undefined, ssmParameter: "/b" }));
  loaded("a secret's owner and mode", ALWAYS, secret({ owner: "app", mode: "0640" }), once);
  loaded("validate", ALWAYS, { validate: "true" }, once);
  loaded("a first file that changes in place", ALWAYS, { ...file({ onChange: "restart" }), stop: "true" });
  loaded("reload", ALWAYS, { reload: "true" }, once);
  const live = from("live");
  live("a live file's content", NEVER, file({ content: "two" }));
  live("a live file that harms the service", NEVER, file({ content: "harmful" }), once);
  live("a second live file", NEVER, { files: { "/etc/c": { content: "one", onChange: "reload" } } }, once);
  live("the last live file", ALWAYS, { files: undefined, reload: undefined });
  plain("loader", ["instance"], { loader: true });
  plain("declining a loader that is not needed", NEVER, { loader: false }, { layouts: ["instance"] });
  loaded("a script behind the loader", ALWAYS, { start: "false" });
  loaded("tags and the role, with a loader", NEVER, { tags, role: has.profiles[0]!.role });

  pair("one server's amiId", ALWAYS, ofA({ amiId: has.images[1] }));
  pair("one server's instanceType", ALWAYS, ofA({ instanceType: "m5.xlarge" }));
  pair("one server's environment", ALWAYS, ofA({ environment: { ONE: "1" } }));
  pair("a script of both", ALWAYS, { start: "true" }, { both: true });
  pair("a further server", NEVER, { servers: { aa: {} }, subnetIds: { aa: has.subnetIds[0] } });
  pair("retired", NEVER, { servers: { b: undefined }, retired: { b: {} } });
  pair(
    "a switch of mode, with the servers retired",
    NEVER,
    { mode: "instance", servers: [], retired: { a: {}, b: {} } },
    only("autoscaling"),
  );

  disks("a volume's size, speed, snapshots and tags", NEVER, {
    ...dataOfA({ tags }),
    volumes: {
      data: { sizeGib: 20, iops: 4000, throughput: 200, snapshots: { everyHours: 6, keep: 2 } },
      log: { type: "gp2" },
    },
  });
  disks("hardFence", ALWAYS, { hardFence: true }, only("autoscaling"));
  disks("mountPoint", ALWAYS, data({ mountPoint: "/srv" }));
  // The plan refuses another filesystem for a volume that stays mounted.
  disks("filesystem", ALWAYS, data({ filesystem: "xfs", mountPoint: undefined }));
  disks("owner", ALWAYS, data({ owner: "app" }));
  disks("mountOptions", ALWAYS, data({ mountOptions: "noatime" }));
  disks("deviceName", ALWAYS, data({ deviceName: "/dev/sdh" }));
  disks("a volume's encrypted", NEVER, data({ encrypted: false }));
  disks("a first kmsKeyArn", ALWAYS, data({ kmsKeyArn: has.keyArns[0] }), DATA);
  disks("a first snapshotId", ALWAYS, dataOfA({ snapshotId: has.snapshotIds[0] }), DATA);
  disks("restoreFrom", ALWAYS, dataOfA({ restoreFrom: has.snapshotIds[0], keep: ["original"] }));
  disks("an existing volume in place of its own", ALWAYS, dataOfA({ id: has.volumeIds[1] }), DATA);
  disks("one volume fewer", ALWAYS, { volumes: { data: undefined } }, DATA);
  disks("the order of volumes, one mounted inside the other", NEVER, [
    { volumes: { data: undefined } },
    data({ sizeGib: 10, mountPoint: "/data", deviceName: "/dev/sdf" }),
  ]);
  from("retired")("a retired server's key", NEVER, data({ kmsKeyArn: has.keyArns[0] }), DATA);

  wired("a target's name", NEVER, {
    targets: { web: undefined, front: { port: 80 } },
    targetGroupArns: { web: undefined, front: has.targetGroupArns[0] },
  });
  wired("records, and an address's tags", NEVER, {
    ...mainOfA({ elasticIpTags: tags }),
    dns: { outer: { name: "{server}.test", zoneId: "Z1", interface: "main", public: true, ttl: 60 } },
  });
  wired("secondaryElasticIps", NEVER, { interfaces: { main: { secondaryIpCount: 1, secondaryElasticIps: true } } });
  wired("a target's port", SCALING, { targets: { web: { port: 81 } } });
  wired("a target's type", SCALING, { targets: { web: { type: "instance" } } }, only("pinned", "instance"));
  wired("a target's servers", NEVER, { targets: { web: { servers: ["a"] } } });
  wired("a target without this server", SCALING, { targets: { web: { servers: [] } } });
  wired("a target's interface", SCALING, { targets: { web: { interface: "back" } } });
  wired("targetGroupArns", SCALING, { targetGroupArns: { web: has.targetGroupArns[1] } });
  wired("drainSeconds", SCALING, { drainSeconds: 7 });
  wired("a secondary interface's deviceIndex", SCALING, { interfaces: { back: { deviceIndex: 5 } } });
  wired("a secondary interface's subnetId", SCALING, ofA({ interfaces: { back: { subnetId: has.subnetIds[1] } } }), {
    ...everywhere,
    replacedInterfaces: ["server a: interface back"],
  });
  const address = { destroyed: ["server a: Elastic IP of main"] };
  wired(
    "an existing Elastic IP in place of its own",
    NEVER,
    mainOfA({ eipAllocationId: has.allocationIds[1] }),
    address,
  );
  wired("no Elastic IP", SCALING, { interfaces: { main: { elasticIp: false } } }, address);

  particular("another kmsKeyArn", ALWAYS, data({ kmsKeyArn: has.keyArns[1] }), DATA);
  particular("another snapshotId", ALWAYS, dataOfA({ snapshotId: has.snapshotIds[1] }), DATA);
  particular("another privateIp", ALWAYS, mainOfA({ privateIp: has.addresses[1] }), MAIN);
  particular("leaving out what a volume and an interface were made with", NEVER, {
    ...ofA({ interfaces: { main: { privateIp: undefined } }, volumes: { data: { snapshotId: undefined } } }),
    ...data({ kmsKeyArn: undefined }),
    interfaces: { main: { ipv6: false } },
  });
  particular("further fixed addresses", NEVER, {
    ...mainOfA({ secondaryIps: [has.addresses[1]], ipv6Addresses: [has.ipv6Address] }),
  });
  particular("a value that moves to the server", NEVER, {
    environment: { ONE: undefined },
    ...ofA({ environment: { ONE: "1" } }),
  });
  particular(
    "a subnet that only a boot interface is in",
    ["autoscaling"],
    { subnetIds: { a: has.subnetIds[1] } },
    everywhere,
  );
  particular("no keyName", ALWAYS, { keyName: undefined });
  particular("no tenancy", ALWAYS, { tenancy: undefined });
  particular("no spot", ALWAYS, { spot: false });
  particular("no key for the root disk", ALWAYS, { rootVolume: { kmsKeyArn: undefined } });
  particular("the type of a Spot instance", ALWAYS, { instanceType: "m5.xlarge" });
  particular("another instanceProfile", SCALING, { ...has.profiles[1] });
  particular("healthCheck.http", ALWAYS, { healthCheck: { http: 81 } });
  particular("healthCheck.path", ALWAYS, { healthCheck: { path: "/health" } });

  borrowed("another existing interface", ALWAYS, mainOfA({ id: has.interfaceIds[1] }), everywhere);
  borrowed("another existing volume", ALWAYS, dataOfA({ id: has.volumeIds[1] }));
  borrowed("another existing Elastic IP, and a key that no volume is made with", NEVER, {
    ...ofA({ interfaces: { back: { eipAllocationId: has.allocationIds[1] } } }),
    ...data({ kmsKeyArn: has.keyArns[0] }),
  });
  borrowed("giving an existing Elastic IP back", SCALING, {
    ...ofA({ interfaces: { back: undefined } }),
    interfaces: { back: { elasticIp: false } },
  });

  network("network.cidr", ALWAYS, { network: { cidr: "10.9.0.0/16" } }, MAIN);
  network("a subnet's index", ALWAYS, { network: { subnets: { one: { index: 3 } } } }, MAIN);
  network("a subnet's zone", ALWAYS, { network: { subnets: { one: { zone: "b" } } } }, MAIN);
  network("a server's subnet", ALWAYS, ofA({ subnet: "two" }), MAIN);
  network(
    "a subnet's name",
    ALWAYS,
    { ...ofA({ subnet: "first" }), network: { subnets: { one: undefined, first: { zone: "a", index: 1 } } } },
    MAIN,
  );
  network("another subnet, and a zone spelt out", NEVER, {
    network: { subnets: { one: { zone: "us-east-1a" }, two: { index: 4 } } },
  });
  return changes;
}
