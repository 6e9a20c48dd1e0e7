import { CloudformationStack } from "@cdktf/provider-aws/lib/cloudformation-stack";
import { SsmParameter } from "@cdktf/provider-aws/lib/ssm-parameter";
import { liveDocumentCountOf, liveRowOf, textOf } from "../../agent";
import { call, choose, hcl, type Text, text, type Value } from "../../hcl";
import { FILES, launchSecondsOf, LIVE_FILES } from "../../protocol";
import type { Group, ServerFile } from "../../spec";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import type { Ref } from "../core/ref";
import { addRecord } from "../core/stamps";
import { cutIntoParts, documentNameOf } from "./documents";

// Files with onChange are no part of user data. templates/agent/changes/live-files.sh is the servers' side of this.

const FILE = "live-files.tf";
/** CloudFormation allows a wait condition no more. */
const MAX_WAIT_SECONDS = 43_200;

export interface LiveFiles {
  /** Its id is new with each change. */
  readonly change: Ref;
  /** Names the version that Terraform wants. Whatever launches a server depends on it. */
  readonly wanted: Ref;
}

export const parameterNameOf = (context: Context, ending: string): Text =>
  text`${FILES.path}${context.deploymentId}/${ending}`;

export function storeLiveFiles(context: Context): LiveFiles | undefined {
  const { liveFiles } = context.group;
  if (liveFiles.length === 0) return undefined;
  const build = context.main.in(FILE);
  const rows = build.local(
    "live_files",
    liveFiles.map((file) => text`${liveRowOf(file)} ${base64Of(context, file)}\n`),
    "The files that change in place.",
  );
  const count = liveDocumentCountOf(context.group);
  const parts = cutIntoParts(context, build, "live_files", call("join", "", rows), count);
  const digests = hcl`{ for row in ${rows} : join(" ", slice(split(" ", row), 1, 5)) => substr(sha256(row), 0, 12) }`;
  const change = build.add(
    TerraformData,
    LIVE_FILES,
    { triggersReplace: hcl`[${count}, ${digests}]` },
    { comment: "Its id names this version of them.", lifecycle: { precondition: [parts.fit] } },
  );
  const id = call("substr", change.id, 0, 8);
  const documents = parts.store(
    {
      name: (number) => documentNameOf(context, text`files-${id}-${number}`),
      description: "A part of a server's files.",
    },
    {
      comment: "The last version stays until every server has accepted the next.",
      lifecycle: { createBeforeDestroy: true },
    },
  );
  const wanted = build.add(
    SsmParameter,
    "live_files",
    {
      name: parameterNameOf(context, "files"),
      type: "String",
      insecureValue: text`${count}-${id}`,
      tags: context.plainTags,
    },
    { comment: "What a server that Terraform launches gets.", dependsOn: documents },
  );
  return { change, wanted };
}

function base64Of({ host }: Context, { name, content }: ServerFile): Text {
  const plain = textOf(content);
  return plain === undefined
    ? host.file(`files/${name}.base64`, content.toString("base64"))
    : host.fileBase64(`files/${name}`, plain);
}

/** What the gate needs of a server's runner. */
interface Follower {
  readonly holding: readonly Ref[];
  readonly followsFiles?: Value;
}

/**
 * Has Terraform wait until each running server has the files, and fail with the reason of one that refuses them.
 * It comes after the servers' launches, so a new image meets new files before any old server does.
 */
export function addGate(context: Context, { change, wanted }: LiveFiles, runners: readonly Follower[]): void {
  if (runners.length === 0) return;
  const build = context.main.in(FILE);
  const first = addRecord(build, "first_files", change.id, "Every server was launched with this version.");
  const seconds = waitSecondsOf(context.group);
  const followers = runners.flatMap(({ followsFiles }) => followsFiles ?? []);
  const count =
    followers.length > 0
      ? build.local(
          "gate_count",
          hcl`length([for follows in ${followers} : 1 if follows])`,
          "A server gets the first files with onChange only at its turn.",
        )
      : runners.length;
  const isNew = hcl`${change.id} == ${first.get("input")}`;

  // A wait condition cannot be used twice, so each change and each number of servers has its own.
  const suffix = build.local("gate_suffix", text`${call("substr", change.id, 0, 8)}x${count as Text}`) as Text;
  const handle = text`Handle${suffix}`;
  const notice = {
    Type: "AWS::SSM::Parameter",
    Properties: {
      Name: parameterNameOf(context, "gate"),
      Type: "String",
      Value: { "Fn::Join": [" ", [wanted.get("insecure_value"), { Ref: handle }]] },
    },
  };
  const wait = {
    Type: "AWS::CloudFormation::WaitCondition",
    DependsOn: "Gate",
    Properties: { Handle: { Ref: handle }, Count: count, Timeout: String(seconds) },
  };
  const entry = (key: Text, value: Value): Value => hcl`{ (${key}) = ${value} }`;
  const Resources = call(
    "merge",
    { Gate: notice },
    entry(handle, { Type: "AWS::CloudFormation::WaitConditionHandle" }),
    choose(followers.length > 0 ? hcl`${isNew} || ${count} == 0` : isNew, {}, entry(text`Servers${suffix}`, wait)),
  );
  build.add(
    CloudformationStack,
    "gate",
    {
      name: text`berth-${call("replace", context.name, "_", "-")}-${context.shortId}`,
      templateBody: call("jsonencode", { Resources }),
      tags: context.plainTags,
      timeouts: { create: `${seconds + 600}s`, update: `${seconds + 600}s` },
    },
    {
      comment:
        "Of all that the provider has, only a stack can wait for the servers' word. If one refuses the files, the stack " +
        "rolls back, and with it the servers that had accepted them.",
      errorHint: "If it timed out, a server is down or cannot reach S3: berth status says which.",
      dependsOn: runners.flatMap(({ holding }) => holding),
    },
  );
}

/** Each server may drain, wait for its check and go back. Before that, one may be in the middle of a launch. */
function waitSecondsOf({ spec, running, targets, minHealthySeconds }: Group): number {
  const { healthTimeoutSeconds, stopTimeoutSeconds, maxUnavailable } = spec.rollout;
  const turn =
    (targets.length > 0 ? spec.drainSeconds : 0) + healthTimeoutSeconds + minHealthySeconds + 2 * stopTimeoutSeconds;
  return Math.min(
    MAX_WAIT_SECONDS,
    launchSecondsOf(spec.rollout) + turn * (Math.ceil(running.length / maxUnavailable) + 1),
  );
}
