import type { GroupStatus, ServerStatus } from "../status";
import { Halt } from "./halt";

/** For AWS to show a tag that has been written. */
const READ_BACK_SECONDS = 30;

/** A tag that makes a server count as down before it is, so that nobody else spends its place in the budget. */
export interface Lease {
  readonly server: string;
  declare(): Promise<void>;
  withdraw(): Promise<void>;
  /** Waits at least a second, and reads the whole group. */
  lookAgain(): Promise<GroupStatus>;
  /** Whether the status shows this very declaration. */
  isShownIn(status: GroupStatus): boolean;
  blockersIn(status: GroupStatus): ServerStatus[];
}

/**
 * Declares, reads back and counts, as the agents do. A read that shows the declaration also shows every earlier one, so
 * of two that declare at once, at least one sees the other.
 *
 * Resolves to the servers that stand in the way. The lease is held if there are none, and otherwise it is withdrawn.
 */
export async function takeLease(lease: Lease): Promise<ServerStatus[]> {
  await lease.declare();
  let isHeld = false;
  try {
    const blockers = lease.blockersIn(await readBack(lease));
    isHeld = blockers.length === 0;
    return blockers;
  } finally {
    if (!isHeld) await lease.withdraw();
  }
}

async function readBack(lease: Lease): Promise<GroupStatus> {
  const deadline = Date.now() + READ_BACK_SECONDS * 1000;
  do {
    const status = await lease.lookAgain();
    if (lease.isShownIn(status)) return status;
  } while (Date.now() < deadline);
  throw new Halt(
    `Server ${lease.server} was not taken down, since for ${READ_BACK_SECONDS} s AWS has not shown the tag that holds ` +
      "its place in the budget. Someone else may be replacing it. Run berth status, and then try again.",
  );
}
