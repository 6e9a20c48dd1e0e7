import { type Expression, hcl, type Value } from "../../hcl";
import { RESERVED_TAG, RESERVED_TAGS_NOTE } from "../../protocol";
import { BASH_VARIABLE, BASH_VARIABLE_NOTE, GROUP_NAME, SECRET_ID, VARIABLE_NAME } from "../../spec/fields";

/** A `validation` block of a variable. Several of these keep a caller's value from becoming shell code. */
export interface InputRule {
  readonly condition: (variable: Expression) => Expression;
  readonly message: string;
}

const matches = (value: Value, pattern: RegExp): Expression => hcl`can(regex(${pattern.source}, ${value}))`;

export const beGroupName: InputRule = {
  condition: (name) => matches(name, GROUP_NAME),
  message: "Use up to 32 letters, digits, - and _, starting with a letter or digit.",
};

export const beImage: InputRule = {
  condition: (id) => hcl`${id} == null || ${matches(id, /^ami-[0-9A-Za-z]+$/)}`,
  message: "Use an image id such as ami-0123456789abcdef0.",
};

export const beTags: InputRule = {
  condition: (tags) => hcl`!anytrue([for key in keys(${tags}) : ${matches(hcl`lower(key)`, RESERVED_TAG)}])`,
  message: `Use other keys: ${RESERVED_TAGS_NOTE}.`,
};

export const beArns: InputRule = {
  condition: (arns) => hcl`alltrue([for arn in values(${arns}) : ${matches(hcl`arn`, /^arn:[A-Za-z0-9:/-]+$/)}])`,
  message: "Use the full ARN of each target group.",
};

/** `parameters` are the paths of those in Parameter Store. */
export function beSecretIds(parameters: readonly string[]): InputRule {
  return {
    condition: (ids) => hcl`alltrue([
  for path, id in ${ids} :
  ${matches(hcl`id`, SECRET_ID)} && try(split(":", id)[2] == (contains(${parameters}, path) ? "ssm" : "secretsmanager"), !strcontains(id, ":"))
])`,
    message: "Use the name or the full ARN of each secret, in the service that the spec names for it.",
  };
}

export const bePolicyNames: InputRule = {
  condition: (policies) => hcl`alltrue([for name in keys(${policies}) : ${matches(hcl`name`, /^[\w-]{1,64}$/)}])`,
  message: "Name each policy by up to 64 letters, digits, - and _.",
};

export const beSizes: InputRule = {
  condition: (sizes) => hcl`alltrue([for size in values(${sizes}) : size >= 1 && size == floor(size)])`,
  message: "Use a whole number of GiB, from 1.",
};

/** Terraform has to know an Auto Scaling group's tags by key before it knows every value, so it can look for null only under these. */
export function removeOnly(keys: readonly string[]): InputRule {
  return {
    condition: (tags) => hcl`alltrue([for key, value in ${tags} : value != null || contains(${keys}, key)])`,
    message: "A null removes a tag of the spec, which has none of that key. Leave the key out.",
  };
}

export const beLikeTheirKeys: InputRule = {
  condition: (sources) => hcl`alltrue([
  for named, source in ${sources} :
  can(cidrhost(named, 0)) ? can(cidrhost(source, 0)) && strcontains(source, ":") == strcontains(named, ":") : startswith(source, substr(named, 0, 3))
])`,
  message:
    "Use a source of the kind that it stands for: an IPv4 range, an IPv6 range, a security group or a prefix list.",
};

/** Where the spec names a key itself, a change of it is not ignored, and an alias would never match. */
export function beKeys(withoutAlias: readonly string[]): InputRule {
  return {
    condition: (arns) => hcl`alltrue([
  for name, arn in ${arns} :
  startswith(arn, "arn:") && !(contains(${withoutAlias}, name) && strcontains(arn, ":alias/"))
])`,
    message: "Use the full ARN of each key. An alias can stand only for an alias.",
  };
}

export const beVpcRange: InputRule = {
  condition: (cidr) => hcl`can(cidrnetmask(${cidr})) && ${matches(cidr, /[/](1[6-9]|20)$/)}`,
  message: "Use an IPv4 range from /16 to /20.",
};

export const beEnvironment = variableNameRules((values) => hcl`keys(${values})`);
export const beEnvironments = variableNameRules(innerKeys);

function variableNameRules(namesIn: (variable: Expression) => Expression): InputRule[] {
  const rule = (test: Expression, message: string): InputRule => ({
    condition: (variable) => hcl`alltrue([for name in ${namesIn(variable)} : ${test}])`,
    message,
  });
  return [
    rule(
      hcl`${matches(hcl`name`, VARIABLE_NAME)} && !startswith(name, "BERTH_")`,
      "Use shell variable names that do not start with BERTH_.",
    ),
    rule(hcl`!${matches(hcl`name`, BASH_VARIABLE)}`, `One of these names cannot be used. ${BASH_VARIABLE_NOTE}`),
  ];
}

export const beEmpty: InputRule = {
  condition: (map) => hcl`length(${map}) == 0`,
  message: "This module has no use for the value. Remove it, or change the spec and generate again.",
};

export function beIds(prefix: string): InputRule {
  const isId = matches(hcl`id`, new RegExp(`^${prefix}-[0-9A-Za-z]+$`));
  return {
    condition: (maps) => hcl`alltrue([for id in flatten([for server in values(${maps}) : values(server)]) : ${isId}])`,
    message: `Use ids such as ${prefix}-0123456789abcdef0.`,
  };
}

export function haveKeys(kind: string, names: readonly string[]): InputRule {
  return {
    condition: (map) => hcl`length(setsubtract(${names}, keys(${map}))) == 0`,
    message: `Give a value for each ${kind}: ${names.join(", ")}.`,
  };
}

export function haveKeysAmong(kind: string, names: readonly string[]): InputRule {
  return {
    condition: (map) => hcl`length(setsubtract(keys(${map}), ${names})) == 0`,
    message: `Each key must name a ${kind}: ${names.join(", ")}.`,
  };
}

export function haveInnerKeysAmong(kind: string, names: readonly string[]): InputRule {
  if (names.length === 0) return beEmpty;
  return {
    condition: (maps) => hcl`length(setsubtract(${innerKeys(maps)}, ${names})) == 0`,
    message: `Each key under a server must name its ${kind}: ${names.join(", ")}.`,
  };
}

function innerKeys(maps: Expression): Expression {
  return hcl`flatten([for server in values(${maps}) : keys(server)])`;
}
