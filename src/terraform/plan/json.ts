// The parts of Terraform's JSON output that Berth reads.
// https://developer.hashicorp.com/terraform/internals/json-format

export interface PlanJson {
  readonly errored?: boolean;
  readonly variables?: Record<string, { readonly value?: unknown }>;
  readonly resource_changes?: readonly ChangeJson[];
  readonly output_changes?: Record<string, { readonly actions: readonly string[] }>;
  readonly deferred_changes?: readonly { readonly resource_change: ChangeJson }[];
  readonly prior_state?: { readonly values?: { readonly root_module?: StateModuleJson } };
  readonly configuration?: { readonly root_module?: ModuleJson };
}

export interface ChangeJson {
  readonly address: string;
  /** Set when a `moved` block applies. */
  readonly previous_address?: string;
  readonly mode?: string;
  readonly type: string;
  readonly index?: number | string;
  /** Set on the old object of a create-first replacement that did not finish. */
  readonly deposed?: string;
  readonly action_reason?: string;
  readonly change: {
    readonly actions: readonly string[];
    readonly before?: unknown;
    readonly after?: unknown;
    readonly after_unknown?: unknown;
    readonly before_sensitive?: unknown;
    readonly after_sensitive?: unknown;
    readonly importing?: object;
    readonly replace_paths?: readonly (readonly (string | number)[])[];
  };
}

export interface StateModuleJson {
  readonly resources?: readonly StateResourceJson[];
  readonly child_modules?: readonly StateModuleJson[];
}

export interface StateResourceJson extends Pick<ChangeJson, "address" | "mode" | "type" | "index"> {
  readonly deposed_key?: string;
  readonly tainted?: boolean;
  readonly depends_on?: readonly string[];
  readonly values?: unknown;
  readonly sensitive_values?: unknown;
}

export interface ModuleJson {
  readonly resources?: readonly BlockJson[];
  readonly module_calls?: Record<string, CallJson>;
  readonly outputs?: Record<string, { readonly expression?: unknown; readonly depends_on?: readonly string[] }>;
  readonly variables?: Record<string, { readonly sensitive?: boolean; readonly default?: unknown }>;
}

interface DeclarationJson {
  readonly expressions?: Record<string, unknown>;
  readonly count_expression?: unknown;
  readonly for_each_expression?: unknown;
  readonly depends_on?: readonly string[];
}

export interface BlockJson extends DeclarationJson {
  readonly address: string;
  readonly provider_config_key?: string;
}

export interface CallJson extends DeclarationJson {
  readonly source?: string;
  readonly module?: ModuleJson;
}
