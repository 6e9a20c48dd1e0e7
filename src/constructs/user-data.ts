import { agentOf, MAX_USER_DATA_BYTES, MIME_BOUNDARY, PADDING, travelsAsText } from "../agent";
import { call, concat, type Expression, hcl, joinText, lookup, merge, type Text, text, type Value } from "../hcl";
import { labelOf } from "../spec";
import type { Condition } from "./builder";
import type { Context } from "./context";
import type { Identity } from "./identity";
import { targetGroupOf } from "./targets";
import type { PinnedVolume } from "./volumes";

export interface UserData {
  /** As EC2 takes it: compressed, in base64. */
  readonly encoded: Expression;
  /** Changes when the server has to boot afresh. */
  readonly fingerprint: Value;
  readonly fits: Condition;
}

const MAX_ENCODED_LENGTH = Math.floor(MAX_USER_DATA_BYTES / 3) * 4;
const ADD_FILE = `add_file() { FILES+=("$1 $(printf %s "$2" | base64 -w0)"); }`;

/** User data is a few lines of settings and then the agent. The user's text is only ever data in it. */
export function addUserData(context: Context, identity: Identity, all: readonly Identity[]): UserData {
  const { server } = identity;
  const build = context.of(server);
  const label = labelOf(server.name);
  const { head, tail } = context.once("user data", () => addSharedParts(context));

  const environment = merge(
    context.input("environment"),
    lookup(context.input("server_environment"), [server.name], {}),
  );
  const exports = build.local(
    `${label}_exports`,
    hcl`join("", [
  for name, value in ${environment} :
  format("%s='%s'\\n", name, ${insideQuotes(hcl`value`)})
])`,
  );
  const settings = [
    `SERVER='${server.name}'`,
    array("VOLUMES", volumeEntries(identity)),
    text`FILES+=('environment ${call("base64encode", exports)}')`,
  ];
  const interfaces = array("INTERFACES", interfaceEntries(identity));
  const userData = (...lines: Value[]): Value =>
    build.local(`${label}_user_data`, call("join", "\n", concat(head, ...lines, tail)));
  const finish = (whole: Value, fingerprint = whole): UserData => ({ ...encode(whole), fingerprint });

  if (context.group.spec.mode === "autoscaling") {
    return finish(userData(build.local(`${label}_settings`, [...settings, interfaces])));
  }
  // A running instance learns of new interfaces from metadata, so they are no reason to replace it. Nor are new peers.
  const lasting = build.local(`${label}_settings`, settings);
  return finish(userData(lasting, [interfaces, ...peers(context, all)]), [head, lasting, tail]);
}

function encode(userData: Value): Omit<UserData, "fingerprint"> {
  const encoded = call("base64gzip", userData);
  const errorMessage = "User data is over EC2's limit of 16 KB. Shorten the scripts or the environment.";
  return { encoded, fits: { condition: hcl`length(${encoded}) <= ${MAX_ENCODED_LENGTH}`, errorMessage } };
}

function addSharedParts(context: Context): { head: Value; tail: Value } {
  const { spec, scripts, targets } = context.group;
  const { host } = context;
  const build = context.main.in("user-data.tf");
  const { "cloud-config": cloudConfig, ...shellScripts } = scripts;
  const registrations = spec.mode === "autoscaling" ? targets : [];

  const head = [
    ...(cloudConfig ? mimeHead(host.fileBase64("scripts/cloud-config.yaml", cloudConfig)) : []),
    "#!/bin/bash",
    text`GROUP='${context.name}'`,
    `EGRESS_INTERFACE='${spec.egressInterface ?? ""}'`,
    `LAUNCH_TIMEOUT=${spec.rollout.launchTimeoutSeconds}`,
    `HEALTH_TIMEOUT=${spec.rollout.healthTimeoutSeconds}`,
    `DRAIN_SECONDS=${registrations.length > 0 ? spec.drainSeconds : 0}`,
    `METRIC=${spec.alarm !== undefined}`,
    array(
      "TARGETS",
      registrations.map(
        (it) => text`${targetGroupOf(context, it)} ${it.port} ${it.type === "ip" ? it.interface : "-"}`,
      ),
    ),
    "FILES=()",
    ADD_FILE,
    ...Object.entries(shellScripts).map(([name, script]) => fileLine(context, name, script)),
  ];
  const agent = agentText(context);
  return {
    head: build.local(
      "boot_settings",
      head,
      "What attach-eni.sh needs to know of the group. Each server adds its own lines.",
    ),
    tail: build.local(
      "boot_agent",
      cloudConfig ? [agent, `--${MIME_BOUNDARY}--`, ""] : [agent],
      "Without comments and indentation, which saves room and lets a comment change without replacing a server.",
    ),
  };
}

function fileLine({ host }: Context, name: string, script: string): Text {
  const path = `scripts/${name}`;
  return travelsAsText(script)
    ? text`add_file ${name} '${insideQuotes(host.file(path, script))}'`
    : text`FILES+=('${name} ${host.fileBase64(path, script)}')`;
}

/** For between single quotes, in a form that both bash and systemd read. */
function insideQuotes(value: Text): Expression {
  return call("replace", value, "'", `'"'"'`);
}

function agentText({ group, host }: Context): Value {
  const { readable, compact } = agentOf(group);
  const file = host.file("attach-eni.sh", readable);
  return compact ? host.file("attach-eni.min.sh", compact) : call("replace", file, `/${PADDING}/`, "");
}

// cloud-init runs scripts in the order of their names, and the cloud-config's own commands are in one named runcmd.
function mimeHead(cloudConfig: Text): Text[] {
  return [
    `Content-Type: multipart/mixed; boundary="${MIME_BOUNDARY}"`,
    "MIME-Version: 1.0",
    "",
    `--${MIME_BOUNDARY}`,
    'Content-Type: text/cloud-config; charset="utf-8"',
    "Content-Transfer-Encoding: base64",
    "",
    cloudConfig,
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
  const { spec, scripts } = context.group;
  if (!(spec.peers ?? Object.values(scripts).some((script) => script.includes("BERTH_PEERS")))) return [];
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
