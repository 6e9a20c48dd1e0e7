/** The parts of `terraform show -json` that Berth's commands read. */
export interface PlanJson {
  readonly resource_changes?: readonly ResourceChange[];
  readonly output_changes?: Readonly<Record<string, { readonly actions: readonly string[] }>>;
}

export type Attributes = Readonly<Record<string, unknown>>;

export interface ResourceChange {
  readonly address: string;
  /** Set when a `moved` block applies. */
  readonly previous_address?: string;
  readonly module_address?: string;
  readonly mode: "managed" | "data";
  readonly type: string;
  readonly name: string;
  /** Set on the old object of a create-first replacement that did not finish. */
  readonly deposed?: string;
  readonly action_reason?: string;
  readonly change: {
    readonly actions: readonly string[];
    readonly before: Attributes | null;
    readonly after: Attributes | null;
    readonly importing?: object;
  };
}

export function resourcesOf(plan: PlanJson): ResourceChange[] {
  return (plan.resource_changes ?? []).filter(({ mode }) => mode === "managed");
}

export const creates = ({ change }: ResourceChange): boolean => change.actions.includes("create");
export const deletes = ({ change }: ResourceChange): boolean => change.actions.includes("delete");
export const changes = ({ change }: ResourceChange): boolean => change.actions[0] !== "no-op" || !!change.importing;

export function changesOutputs(plan: PlanJson): boolean {
  return Object.values(plan.output_changes ?? {}).some(({ actions }) => actions[0] !== "no-op");
}

export function describeChange(resource: ResourceChange): string {
  const { actions, importing } = resource.change;
  const verb = actions.length > 1 ? "replace" : importing ? "import" : actions[0];
  return `${verb} ${resource.address}${resource.deposed ? " (deposed)" : ""}`;
}
