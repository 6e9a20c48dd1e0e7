/** The Query protocol that EC2, Auto Scaling, ELB and IAM speak: a form in, XML out. */
import { XMLParser } from "fast-xml-parser";
import type { Params } from "../world";

export const API_VERSIONS: Record<string, string> = {
  ec2: "2016-11-15",
  autoscaling: "2011-01-01",
  cloudformation: "2010-05-15",
  elasticloadbalancing: "2015-12-01",
  iam: "2010-05-08",
  monitoring: "2010-08-01",
  rds: "2014-10-31",
  sts: "2011-06-15",
};

export class AwsError extends Error {
  constructor(
    readonly code: string,
    readonly detail: string,
    readonly status = 400,
  ) {
    super(`${code}: ${detail}`);
  }
}

export function refuse(code: string, detail: string): never {
  throw new AwsError(code, detail);
}

/** A reply that is ready to send. */
export class Reply {
  private parsed?: Params;

  constructor(
    readonly status: number,
    readonly body: Buffer,
    readonly headers: Record<string, string> = { "content-type": "text/xml;charset=UTF-8" },
  ) {}

  /** One for a client in this process, which is spared the text. */
  static of(result: Params): Reply {
    return Object.assign(new Reply(200, Buffer.alloc(0)), { parsed: result });
  }

  get errorCode(): string | undefined {
    if (this.status < 400) return undefined;
    const match = /<Code>(.*?)<|"__type": ?"(.*?)"/.exec(this.body.toString());
    return match?.[1] ?? match?.[2] ?? `HTTP ${this.status}`;
  }

  /** The result as a tree of strings and arrays. Throws the error, if it is one. */
  tree(): Params {
    if (this.errorCode) throw new AwsError(this.errorCode, this.body.toString(), this.status);
    if (this.parsed) return this.parsed;
    const text = this.body.toString();
    return (this.parsed = text.startsWith("{") ? JSON.parse(text) : parseXml(text));
  }
}

export function decodeForm(form: string): Params {
  const tree: Params = {};
  for (const [key, value] of new URLSearchParams(form)) {
    const steps = key.split(".").filter((step) => step !== "member");
    const path = steps.map((step) => (/^\d+$/.test(step) ? Number(step) - 1 : step));
    let node = tree;
    for (const [i, step] of path.slice(0, -1).entries())
      node = node[step] ||= typeof path[i + 1] === "number" ? [] : {};
    node[path.at(-1)!] = value;
  }
  return tree;
}

export function encodeForm(service: string, action: string, params: Params): string {
  const form = new URLSearchParams({ Action: action, Version: API_VERSIONS[service] ?? "" });
  const add = (key: string, value: unknown): void => {
    if (value instanceof Date) form.append(key, value.toISOString());
    else if (Array.isArray(value))
      value.forEach((item, i) => add(`${key}${service === "ec2" ? "" : ".member"}.${i + 1}`, item));
    else if (typeof value === "object")
      for (const [name, item] of Object.entries(value ?? {})) add(`${key}.${name}`, item);
    else if (value !== undefined) form.append(key, String(value));
  };
  for (const [key, value] of Object.entries(params)) add(key, value);
  return form.toString();
}

/** An empty list arrives as "", in a form and in XML alike. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- part of a Params tree
export const list = <T = any>(value: T[] | "" | undefined): T[] => value || [];

const REQUEST_ID = "00000000-0000-4000-8000-000000000000";

export function renderResult(service: string, action: string, result: Params, indent = service !== "ec2"): Reply {
  const version = API_VERSIONS[service];
  const [namespace, content] =
    service === "ec2"
      ? [`http://ec2.amazonaws.com/doc/${version}/`, { requestId: REQUEST_ID, ...result }]
      : [
          `http://${service}.amazonaws.com/doc/${version}/`,
          { [`${action}Result`]: result, ResponseMetadata: { RequestId: REQUEST_ID } },
        ];
  const xml = element(`${action}Response`, content, service === "ec2" ? "item" : "member", indent ? "\n" : "");
  const prolog = service === "ec2" ? '<?xml version="1.0" encoding="UTF-8"?>\n' : "";
  return new Reply(200, Buffer.from(prolog + xml.trimStart().replace(">", ` xmlns="${namespace}">`)));
}

export function renderError(service: string, { code, detail, status }: AwsError): Reply {
  const error = { Code: code, Message: detail };
  const xml =
    service === "ec2"
      ? element("Response", { Errors: { Error: error }, RequestID: REQUEST_ID }, "", "")
      : element("ErrorResponse", { Error: { Type: "Sender", ...error }, RequestId: REQUEST_ID }, "", "\n");
  return new Reply(status, Buffer.from(xml.trimStart()));
}

const ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#xD;" };

export const escapeXml = (text: string): string => text.replace(/[&<>"\r]/g, (c) => ESCAPES[c]!);

/** A name that ends in `[]` repeats its element, with no wrapper around the list. */
function element(name: string, value: unknown, item: string, margin: string): string {
  if (value === undefined || value === null) return "";
  if (name.endsWith("[]"))
    return (value as unknown[]).map((one) => element(name.slice(0, -2), one, item, margin)).join("");
  if (value instanceof Date) return element(name, value.toISOString().replace(".000Z", "Z"), item, margin);
  if (typeof value !== "object") return `${margin}<${name}>${escapeXml(String(value))}</${name}>`;
  const children = Array.isArray(value) ? value.map((one) => [item, one] as const) : Object.entries(value);
  const inner = children.map(([key, one]) => element(key, one, item, margin && `${margin}  `)).join("");
  return inner ? `${margin}<${name}>${inner}${margin}</${name}>` : `${margin}<${name}/>`;
}

const parser = new XMLParser({
  parseTagValue: false,
  ignoreDeclaration: true,
  isArray: (name) => name === "item" || name === "member",
});

function parseXml(xml: string): Params {
  const unwrap = (node: Params | string): unknown => {
    if (typeof node === "string") return node;
    const items = node.item ?? node.member;
    return items ? items.map(unwrap) : Object.fromEntries(Object.entries(node).map(([key, one]) => [key, unwrap(one)]));
  };
  const [name, response] = Object.entries(unwrap(parser.parse(xml)) as Params)[0]!;
  return response[name.replace(/Response$/, "Result")] || response;
}
