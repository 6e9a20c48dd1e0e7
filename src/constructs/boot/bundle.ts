import { SsmDocument } from "@cdktf/provider-aws/lib/ssm-document";
import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import {
  agentOf,
  LAYOUT,
  documentCountOf,
  MAX_PART_LENGTH,
  placeRowsOf,
  type Program,
  textOf,
  travelsAsText,
} from "../../agent";
import { call, type Expression, hcl, type Text, text, type Value } from "../../hcl";
import type { ServerFile } from "../../spec";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import { policyNameOf, policyOf } from "../iam/role";

/** The bundle in SSM, where the loader finds it. */
export interface StoredBundle {
  readonly sha256: Text;
  /** References, so whatever uses them waits for the documents and for the right to read them. */
  readonly documentNames: readonly Expression[];
}

/** The lines of bash that are the user's scripts and files, and then the agent. The user's text is only ever data in them. */
export function bundleOf(context: Context): Value {
  return context.once("bundle", () => {
    const { "cloud-config": cloudConfig, ...scripts } = context.group.scripts;
    const places = placeRowsOf(context.group).map((row) => `'${row}'`);
    const files = [
      ...Object.entries(scripts).map(([name, script]) => textLine(context, "scripts", name, script)),
      ...context.group.files.map((file) => fileLine(context, file)),
      `PLACES=(${places.join(" ")})`,
    ];
    const comment =
      "The scripts and the agent. Its comments and indentation are left out, which saves room and lets one change without " +
      "replacing a server.";
    const lines = [...files, withoutLayout(context, agentOf(context.group))];
    return context.main.in("user-data.tf").local("bundle", lines, comment);
  });
}

export function withoutLayout({ host }: Context, { file, source }: Program): Expression {
  return call("replace", host.file(file, source), `/${LAYOUT}/`, "");
}

/** For between single quotes, in a form that both bash and systemd read. */
export function insideQuotes(value: Text): Expression {
  return call("replace", value, "'", `'"'"'`);
}

/** A module holds only text, so other bytes stand in it as base64. */
function fileLine(context: Context, { name, content }: ServerFile): Text {
  const plain = textOf(content);
  if (plain !== undefined) return textLine(context, "files", name, plain);
  return text`BASE64_FILES[${name}]=${context.host.file(`files/${name}.base64`, content.toString("base64"))}`;
}

function textLine({ host }: Context, folder: string, name: string, script: string): Text {
  const path = `${folder}/${name}`;
  return travelsAsText(script)
    ? text`FILES[${name}]='${insideQuotes(host.file(path, script))}'`
    : text`BASE64_FILES[${name}]=${host.fileBase64(path, script)}`;
}

/**
 * A change makes a new version of each document, and Terraform deletes none. So an older generation can still launch
 * after a roll has halted, has been rolled back, or has been applied with `-target`.
 */
export function storeBundle(context: Context, role: Value): StoredBundle {
  const build = context.main.in("loader.tf");
  const count = documentCountOf(context.group);
  const whole = call("join", "\n", bundleOf(context));
  const sha256 = build.local("bundle_sha256", call("sha256", whole)) as Text;
  const encoded = build.local("bundle_base64", call("base64gzip", whole));
  const total = call("length", encoded);
  const length = build.local(
    "bundle_slice",
    count > 1 ? hcl`ceil(${total} / ${count})` : total,
    "The length of each part.",
  );

  const fits = {
    condition: hcl`${length} <= ${MAX_PART_LENGTH}`,
    errorMessage:
      "The scripts and files have outgrown their SSM documents. Put their full text in the spec, and generate again.",
  };
  const change = build.add(
    TerraformData,
    "bundle",
    { triggersReplace: sha256 },
    {
      comment: "Its id sets each version of a document apart. SSM refuses the content of an earlier one.",
      lifecycle: { precondition: [fits] },
    },
  );

  // A group's name has no dots, so the pattern in the policy matches no other deployment's documents.
  const nameOf = (number: number | "*"): Text => text`berth.${context.name}.${context.shortId}.${number}`;
  const Resource = [text`arn:${context.partition}:ssm:*:*:document/${nameOf("*")}`];
  const policy = build.add(IamRolePolicy, "bundle", {
    name: text`${policyNameOf(context)}.bundle`,
    role,
    policy: policyOf([{ Sid: "FetchBundle", Effect: "Allow", Action: ["ssm:GetDocument"], Resource }]),
  });

  const documents = Array.from({ length: count }, (_, index) => {
    const part = call("substr", encoded, index > 0 ? hcl`${index} * ${length}` : 0, length);
    const content = {
      schemaVersion: "2.2",
      description: text`A part of what loader.sh fetches, as of ${change.id}. Running it does nothing.`,
      mainSteps: [{ action: "aws:runShellScript", name: "part", inputs: { runCommand: [text`# ${sha256} ${part}`] } }],
    };
    const comment = "A change adds a version, so that older generations can still fetch their own.";
    return build.add(
      SsmDocument,
      `bundle_${index + 1}`,
      {
        name: nameOf(index + 1),
        documentType: "Command",
        content: call("jsonencode", content),
        tags: context.plainTags,
      },
      { comment: index === 0 ? comment : undefined, dependsOn: [policy] },
    );
  });
  return { sha256, documentNames: documents.map((document) => document.get("name")) };
}
