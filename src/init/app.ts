import { parse, parseDocument, type Scalar, type YAMLMap } from "yaml";
import { readPackageFile } from "../package";
import { namesOf, parseSpec } from "../spec";
import { renderTemplate } from "../template";

/** A value that the app reads from a Terraform variable. */
class Variable {
  constructor(readonly name: string) {}
}

interface PackageJson {
  readonly devDependencies: Record<string, string>;
}

/** A CDKTF app with the same group as a starter's spec. */
export function appFiles(specText: string): Map<string, string> {
  const written = parse(specText) as Record<string, unknown>;
  const { spec, servers, targets, routes } = parseSpec({ value: written, folder: ".", locate: () => "" });
  const variables = (names: readonly string[], suffix: string): object =>
    Object.fromEntries(names.map((name) => [name, new Variable(`${name}_${suffix}`)]));
  const routeTableIds = variables(namesOf(servers), "route_table_id");

  const props = {
    ...written,
    ...(!spec.network && { amiId: new Variable("ami_id"), subnetIds: variables(namesOf(servers), "subnet_id") }),
    ...(targets.length > 0 && { targetGroupArns: variables(namesOf(targets), "target_group_arn") }),
    ...(routes.length > 0 && {
      routes: Object.fromEntries(routes.map(({ name, destination }) => [name, { destination, routeTableIds }])),
    }),
  };
  const comments = commentsOf(specText);
  // The first is the summary, and that of the routes speaks of a module's variable.
  for (const key of ["name", "routes"]) comments.delete(key);
  const summary = specText.split("\n")[1]?.replace("#", "//");
  const source = sourceOf(props, "", comments);
  const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;
  return new Map([
    ["main.ts", renderTemplate("init/main.ts", { name: spec.name, summary, variables: !spec.network, props: source })],
    ["cdktf.json", json({ language: "typescript", app: "npx tsx main.ts", sendCrashReports: "false" })],
    ["package.json", json(packageOf(spec.name))],
    [".gitignore", "node_modules/\ncdktf.out/\n*.tfstate\n*.tfstate.*\n*.key\n*.pem\n"],
  ]);
}

function packageOf(name: string): object {
  const { devDependencies } = JSON.parse(readPackageFile("package.json")) as PackageJson;
  const pick = (...names: string[]): object => Object.fromEntries(names.map((it) => [it, devDependencies[it]]));
  return {
    name: name.toLowerCase(),
    private: true,
    dependencies: pick("@cdktf/provider-aws", "cdktf", "constructs"),
    devDependencies: pick("cdktf-cli", "tsx"),
  };
}

/** The lines of the comment above each top-level key. They say what a starter needs, and how to open it. */
function commentsOf(specText: string): Map<string, string[]> {
  const { items } = parseDocument(specText).contents as YAMLMap<Scalar<string>>;
  return new Map(items.map(({ key }) => [key.value, key.commentBefore?.split("\n") ?? []]));
}

/** TypeScript for the values of a starter. */
function sourceOf(value: unknown, margin: string, comments = new Map<string, string[]>()): string {
  if (value instanceof Variable) return `variable("${value.name}")`;
  if (typeof value === "string" && value.includes("\n")) return `\`${value.replace(/[\\`]|\$\{/g, "\\$&")}\``;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);

  const inner = `${margin}  `;
  const isList = Array.isArray(value);
  const keyOf = (key: string): string => (/^\w+$/.test(key) ? key : JSON.stringify(key));
  const commentOn = (key: string): string => (comments.get(key) ?? []).map((line) => `//${line}\n${inner}`).join("");
  const items = Object.entries(value).map(
    ([key, item]) => commentOn(key) + (isList ? "" : `${keyOf(key)}: `) + sourceOf(item, inner),
  );
  const inline = items.join(", ");
  if (inline.length <= 90 && !inline.includes("\n")) return isList ? `[${inline}]` : `{ ${inline} }`;
  const lines = `\n${items.map((item) => `${inner}${item},\n`).join("")}${margin}`;
  return isList ? `[${lines}]` : `{${lines}}`;
}
