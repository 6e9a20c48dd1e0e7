import { isToken } from "../../tokens";
import { MAX_FILES_MIB } from "../files";
import { changesInPlace, type Group } from "../group";
import type { Path, Problem } from "../problems";
import { clashes } from "./rule";

/** Each is named twice in the role's policies, which hold 10,240 characters in all, and twice more during a change. */
const MAX_SECRETS = 12;
const AGENTS_PATHS = ["/var/lib/berth", "/run/berth", "/etc/berth/environment", "/usr/local/sbin/attach-eni"];
const SECRET_ARN = /^arn:[a-z-]+:secretsmanager:[a-z0-9-]+:\d{12}:secret:.+-[A-Za-z0-9]{6}$/;
const PARAMETER_ARN = /^arn:[a-z-]+:ssm:[a-z0-9-]+:\d{12}:parameter\/[^:]+$/;

const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

export function* fileRules(group: Group): Iterable<Problem> {
  const { spec, files } = group;
  const total = files.reduce((sum, { content }) => sum + content.length, 0);
  if (total > MAX_FILES_MIB * 2 ** 20) {
    const fix = "Put the largest in the image, or have prepare download it.";
    yield {
      path: ["files"],
      message: `These are ${total} bytes together, and the limit is ${MAX_FILES_MIB} MiB. ${fix}`,
    };
  }
  if (spec.reload && !changesInPlace(group)) {
    const message = "This runs only after a secret or a file with onChange: reload has changed. Add one, or remove it.";
    yield { path: ["reload"], message };
  }
  for (const [action, script] of [
    ["reload", "reload"],
    ["restart", "stop"],
  ] as const) {
    const file = files.find(({ onChange }) => onChange === action);
    const message = `This needs the script ${script}. Add it, as "true" if the service takes the change without.`;
    if (file && !spec[script]) yield { path: ["files", file.path, "onChange"], message };
  }
  yield* paths(group);
  yield* secrets(group);
}

function* paths({ spec, volumes }: Group): Iterable<Problem> {
  const claims = (["files", "secrets"] as const).flatMap((key) =>
    Object.keys(spec[key] ?? {}).map((value) => ({ value, path: [key, value] })),
  );
  yield* clashes(claims, () => "This path is among the files too. Keep one of them.");
  const folders = [...claims.map(({ value }) => value), ...volumes.flatMap(({ mountPoint }) => mountPoint ?? [])];
  for (const { value, path } of claims) {
    const inner = folders.find((other) => other !== value && isWithin(other, value));
    const own = AGENTS_PATHS.find((other) => isWithin(value, other) || isWithin(other, value));
    if (isToken(value)) yield { path, message: "A path cannot be a token. Write it out." };
    else if (own) yield { path, message: `This collides with ${own}, which is the boot agent's. Use another path.` };
    else if (inner ?? volumes.some(({ mountPoint }) => mountPoint === value)) {
      yield { path, message: `This has to be a folder, for ${inner ?? "a volume"}. Name a file in it.` };
    }
  }
}

function* secrets({ spec }: Group): Iterable<Problem> {
  const entries = Object.entries(spec.secrets ?? {});
  if (entries.length > MAX_SECRETS) {
    const message = `The role's policy has room for ${MAX_SECRETS} secrets. Put several values in one, as JSON.`;
    yield { path: ["secrets"], message };
  }
  for (const [file, { secretsManager, ssmParameter }] of entries) {
    const path = ["secrets", file];
    if (!secretsManager === !ssmParameter) {
      yield { path, message: "A secret has one source. Give secretsManager or ssmParameter." };
    }
    yield* fullArn(secretsManager, SECRET_ARN, [...path, "secretsManager"]);
    yield* fullArn(ssmParameter, PARAMETER_ARN, [...path, "ssmParameter"]);
  }
}

function* fullArn(id: string | undefined, pattern: RegExp, path: Path): Iterable<Problem> {
  if (id?.includes(":") && !isToken(id) && !pattern.test(id)) {
    yield { path, message: "This is neither a name nor a full ARN of that service. Use one, without a version." };
  }
}
