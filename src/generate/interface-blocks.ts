import type { Input, Output } from "../constructs";
import { attributes, type Block, Expression, hcl } from "../hcl";

// The files that say how to call a module: variables.tf, outputs.tf and versions.tf.

export interface Variable extends Input {
  readonly name: string;
  readonly used: boolean;
}

// Provider 6.32.0 stops waiting for an Auto Scaling group after 21 polls, and so fails a roll that is going well.
export const FLOORS = { terraform: ">= 1.5.7", aws: ">= 6.25, != 6.32.0", time: ">= 0.13" };

export function variableBlock({ name, description, type, value, nullable, rules = [], used }: Variable): Block {
  const variable = new Expression(`var.${name}`);
  const validations = rules.map(({ condition, message }) => ({
    type: "validation",
    body: attributes({ condition: condition(variable), error_message: message }),
  }));
  const settings = {
    description,
    type: new Expression(type),
    nullable: nullable || value === null ? undefined : false,
    default: value,
  };
  return {
    type: "variable",
    labels: [name],
    comment: used ? undefined : "tflint-ignore: terraform_unused_declarations",
    body: [...attributes(settings), ...validations],
  };
}

export function outputBlock([name, { description, value }]: [string, Output]): Block {
  return { type: "output", labels: [name], body: attributes({ description, value }) };
}

export function versionsBlock(needsTime: boolean): Block {
  const provider = (name: "aws" | "time"): Expression => hcl`${{ source: `hashicorp/${name}`, version: FLOORS[name] }}`;
  const providers = attributes({ aws: provider("aws"), time: needsTime ? provider("time") : undefined });
  return {
    type: "terraform",
    body: [...attributes({ required_version: FLOORS.terraform }), { type: "required_providers", body: providers }],
  };
}
