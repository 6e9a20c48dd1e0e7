// A command or a successor asks something of a running agent by `TAG.request`. templates/agent/changes/requests.sh serves it.

export const REQUESTS = ["restart", "step-down"] as const;

export type Request = (typeof REQUESTS)[number];

export interface Answer {
  /** That of the request, which is the epoch second at which it lapses. */
  readonly number: string;
  /** Missing if the request was served. */
  readonly refusal?: string;
}

export function requestTagOf(instanceId: string, number: string, request: Request, peers: readonly string[]): string {
  return [instanceId, number, request, peers.join(",")].join(" ").slice(0, 256).trimEnd();
}

/** Reads `<number> done` or `<number> failed <reason>`, which in a tag follows the instance's id. */
export function readAnswer(text: string | undefined): Answer | undefined {
  const [, number, outcome, reason = ""] = /^(?:i-\w+ )?(\d+) (done|failed) ?(.*)/.exec(text ?? "") ?? [];
  return number ? { number, refusal: outcome === "failed" ? reason.replace(/\p{Cc}/gu, " ") : undefined } : undefined;
}
