/**
 * CloudWatch's custom metrics. moto ignores the storage resolution, begins its periods at the first sample, and matches
 * every metric when no dimension is named. [CloudWatch API, PutMetricData and GetMetricStatistics]
 */
import type { MetricSample, Params } from "../world";
import type { Actions } from "./cloud";
import { list, refuse } from "./wire";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const SHORT_PERIODS = [1, 5, 10, 20, 30];
const MOST_DATAPOINTS = 1440;

const total = (values: number[]): number => values.reduce((sum, value) => sum + value, 0);
const roundDown = (time: number, step: number): number => time - (time % step);

const STATISTICS: Record<string, (samples: MetricSample[]) => number> = {
  SampleCount: (samples) => total(samples.map(({ count }) => count)),
  Sum: (samples) => total(samples.map(({ sum }) => sum)),
  Average: (samples) => STATISTICS.Sum!(samples) / STATISTICS.SampleCount!(samples),
  Minimum: (samples) => Math.min(...samples.map(({ minimum }) => minimum)),
  Maximum: (samples) => Math.max(...samples.map(({ maximum }) => maximum)),
};

function invalid(detail: string): never {
  refuse("InvalidParameterValue", detail);
}

function requireParameters(params: Params, ...names: string[]): void {
  const missing = names.find((name) => params[name] === undefined || params[name] === "");
  if (missing) refuse("MissingParameter", `The parameter ${missing} is required.`);
}

/** A time is ISO 8601 in a form, a number of seconds in JSON, and such a number under a tag in CBOR. */
function readTime(given: string | number | { value: number }): number {
  if (typeof given === "object") return readTime(given.value);
  if (typeof given === "number") return Math.round(given * 1000);
  const time = /^\d{4}-\d\d-\d\d/.test(given) ? Date.parse(given) : NaN;
  return Number.isNaN(time) ? refuse("MalformedInput", "timestamp must follow ISO8601") : time;
}

function readDimensions(given: Params[] | undefined): Record<string, string> {
  if (list(given).length > 30) invalid("The collection Dimensions must not have a size greater than 30.");
  for (const dimension of list(given)) requireParameters(dimension, "Name", "Value");
  return Object.fromEntries(list(given).map(({ Name, Value }) => [Name, Value]));
}

function readNumber(given: unknown): number {
  return Math.abs(Number(given)) <= 2 ** 360 ? Number(given) : invalid(`The value ${given} is invalid.`);
}

function readValues(datum: Params): Pick<MetricSample, "count" | "sum" | "minimum" | "maximum"> {
  const { Value, Values, Counts, StatisticValues } = datum;
  const forms = [Value, Values, StatisticValues].filter((form) => form !== undefined);
  if (forms.length !== 1)
    refuse("InvalidParameterCombination", "Exactly one of Value, Values and StatisticValues must be specified.");
  if (StatisticValues) {
    const read = (name: string) => readNumber(StatisticValues[name]);
    return { count: read("SampleCount"), sum: read("Sum"), minimum: read("Minimum"), maximum: read("Maximum") };
  }
  const values = list(Values ?? [Value]).map(readNumber);
  const counts = Counts ? list(Counts).map(readNumber) : values.map(() => 1);
  if (counts.length !== values.length) invalid("The parameters Values and Counts must be of the same size.");
  const sum = total(values.map((value, i) => value * counts[i]!));
  return { count: total(counts), sum, minimum: Math.min(...values), maximum: Math.max(...values) };
}

function readSample(namespace: string, datum: Params, now: number): MetricSample {
  requireParameters(datum, "MetricName");
  const resolution = Number(datum.StorageResolution ?? 60);
  if (resolution !== 1 && resolution !== 60) invalid("The parameter StorageResolution must be 1 or 60.");
  const time = datum.Timestamp === undefined ? now : readTime(datum.Timestamp);
  if (time < now - 14 * DAY || time > now + 2 * HOUR)
    invalid("The parameter Timestamp must be within the past two weeks, and at most two hours in the future.");
  return {
    namespace,
    name: datum.MetricName,
    dimensions: readDimensions(datum.Dimensions),
    time: roundDown(time, resolution * 1000),
    resolution,
    unit: datum.Unit ?? "None",
    ...readValues(datum),
  };
}

/** The finest period that CloudWatch still has for data of this age, in milliseconds. */
function finestPeriodAt(age: number): number {
  if (age > 63 * DAY) return HOUR;
  if (age > 15 * DAY) return 5 * MINUTE;
  return age > 3 * HOUR ? MINUTE : 1000;
}

/** The times that a request covers and its period, in milliseconds, with the start rounded as CloudWatch rounds it. */
function readRange(
  { StartTime, EndTime, Period }: Params,
  now: number,
): { start: number; end: number; period: number } {
  const [asked, end, seconds] = [readTime(StartTime), readTime(EndTime), Number(Period)];
  if (!SHORT_PERIODS.includes(seconds) && !(seconds > 0 && seconds % 60 === 0))
    invalid("The parameter Period must be 1, 5, 10, 20, 30 or a multiple of 60.");
  if (asked >= end) invalid("The parameter StartTime must be less than the parameter EndTime.");
  const period = seconds * 1000;
  // The API names 5, 10, 20 and 30 seconds as the periods that round to less than a minute, and not 1.
  const step = seconds > 1 && seconds < 60 ? period : MINUTE;
  const start = roundDown(asked, Math.max(step, finestPeriodAt(now - asked)));
  const datapoints = Math.ceil((end - start) / period);
  if (datapoints > MOST_DATAPOINTS) {
    refuse(
      "InvalidParameterCombination",
      `You have requested up to ${datapoints} datapoints, which exceeds the limit of ${MOST_DATAPOINTS}.`,
    );
  }
  return { start, end, period };
}

function readStatistics({ Statistics, ExtendedStatistics }: Params): string[] {
  if (ExtendedStatistics) invalid("The lab lacks ExtendedStatistics");
  const names = list<string>(Statistics);
  if (!names.length) refuse("InvalidParameterCombination", "Must specify either Statistics or ExtendedStatistics.");
  const unknown = names.find((name) => !(name in STATISTICS));
  return unknown ? invalid(`The statistic ${unknown} is not one of ${Object.keys(STATISTICS).join(", ")}.`) : names;
}

function haveSameEntries(one: Record<string, string>, other: Record<string, string>): boolean {
  return Object.keys({ ...one, ...other }).every((name) => one[name] === other[name]);
}

/** From three datapoints on, the newest is neither first nor last, so a client that counts on any order goes wrong. */
function outOfOrder<T>(oldestFirst: T[]): T[] {
  const newestFirst = oldestFirst.toReversed();
  return [...newestFirst.filter((_, i) => i % 2 === 1), ...newestFirst.filter((_, i) => i % 2 === 0)];
}

export const metricActions: Actions = {
  PutMetricData(params, { cloud, world }) {
    requireParameters(params, "Namespace", "MetricData");
    const { Namespace, MetricData } = params;
    if (Namespace.startsWith("AWS/")) invalid("The value AWS/ for parameter Namespace is invalid.");
    if (MetricData.length > 1000) invalid("The collection MetricData must not have a size greater than 1000.");
    world.metrics.push(...list(MetricData).map((datum) => readSample(Namespace, datum, cloud.clock.now())));
    return {};
  },

  GetMetricStatistics(params, { cloud, world }) {
    requireParameters(params, "Namespace", "MetricName", "StartTime", "EndTime", "Period");
    const { Namespace, MetricName, Unit } = params;
    const dimensions = readDimensions(params.Dimensions);
    const statistics = readStatistics(params);
    const { start, end, period } = readRange(params, cloud.clock.now());
    if (period % finestPeriodAt(cloud.clock.now() - start) !== 0) return { Label: MetricName, Datapoints: [] };

    const samples = world.metrics
      .filter(({ namespace, name, unit }) => namespace === Namespace && name === MetricName && unit === (Unit ?? unit))
      .filter((sample) => haveSameEntries(sample.dimensions, dimensions) && sample.time >= start && sample.time < end)
      .sort((a, b) => a.time - b.time);
    const points = new Map<string, { time: number; unit: string; samples: MetricSample[] }>();
    for (const sample of samples) {
      const time = start + roundDown(sample.time - start, period);
      const key = `${time} ${sample.unit}`;
      if (!points.has(key)) points.set(key, { time, unit: sample.unit, samples: [] });
      points.get(key)!.samples.push(sample);
    }
    const Datapoints = outOfOrder([...points.values()]).map((point) => ({
      Timestamp: new Date(point.time),
      ...Object.fromEntries(statistics.map((name) => [name, STATISTICS[name]!(point.samples)])),
      Unit: point.unit,
    }));
    return { Label: MetricName, Datapoints };
  },
};
