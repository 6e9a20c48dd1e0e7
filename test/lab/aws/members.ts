/** Replies as awkward as the API's model allows: with every member, and in any order. */
import { createHash } from "node:crypto";
import { NormalizedSchema } from "@smithy/core/schema";
import type { Params } from "../world";

/** Loaded only when needed, since EC2's takes a second. */
const MODELS: Record<string, () => Params> = {
  /* eslint-disable @typescript-eslint/no-require-imports */
  ec2: () => require("@aws-sdk/client-ec2"),
  autoscaling: () => require("@aws-sdk/client-auto-scaling"),
  elasticloadbalancing: () => require("@aws-sdk/client-elastic-load-balancing-v2"),
  /* eslint-enable @typescript-eslint/no-require-imports */
};

/** Jest refuses to load a module once one of several concurrent tests has ended, so a lab loads these when it starts. */
export function loadModels(): void {
  for (const load of Object.values(MODELS)) load();
}

/** A member that the lab names stays as it is, also if that is undefined. Each of the others gets a made-up value. */
export function withEveryMember(service: string, action: string, result: Params): Params {
  const operation = MODELS[service]?.()[`${action}$`];
  return operation ? (fill(NormalizedSchema.of(operation[5]), result) as Params) : result;
}

function fill(schema: NormalizedSchema, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => fill(schema.getValueSchema(), item));
  if (!value || !schema.isStructSchema()) return value;
  const whole: Params = { ...value };
  for (const [name, member] of schema.structIterator()) {
    const element = member.getMergedTraits().xmlName ?? name;
    if (element in whole) whole[element] = fill(member, whole[element]);
    else if (name !== "NextToken") whole[element] = invent(member, name);
  }
  return whole;
}

function invent(schema: NormalizedSchema, name: string): unknown {
  if (schema.isStructSchema()) return fill(schema, {});
  if (schema.isListSchema()) return [invent(schema.getValueSchema(), name)];
  if (schema.isBooleanSchema()) return true;
  if (schema.isNumericSchema()) return 7;
  return schema.isTimestampSchema() ? new Date(0).toISOString() : `made-up-${name}`;
}

/** The items of a list keep their order. */
export function shuffled<T>(value: T, seed: number): T {
  if (typeof value !== "object" || !value || value instanceof Date) return value;
  if (Array.isArray(value)) return value.map((item) => shuffled(item, seed)) as T;
  const members = Object.entries(value).map(([name, member]) => ({
    place: createHash("md5").update(`${seed} ${name}`).digest().readUInt32BE(),
    entry: [name, shuffled(member, seed)],
  }));
  return Object.fromEntries(members.sort((a, b) => a.place - b.place).map(({ entry }) => entry));
}
