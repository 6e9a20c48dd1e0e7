import { generateModule, type Spec } from "../../src";
import type { Group } from "../lab";
import { type SimulatedLab, startSimulatedLab } from "../lab/simulated";
import { readsItsFiles } from "../sequences/in-place";
import { addImages, imageId } from "./images";
import { SERVERS, type Shape } from "./schedule";

/** A simulated guest runs no script, so their text does not matter. Every timeout is at its default. */
export const SERVICE = {
  instanceType: "t3.medium",
  servers: [...SERVERS],
  prepare: "true",
  start: "true",
  stop: "true",
  healthCheck: { tcp: 8080 },
} satisfies Partial<Spec>;

export const SECRET = "key";

const SPECS: Record<Shape, Partial<Spec>> = {
  proxy: { interfaces: { egress1: { elasticIp: true }, egress2: { elasticIp: true } } },
  store: {
    volumes: { data: { sizeGib: 1, mountPoint: "/var/lib/data" } },
    targets: { web: { port: 8080 } },
    readyCheck: { command: "true" },
  },
  spared: { standby: "running" },
  keyed: { secrets: { "/opt/app/key": { secretsManager: SECRET } }, validate: "true", reload: "true" },
};

/** What Terraform makes for a group of each shape, with no instance left. Each play starts from a copy. */
export class Stage {
  private constructor(
    private readonly site: SimulatedLab,
    /** The Auto Scaling groups that Terraform made. */
    private readonly patterns: Group[],
  ) {}

  static async build(shapes: readonly Shape[]): Promise<Stage> {
    const site = await startSimulatedLab({ quirks: { firstLaunchFails: false } });
    const { lab } = site;
    addImages(site);
    const network = await lab.network();
    await lab.call("secretsmanager", "CreateSecret", { Name: SECRET, SecretString: "one" });
    const tf = lab.workspace();
    for (const name of shapes) {
      const spec = { ...SERVICE, ...SPECS[name], name };
      const subnets = name === "proxy" ? network.subnetIds : network.privateSubnetIds;
      const inputs = {
        source: `./${name}`,
        ami_id: imageId("v1"),
        subnet_ids: Object.fromEntries(SERVERS.map((server, index) => [server, subnets[index]])),
        ...(spec.targets && { target_group_arns: { web: await lab.targetGroup({ ...network, drainSeconds: 30 }) } }),
      };
      generateModule(spec, { out: tf.path(name) });
      tf.write({ [`${name}.tf.json`]: JSON.stringify({ module: { [name]: inputs } }) });
    }
    await tf.apply();

    const patterns = structuredClone(lab.groups());
    for (const { name } of patterns) {
      await lab.call("autoscaling", "DeleteAutoScalingGroup", { AutoScalingGroupName: name, ForceDelete: true });
    }
    const isFree = () => [...lab.interfaces(), ...lab.volumes()].every(({ attachment }) => !attachment);
    await lab.waitFor("the instances to go", () => lab.groups().length === 0 && isFree());
    lab.world.targets = [];
    // Terraform makes these in no fixed order.
    const byName = [...lab.world.interfaces].sort(([, a], [, b]) => (a.tags.Name! < b.tags.Name! ? -1 : 1));
    lab.world.interfaces = new Map(byName);
    return new Stage(site, patterns);
  }

  async copy(seed: number): Promise<SimulatedLab> {
    const quirks = { firstLaunchFails: false };
    const site = await startSimulatedLab({ copyOf: this.site.lab, seed: String(seed), sharedProvider: false, quirks });
    addImages(site);
    readsItsFiles(site);
    // The copies share one Secrets Manager.
    await site.lab.call("secretsmanager", "PutSecretValue", { SecretId: SECRET, SecretString: "one" });
    return site;
  }

  patternOf(shape: Shape, server: string): Group {
    return this.patterns.find(({ tags }) => tags["berth:group"] === shape && tags["berth:server"] === server)!;
  }

  stop(): Promise<void> {
    return this.site.lab.stop();
  }
}
