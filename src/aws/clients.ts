import { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import { CloudWatchClient } from "@aws-sdk/client-cloudwatch";
import { EC2Client } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { explain } from "./errors";
import { proxyAgents } from "./proxy";

export interface AwsOptions {
  /** @default - from the environment or the profile */
  readonly region?: string;
  /** @default - the standard credential chain */
  readonly profile?: string;
}

/** Clients that retry throttled and transient calls, and reject with an `AwsError` that says what to do. */
export interface Aws {
  readonly region: string;
  readonly ec2: EC2Client;
  readonly autoScaling: AutoScalingClient;
  readonly elb: ElasticLoadBalancingV2Client;
  /** Gives up sooner than the others, since many accounts have no endpoint for it and do without. */
  readonly cloudWatch: CloudWatchClient;
}

// With the SDK's backoff, eight attempts outlast about half a minute of throttling.
const MAX_ATTEMPTS = 8;
const CLOUDWATCH_ATTEMPTS = 3;
const TIMEOUTS = { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true };

export async function connect({ region, profile }: AwsOptions = {}): Promise<Aws> {
  // The SDK's notice about its own future releases is nothing that a user of this command can act on.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const requestHandler = { ...TIMEOUTS, ...(await proxyAgents()) };
  const config = {
    region,
    profile,
    maxAttempts: process.env.AWS_MAX_ATTEMPTS ? undefined : MAX_ATTEMPTS,
    requestHandler,
    // STS and IAM Identity Center get this handler. Instance metadata and a container's endpoint are called without it.
    credentials: defaultProvider({ profile, clientConfig: { requestHandler } }),
  };
  const ec2 = new EC2Client(config);
  const autoScaling = new AutoScalingClient(config);
  const elb = new ElasticLoadBalancingV2Client(config);
  const cloudWatch = new CloudWatchClient({ ...config, maxAttempts: CLOUDWATCH_ATTEMPTS });

  ec2.middlewareStack.add(explaining("ec2"));
  autoScaling.middlewareStack.add(explaining("autoscaling"));
  elb.middlewareStack.add(explaining("elasticloadbalancing"));
  cloudWatch.middlewareStack.add(explaining("cloudwatch"));

  try {
    return { region: await ec2.config.region(), ec2, autoScaling, elb, cloudWatch };
  } catch (error) {
    throw explain(error, "Finding the region");
  }
}

/** Middleware around the retries, so that it sees only the last failure. */
function explaining(service: string) {
  return <Input, Output>(next: (input: Input) => Promise<Output>, { commandName = "" }: { commandName?: string }) =>
    (input: Input): Promise<Output> =>
      next(input).catch((error: unknown) => {
        throw explain(error, `${service}:${commandName.replace(/Command$/, "")}`);
      });
}
