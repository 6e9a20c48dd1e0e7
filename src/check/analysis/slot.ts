import type { Plan } from "../../terraform/plan/plan";
import type { Resource } from "../../terraform/plan/resource";
import type { Moment } from "./servers";

/** Where a resource type names an exclusive thing. */
export interface Slot {
  readonly type: string;
  readonly paths: readonly string[];
  /** Paths in the launch template that it starts instances from. */
  readonly templatePaths?: readonly string[];
  /** Arguments that must match as well, such as the VPC in which a name is unique. */
  readonly scope?: readonly string[];
  /** Slots compete only with those of the same pool. @default one pool for the whole rule */
  readonly pool?: string;
  /** What AWS assumes for an argument of the scope that is left out. */
  readonly defaults?: Readonly<Record<string, (plan: Plan, resource: Resource) => string | undefined>>;
  /** Its scope has room for one such object, whatever its values. */
  readonly isSingle?: boolean;
  /** More that must match, spelled in one way for all slots of the pool. Undefined if it is not known. */
  readonly qualifier?: (resource: Resource, moment: Moment) => string | undefined;
  /** What AWS takes a value for, where that is not the value as written. */
  meaningsOf?(plan: Plan, value: string, resource: Resource, moment: Moment): string[];
  /** Leaves out a resource that neither holds nor asks. */
  skips?(plan: Plan, resource: Resource): boolean;
}
