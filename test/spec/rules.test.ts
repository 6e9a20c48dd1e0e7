import { describe, expect, test } from "@jest/globals";
import { randomBytes } from "node:crypto";
import { renderModule, SpecError } from "../../src";

const BASE = { name: "g", instanceType: "t3.small", servers: ["a", "b"] };

function problemsOf(changes: object): string {
  try {
    renderModule({ ...BASE, ...changes });
    return "";
  } catch (error) {
    if (!(error instanceof SpecError)) throw error;
    return error.message;
  }
}

const WEB = { targets: { web: { port: 80 } } };
const NETWORK = { network: { cidr: "10.0.0.0/16", subnets: { x: { zone: "a", index: 0 } } } };
const ip = (privateIp: string) => ({ interfaces: { main: { privateIp } } });

test.each([
  [{ instanceTyp: "t3.small" }, /^instanceTyp: Unknown key. Did you mean "instanceType"\?$/],
  [{ volumes: { data: { sizeGib: 1 }, Data: { sizeGib: 1 } } }, /^volumes.Data: .*both become BERTH_DATA_DEVICE/],
  [{ environment: { UID: "1000" } }, /^environment.UID: .*Bash sets it itself/],
  [{ servers: { a: { environment: { SECONDS: "1" } } } }, /^servers.a.environment.SECONDS: .*Bash sets it/],
  [{ egressInterface: "eth1" }, /^egressInterface: There is no interface "eth1". Did you mean "eth0"/],
  [{ mode: "autoscale" }, /^mode: .*Did you mean "autoscaling"/],
  [{ mode: "instanse", recovery: true }, /^mode: [^\n]*$/],
  [{ files: { "etc/a": { content: "" } } }, /^files\["etc\/a"\]: .*an absolute path/],
  [{ files: { "/etc/../a": { content: "" } } }, /an absolute path/],
  [{ files: { "/a": { content: { file: "missing" } } } }, /content: Cannot read "missing". There is no such file/],
  [{ files: { "/a": { content: "", mode: "rw-r--r--" } } }, /mode: .*octal digits/],
  [{ files: { "/a": { content: "", owner: "a; reboot" } } }, /owner: .*user or user:group/],
  [{ files: { "/a": { content: "x".repeat(2 ** 21) }, "/b": { content: "x" } } }, /^files: These are 2097153 bytes/],
  [{ files: { "/a": { content: "" }, "/a/b": { content: "" } } }, /has to be a folder, for \/a\/b/],
  [{ files: { "/var/lib/berth/start": { content: "" } } }, /collides with \/var\/lib\/berth/],
  [{ files: { "/a": { content: "" } }, secrets: { "/a": { ssmParameter: "a" } } }, /among the files too/],
  [{ secrets: { "/a": {} } }, /A secret has one source/],
  [{ secrets: { "/a": { secretsManager: "a", ssmParameter: "a" } } }, /A secret has one source/],
  [{ secrets: { "/a": { secretsManager: "prod/*" } } }, /Use a name or a full ARN/],
  [{ secrets: { "/a": { ssmParameter: "/a:3" } } }, /without a version/],
  [{ reload: "true" }, /^reload: This runs only after a secret or a file with onChange: reload has changed/],
  [{ mode: "instance", stepDown: "true", tags: { "Cost Center": "1" } }, /^stepDown: .*"Cost Center"/],
  [{ ingress: [{ protocol: 6, vpc: true }] }, /^ingress\[0\].protocol: .*Write tcp/],
  [{ ingress: [{ protocol: "esp", vpc: true }] }, /Found "esp". Use tcp, udp, icmp, all or a number/],
  [{ ingress: [{ protocol: 256, vpc: true }] }, /Found 256. Use tcp, udp, icmp, all or a number/],
  [{ ingress: [{ protocol: "50", port: 1, vpc: true }] }, /^[^\n]*Protocol 50 has no ports[^\n]*$/],
  [{ ingress: [{ protocol: 50, port: 1, vpc: true }] }, /Protocol 50 has no ports/],
  [{ targets: { web: { port: 80, servers: ["c"] } } }, /^targets.web.servers: There is no server "c"/],
  [{ mode: "instance", rollout: { turns: { c: 1 } } }, /^rollout.turns.c: There is no server/],
  [{ interfaces: { main: { secondaryElasticIps: true, secondaryIpCount: 1 } } }, /Set elasticIp to true/],
  [{ interfaces: { main: { secondaryElasticIps: true, elasticIp: true } } }, /Add secondaryIpCount or secondaryIps/],
  [{ ingress: [{ port: 1, vpc: true, cidr: "10.0.0.0/8" }] }, /A rule has one source/],
  [{ version: 2 }, /^version: .*Upgrade/],
  [{ name: "n".repeat(33) }, /^name: .*up to 32/],
  [{ name: "a'; reboot #" }, /^name: /],
  [{ servers: ["../up"] }, /^servers\[0\]: /],
  [{ servers: [] }, /has no server/],
  [{ servers: ["a-b", "a_b"] }, /both get the Terraform label a_b/],
  [{ retired: ["a"] }, /^retired.a: This server is under servers too.*servers: \{ a: null \}/],
  [{ servers: ["a", "A"] }, /both get the Terraform label/],
  [{ servers: ["a", "a_b"], interfaces: { c: {}, b_c: {} } }, /both get the Terraform label a_b_c/],
  [{ retired: ["a"] }, /retired.a/],
  [{ interfaces: { x: {}, y: {}, z: {} } }, /t3.small holds 3 network interfaces, and a server needs 4/],
  [{ interfaces: { x: { deviceIndex: 1 }, y: { deviceIndex: 1 } } }, /Device index 1 is also/],
  [{ mode: "instance", interfaces: { x: { deviceIndex: 1 } } }, /deviceIndex: 0/],
  [{ servers: { a: ip("10.0.0.5"), b: ip("10.0.0.5") } }, /10.0.0.5 is also used by servers.a/],
  [{ servers: { a: ip("10.0.0.256") } }, /an IPv4 address/],
  [{ targets: { web: { port: 80, type: "instance", interface: "main" } } }, /secondary interface. Use type: ip/],
  [{ targets: { web: { port: 80, interface: "mian" } } }, /no interface "mian". Did you mean "main"/],
  [{ targets: { web: { port: 65536 } } }, /from 1 to 65535/],
  [{ volumes: { d: { sizeGib: 1, mountPoint: "/a b" } } }, /^volumes.d.mountPoint: /],
  [{ volumes: { d: { sizeGib: 1, mountPoint: "/a/../etc" } } }, /^volumes.d.mountPoint: /],
  [{ volumes: { d: { sizeGib: 1, owner: "$(id)" } } }, /^volumes.d.owner: /],
  [{ volumes: { d: { sizeGib: 10, type: "io2" } } }, /needs provisioned IOPS/],
  [{ ingress: [{ port: 22 }] }, /one source/],
  [{ environment: { "A;B": "x" } }, /shell variable name/],
  [{ tags: { "berth:group": "other" } }, /reserved/],
  [{ subnetIds: { a: "subnet-1" } }, /No subnet for b/],
  ...[
    ...["/var", "/var/lib", "/var/lib/berth", "/var/lib/cloud", "/etc", "/run", "/usr", "/usr/bin", "/sys"],
    ...["/var/run", "/var/run/berth", "/bin", "/sbin", "/lib", "/lib64", "/usr/lib64"],
    ...["/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/lib/aarch64-linux-gnu"],
  ].map((mountPoint): [object, RegExp] => [
    { volumes: { d: { sizeGib: 1, mountPoint } } },
    /^volumes.d.mountPoint: .* would hide/,
  ]),
  [{ start: { file: "missing.sh" } }, /^start: Cannot read "missing.sh"/],
  [{ mode: "instance", rollout: { rollback: true } }, /needs autoscaling mode/],
  [
    { network: { cidr: "10.0.0.0/16", subnets: { x: { zone: "a", index: 0 } } }, interfaces: { m: { ipv6: true } } },
    /IPv6/,
  ],
  [{ ...WEB, drainSeconds: 765 }, /^drainSeconds: .*765 s.*launchTimeoutSeconds to at least 902/],
  [{ ...WEB, drainSeconds: 700, rollout: { minHealthySeconds: 65 } }, /^drainSeconds: .*700 s.*65 s/],
  [{ rollout: { minHealthySeconds: 765 } }, /^rollout.minHealthySeconds: .*launchTimeoutSeconds to at least 902/],
  [{ mode: "instance", rollout: { minHealthySeconds: 855 } }, /^rollout.minHealthySeconds: .*at least 902/],
  [{ rootVolume: { type: "st1" } }, /^rootVolume.type: .*cannot boot from st1/],
  [{ ...NETWORK, interfaces: { main: { deviceIndex: 0 } } }, /^interfaces.main: .*elasticIp: true/],
  [{ files: { "/a": { content: "", onChange: "restart" } } }, /onChange: This needs the script stop/],
  [{ adoptedImageGone: true }, /^adoptedImageGone: .*instance mode/],
])("refuses %j", (changes, message) => expect(problemsOf(changes)).toMatch(message));

test.each([
  ["as many interfaces as the type holds", { interfaces: { x: {}, y: {} } }],
  ["a type that Berth does not know", { instanceType: "zz9.plural", interfaces: { x: {}, y: {}, z: {} } }],
  ["the longest drain that leaves time for the fence", { ...WEB, drainSeconds: 764 }],
  ["a long drain without targets", { drainSeconds: 3600 }],
  ["a long drain that Terraform waits for", { ...WEB, mode: "instance", drainSeconds: 3600 }],
  [
    "a drain that only a pinned eth0 waits for",
    { ...WEB, interfaces: { main: { deviceIndex: 0 } }, drainSeconds: 800 },
  ],
  ["a pinned eth0 with an Elastic IP", { ...NETWORK, interfaces: { main: { deviceIndex: 0, elasticIp: true } } }],
  [
    "a pinned eth0 with VPC endpoints",
    { ...NETWORK, interfaces: { main: { deviceIndex: 0 } }, environment: { AWS_ENDPOINT_URL_EC2: "https://ec2.test" } },
  ],
  ["the longest names", { name: "n".repeat(32), servers: ["s".repeat(32)] }],
  ...[
    ...["/var/lib/berthing", "/var/lib/etcd", "/var/log", "/etc/squid", "/usr/local", "/opt", "/home"],
    ...["/var/run/app", "/var/runner", "/var/lock", "/library", "/usr/lib/app", "/usr/lib64/app", "/usr/local/lib"],
  ].map((mountPoint): [string, object] => [
    `a volume at ${mountPoint}`,
    { volumes: { d: { sizeGib: 1, mountPoint } } },
  ]),
  [
    "6 KB of script that cannot be compressed, beside the largest agent",
    {
      start: randomBytes(4608).toString("base64"),
      volumes: { d: { sizeGib: 1 } },
      targets: { t: { port: 1 } },
      alarm: {},
    },
  ],
])("accepts %s", (_, changes) => expect(problemsOf(changes)).toBe(""));

describe("an environment that compresses well", () => {
  const start = "true";
  // With `X=` and the closing NUL, these are the kernel's 131,072 bytes.
  const longest = `${"é".repeat(65_534)}a`;
  const many = Object.fromEntries(Array.from({ length: 17 }, (_, index) => [`X${index}`, "a".repeat(125_000)]));

  test("may hold the longest value that Linux passes to a program, and no longer one", () => {
    expect(problemsOf({ start, environment: { X: longest } })).toBe("");
    expect(problemsOf({ start, environment: { X: `${longest}a` } })).toMatch(/^environment.X: [^\n]*128 KB[^\n]*$/);
    expect(problemsOf({ start, servers: { a: { environment: { XY: longest } } } })).toMatch(
      /^servers.a.environment.XY: .*128 KB/,
    );
  });

  test("is refused if its values are too long together", () => {
    expect(problemsOf({ start, loader: true, environment: many })).toMatch(/^environment: [^\n]*2 MB[^\n]*$/);
  });

  test("may hold any value if no script gets it", () => {
    expect(problemsOf({ environment: { X: `${longest}a` } })).toBe("");
  });
});

test("a secret that another service manages can be named", () => {
  const arn = "arn:aws:secretsmanager:us-east-1:123456789012:secret:rds!db-1234-AbCdEf";
  expect(problemsOf({ secrets: { "/a": { secretsManager: "rds!db-1234" }, "/b": { secretsManager: arn } } })).toBe("");
});
