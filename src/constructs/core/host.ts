import type { TerraformElement, TerraformProvider } from "cdktf";
import type { Construct } from "constructs";
import { UserError } from "../../errors";
import type { Text, Value } from "../../hcl";
import type { Input } from "./inputs";
import type { Ref } from "./ref";

/** Where something stands in a printed module, and what is said about it there. A stack has no use for this. */
export interface Placement {
  readonly file: string;
  readonly comment?: string;
  /** What Terraform shows beside any error of the resource. */
  readonly errorHint?: string;
  /** Comments on single arguments, by Terraform's name for them. */
  readonly notes?: Readonly<Record<string, string>>;
  /** The arguments in the order in which they were written. */
  readonly order?: object;
}

/** The few things in which a stack and a module differ. The resources themselves are defined once, on top of this. */
export interface Host {
  readonly scope: Construct;
  readonly provider?: TerraformProvider;
  /** Goes before every label, where groups share a module. */
  readonly prefix: string;
  /** Whether other groups, and the user's own resources, stand beside this one. */
  readonly sharesModule: boolean;
  /** The prefix for a resource that goes by its group's name, and so outlives a change of the group's address. */
  prefixFor(name: Text): string;
  /** A variable in a module; the value itself in a stack. */
  input(name: string, input: Input): Value;
  /** Throws if the address, such as `aws_eip.a_main` or `local.tags`, is taken. Terraform or CDKTF might merge the two. */
  claim(address: string): void;
  local(name: string, value: Value, placement: Placement): Value;
  /** The text of a file that a module keeps beside its HCL. */
  file(path: string, content: string): Text;
  fileBase64(path: string, content: string): Text;
  /** A `moved` block. `from` is a `type.label`, without the prefix. */
  move(from: string, to: Ref, placement: Placement): void;
  /** What the caller wants to exist before a server launches, for `depends_on`. */
  awaited(name: string, input: Input): Pick<Ref, "address">[];
  place(element: TerraformElement, placement: Placement): void;
}

export function definedTwice(definer: string, address: string): UserError {
  return new UserError(`${definer} defines ${address} twice. Rename the server or the part that it is named after.`);
}
