/** Stands in for the agent's Python client. It takes the same requests and paths, and needs no HTTP and no XML. */
import { API_VERSIONS, AwsError, decodeForm, list } from "../aws/wire";
import type { Machine } from "../hypervisor";
import type { Params } from "../world";

/** As the real client waits for a connection. */
const CONNECT_MS = 3000;

type Node = Params | string | number | boolean | undefined;

const isTree = (node: Node): node is Params => typeof node === "object" && node !== null && !(node instanceof Date);

function select(nodes: Node[], path: string): Node[] {
  for (const step of path.split("/")) {
    const isList = step === "item" || step === "member";
    nodes = nodes.filter(isTree).flatMap((node) => (isList ? node : [node[step]]));
  }
  return nodes.filter((node) => node !== undefined);
}

function descendantsOf(node: Node, found: Params[] = []): Params[] {
  if (!isTree(node)) return found;
  found.push(node);
  for (const child of Object.values(node)) descendantsOf(child, found);
  return found;
}

const textOf = (nodes: Node[]): string =>
  nodes.map((node) => (node instanceof Date ? node.toISOString() : String(node))).join(" ");

function textIn(node: Params, path: string): string {
  if (!path.startsWith("@")) return textOf(select([node], path));
  const tag = [...list(node.tagSet), ...list(node.Tags)].find(({ key, Key }) => (key ?? Key) === path.slice(1));
  return tag?.value ?? tag?.Value ?? "";
}

const quote = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

function pairsOf(words: string[]): [string, string][] {
  return words.map((word) => [word.slice(0, word.indexOf("=")), word.slice(word.indexOf("=") + 1)]);
}

function paramsOf(service: string, words: string[]): Params {
  if (service in API_VERSIONS) return decodeForm(String(new URLSearchParams(pairsOf(words))));
  const read = ([key, value]: string[]) =>
    key!.endsWith(":") ? [key!.slice(0, -1), JSON.parse(value!)] : [key, value];
  return Object.fromEntries(pairsOf(words).map(read));
}

export class Client {
  /** Of the last reply. */
  private pages: Params[] = [];

  constructor(
    private readonly machine: Machine,
    private readonly sleep: (ms: number) => Promise<void>,
    /** How long a request or a reply is on its way. */
    private readonly latency: () => number,
  ) {}

  /** Resolves to the outcome and the text. */
  async call([attempt, , , , service, action, ...words]: string[]): Promise<string> {
    if (attempt === "1") this.pages = [];
    const tokenOf = (page?: Params) => page?.nextToken ?? page?.NextToken;
    try {
      while (this.pages.length === 0 || tokenOf(this.pages.at(-1))) {
        const NextToken = tokenOf(this.pages.at(-1));
        await this.sleep(this.latency());
        const params = { ...paramsOf(service!, words), ...(NextToken && { NextToken }) };
        this.pages.push(await this.machine.request(service!, action!, params));
      }
      return `ok ${this.pages.length}`;
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      if (error.code === "NetworkError") return await this.sleep(CONNECT_MS).then(() => `lost ${service}: timed out`);
      const message = /<Message>(.*?)<|"message": ?"(.*?)"/i.exec(error.detail)?.slice(1).join("") ?? error.detail;
      const isTransient = error.status >= 500 || /Throttl|Expired/.test(error.code);
      return `${isTransient ? "transient" : "refused"} ${error.code}: ${message}`;
    } finally {
      await this.sleep(this.latency());
    }
  }

  text(path: string): string {
    return textOf(select(descendantsOf(this.pages[0]), path));
  }

  secret(): string {
    const { Parameter, SecretString, SecretBinary } = this.pages[0]!;
    return SecretBinary ?? Buffer.from(Parameter?.Value ?? SecretString).toString("base64");
  }

  /** What the agent's `load` would add to FLEET, as the elements of an array of bash. */
  load([name, path, idPath, ...fields]: string[]): string {
    const elements = select(descendantsOf(this.pages), path!).filter(isTree);
    const ids = elements.map((element) => textIn(element, idPath!));
    const rows = elements.flatMap((element, index) =>
      pairsOf(fields).map(([field, at]) => `[${quote(`${ids[index]}.${field}`)}]=${quote(textIn(element, at))}`),
    );
    return [`[${name}]=${quote(ids.map((id) => ` ${id}`).join(""))}`, ...rows].join(" ");
  }
}
