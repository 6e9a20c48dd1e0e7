/** A service whose behaviour follows from the words in its files and secrets, and the means to change those. */
import type { Patch } from "../forecast/changes";
import type { SimulatedGuest } from "../lab/simulated";
import type { Operator } from "./operator";
import type { Site } from "./site";

export const LIST = "/etc/app/allow.list";
export const KEY = "/opt/app/key";

export const list = (content: string, onChange = "reload"): Patch => ({
  files: { [LIST]: { content, onChange } },
  ...(onChange === "reload" && { reload: "reload" }),
});

/** What each guest's service has read, at each start and reload. */
const readings = new WeakMap<SimulatedGuest, string[]>();

/** `invalid` fails validate, `unloadable` fails a reload and a start, and `harmful` is loaded and then fails every client. */
export function readsItsFiles({ guests }: Pick<Site, "guests">): void {
  const { onLaunch } = guests;
  guests.onLaunch = (guest) => {
    onLaunch?.(guest);
    const { start } = guest.scripts;
    let isHarmed = false;
    const load = (how: string): boolean => {
      const text = [...guest.files].sort().map(([, content]) => content);
      readings.set(guest, [...(readings.get(guest) ?? []), `${how} ${text.join(" ")}`]);
      if (text.includes("unloadable")) return false;
      if (isHarmed !== text.includes("harmful")) guest.isSick = isHarmed = !isHarmed;
      return true;
    };
    guest.validate = (files) => [...files.values()].includes("invalid") && "line 1 makes no sense";
    guest.scripts.reload = () => (load("reload") ? 0 : 1);
    guest.scripts.start = () => (load("start") ? start() : 1);
  };
}

export const hasRead = (guest: SimulatedGuest, word: string): boolean => !!readings.get(guest)?.join().includes(word);

export function readingsOf(operator: Operator): Record<string, string[]> {
  const { servers } = operator.clients;
  return Object.fromEntries(servers.map((server) => [server, readings.get(operator.clients.holderOf(server)!) ?? []]));
}

let secrets = 0;

/** A new secret with the value `one`. */
export async function createSecret(
  { lab }: Site,
  service: "secretsManager" | "ssmParameter" = "secretsManager",
  path = KEY,
) {
  const Name = `secret${++secrets}`;
  const put = (value: string) =>
    service === "ssmParameter"
      ? lab.call("ssm", "PutParameter", { Name, Value: value, Type: "SecureString", Overwrite: true })
      : lab.call("secretsmanager", "PutSecretValue", { SecretId: Name, SecretString: value });
  await (service === "ssmParameter"
    ? put("one")
    : lab.call("secretsmanager", "CreateSecret", { Name, SecretString: "one" }));
  return { name: Name, put, patch: { secrets: { [path]: { [service]: Name } }, reload: "reload" } };
}
