import * as ec2 from "@aws-sdk/client-ec2";
import { TAG } from "../protocol";
import type { Aws } from "./clients";
import { ignoring } from "./errors";
import { tagsOf } from "./listing";

// A server in instance mode calls no API, so all that can reach it is what instance metadata shows.

/** Tags the instance, and resolves to whether metadata shows that. EC2 refuses while a key has a space or a slash. */
export async function showTag(aws: Aws, id: string, Key: string, Value: string): Promise<boolean> {
  const showsTags = (await describe(aws, id))?.MetadataOptions?.InstanceMetadataTags === "enabled";
  const Tags = [{ Key, Value }, ...(showsTags ? [] : [{ Key: TAG.shown, Value: "true" }])];
  await aws.ec2.send(new ec2.CreateTagsCommand({ Resources: [id], Tags }));
  return showsTags || switchTags(aws, id, "enabled");
}

/** Leaves metadata as it was before `showTag`. */
export async function hideTag(aws: Aws, id: string, Key: string): Promise<void> {
  if (tagsOf((await describe(aws, id))?.Tags)[TAG.shown]) await switchTags(aws, id, "disabled");
  await aws.ec2.send(new ec2.DeleteTagsCommand({ Resources: [id], Tags: [{ Key }, { Key: TAG.shown }] }));
}

/** Leaves metadata on, for as long as `hideTag` is still to come or the spec has turned it on. */
export async function dropTag(aws: Aws, id: string, Key: string): Promise<void> {
  await aws.ec2.send(new ec2.DeleteTagsCommand({ Resources: [id], Tags: [{ Key }] }));
}

async function describe(aws: Aws, id: string): Promise<ec2.Instance | undefined> {
  const reply = await aws.ec2.send(new ec2.DescribeInstancesCommand({ InstanceIds: [id] }));
  return reply.Reservations?.[0]?.Instances?.[0];
}

async function switchTags(aws: Aws, InstanceId: string, state: ec2.InstanceMetadataTagsState): Promise<boolean> {
  const command = new ec2.ModifyInstanceMetadataOptionsCommand({ InstanceId, InstanceMetadataTags: state });
  return !!(await aws.ec2.send(command).catch(ignoring(/^(InvalidParameterValue|UnauthorizedOperation)/)));
}
