const WIDTH = 120;

export interface Assignment {
  readonly key: string;
  readonly value: string;
}

export function indent(text: string): string {
  return text.replace(/^(?=[^\n])/gm, "  ");
}

export function isOneLine(text: string): boolean {
  return !text.includes("\n");
}

/** Lines of `key = value`, aligned as `terraform fmt` does: in runs, which a value of several lines ends. */
export function align(assignments: readonly Assignment[]): string {
  const runs: Assignment[][] = [[]];
  for (const assignment of assignments) {
    if (isOneLine(assignment.value)) runs.at(-1)?.push(assignment);
    else runs.push([assignment], []);
  }
  return runs
    .flatMap((run) => {
      const width = Math.max(...run.map(({ key }) => widthOf(key)));
      return run.map(({ key, value }) => `${key}${" ".repeat(width - widthOf(key))} = ${value}`);
    })
    .join("\n");
}

function widthOf(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : [...new Intl.Segmenter().segment(text)].length;
}

export function comment(text: string): string {
  const lines = text.match(new RegExp(`\\S.{0,${WIDTH - 8}}(?=\\s|$)|\\S+`, "g")) ?? [];
  return lines.map((line) => `# ${line}`).join("\n");
}
