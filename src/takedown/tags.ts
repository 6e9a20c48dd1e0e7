import { CreateOrUpdateTagsCommand, DeleteTagsCommand } from "@aws-sdk/client-auto-scaling";
import type { Aws } from "../aws";

/** Tags an Auto Scaling group. No value deletes the tag. */
export async function setTag(aws: Aws, group: string, Key: string, Value: string | undefined): Promise<void> {
  const tag = { ResourceType: "auto-scaling-group", ResourceId: group, Key };
  const { autoScaling } = aws;
  if (Value === undefined) await autoScaling.send(new DeleteTagsCommand({ Tags: [tag] }));
  else await autoScaling.send(new CreateOrUpdateTagsCommand({ Tags: [{ ...tag, Value, PropagateAtLaunch: false }] }));
}

/** The value of a tag that holds for so long from now. */
export const epochSecondIn = (seconds: number): string => String(Math.floor(Date.now() / 1000) + seconds);
