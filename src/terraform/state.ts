import { isRecord } from "../collections";
import { UserError } from "../errors";
import { blockOf } from "./address";
import type { StateResourceJson } from "./plan/json";
import { listOf, object, optional, text } from "./shape";

export const HOW_TO_PULL = "Give --state the output of `terraform state pull`.";

interface RawState {
  readonly resources: readonly RawResource[];
}

interface RawResource {
  readonly module?: string;
  readonly mode?: string;
  readonly type: string;
  readonly name: string;
  readonly instances?: readonly RawInstance[];
}

interface RawInstance {
  readonly index_key?: number | string;
  readonly deposed?: string;
  readonly create_before_destroy?: boolean;
  readonly dependencies?: readonly string[];
  readonly attributes?: Readonly<Record<string, unknown>>;
}

const INSTANCE = object({ dependencies: optional(listOf(text)) });
const STATE = object({ resources: listOf(object({ type: text, name: text, instances: optional(listOf(INSTANCE)) })) });

export function isRawState(json: unknown): json is RawState {
  return isRecord(json) && json.version === 4 && STATE(json) === undefined;
}

/** Raw state, as `terraform state pull` prints it. Only that records `create_before_destroy`, own or inherited. */
export class State {
  private readonly managed: readonly RawResource[];
  private readonly byBlock = new Map<string, boolean>();
  // An id still finds an object that a `moved` block has given another address.
  private readonly byId = new Map<string, boolean>();

  constructor(json: unknown, source = "The state") {
    if (!isRawState(json)) {
      const isShown = isRecord(json) && "format_version" in json;
      const fault = isShown ? "comes from `terraform show`, which omits lifecycle settings" : "is not version 4 state";
      throw new UserError(`${source} ${fault}. ${HOW_TO_PULL}`);
    }
    this.managed = json.resources.filter(({ mode }) => mode === "managed");
    for (const resource of this.managed) {
      const block = blockOf(addressOf(resource));
      for (const instance of resource.instances ?? []) {
        const createsFirst = instance.create_before_destroy === true;
        this.byBlock.set(block, createsFirst || this.byBlock.get(block) === true);
        this.byId.set(`${resource.type} ${String(instance.attributes?.id)}`, createsFirst);
      }
    }
  }

  /** The managed objects, in the form that a plan gives to its prior state. */
  get objects(): StateResourceJson[] {
    return this.managed.flatMap((resource) =>
      (resource.instances ?? []).map(({ index_key: index, deposed, dependencies, attributes }) => ({
        address: addressOf(resource) + (index === undefined ? "" : `[${JSON.stringify(index)}]`),
        mode: resource.mode,
        type: resource.type,
        index,
        deposed_key: deposed,
        depends_on: dependencies,
        values: resource.type === "terraform_data" ? withPlainInput(attributes) : attributes,
      })),
    );
  }

  /** Undefined for an object that the state does not hold. */
  createsFirst({ block, type }: { block: string; type: string }, id: string | undefined): boolean | undefined {
    return this.byBlock.get(block) ?? (id === undefined ? undefined : this.byId.get(`${type} ${id}`));
  }
}

function addressOf({ module, type, name }: RawResource): string {
  return [module, type, name].filter(Boolean).join(".");
}

/** Raw state keeps an argument that may be of any type as `{ value, type }`. */
function withPlainInput(attributes: RawInstance["attributes"]): RawInstance["attributes"] {
  return isRecord(attributes?.input) ? { ...attributes, input: attributes.input.value } : attributes;
}
