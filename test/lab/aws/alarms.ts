/** CloudWatch alarms, which the provider asks for in a protocol that moto lacks. They never fire. [CloudWatch API] */
import type { Alarm, World } from "../world";
import { ACCOUNT_ID, REGION, type Actions } from "./cloud";
import { list, refuse } from "./wire";

const PREFIX = `arn:aws:cloudwatch:${REGION}:${ACCOUNT_ID}:alarm:`;

const findAlarm = (world: World, arn: string): Alarm =>
  world.alarms.get(arn.slice(PREFIX.length)) ?? refuse("ResourceNotFoundException", `${arn} does not exist`);

const tagsOf = (tags: { Key: string; Value: string }[] | undefined) =>
  Object.fromEntries(list(tags).map(({ Key, Value }) => [Key, Value]));

export const alarmActions: Actions = {
  // An update replaces all settings and ignores the tags.
  PutMetricAlarm({ Tags, ...request }, { world }) {
    world.alarms.set(request.AlarmName, { request, tags: world.alarms.get(request.AlarmName)?.tags ?? tagsOf(Tags) });
    return {};
  },

  DescribeAlarms: ({ AlarmNames }, { world }) => ({
    MetricAlarms: [...world.alarms]
      .filter(([name]) => !AlarmNames || AlarmNames.includes(name))
      .map(([name, { request }]) => ({ ...request, AlarmArn: PREFIX + name, StateValue: "INSUFFICIENT_DATA" })),
  }),

  DeleteAlarms({ AlarmNames }, { world }) {
    for (const name of list<string>(AlarmNames)) world.alarms.delete(name);
    return {};
  },

  ListTagsForResource: ({ ResourceARN }, { world }) => ({
    Tags: Object.entries(findAlarm(world, ResourceARN).tags).map(([Key, Value]) => ({ Key, Value })),
  }),

  TagResource({ ResourceARN, Tags }, { world }) {
    Object.assign(findAlarm(world, ResourceARN).tags, tagsOf(Tags));
    return {};
  },

  UntagResource({ ResourceARN, TagKeys }, { world }) {
    for (const key of list<string>(TagKeys)) delete findAlarm(world, ResourceARN).tags[key];
    return {};
  },
};
