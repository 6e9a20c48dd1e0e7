import type { Aws } from "../aws";
import { CONSOLE } from "../protocol";
import { explainFailure, failureIn, failureLinesOf, readConsole, type ServerStatus } from "../status";

const CONSOLE_LINES = 20;
const EMPTY_ADVICE = "Does its image boot? EC2 may also post a console late, and some images write nothing to it.";

const quoted = (lines: readonly string[]): string[] => lines.map((line) => `  | ${line}`);

/** What an instance that failed has left: on its console, or else in the record that `look` finds. */
export async function evidenceOf(
  aws: Aws,
  id: string,
  look: () => Promise<ServerStatus | undefined>,
): Promise<string[]> {
  const output = await readConsole(aws, id);
  const failure = failureIn(output, id);
  const server = failure ? undefined : await look();
  if (server?.lastFailure?.instanceId === id) return failureLinesOf(server);

  // The journal has the scripts' output too, and there the agent of every release has masked it.
  const isShown = (line: string): boolean => (failure?.journal.length ? line.includes(CONSOLE.prefix) : !!line.trim());
  const lines = output.text.split("\n").filter(isShown);
  if (lines.length === 0) return [`The console of ${id} is empty. ${EMPTY_ADVICE}`];
  // A shutdown prints pages, which would push the agent's verdict out of sight.
  const verdict = lines.findLastIndex((line) => line.includes(`${CONSOLE.prefix} ${CONSOLE.failure}`));
  const last = lines.slice(0, verdict < 0 ? undefined : verdict + 1).slice(-CONSOLE_LINES);
  return [
    ...(failure ? [explainFailure(failure.cause)] : []),
    `From the console of ${id}${output.live || verdict >= 0 ? "" : ", of which EC2 may post more later"}:`,
    ...quoted(last),
    ...(failure?.journal.length ? ["The end of its journal:", ...quoted(failure.journal)] : []),
  ];
}
