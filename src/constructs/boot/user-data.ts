import {
  listsPeers,
  MAX_USER_DATA_BYTES,
  MIME_BOUNDARY,
  PROGRAMS,
  secretsPhaseOf,
  settingsOf,
  travelsAsText,
  usesLoader,
} from "../../agent";
import {
  call,
  concat,
  type Expression,
  hcl,
  isValueMap,
  joinText,
  lookup,
  merge,
  type Text,
  text,
  type Value,
} from "../../hcl";
import { DIGESTS } from "../../protocol";
import { labelOf, type Server, targetsOf } from "../../spec";
import type { Condition } from "../core/builder";
import type { Context } from "../core/context";
import { lift } from "../core/json-syntax";
import type { Permissions } from "../iam/role";
import { secretIdOf } from "../iam/secrets";
import { type Identity, interfaceOf } from "../identity/identity";
import { targetGroupOf } from "../identity/targets";
import type { PinnedVolume } from "../identity/volumes";
import { bundleOf, insideQuotes, storeBundle, withoutLayout } from "./bundle";

export interface UserData {
  /** As EC2 takes it: compressed, in base64. */
  readonly encoded: Expression;
  /** Changes when the server has to boot afresh. */
  readonly fingerprint: Value;
  /** The part of it that all servers share. */
  readonly shared: Value;
  readonly fits: Condition;
  /** The same of all but the ids, so that a plan can judge it while an interface or a volume is still to be made. */
  readonly couldFit: Condition;
}

const MAX_ENCODED_LENGTH = Math.floor(MAX_USER_DATA_BYTES / 3) * 4;

/** User data is a few lines of settings, and then the bundle or its loader. The user's text is only ever data in it. */
export function addUserData(
  context: Context,
  identity: Identity,
  all: readonly Identity[],
  permissions: Permissions,
): UserData {
  const { server } = identity;
  const build = context.of(server);
  const label = labelOf(server.name);
  const { head, tail } = context.once("user data", () => addSharedParts(context, permissions));

  const exports = build.local(
    `${label}_exports`,
    hcl`join("", [
  for name, value in ${environmentOf(context, server)} :
  format("%s='%s'\\n", name, ${insideQuotes(hcl`value`)})
])`,
  );
  const environmentLine = text`BASE64_FILES[environment]=${call("base64encode", exports)}`;
  const encode = (name: string, whole: Value): Pick<UserData, "encoded" | "fits"> => {
    const encoded = call("base64gzip", whole);
    // Through a local, since Terraform prints every value that a failed condition names.
    return { encoded, fits: fitsEc2(context, build.local(`${label}_${name}_length`, call("length", encoded))) };
  };
  const couldFit = encode("least", call("join", "\n", concat(head, [environmentLine], tail))).fits;
  const settings = [
    `SERVER='${server.name}'`,
    array("VOLUMES", volumeEntries(identity)),
    array("TARGETS", targetEntries(context, identity)),
    environmentLine,
  ];
  // Only calls to AWS need these.
  if (usesLoader(context.group)) {
    settings.push(text`DEPLOYMENT='${context.deploymentId}'`, `SECRETS_PHASE=${secretsPhaseOf(server.name)}`);
  }
  const interfaces = array("INTERFACES", interfaceEntries(identity));
  const userData = (...lines: Value[]): Value =>
    build.local(`${label}_user_data`, call("join", "\n", concat(head, ...lines, tail)));
  const finish = (whole: Value, fingerprint = whole): UserData => ({
    ...encode("encoded", whole),
    fingerprint,
    shared: [head, tail],
    couldFit,
  });

  if (context.group.lifecycle !== "instance") {
    return finish(userData(build.local(`${label}_settings`, [...settings, interfaces])));
  }
  // A running instance learns of new interfaces and timeouts from metadata, so they are no reason to replace it. Nor are
  // new peers.
  const { healthTimeoutSeconds, stopTimeoutSeconds } = context.group.spec.rollout;
  const timeouts = `HEALTH_TIMEOUT=${healthTimeoutSeconds} STOP_TIMEOUT=${stopTimeoutSeconds}`;
  const lasting = build.local(`${label}_settings`, settings);
  return finish(userData(lasting, [interfaces, timeouts, ...peers(context, all)]), [head, lasting, tail]);
}

/** The group's values come first and the server's on top. At each level a module's caller overrides the spec. */
export function environmentOf(context: Context, server: Server): Value {
  const given = context.input("environment");
  const [ofGroup, ofServer] = [lift(context.group.spec.environment), lift(server.environment ?? {})];
  if (isValueMap(given)) return merge(ofGroup, ofServer);

  const shared = context.once("environment", () =>
    Object.keys(ofGroup ?? {}).length > 0
      ? context.main.in("user-data.tf").local("environment", merge(ofGroup, given))
      : given,
  );
  const all = merge(shared, ofServer, lookup(context.input("server_environment"), [server.name], {}));
  const label = labelOf(server.name, "environment");
  return context.once(label, () =>
    context.of(server).local(label, hcl`{ for name, value in ${all} : name => value if value != null }`),
  );
}

function fitsEc2({ group }: Context, encodedLength: Value): Condition {
  const fix = usesLoader(group)
    ? "Shorten cloudConfig or the environment."
    : "Set loader: true in the spec, or shorten the environment.";
  const errorMessage = `User data is over EC2's limit of 16 KB. ${fix}`;
  return { condition: hcl`${encodedLength} <= ${MAX_ENCODED_LENGTH}`, errorMessage };
}

function addSharedParts(context: Context, { roleName }: Permissions): { head: Value; tail: Value } {
  const cloudConfig = context.group.scripts["cloud-config"];
  const lines = [
    ...(cloudConfig ? mimeHead(context, cloudConfig) : []),
    "#!/bin/bash",
    text`GROUP='${context.name}'`,
    ...Object.entries(settingsOf(context.group)).map(([name, value]) => `${name}=${value}`),
    array("SECRETS", secretEntries(context)),
    "PEERS=",
    "declare -A FILES=() BASE64_FILES=()",
  ];
  const comment = "What attach-eni.sh needs to know of the group. Each server adds its own lines.";
  const head = context.main.in("user-data.tf").local("group_lines", lines, comment);
  const program = usesLoader(context.group) ? addLoader(context, roleName) : bundleOf(context);
  return { head, tail: concat(program, cloudConfig ? [`--${MIME_BOUNDARY}--`, ""] : []) };
}

function addLoader(context: Context, role: Value): Value {
  const { sha256, documentNames } = storeBundle(context, role);
  const bundle = bundleOf(context);
  const digests = context.main.in("user-data.tf").local(
    "bundle_digests",
    hcl`[
  for index, line in reverse(${bundle}) : "\${regex("^[^=]*", line)}=\${substr(sha256(line), 0, 4)}"
  if index < 2 || index >= length(${bundle}) - ${DIGESTS.most}
]`,
    "By these, berth roll and berth status can name what has changed.",
  );
  const lines = [
    // The loader takes this line for the end of the agent's settings.
    text`BUNDLE_SHA256=${sha256}`,
    text`BUNDLE_DOCUMENTS=(${call("join", " ", documentNames)})`,
    text`${DIGESTS.prefix}${call("join", " ", digests)}`,
    withoutLayout(context, PROGRAMS.loader),
  ];
  return context.main.in("user-data.tf").local("loader", lines, "Stands in user data in place of the bundle.");
}

// cloud-init runs scripts in the order of their names, and the cloud-config's own commands are in one named runcmd.
function mimeHead({ host }: Context, cloudConfig: string): Text[] {
  const path = "scripts/cloud-config.yaml";
  const body = travelsAsText(cloudConfig)
    ? ["", host.file(path, cloudConfig)]
    : ["Content-Transfer-Encoding: base64", "", host.fileBase64(path, cloudConfig)];
  return [
    `Content-Type: multipart/mixed; boundary="${MIME_BOUNDARY}"`,
    "MIME-Version: 1.0",
    "",
    `--${MIME_BOUNDARY}`,
    'Content-Type: text/cloud-config; charset="utf-8"',
    ...body,
    `--${MIME_BOUNDARY}`,
    "Content-Type: text/x-shellscript",
    'Content-Disposition: attachment; filename="zz-berth"',
    "",
  ];
}

function interfaceEntries({ interfaces }: Identity): Text[] {
  return interfaces.map(
    ({ part, id }) => text`${part.name} ${id} ${part.deviceIndex} ${part.elasticIp ? "public" : "private"}`,
  );
}

function secretEntries(context: Context): Text[] {
  return context.group.secrets.map((secret) => text`${secret.name} ${secret.service} ${secretIdOf(context, secret)}`);
}

/** Terraform registers those of an `instance` group. */
function targetEntries(context: Context, identity: Identity): Text[] {
  if (context.group.lifecycle === "instance") return [];
  return targetsOf(context.group, identity.server).map((target) => {
    const eni = target.type === "ip" ? interfaceOf(identity, target.interface).id : "-";
    return text`${targetGroupOf(context, target)} ${target.port} ${eni}`;
  });
}

/** Shorter paths first, so that a volume is mounted before any that is mounted inside it. */
function volumeEntries({ volumes }: Identity): Text[] {
  const depthOf = ({ part }: PinnedVolume): number => part.mountPoint?.split("/").length ?? 0;
  return volumes
    .toSorted((left, right) => depthOf(left) - depthOf(right))
    .map(({ part, id }) =>
      joinText(
        [part.name, id, part.deviceName, part.filesystem, part.mountPoint ?? "-", part.owner, part.mountOptions],
        " ",
      ),
    );
}

/** It makes every instance depend on every server's first interface, so it is there only if it is wanted. */
function peers(context: Context, all: readonly Identity[]): Value[] {
  if (!listsPeers(context.group)) return [];
  return context.once("peers", () => {
    const addresses = all.flatMap(({ server, interfaces: [first] }) =>
      first && !server.retired ? [text`${server.name}=${first.privateIp}`] : [],
    );
    const build = context.main.in("user-data.tf");
    const list = build.local("peers", addresses, "An instance keeps the list that it was launched with.");
    return [text`PEERS='${call("join", " ", list)}'`];
  });
}

function array(name: string, entries: readonly Text[]): Text {
  const quoted = entries.map((entry) => text`'${entry}'`);
  return text`${name}=(${joinText(quoted, " ")})`;
}
