import { TARGET_TAG_PREFIX } from "./tags";

/** A registration that the tags of an interface or an instance ask for. */
export interface Registration<Word = string, Port = number> {
  /** The target's name in the spec. */
  readonly name: string;
  readonly arn: Word;
  readonly port: Port;
  readonly type: "ip" | "instance";
  /** On an instance: the name of the interface whose address is registered. */
  readonly carrier?: string;
}

const SEPARATOR = " ";

/** The tag's key, and its value `<arn> <port> <type> [carrier]`. A module joins expressions, so the caller says how to join. */
export function targetTag<Word, Port, Joined>(
  { name, arn, port, type, carrier }: Registration<Word, Port>,
  join: (words: (Word | Port | string)[], separator: string) => Joined,
): [key: string, value: Joined] {
  return [TARGET_TAG_PREFIX + name, join([arn, port, type, ...(carrier ? [carrier] : [])], SEPARATOR)];
}

export function registrationsOf(tags: Readonly<Record<string, string | undefined>>): Registration[] {
  return Object.entries(tags)
    .filter(([key]) => key.startsWith(TARGET_TAG_PREFIX))
    .map(([key, value = ""]) => {
      const [arn = "", port, type, carrier] = value.split(SEPARATOR);
      const name = key.slice(TARGET_TAG_PREFIX.length);
      return { name, arn, port: Number(port), type: type === "instance" ? type : "ip", carrier };
    });
}
