// The proxy example as a CDKTF stack, in a network of its own. `npx cdktf deploy` in the repository's root runs this.
import { AwsProvider } from "@cdktf/provider-aws/lib/provider";
import { App, TerraformOutput, TerraformStack } from "cdktf";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { Network, ServerGroup, type Spec } from "../src";

const LATEST_AMAZON_LINUX = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

const app = new App();
const stack = new TerraformStack(app, "example");
new AwsProvider(stack, "aws");

const network = new Network(stack, "network", {
  cidr: "10.0.0.0/16",
  subnets: { a: { zone: "a", index: 0 }, b: { zone: "b", index: 1 } },
});
const proxy = new ServerGroup(stack, "proxy", {
  ...(parse(readFileSync(join(__dirname, "proxy.yaml"), "utf8")) as Spec),
  ...(process.env.AMI_ID ? { amiId: process.env.AMI_ID } : { amiSsmParameter: LATEST_AMAZON_LINUX }),
  vpcId: network.vpcId,
  subnetIds: network.subnetIds,
});
new TerraformOutput(stack, "public_ips", { value: proxy.publicIps });

app.synth();
