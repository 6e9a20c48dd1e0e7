import { UserError } from "../../errors";
import { isRecord } from "../collections";
import { blockOf } from "./address";
import { listOf, object, optional } from "./shape";

export const HOW_TO_PULL = "Give --state the output of `terraform state pull`.";

interface RawResource {
  readonly module?: string;
  readonly mode?: string;
  readonly type?: string;
  readonly name?: string;
  readonly instances?: readonly { readonly create_before_destroy?: boolean; readonly attributes?: { id?: unknown } }[];
}

const STATE = object({ resources: listOf(object({ instances: optional(listOf(object({}))) })) });

/** Which objects have `create_before_destroy`, their own or inherited. Only raw state records it. */
export class Lifecycles {
  private readonly byBlock = new Map<string, boolean>();
  // An id still finds an object that a `moved` block has given another address.
  private readonly byId = new Map<string, boolean>();

  constructor(state: unknown, source = "The state") {
    if (!isRecord(state) || state.version !== 4 || STATE(state) !== undefined) {
      const isShown = isRecord(state) && "format_version" in state;
      const fault = isShown ? "comes from `terraform show`, which omits lifecycle settings" : "is not version 4 state";
      throw new UserError(`${source} ${fault}. ${HOW_TO_PULL}`);
    }
    for (const resource of state.resources as RawResource[]) {
      if (resource.mode !== "managed") continue;
      const block = blockOf([resource.module, resource.type, resource.name].filter(Boolean).join("."));
      for (const instance of resource.instances ?? []) {
        const createsFirst = instance.create_before_destroy === true;
        this.byBlock.set(block, createsFirst || this.byBlock.get(block) === true);
        this.byId.set(`${resource.type} ${String(instance.attributes?.id)}`, createsFirst);
      }
    }
  }

  /** Undefined for an object that the state does not hold. */
  createsFirst({ block, type }: { block: string; type: string }, id: string | undefined): boolean | undefined {
    return this.byBlock.get(block) ?? (id === undefined ? undefined : this.byId.get(`${type} ${id}`));
  }
}
