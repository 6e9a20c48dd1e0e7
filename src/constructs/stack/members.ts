import { Lazy, ref, type TerraformResource, TerraformStack } from "cdktf";
import { UserError } from "../../errors";

// What keeps the members of a `ServerGroup` from synthesizing into something wrong.

/**
 * A name that is not among `known` gives a token that fails at synth, where `undefined` would pass as text. It cannot
 * throw at once, since CDKTF and test libraries probe any object for their own members.
 */
export function refusingTypos<Parts extends object>(parts: Parts, place: string, known: readonly string[]): Parts {
  return new Proxy(parts, {
    get(target, name) {
      if (typeof name === "symbol" || name in target || known.includes(name)) return Reflect.get(target, name);
      const produce = (): never => {
        throw new UserError(`${place}.${name} does not exist. Use one of: ${known.join(", ") || "none"}.`);
      };
      return Lazy.stringValue({ produce });
    },
  });
}

/** CDKTF's attributes know nothing of `count`. This makes them those of the object at `address`. */
export function referringTo<Resource extends TerraformResource>(
  resource: Resource,
  address: string,
  renamed: Readonly<Record<string, string>> = {},
): Resource {
  resource.interpolationForAttribute = (name) =>
    ref(`${address}.${renamed[name] ?? name}`, TerraformStack.of(resource));
  return resource;
}
