import { SsmDocument } from "@cdktf/provider-aws/lib/ssm-document";
import { MAX_PART_LENGTH } from "../../agent";
import { call, hcl, type Text, text, type Value } from "../../hcl";
import type { Builder, Condition, Options } from "../core/builder";
import type { Context } from "../core/context";
import type { Ref } from "../core/ref";

/** Text that is too long for one SSM document, compressed and cut into parts of one length. */
export interface Parts {
  readonly fit: Condition;
  /** Adds a document for each. Its only step is a comment: the label, if there is one, and the part. */
  store(about: { name(number: number): Text; description: Text; label?: Text }, options: Options): Ref<SsmDocument>[];
}

/** A group's name has no dots, so a pattern that ends in `*` matches no other deployment's documents. */
export function documentNameOf(context: Context, ending: Text | number): Text {
  return text`berth.${context.name}.${context.shortId}.${ending}`;
}

export function cutIntoParts(context: Context, build: Builder, label: string, whole: Value, count: number): Parts {
  const encoded = build.local(`${label}_base64`, call("base64gzip", whole));
  const total = call("length", encoded);
  const length = build.local(
    `${label}_slice`,
    count > 1 ? hcl`ceil(${total} / ${count})` : total,
    "The length of each part.",
  );
  return {
    fit: {
      condition: hcl`${length} <= ${MAX_PART_LENGTH}`,
      errorMessage:
        "The scripts and files have outgrown their SSM documents. Put their full text in the spec, and generate again.",
    },
    store: (about, options) =>
      Array.from({ length: count }, (_, index) => {
        const part = call("substr", encoded, index > 0 ? hcl`${index} * ${length}` : 0, length);
        const runCommand = [about.label ? text`# ${about.label} ${part}` : text`# ${part}`];
        const content = {
          schemaVersion: "2.2",
          description: text`${about.description} Running it does nothing.`,
          mainSteps: [{ action: "aws:runShellScript", name: "part", inputs: { runCommand } }],
        };
        return build.add(
          SsmDocument,
          `${label}_${index + 1}`,
          {
            name: about.name(index + 1),
            documentType: "Command",
            content: call("jsonencode", content),
            tags: context.plainTags,
          },
          index === 0 ? options : { ...options, comment: undefined },
        );
      }),
  };
}
