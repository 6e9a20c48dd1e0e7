/** A generated module, called from a root module in the lab, as its user would call it. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { generateModule } from "../../src/generate";
import type { Spec } from "../../src/spec";
import { Lab, standInAgent, type LabOptions, type Network, type Params, type Workspace } from "../lab";

export const MODES = ["instance", "autoscaling"] as const;

/** One lab and one VPC for all tests of a file or a `describe`. The members are there once the tests run. */
export function useLab(options: LabOptions = {}): { lab: Lab; net: Network } {
  const shared = {} as { lab: Lab; net: Network };
  beforeAll(async () => {
    shared.lab = await Lab.start({ hypervisor: standInAgent(), timing: { shutdown: 300 }, ...options });
    shared.net = await shared.lab.network();
  });
  afterAll(() => shared.lab?.stop());
  return shared;
}

/** Handwritten Terraform from the folder callers. */
export const caller = (name: string): string => readFileSync(join(__dirname, "callers", `${name}.tf`), "utf8");

/** An argument of a module call that is HCL, not a value. */
export class Hcl {
  constructor(readonly text: string) {}
}

export function moduleCall(label: string, inputs: Params): string {
  const lines = Object.entries({ source: "./group", ...inputs })
    .filter(([, value]) => value !== undefined)
    .map(
      ([name, value]: [string, unknown]) => `  ${name} = ${value instanceof Hcl ? value.text : JSON.stringify(value)}`,
    );
  return `module "${label}" {\n${lines.join("\n")}\n}\n`;
}

/** A subnet for each server, one zone after another. */
export function subnetsFor(net: Network, servers: readonly string[]): Record<string, string> {
  return Object.fromEntries(servers.map((name, i) => [name, net.subnetIds[i % net.subnetIds.length]!]));
}

export class Deployment {
  readonly tf: Workspace;

  constructor(
    private readonly lab: Lab,
    private spec: Spec,
    private inputs: Params,
    files: Record<string, string> = {},
  ) {
    this.tf = lab.workspace({ "outputs.tf": `output "group" {\n  value = module.group\n}\n`, ...files });
    this.regenerate({}).set({});
  }

  /** Edits the spec and generates the module again. */
  regenerate(changes: Partial<Spec>, options: { allowDestroy?: boolean; force?: boolean } = {}): this {
    const spec = { ...this.spec, ...changes };
    generateModule(spec, { out: this.tf.path("group"), ...options });
    this.spec = spec;
    return this;
  }

  /** Edits the arguments of the module call. */
  set(inputs: Params): this {
    this.inputs = { ...this.inputs, ...inputs };
    this.tf.write({ "main.tf": moduleCall("group", this.inputs) });
    return this;
  }

  /** What a plan would do to the module's resources of these types, or to all of them, by short address. */
  async changes(...types: string[]): Promise<Record<string, string>> {
    const changes = Object.entries((await this.tf.plan()).changes)
      .map(([address, action]) => [address.replace("module.group.", ""), action] as const)
      .filter(([address]) => !types.length || types.includes(address.split(".")[0]!));
    return Object.fromEntries(changes);
  }

  async outputs(): Promise<Params> {
    return (await this.tf.outputs()).group;
  }

  server(name: string): ServerView {
    return viewServer(this.lab, this.inputs.name ?? this.spec.name, name);
  }
}

export interface ServerView {
  /** The instance that runs and is not on its way out. */
  instance?: { id: string; imageId: string; type: string };
  /** What must outlive the instance. */
  identity: {
    interfaces: Record<string, { id: string; mac: string; privateIps: string[]; elasticIp?: string }>;
    volumes: Record<string, string>;
  };
  /** Whether the instance holds all of it. */
  whole: boolean;
}

/** A server as the lab's AWS has it, whatever Terraform believes. */
export function viewServer(lab: Lab, group: string, server: string): ServerView {
  const tags = { "berth:group": group, "berth:server": server };
  const enis = lab.interfaces(tags).filter((eni) => eni.tags["berth:interface"]);
  const volumes = lab.volumes(tags).filter((volume) => volume.tags["berth:volume"]);
  const spares = lab.groups(tags).flatMap(({ pool }) => pool?.members.map(({ instanceId }) => instanceId) ?? []);
  const [instance, second] = lab.instances(tags).filter(({ id, state }) => state === "running" && !spares.includes(id));
  if (second) throw new Error(`Server ${server} of ${group} runs twice: ${instance!.id} and ${second.id}`);
  const addresses = [...lab.world.addresses.values()];
  const interfaces = enis.map(({ id, mac, privateIps, tags }) => {
    const elasticIp = addresses.find(({ association }) => association?.interfaceId === id)?.publicIp;
    return [tags["berth:interface"], { id, mac, privateIps: [...privateIps], elasticIp }];
  });
  const held = [...enis, ...volumes].map(({ attachment }) => attachment?.state === "attached" && attachment.instanceId);
  return {
    instance: instance && { id: instance.id, imageId: instance.imageId, type: instance.type },
    identity: {
      interfaces: Object.fromEntries(interfaces),
      volumes: Object.fromEntries(volumes.map(({ id, tags }) => [tags["berth:volume"], id])),
    },
    whole: held.length > 0 && held.every((holder) => instance && holder === instance.id),
  };
}
