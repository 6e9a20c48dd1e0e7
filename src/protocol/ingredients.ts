// What a server is launched with, by the names that the spec has for it, so that a change can be told by its name.

/** In user data that has the loader, a line that starts with this lists `NAME=hash` for each line of the bundle. */
export const DIGESTS = { prefix: "# bundle: ", most: 50 } as const;

/** What is between quotes may run over several lines. */
const ASSIGNMENT = /^[\w[\].-]+=(?:'[^']*'|"'"|[^\n'"]+)*/gm;

/** By the variable that user data sets. */
const KEYS: Readonly<Record<string, string>> = {
  MODE: "mode",
  GROUP: "name",
  EGRESS_INTERFACE: "egressInterface",
  LAUNCH_TIMEOUT: "rollout.launchTimeoutSeconds",
  MIN_HEALTHY_SECONDS: "rollout.minHealthySeconds",
  DRAIN_SECONDS: "drainSeconds",
  KEEP_SECONDS: "rollout.keepFailedSeconds",
  STANDBY: "standby",
  HARD_FENCE: "hardFence",
  LIVE_FILES: "onChange",
  ALARM: "alarm",
  SECRETS: "secrets",
  VOLUMES: "volumes",
  TARGETS: "targets",
  INTERFACES: "interfaces",
  PLACES: "a path, owner or mode of files or secrets",
  VERSION: "the boot agent",
};

/** By the argument of a launch template or an instance, in lower case and without underscores. */
const ARGUMENTS: Readonly<Record<string, string>> = {
  imageid: "the image",
  ami: "the image",
  instancetype: "instanceType",
  keyname: "keyName",
  blockdevicemappings: "rootVolume",
  rootblockdevice: "rootVolume",
  metadataoptions: "metadataTokens or metadataHopLimit",
  monitoring: "detailedMonitoring",
  placement: "placementGroup or tenancy",
  placementgroup: "placementGroup",
  tenancy: "tenancy",
  instancemarketoptions: "spot",
  iaminstanceprofile: "instanceProfile",
  networkinterfaces: "eth0",
  vpczoneidentifier: "the subnet",
  mixedinstancespolicy: "fallbackInstanceTypes",
};

/** As the spec spells a script's name. */
export const keyOfScript = (name: string): string => name.replace(/-(\w)/, (_, letter: string) => letter.toUpperCase());

export const keyOfSetting = (variable: string): string | undefined => KEYS[variable];

export const keyOfArgument = (name: string): string | undefined => ARGUMENTS[name.replaceAll("_", "").toLowerCase()];

/** The keys and files in which two texts of user data differ. */
export function differencesIn(before: string, after: string): string[] {
  const [old, wanted] = [ingredientsIn(before), ingredientsIn(after)];
  return [...new Set([...old.keys(), ...wanted.keys()])].filter((name) => old.get(name) !== wanted.get(name));
}

function ingredientsIn(userData: string): Map<string, string> {
  const [cloudConfig = "", script = ""] = userData.split(/^#!\/bin\/bash\n(?=GROUP=)/m);
  const [head = "", agent = ""] = script.split(/^(?=BUNDLE_SHA256=|VERSION=\d+$)/m);
  const digests = new RegExp(`^${DIGESTS.prefix}(.*)`, "m").exec(script)?.[1]?.split(" ");
  const assignments = [...(head.match(ASSIGNMENT) ?? []), ...(digests ?? [agent])];

  const ingredients = new Map([["cloudConfig", cloudConfig]]);
  for (const assignment of assignments) {
    const [, variable = "", entry] = /^(\w+)(?:\[(.+?)\])?=/.exec(assignment) ?? [];
    // A file goes by the end of its path and a hash.
    const [, file] = /^(.+)-[0-9a-f]{8}$/.exec(entry ?? "") ?? [];
    const name = file ? `file ${file}` : entry ? keyOfScript(entry) : KEYS[variable];
    if (name) ingredients.set(name, (ingredients.get(name) ?? "") + assignment);
  }
  return ingredients;
}
