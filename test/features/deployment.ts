import { AwsProvider } from "@cdktf/provider-aws/lib/provider";
import { App, TerraformOutput, TerraformStack, Testing } from "cdktf";
import { generateModule, ServerGroup, type Spec } from "../../src";
import type { Lab, Params, Workspace } from "../lab";

export const FORMS = ["module", "stack"] as const;
export type Form = (typeof FORMS)[number];

const OUTPUTS = {
  network_interface_ids: "networkInterfaceIds",
  private_ips: "privateIps",
  public_ips: "publicIps",
  mac_addresses: "macAddresses",
  volume_ids: "volumeIds",
  ipv6_addresses: "ipv6Addresses",
  dns_names: "dnsNames",
} as const;

const MODULE_ROOT = `
module "group" {
  source = "./group"
}
output "group" {
  value = module.group
}`;

/** One spec in the lab, as a generated module or as a synthesized stack, with the same outputs either way. */
export class Deployment {
  readonly tf: Workspace;

  constructor(
    lab: Lab,
    private readonly form: Form,
  ) {
    this.tf = lab.workspace(form === "module" ? { "main.tf": MODULE_ROOT } : { "cdk.tf.json": '{"provider":{}}' });
  }

  write(spec: Spec): Workspace {
    if (this.form === "module") generateModule(spec, { out: this.tf.path("group") });
    else this.tf.write({ "cdk.tf.json": synthesize((stack) => addGroup(stack, spec)) });
    return this.tf;
  }

  /** Resolves to the outputs, and fails unless the next plan is empty. */
  async apply(spec: Spec): Promise<Params> {
    await this.write(spec).apply({ timeoutMs: 300_000 });
    await expectEmptyPlan(this.tf);
    return (await this.tf.outputs()).group;
  }
}

export async function expectEmptyPlan(tf: Workspace): Promise<void> {
  const { code, output } = await tf.tryPlan({ args: ["-detailed-exitcode"] });
  if (code !== 0) throw new Error(`The plan is not empty:\n${output.replace(/^.*: (Refreshing|Read).*\n/gm, "")}`);
}

/** The text of cdk.tf.json. It names no backend, so the state is in the workspace. */
export function synthesize(define: (stack: TerraformStack) => void): string {
  const stack = new TerraformStack(new App({ outdir: __dirname, stackTraces: false }), "test");
  new AwsProvider(stack, "aws");
  define(stack);
  return Testing.synth(stack, true);
}

function addGroup(stack: TerraformStack, spec: Spec): void {
  const group = new ServerGroup(stack, "servers", spec);
  const value = Object.fromEntries(Object.entries(OUTPUTS).map(([output, property]) => [output, group[property]]));
  new TerraformOutput(stack, "group", { value, staticId: true });
}
