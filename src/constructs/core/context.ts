import { DataAwsPartition } from "@cdktf/provider-aws/lib/data-aws-partition";
import { DataAwsRegion } from "@cdktf/provider-aws/lib/data-aws-region";
import {
  call,
  entriesOf,
  type Expression,
  hcl,
  isValueMap,
  merge,
  type Text,
  text,
  type Value,
  type ValueMap,
} from "../../hcl";
import { TAG } from "../../protocol";
import type { Group, Server } from "../../spec";
import { isToken } from "../../tokens";
import { Builder } from "./builder";
import type { Host } from "./host";
import { type InputName, inputsOf } from "./inputs";
import { lift } from "./json-syntax";
import type { Ref } from "./ref";

const PLAIN_TAG = /^[\p{L}\p{Z}\p{N}_.:/=+@-]*$/u;

const isPlainText = (value: Value): boolean => typeof value === "string" && !isToken(value);

/** What every part of a group's definition works with. Things that several parts share are made on first use. */
export class Context {
  readonly main: Builder;
  /** `defineGroup` adds it before anything else. */
  deployment!: Ref;
  /** The resources so far, each as `type.label`: those that the servers share, and each server's own. */
  readonly declared: { readonly shared: string[]; readonly servers: Readonly<Record<string, string[]>> };
  private readonly inputs: ReturnType<typeof inputsOf>;
  private readonly shared = new Map<string, unknown>();

  constructor(
    readonly group: Group,
    readonly host: Host,
  ) {
    this.declared = { shared: [], servers: Object.fromEntries(group.servers.map(({ name }) => [name, []])) };
    this.main = new Builder(host, "main.tf", this.declared.shared);
    this.inputs = inputsOf(group);
  }

  once<Made>(key: string, make: () => Made): Made {
    if (!this.shared.has(key)) this.shared.set(key, make());
    return this.shared.get(key) as Made;
  }

  input(name: InputName): Value {
    return this.once(`input ${name}`, () => this.host.input(name, this.inputs[name]));
  }

  get awaited(): Pick<Ref, "address">[] {
    return this.host.awaited("launch_after", this.inputs.launch_after);
  }

  /** The builder for one of the server's own files. */
  of(server: Server, subject = "server"): Builder {
    // Terraform would take `server-a_override.tf` for changes to the other files.
    const file = `${subject}-${server.name.replace(/_override$/, "-override")}.tf`;
    return this.main.in(file, this.declared.servers[server.name]);
  }

  get name(): Text {
    return this.input("name") as Text;
  }

  get partition(): Expression {
    return this.once("partition", () => this.main.add(DataAwsPartition, "current", {}).get("partition"));
  }

  get region(): Expression {
    return this.once("region", () => this.main.add(DataAwsRegion, "current", {}).get("region"));
  }

  /** For whatever is stopped, scaled or detached outside Terraform, where a name is not proof of ownership. */
  get deploymentTag(): ValueMap {
    return { [TAG.deployment]: this.deploymentId };
  }

  get deploymentId(): Expression {
    return this.deployment.id;
  }

  /** For a name that two deployments of one group must not share. */
  get shortId(): Expression {
    return call("substr", this.deploymentId, 0, 8);
  }

  /** The spec's tags, with those of a module's caller on top. */
  get usersTags(): Value {
    return this.once("users tags", () => {
      const [ofSpec, given] = [lift(this.group.spec.tags), this.input("tags")];
      if (isValueMap(given)) return ofSpec;
      if (isValueMap(ofSpec) && entriesOf(ofSpec).length === 0) return given;
      const local = this.main.local("spec_tags", ofSpec);
      return this.main.local(
        "users_tags",
        hcl`{
  for key, value in merge(${local}, ${given}) :
  key => value if contains(keys(${local}), key) ? value != null : true
}`,
        "A null removes a tag of the spec. Other values are not looked at, since one may be unknown until the apply.",
      );
    });
  }

  get tags(): Value {
    return this.once("tags", () => this.main.local("tags", merge(this.usersTags, { [TAG.group]: this.name })));
  }

  /** For services that refuse some characters that EC2 allows in a tag. */
  get plainTags(): Value {
    const { tags } = this;
    // A plain map stays one, so that an aspect can add to it.
    if (isValueMap(tags) && entriesOf(tags).flat().every(isPlainText)) {
      return Object.fromEntries(entriesOf(tags).filter((tag) => PLAIN_TAG.test((tag as string[]).join(""))));
    }
    return this.once("plain tags", () =>
      this.main.local(
        "plain_tags",
        hcl`{ for key, value in ${this.tags} : key => value if can(regex(${PLAIN_TAG.source}, join("", [key, value]))) }`,
        "Outside EC2, tags allow fewer characters.",
      ),
    );
  }

  /** The tags of a server, or of its part with this name. A `Name` among the user's tags wins. */
  tagsOf(server: Server, part?: string, further: ValueMap = {}, defaults: Value = {}): Value {
    const Name = text`${this.name}-${server.name}${part ? `-${part}` : ""}`;
    return merge(defaults, { Name }, this.tags, { [TAG.server]: server.name, ...further });
  }
}
