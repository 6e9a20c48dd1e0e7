/** What version 0.1.0 generated. Users run it, so it is never generated again. */
import { join } from "node:path";

export const RELEASED = join(__dirname, "released");
export const MODES = ["autoscaling", "instance"] as const;
export type Mode = (typeof MODES)[number];

export const releasedModule = (mode: Mode): string => join(RELEASED, mode);
export const releasedSpecFile = (mode: Mode): string => join(RELEASED, `${mode}.yaml`);
