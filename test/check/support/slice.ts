// Cases are planned many at a time, each as a module of one root. This cuts one of them out again.
import type { Params } from "../../lab";

export interface Recording {
  readonly plan: Params;
  readonly state: Params;
}

/** The plan and the state of `module.<name>`, as though it were the root module. */
export function slice({ plan, state }: Recording, name: string): Recording {
  const module = `module.${name}`;
  const isInside = (address = ""): boolean => `${address}.`.startsWith(`${module}.`);
  const own = (items: Params[] = []): Params[] => items.filter(({ address }) => isInside(address));
  const cut = {
    plan: {
      format_version: plan.format_version,
      terraform_version: plan.terraform_version,
      errored: plan.errored,
      resource_changes: own(plan.resource_changes),
      prior_state: { values: { root_module: own(plan.prior_state?.values.root_module.child_modules)[0] } },
      configuration: { root_module: plan.configuration.root_module.module_calls[name].module },
    },
    state: { version: state.version, resources: state.resources.filter((it: Params) => isInside(it.module)) },
  };
  const isOwnModule = (key: string, value: unknown): boolean =>
    /^(module|(module_)?address)$/.test(key) && value === module;
  const json = JSON.stringify(cut, (key, value) => (isOwnModule(key, value) ? undefined : value));
  return JSON.parse(json.replaceAll(`"${module}.`, '"'));
}
