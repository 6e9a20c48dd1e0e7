import { json } from "./json";
import { markdown } from "./markdown";
import type { Report } from "./report";
import { sarif } from "./sarif";
import { text } from "./text";

export const FORMATS = { text, json, sarif, markdown } satisfies Record<string, (report: Report) => string>;
