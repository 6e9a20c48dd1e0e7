import type { GroupStatus, Health, PartStatus, ServerStatus } from "./model";
import { groupNotesOf, notesOf, troubleNotesOf } from "./notes";

const HEADINGS = ["SERVER", "HEALTH", "INSTANCE", "REVISION", "PART", "ID", "HELD BY", "ADDRESSES", "TARGETS"];
const COLOURS: Record<Health, number> = {
  up: 32,
  starting: 33,
  unready: 33,
  unknown: 33,
  silent: 33,
  maintenance: 33,
  down: 31,
  retired: 2,
};

/** Groups of one name are told apart by their VPCs and their deployments' ids. */
export function formatGroups(groups: readonly (GroupStatus & { readonly region: string })[], colour = false): string {
  return groups
    .map((group) => {
      const { name, region, vpcId, deployment } = group;
      const hasTwin = groups.some((other) => other !== group && other.name === name && other.region === region);
      const marks = [vpcId, deployment && `deployment ${deployment}`].filter(Boolean).join(", ");
      return formatGroup(group, hasTwin && marks ? `${region} (${marks})` : region, colour);
    })
    .join("\n\n");
}

export function formatGroup(group: GroupStatus, place: string, colour = false): string {
  const active = group.servers.filter(({ health }) => health !== "retired");
  const up = active.filter(({ health }) => health === "up");
  const troubled = up.filter((server) => troubleNotesOf(server, group.name).length > 0).map(({ name }) => name);
  const paint = (cell: string, column: number, [server = ""]: string[]): string => {
    const health = troubled.includes(server) ? "unready" : (cell.trim() as Health);
    const code = colour && column === 1 && COLOURS[health];
    return code ? `\x1b[${code}m${cell}\x1b[0m` : cell;
  };
  return [
    `${group.name} in ${place}: ${up.length} of ${active.length} up${troubled.length > 0 ? `, but see below for ${troubled.join(", ")}` : ""}`,
    align([HEADINGS, ...group.servers.flatMap(rowsOf)], paint),
    [...notesOf(group), ...groupNotesOf(group)].join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** One row for each interface and volume; the first also describes the server. */
function rowsOf(server: ServerStatus): string[][] {
  const { instance } = server;
  const part = ({ name, id, holder }: PartStatus, ...addresses: (string | null)[]): string[] => [
    name,
    id,
    holder === null ? "nobody" : holder === instance?.id ? "itself" : holder,
    addresses.filter(Boolean).join(" "),
  ];
  const [first = ["-", "", "", ""], ...rest] = [
    ...server.interfaces.map((eni) => part(eni, eni.privateIp, eni.publicIp)),
    ...server.volumes.map((volume) => part(volume)),
  ];
  const targets = server.targets.map(({ name, state }) => `${name}:${state}`).join(" ") || "-";
  return [
    [server.name, server.health, instance?.id ?? "-", instance ? server.revision : "-", ...first, targets],
    ...rest.map((row) => ["", "", "", "", ...row]),
  ];
}

export function align(
  rows: string[][],
  paint: (cell: string, column: number, row: string[]) => string = (cell) => cell,
): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows
    .map((row) => row.map((cell, column) => paint(cell.padEnd(widths[column] ?? 0), column, row)))
    .map((cells) => cells.join("  ").trimEnd())
    .join("\n");
}
