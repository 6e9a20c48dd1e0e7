import { AwsProvider } from "@cdktf/provider-aws/lib/provider";
import { App, TerraformStack } from "cdktf";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from ".";

/** The cdk.tf.json of a stack with an AWS provider and whatever `define` adds. */
export function synthesize(define: (stack: TerraformStack) => unknown) {
  const outdir = scratch();
  const app = new App({ outdir });
  const stack = new TerraformStack(app, "test");
  new AwsProvider(stack, "aws");
  define(stack);
  app.synth();
  return JSON.parse(readFileSync(join(outdir, "stacks/test/cdk.tf.json"), "utf8"));
}

/** A stack as a file for a lab's workspace, which brings the provider, its version and the backend. */
export function stackFile(define: (stack: TerraformStack) => unknown): string {
  return JSON.stringify({ ...synthesize(define), terraform: undefined, provider: undefined });
}
