import { type Filter, type Instance, paginateDescribeInstances } from "@aws-sdk/client-ec2";
import { type Aws, chunks, collect, LARGEST_PAGE } from "../aws";
import { UserError } from "../errors";
import { GROUP_NAME } from "../spec/fields";

/** Which instances the command line names. */
export interface Selection {
  /** The server's name by instance id, where one was given. */
  readonly ids: ReadonlyMap<string, string | undefined>;
  readonly filters: readonly Filter[];
}

export const NAME_RULE = "Use up to 32 letters, digits, - and _, starting with a letter or digit.";
const SETTLED = ["running", "stopped"];
const MOST_FILTER_VALUES = 200;

export function parseSelection(instances: readonly string[], tags: readonly string[]): Selection {
  if (instances.length > 0 === tags.length > 0) {
    throw new UserError("Name the instances in one way: by their ids, or with --tag KEY=VALUE.");
  }
  const ids = new Map<string, string | undefined>();
  for (const argument of instances) {
    const [, name, id] = /^(?:(.*)=)?(i-[0-9a-f]+)$/s.exec(argument) ?? [];
    if (!id) throw new UserError(`${argument} is not an instance. Use an id such as i-0123abcd, or NAME=ID.`);
    if (name !== undefined && !GROUP_NAME.test(name)) throw new UserError(`${name} cannot name a server. ${NAME_RULE}`);
    if (ids.has(id)) throw new UserError(`${id} is given twice. Remove one.`);
    ids.set(id, name);
  }
  const filters = tags.map((tag) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(tag) ?? [];
    if (value === undefined) throw new UserError(`--tag ${tag} has no value. Use KEY=VALUE, where * matches any text.`);
    return { Name: `tag:${key}`, Values: [value] };
  });
  return { ids, filters };
}

export async function selectInstances({ ec2, region }: Aws, { ids, filters }: Selection): Promise<Instance[]> {
  const byId = chunks([...ids.keys()], MOST_FILTER_VALUES).map((Values) => [{ Name: "instance-id", Values }]);
  const instances: Instance[] = [];
  for (const Filters of ids.size > 0 ? byId : [[...filters]]) {
    const pages = paginateDescribeInstances({ client: ec2, pageSize: LARGEST_PAGE.instances }, { Filters });
    const found = await collect(pages, (page) => page.Reservations?.flatMap(({ Instances = [] }) => Instances));
    instances.push(...found.filter(({ State }) => State?.Name !== "terminated"));
  }

  const missing = [...ids.keys()].filter((id) => !instances.some(({ InstanceId }) => InstanceId === id));
  if (missing.length > 0 || instances.length === 0) {
    const what = missing.join(", ") || "with those tags";
    throw new UserError(`There is no instance ${what} in ${region}. Check the spelling, --region and --profile.`);
  }
  const moving = instances.find(({ State }) => !SETTLED.includes(State?.Name ?? ""));
  if (moving) throw new UserError(`${moving.InstanceId} is ${moving.State?.Name}. Wait until that is over.`);
  return instances;
}
