import { own, type Server, type Volume } from "./group";

/** The volume that a server had before any restore. */
export const ORIGINAL = "original";

/** A restore gives a server a further volume of one name. It uses one of them, and the others are kept. */
export interface VolumeCopy {
  /** `ORIGINAL`, or the id of the snapshot that it was restored from. */
  readonly origin: string;
  readonly isKept: boolean;
}

/** The one in use comes first. */
export function copiesOf(server: Server, { name }: Volume): VolumeCopy[] {
  const { restoreFrom = ORIGINAL, keep = [ORIGINAL] } = own(server.volumes, name) ?? {};
  return [...new Set([restoreFrom, ...keep.toSorted()])].map((origin) => ({ origin, isKept: origin !== restoreFrom }));
}
