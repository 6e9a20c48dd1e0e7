import type { Params } from "../../lab";
import { recordingOf } from "./recordings";
import { runsOfRule } from "./runs";
import type { Recording } from "./slice";

/** The recording of a rule's first case, or of the first whose title holds `words`. */
export function sample(rule: string, words = ""): Recording {
  return recordingOf(runsOfRule(rule).find(({ title }) => title.includes(words))!);
}

/** A copy with one piece of text changed wherever it occurs. */
export function replaced(json: Params, from: string, to: string): Params {
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  return JSON.parse(JSON.stringify(json).replaceAll(inJson(from), () => inJson(to)));
}
