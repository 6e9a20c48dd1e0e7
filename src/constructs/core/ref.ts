import type { TerraformDataSource, TerraformResource } from "cdktf";
import { Expression } from "../../hcl";

export type Element = TerraformResource | TerraformDataSource;

/** A resource or data source, and the way to refer to it. */
export class Ref<Made extends Element = Element> {
  constructor(
    readonly element: Made,
    readonly address: string,
  ) {}

  get id(): Expression {
    return this.get("id");
  }

  /** The whole object, or the list of its instances if it has a `count`. */
  get all(): Expression {
    return new Expression(this.address);
  }

  get(attribute: string): Expression {
    return new Expression(`${this.address}${attribute.startsWith("[") ? "" : "."}${attribute}`);
  }
}
