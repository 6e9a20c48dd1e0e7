import { gzipSync } from "node:zlib";
import { once } from "../collections";
import { type Group, mentions, namesOf, type Problem } from "../spec";
import { agentWith, featuresOf, loaderFor, type Program } from "./agent";
import { placeRowsOf, textOf, travelsAsText } from "./scripts";

// How the agent and the scripts reach a server: in user data, or as a bundle in SSM documents that a loader fetches.

export const MAX_USER_DATA_BYTES = 16 * 1024;
/** Of all scripts together, after gzip. */
const MAX_SCRIPT_BYTES = 256 * 1024;
/** A document holds 64 KB, of which the JSON around a part takes a little. */
export const MAX_PART_LENGTH = 64_000;

// Ids, ARNs and the lines around them, which only Terraform knows, and what its gzip does worse than Node's.
// It checks the exact size again in its plan.
const SETTINGS_BYTES = 550;
const BYTES_PER_PART = 40;
const BYTES_PER_PEER_ADDRESS = 8;
/** For what a module's caller adds to the environment. */
const MARGIN_BYTES = 250;
/** Leaves room for the values of tokens, and for edits to a vendored module. */
const PLANNED_PART_LENGTH = 56_000;

export const usesLoader = once(
  (group: Group): boolean => group.spec.loader ?? !fitsInline(group, { signature: false }),
);

/**
 * Whether user data has room for the signature that an old curl needs. Few images do, so it is not worth making a group
 * depend on SSM, or refusing a long cloud-config or environment.
 */
export const signsForOldCurl = once((group: Group): boolean =>
  usesLoader(group) ? fits(group, [loaderFor(group.spec.mode).sent]) : fitsInline(group, { signature: true }),
);

export const agentOf = once((group: Group): Program =>
  agentWith({ ...featuresOf(group), signature: usesLoader(group) || signsForOldCurl(group) }),
);

export const loaderOf = once((group: Group): Program =>
  loaderFor(group.spec.mode, { signature: signsForOldCurl(group) }),
);

function fitsInline(group: Group, { signature }: { signature: boolean }): boolean {
  return fits(group, bundleOf(group, agentWith({ ...featuresOf(group), signature })));
}

function fits(group: Group, program: readonly string[]): boolean {
  return userDataSize(group, program) + MARGIN_BYTES <= MAX_USER_DATA_BYTES;
}

export function documentCountOf(group: Group): number {
  const base64Length = (compressedSize(bundleOf(group)) * 4) / 3;
  return Math.ceil(base64Length / PLANNED_PART_LENGTH);
}

/** Whether user data has every server's address. In autoscaling mode the agent asks AWS instead. */
export const listsPeers = once(
  (group: Group): boolean => group.spec.mode === "instance" && (group.spec.peers ?? mentions(group, "BERTH_PEERS")),
);

/** The services that a server calls, by the names of their VPC endpoints. */
export function servicesOf(group: Group): string[] {
  const { spec, targets, secrets } = group;
  const reads = (from: string): boolean => secrets.some(({ service }) => service === from);
  const takesOver = spec.mode === "autoscaling";
  return [
    ...(usesLoader(group) || reads("ssm") ? ["ssm"] : []),
    ...(reads("secretsmanager") ? ["secretsmanager"] : []),
    ...(takesOver ? ["ec2", "autoscaling"] : []),
    ...(takesOver && targets.length > 0 ? ["elasticloadbalancing"] : []),
    ...(spec.alarm ? ["monitoring"] : []),
  ];
}

export function* deliveryRules(group: Group): Iterable<Problem> {
  const scripts = shellScriptsOf(group);
  const scriptSize = compressedSize(Object.values(scripts));
  if (scriptSize > MAX_SCRIPT_BYTES) {
    const fault = `The scripts are ${scriptSize} bytes together after gzip, and the limit is 256 KB (${MAX_SCRIPT_BYTES}).`;
    yield { path: [longestOf(scripts)], message: `${fault} Shorten this, or move it into the image or a download.` };
    return;
  }

  const tooLarge = (size: number): string =>
    `User data would be about ${size} bytes compressed, and EC2 allows 16 KB (${MAX_USER_DATA_BYTES}).`;
  const least = userDataSize(group, [loaderOf(group).sent]);
  const size = usesLoader(group) ? least : userDataSize(group, bundleOf(group));
  if (least > MAX_USER_DATA_BYTES) {
    const fix = "This is always a part of it. Shorten it, or move the bulk into the prepare script.";
    yield { path: [longestOf(alwaysInUserData(group))], message: `${tooLarge(least)} ${fix}` };
  } else if (size > MAX_USER_DATA_BYTES) {
    yield { path: ["loader"], message: `${tooLarge(size)} Remove this key, or shorten the scripts and files.` };
  }
}

function shellScriptsOf({ scripts }: Group): Record<string, string> {
  return Object.fromEntries(Object.entries(scripts).filter(([name]) => name !== "cloud-config"));
}

/** cloud-init reads the one, and the other may name the endpoint that the loader calls. */
function alwaysInUserData({ spec, scripts, running }: Group): Record<string, string> {
  const environments = running.map((server) => JSON.stringify({ ...spec.environment, ...server.environment }));
  const [environment = ""] = environments.sort((left, right) => right.length - left.length);
  return { "cloud-config": scripts["cloud-config"] ?? "", environment };
}

function bundleOf(group: Group, agent = agentOf(group)): string[] {
  const scripts = Object.values(shellScriptsOf(group)).map((text) => (travelsAsText(text) ? text : base64(text)));
  const files = group.files.flatMap(({ name, content }) => {
    const text = textOf(content);
    return [name, text !== undefined && travelsAsText(text) ? text : content.toString("base64")];
  });
  return [...scripts, ...files, ...placeRowsOf(group), agent.sent];
}

function userDataSize(group: Group, program: readonly string[]): number {
  const parts = group.interfaces.length + group.volumes.length + group.targets.length;
  const peers = listsPeers(group) ? namesOf(group.running) : [];
  const secrets = group.secrets.map(({ name, id }) => `${name} ${id}`);
  const texts = [...Object.values(alwaysInUserData(group)).map(base64), ...peers, ...secrets, ...program];
  return compressedSize(texts) + SETTINGS_BYTES + BYTES_PER_PART * parts + BYTES_PER_PEER_ADDRESS * peers.length;
}

/** As the spec spells its key. */
function longestOf(texts: Record<string, string>): string {
  const [[name] = [""]] = Object.entries(texts).sort(([, left], [, right]) => right.length - left.length);
  return name.replace(/-(\w)/, (_, letter: string) => letter.toUpperCase());
}

const compressedSize = (texts: readonly string[]): number => gzipSync(texts.join("\n")).length;
const base64 = (text: string): string => Buffer.from(text).toString("base64");
