import { setTimeout as sleep } from "node:timers/promises";
import { DescribeAutoScalingGroupsCommand } from "@aws-sdk/client-auto-scaling";
import { type Aws, dropTag, showTag, tagsOf } from "../aws";
import { type Answer, readAnswer, type Request, requestTagOf, SECONDS, TAG } from "../protocol";
import { answerIn, explainFailure, type InstanceStatus, readConsole } from "../status";
import { epochSecondIn, setTag } from "./tags";

const POLL_MS = 1000;

export interface Wish {
  readonly request: Request;
  /** For `stepDown`: the peers that are new already. */
  readonly peers?: readonly string[];
  /** How long the agent may take over it, once it has noticed. */
  readonly seconds?: number;
}

/** Asks a running agent for something. Resolves to why it has not done that, or to nothing if it has. */
export async function ask(
  aws: Aws,
  instance: InstanceStatus,
  wish: Wish,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { id, autoScalingGroup } = instance;
  const number = epochSecondIn(SECONDS.request);
  const value = requestTagOf(id, number, wish.request, wish.peers ?? []);
  try {
    if (autoScalingGroup) await setTag(aws, autoScalingGroup, TAG.request, value);
    else if (!(await showTag(aws, id, TAG.request, value))) return UNSEEN;

    for (const deadline = (Number(number) + (wish.seconds ?? 0)) * 1000; Date.now() < deadline;) {
      await sleep(POLL_MS, undefined, { signal });
      const answer = await readAnswerOf(aws, instance);
      if (answer?.number === number) return answer.refusal === undefined ? undefined : explainFailure(answer.refusal);
    }
    return "its agent does not answer";
  } finally {
    await (autoScalingGroup ? setTag(aws, autoScalingGroup, TAG.request, undefined) : dropTag(aws, id, TAG.request));
  }
}

const UNSEEN =
  "EC2 would not show it the request, which takes ec2:ModifyInstanceMetadataOptions, and no tag key with a space or a slash";

async function readAnswerOf(aws: Aws, { id, autoScalingGroup }: InstanceStatus): Promise<Answer | undefined> {
  if (!autoScalingGroup) return answerIn(await readConsole(aws, id));
  const command = new DescribeAutoScalingGroupsCommand({ AutoScalingGroupNames: [autoScalingGroup] });
  return readAnswer(tagsOf((await aws.autoScaling.send(command)).AutoScalingGroups?.[0]?.Tags)[TAG.request]);
}

/** Only an instance that serves has anything to hand over. */
export function canStepDown(instance: InstanceStatus | null | undefined): instance is InstanceStatus {
  const isWell = instance?.silent || instance?.agent === "ready" || instance?.agent === "healthy";
  return !!instance?.takes?.includes("step-down") && instance.state === "running" && isWell;
}
