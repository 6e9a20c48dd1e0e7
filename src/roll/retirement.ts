import { CreateTagsCommand } from "@aws-sdk/client-ec2";
import { type Aws, showTag } from "../aws";
import { TAG } from "../protocol";
import type { ServerStatus } from "../status";

/** Terraform marks a destroy-first server as retired only once its instance is gone, too late for the stop script. */
export async function announceRetirement(aws: Aws, { instance, interfaces }: ServerStatus): Promise<void> {
  if (instance?.state !== "running") return;
  if (!instance.autoScalingGroup) return void (await showTag(aws, instance.id, TAG.retired, "true"));
  const Resources = interfaces.map(({ id }) => id);
  await aws.ec2.send(new CreateTagsCommand({ Resources, Tags: [{ Key: TAG.retired, Value: "true" }] }));
}
