// The parts of Terraform's JSON output that the checker reads.
// https://developer.hashicorp.com/terraform/internals/json-format
import { UserError } from "../../errors";
import { isRecord } from "../collections";
import { plain } from "../wording";
import { listOf, mapOf, object, optional, type Shape, text } from "./shape";

export interface PlanJson {
  readonly errored?: boolean;
  readonly variables?: Record<string, { readonly value?: unknown }>;
  readonly resource_changes?: readonly ChangeJson[];
  readonly deferred_changes?: readonly { readonly resource_change: ChangeJson }[];
  readonly prior_state?: { readonly values?: { readonly root_module?: StateModuleJson } };
  readonly configuration?: { readonly root_module?: ModuleJson };
}

export interface ChangeJson {
  readonly address: string;
  readonly mode?: string;
  readonly type: string;
  readonly index?: number | string;
  readonly deposed?: string;
  readonly action_reason?: string;
  readonly change: {
    readonly actions: readonly string[];
    readonly before?: unknown;
    readonly after?: unknown;
    readonly after_unknown?: unknown;
    readonly before_sensitive?: unknown;
    readonly after_sensitive?: unknown;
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

export const HOW_TO_PLAN =
  "Run `terraform plan -out=tfplan`, then check tfplan or the output of `terraform show -json tfplan`.";

export const LOG_STREAM = "is the log that `terraform plan -json` prints, which lacks the values of the plan";

export function asPlanJson(json: unknown, source: string): PlanJson {
  const fault = faultOf(json);
  if (fault) throw new UserError(`${source} ${fault}. ${HOW_TO_PLAN}`);
  return json as PlanJson;
}

function faultOf(json: unknown): string | undefined {
  if (!isRecord(json)) return "is JSON, but not a Terraform plan";
  if ("@level" in json) return LOG_STREAM;
  if ("encrypted_data" in json) return "is encrypted, so it has to go through `tofu show -json` first";
  if ("lineage" in json || ("version" in json && "resources" in json)) return "is a state file, not a plan";
  if (!("format_version" in json)) {
    const isConfiguration = "resource" in json || "terraform" in json;
    return isConfiguration ? "is a Terraform configuration, not a plan" : "is JSON, but not a Terraform plan";
  }
  const version = String(json.format_version);
  if (!/^[01](\.\d+)?$/.test(version)) {
    const shown = plain(JSON.stringify(version.slice(0, 20)));
    return `has format version ${shown}, and this Berth reads 0.x and 1.x, as Terraform and OpenTofu 1.x write them`;
  }
  if (!("planned_values" in json || "resource_changes" in json)) {
    const isState = "values" in json || Object.keys(json).length === 1;
    return isState ? "is a state, as `terraform show -json` prints when it is given no plan" : "holds no plan";
  }
  const damage = PLAN(json);
  return damage && `is damaged: ${damage.slice(1)} is not as Terraform writes it`;
}

const NAMES = optional(listOf(text));
const OBJECT = { address: text, type: text };

const CHANGE = object({
  ...OBJECT,
  change: object({ actions: listOf(text), replace_paths: optional(listOf(listOf(() => undefined))) }),
});

const STATE_MODULE: Shape = object({
  resources: optional(listOf(object({ ...OBJECT, depends_on: NAMES }))),
  child_modules: optional(listOf((child) => STATE_MODULE(child))),
});

const MODULE: Shape = object({
  resources: optional(listOf(object({ address: text, depends_on: NAMES }))),
  module_calls: optional(
    mapOf(object({ source: optional(text), depends_on: NAMES, module: optional((called) => MODULE(called)) })),
  ),
  variables: optional(mapOf(object({}))),
});

const PLAN = object({
  resource_changes: optional(listOf(CHANGE)),
  deferred_changes: optional(listOf(object({ resource_change: CHANGE }))),
  prior_state: optional(object({ values: optional(object({ root_module: optional(STATE_MODULE) })) })),
  configuration: optional(object({ root_module: optional(MODULE) })),
});
