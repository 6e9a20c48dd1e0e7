import { IamRolePolicy } from "@cdktf/provider-aws/lib/iam-role-policy";
import { agentOf, LAYOUT, documentCountOf, placeRowsOf, type Program, textOf, travelsAsText } from "../../agent";
import { call, type Expression, type Text, text, type Value } from "../../hcl";
import { fixedFilesOf, type ServerFile } from "../../spec";
import type { Context } from "../core/context";
import { TerraformData } from "../core/helper-resources";
import { policyNameOf, policyOf } from "../iam/role";
import { cutIntoParts, documentNameOf } from "./documents";
import { parameterNameOf } from "./live-files";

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
      ...fixedFilesOf(context.group).map((file) => fileLine(context, file)),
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
  const whole = call("join", "\n", bundleOf(context));
  const sha256 = build.local("bundle_sha256", call("sha256", whole)) as Text;
  const parts = cutIntoParts(context, build, "bundle", whole, documentCountOf(context.group));
  const change = build.add(
    TerraformData,
    "bundle",
    { triggersReplace: sha256 },
    {
      comment: "Its id sets each version of a document apart. SSM refuses the content of an earlier one.",
      lifecycle: { precondition: [parts.fit] },
    },
  );

  const Resource = [text`arn:${context.partition}:ssm:*:*:document/${documentNameOf(context, "*")}`];
  const parameters = [text`arn:${context.partition}:ssm:*:*:parameter${parameterNameOf(context, "*")}`];
  const findsFiles = { Sid: "FindFiles", Effect: "Allow", Action: ["ssm:GetParameter"], Resource: parameters };
  const policy = build.add(IamRolePolicy, "bundle", {
    name: text`${policyNameOf(context)}.bundle`,
    role,
    policy: policyOf([
      { Sid: "FetchBundle", Effect: "Allow", Action: ["ssm:GetDocument"], Resource },
      ...(context.group.liveFiles.length > 0 ? [findsFiles] : []),
    ]),
  });

  const documents = parts.store(
    {
      name: (number) => documentNameOf(context, number),
      description: text`A part of what loader.sh fetches, as of ${change.id}.`,
      label: sha256,
    },
    { comment: "A change adds a version, so that older generations can still fetch their own.", dependsOn: [policy] },
  );
  return { sha256, documentNames: documents.map((document) => document.get("name")) };
}
