import type { Lab, Params, World } from "../../lab";

/**
 * A case goes through three steps: a first apply, an optional second one, and the plan that is checked. One that has a
 * fix goes through them twice, from the same beginning.
 */
export interface Stage {
  /** In the plan that is checked. */
  readonly after: boolean;
  /** In the second apply. */
  readonly midway: boolean;
  /** In the plan that is checked, on the run with the fix. */
  readonly fixed: boolean;
  /** From the second apply on, on the run with the fix: for a fix that needs an apply of its own. */
  readonly prepared: boolean;
  /** Unique, for names that AWS allows once. */
  readonly name: string;
}

/** Blocks of HCL, and local modules by their folder. */
export type Hcl = readonly (string | false | Readonly<Record<string, readonly (string | false)[]>>)[];

/** The attributes that an address has before the checked plan is applied. */
export type Attributes = (address: string) => Params;

export interface Case {
  hcl(stage: Stage): Hcl;
  /** A fix that Terraform cannot make. It runs before the checked plan. */
  fixByApi?(lab: Lab, was: Attributes): Promise<void>;
  /** What the rule reports, each as "severity address". */
  readonly finds: readonly string[];
  /** What it reports when it is given the state, if that differs. */
  readonly findsWithState?: readonly string[];
  /** The other rules that report an error or a warning. */
  readonly also?: readonly string[];
  /** Those that do so only with the fix, which lets the plan get further. */
  readonly alsoWithFix?: readonly string[];
  /** Found in the message, the fix or the related addresses of the first finding. */
  readonly says?: readonly string[];
  readonly saysWithState?: readonly string[];
  /** The text with which the apply fails. Without it, the apply must succeed. */
  readonly fails?: string;
  /** For harm that AWS does not report. */
  isIntact?(world: World, was: Attributes): boolean;
  /** Without the fix, the apply may go either way. */
  readonly isRace?: boolean;
  /** Why the apply proves nothing. */
  readonly unproven?: string;
  /** The delete of this address is refused, and has no timeout to shorten. The apply is ended once it is stuck there. */
  readonly stallsAt?: string;
  /** The second apply fails, on purpose. */
  readonly halts?: boolean;
  /** Flags for the plan. `module` is the prefix of the case's addresses. */
  flags?(module: string, stage: Stage): string[];
}

/** By what happens in them. */
export type Cases = Readonly<Record<string, Case>>;

/** One way through a case: as it is, or with its fix. */
export interface Run {
  readonly rule: string;
  readonly title: string;
  readonly case: Case;
  readonly hasFix: boolean;
}

export const STEPS = ["first", "second", "checked"] as const;
export type ApplyStep = (typeof STEPS)[number];

export function stageOf(step: ApplyStep, hasFix: boolean, name: string): Stage {
  const after = step === "checked";
  return { after, midway: step === "second", fixed: hasFix && after, prepared: hasFix && step !== "first", name };
}

export function filesOf(hcl: Hcl): Record<string, string> {
  const join = (blocks: Hcl): string => blocks.filter((block) => typeof block === "string").join("\n");
  const modules = hcl.flatMap((block) => (typeof block === "object" ? Object.entries(block) : []));
  return Object.fromEntries([["main.tf", join(hcl)], ...modules.map(([dir, it]) => [`${dir}/main.tf`, join(it)])]);
}

/** All that Terraform is given in a run. */
export function inputOf(it: Case, hasFix: boolean): string {
  const stages = STEPS.map((step) => stageOf(step, hasFix, "name"));
  return JSON.stringify(stages.map((stage) => [filesOf(it.hcl(stage)), it.flags?.("", stage)]));
}

export function runsOf(rule: string, cases: Cases): Run[] {
  return Object.entries(cases).flatMap(([title, it]) => {
    const plain = { rule, title, case: it, hasFix: false };
    const fixed = { rule, title: `${title}, with the fix`, case: it, hasFix: true };
    return !it.fixByApi && inputOf(it, true) === inputOf(it, false) ? [plain] : [plain, fixed];
  });
}
