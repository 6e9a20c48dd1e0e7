import { plain } from "../check/wording";
import { renderTemplate } from "../template";
import type { Adoption } from "./adoption";
import type { Moment, Note } from "./draft";

const HEADINGS: Record<Moment, string> = {
  "first apply": "Before the first apply",
  "first replacement": "Not carried over to the first replacement",
  never: "Left as it is, outside the module",
};

/** What was adopted, what was not, and what to do next, as plain text. */
export function reportOf({ spec, fleet, takesOver, imports, notes, atRisk }: Adoption): string {
  const width = Math.max(...fleet.map(({ name }) => name.length));
  const sections = Object.entries(HEADINGS)
    .map(([moment, heading]) => ({ heading, lines: linesOf(notes.filter((note) => note.moment === moment)) }))
    .filter(({ lines }) => lines.length > 0);
  return renderTemplate("adopt/report.txt", {
    name: spec.name,
    mode: spec.mode,
    servers: fleet.map(({ name, id }) => `${name.padEnd(width)}  ${id}`),
    imports: imports.length,
    atRisk: atRisk ? [...atRisk.interfaces, ...atRisk.volumes].map(({ id }) => id) : [],
    takesOver,
    sections,
  });
}

/** What holds for several servers is said once. */
function linesOf(notes: readonly Note[]): string[] {
  const serversByText = new Map<string, string[]>();
  for (const { server, text } of notes) serversByText.set(text, [...(serversByText.get(text) ?? []), server]);
  return [...serversByText].map(([text, servers]) => `${servers.join(", ")}: ${plain(text)}`);
}
