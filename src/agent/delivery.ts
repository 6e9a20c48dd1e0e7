import { gzipSync } from "fflate";
import { once } from "../collections";
import { DIGESTS, keyOfScript } from "../protocol";
import { changesInPlace, fixedFilesOf, type Group, mentions, namesOf, type Problem } from "../spec";
import { type Program, PROGRAMS } from "./programs";
import { liveRowOf, placeRowsOf, textOf, travelsAsText } from "./scripts";

// How the agent and the scripts reach a server: in user data, or as a bundle in SSM documents that a loader fetches.

export const MAX_USER_DATA_BYTES = 16 * 1024;
/** Of all scripts together, after gzip. */
const MAX_SCRIPT_BYTES = 256 * 1024;
/** A document holds 64 KB, of which the JSON around a part takes a little. */
export const MAX_PART_LENGTH = 64_000;

// Ids, ARNs and the lines around them, which only Terraform knows, less what its gzip does better than ours.
// It checks the exact size again in its plan.
const SETTINGS_BYTES = 80;
const LOADER_SETTINGS_BYTES = 370;
const BYTES_PER_PART = 40;
const BYTES_PER_DIGEST = 6;
const BYTES_PER_PEER_ADDRESS = 8;
/** Terraform compresses 2% better than the estimate. Together that leaves 400 bytes for what a caller adds to the environment. */
const MARGIN_BYTES = 100;
/** Leaves room for the values of tokens, and for edits to a vendored module. */
const PLANNED_PART_LENGTH = 56_000;

/** The key that only the full agent can serve, if there is one. */
function keyForFullAgent({ spec, lifecycle, secrets, liveFiles }: Group): string | undefined {
  if (lifecycle !== "instance") return "mode: autoscaling";
  if (secrets.length > 0) return "secrets";
  if (liveFiles.length > 0) return "onChange";
  if (spec.stepDown) return "stepDown";
  return spec.alarm && "alarm";
}

export const usesLoader = once(
  (group: Group): boolean =>
    !!keyForFullAgent(group) || (group.spec.loader ?? inlineSize(group) + MARGIN_BYTES > MAX_USER_DATA_BYTES),
);

export const agentOf = (group: Group): Program => (usesLoader(group) ? PROGRAMS.full : PROGRAMS.offline);

const documentsFor = (texts: readonly string[]): number =>
  Math.ceil((compressedSize(texts) * 4) / 3 / PLANNED_PART_LENGTH);

export const documentCountOf = (group: Group): number => documentsFor(bundleOf(group, PROGRAMS.full));

export const liveDocumentCountOf = ({ liveFiles }: Group): number =>
  documentsFor(liveFiles.map((file) => `${liveRowOf(file)} ${file.content.toString("base64")}`));

/** Whether user data has every server's address. In autoscaling mode the agent asks AWS instead. */
export const listsPeers = once(
  (group: Group): boolean => group.lifecycle === "instance" && (group.spec.peers ?? mentions(group, "BERTH_PEERS")),
);

/** The services that a server calls, by the names of their VPC endpoints. */
export function servicesOf(group: Group): string[] {
  const { spec, targets, secrets } = group;
  const takesOver = group.lifecycle !== "instance";
  return [
    ...(usesLoader(group) ? ["ssm"] : []),
    ...(secrets.some(({ service }) => service === "secretsmanager") ? ["secretsmanager"] : []),
    ...(takesOver || changesInPlace(group) ? ["ec2"] : []),
    ...(takesOver ? ["autoscaling"] : []),
    ...(group.liveFiles.length > 0 ? ["s3"] : []),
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
  const [key, least] = [
    keyForFullAgent(group),
    userDataSize(group, [PROGRAMS.loader.sent]) + LOADER_SETTINGS_BYTES + digestsSize(group),
  ];
  if (least > MAX_USER_DATA_BYTES) {
    const fix = "This is always a part of it. Shorten it, or move the bulk into the prepare script.";
    yield { path: [longestOf(alwaysInUserData(group))], message: `${tooLarge(least)} ${fix}` };
  } else if (key && group.spec.loader === false) {
    const fault = `With ${key} a server calls AWS, and the agent that can do so always comes by the loader.`;
    yield { path: ["loader"], message: `${fault} Let eth0 reach the SSM API, and remove this key.` };
  } else if (group.spec.loader === false && inlineSize(group) > MAX_USER_DATA_BYTES) {
    const fix = "Remove this key, or shorten the scripts and files.";
    yield { path: ["loader"], message: `${tooLarge(inlineSize(group))} ${fix}` };
  }
}

function shellScriptsOf({ scripts }: Group): Record<string, string> {
  return Object.fromEntries(Object.entries(scripts).filter(([name]) => name !== "cloud-config"));
}

/** cloud-init reads the one, and the other may name the endpoint that the loader calls. */
function alwaysInUserData({ spec, scripts, running }: Group): Record<"cloud-config" | "environment", string> {
  const environments = running.map((server) => JSON.stringify({ ...spec.environment, ...server.environment }));
  const [environment = ""] = environments.sort((left, right) => right.length - left.length);
  return { "cloud-config": scripts["cloud-config"] ?? "", environment };
}

function digestsSize(group: Group): number {
  const names = [...Object.keys(shellScriptsOf(group)), ...namesOf(fixedFilesOf(group))].slice(0, DIGESTS.most);
  return compressedSize(names) + BYTES_PER_DIGEST * names.length;
}

const inlineSize = (group: Group): number => userDataSize(group, bundleOf(group, PROGRAMS.offline));

function bundleOf(group: Group, agent: Program): string[] {
  const scripts = Object.values(shellScriptsOf(group)).map(asSent);
  const files = fixedFilesOf(group).flatMap(({ name, content }) => {
    const text = textOf(content);
    return [name, text !== undefined && travelsAsText(text) ? text : content.toString("base64")];
  });
  return [...scripts, ...files, ...placeRowsOf(group), agent.sent];
}

function userDataSize(group: Group, program: readonly string[]): number {
  const parts = group.interfaces.length + group.volumes.length + group.targets.length;
  const peers = listsPeers(group) ? namesOf(group.running) : [];
  const secrets = group.secrets.map(({ name, id }) => `${name} ${id}`);
  const { "cloud-config": cloudConfig, environment } = alwaysInUserData(group);
  const texts = [asSent(cloudConfig), base64(environment), ...peers, ...secrets, ...program];
  return compressedSize(texts) + SETTINGS_BYTES + BYTES_PER_PART * parts + BYTES_PER_PEER_ADDRESS * peers.length;
}

function longestOf(texts: Record<string, string>): string {
  const [[name] = [""]] = Object.entries(texts).sort(([, left], [, right]) => right.length - left.length);
  return keyOfScript(name);
}

/** Not by Node's zlib, whose output differs between builds: the same spec must give the same module on every machine. */
const compressedSize = (texts: readonly string[]): number => gzipSync(Buffer.from(texts.join("\n"))).length;
const base64 = (text: string): string => Buffer.from(text).toString("base64");
const asSent = (text: string): string => (travelsAsText(text) ? text : base64(text));
