import type { NetworkInterface } from "@aws-sdk/client-ec2";
import { tagsOf } from "../aws";
import { readNotices, TAG } from "../protocol";
import type { ServerStatus } from "./model";

/** What the agent has noted on the server's first interface. While that is being replaced, the one in use counts. */
export function describeRecords(
  enis: readonly NetworkInterface[],
  onConsole: readonly string[] = [],
): Pick<ServerStatus, "isChanging" | "notices" | "heldPorts" | "uncleanStop"> {
  const firsts = enis.filter(({ TagSet }) => tagsOf(TagSet)[TAG.peer]);
  const eni = firsts.find(({ Attachment }) => Attachment) ?? firsts[0];
  const tags = tagsOf(eni?.TagSet);
  const listening = tags[TAG.listening]?.split(" ") ?? onConsole;
  const [, instanceId, cause = ""] = /^(i-\w+) \d+ ([ -~]*)/.exec(tags[TAG.unclean] ?? "") ?? [];
  return {
    uncleanStop: instanceId ? { instanceId, interfaceId: eni?.NetworkInterfaceId ?? "", cause } : undefined,
    isChanging: !!tags[TAG.turn] && tags[TAG.turn] === eni?.Attachment?.InstanceId,
    notices: readNotices(tags),
    heldPorts: tags[TAG.ports]?.split(" ").filter((port) => listening.some((it) => isWithin(it, port))),
  };
}

/** Both are such as `tcp/80` or `tcp/8000-8010`. */
function isWithin(port: string, range: string): boolean {
  const [[protocol, number], [wanted, from, to = from]] = [port.split(/[/-]/), range.split(/[/-]/)];
  return protocol === wanted && Number(from) <= Number(number) && Number(number) <= Number(to);
}
