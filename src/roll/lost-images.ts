import { DescribeImagesCommand } from "@aws-sdk/client-ec2";
import type { Aws } from "../aws";
import { mayServe } from "../takedown/budget";
import { Halt } from "../takedown/halt";
import type { GroupPlan } from "../terraform";
import type { Proposal } from "./proposal";
import { takesDown } from "./steps";

/** A plan does not look up an image that is in use, so it passes although no successor could launch. */
export async function refuseLostImages(aws: Aws, group: GroupPlan, { steps, terminated }: Proposal): Promise<void> {
  const needs = steps
    .filter((step) => takesDown(step) && step.health && mayServe(step.health))
    // A restart in place needs no image.
    .filter(({ instanceId }) => terminated.some(({ instance }) => instance.id === instanceId))
    .flatMap(({ server }) => imageOf(group, server).map((image) => ({ server, image })));

  const lost = new Set<string>();
  for (const image of new Set(needs.map((it) => it.image))) if (await isLost(aws, image)) lost.add(image);
  if (lost.size === 0) return;
  throw new Halt(
    [
      "No successor could launch, because these images are deregistered, disabled or no longer shared:",
      ...needs.filter(({ image }) => lost.has(image)).map(({ server, image }) => `  ${image} of server ${server}`),
      "Give these servers another image, and roll again.",
    ].join("\n"),
  );
}

/** None if only the apply or the launch will tell. */
function imageOf(group: GroupPlan, server: string): string[] {
  const images =
    group.templateOf(server)?.after("image_id") ?? group.computeOf(server).flatMap((it) => it.after("ami"));
  return images.filter((image) => image.startsWith("ami-"));
}

async function isLost(aws: Aws, image: string): Promise<boolean> {
  const Filters = [{ Name: "image-id", Values: [image] }];
  // A deprecated image still launches.
  const { Images = [] } = await aws.ec2.send(new DescribeImagesCommand({ Filters, IncludeDeprecated: true }));
  return !Images.some(({ State }) => State === "available");
}
