import { afterEach, describe, expect, jest, test } from "@jest/globals";
import { type Aws, connect } from "../../src/aws";
import { readStatus } from "../../src/status";
import { HANG, mockAws, type Reply, serverReplies } from "./mock-aws";

const mock = mockAws();
afterEach(() => void jest.restoreAllMocks());

const CONSOLE = "GetConsoleOutput";
const METRIC = "GetMetricStatistics";
const DENIED = { status: 403, code: "AccessDenied" };
const DAY = 86_400;

const secondAgo = (seconds: number): number => Math.floor(Date.now() / 1000) - seconds;
const line = (age: number, words = "state=ready every=60"): string =>
  `${new Date(secondAgo(age) * 1000).toISOString().replace(".000", "")} berth: ${words}\n`;
const datapoints = (...ages: number[]): string =>
  JSON.stringify({ Datapoints: ages.map((age) => ({ Timestamp: secondAgo(age), SampleCount: 1 })) });

interface Signs {
  /** Default: a day. */
  tagAge?: number;
  state?: string;
  console?: string;
  /** The console is a copy. */
  isXen?: boolean;
  metric?: Reply;
}

function serve(replies: Record<string, Reply>, { console = "", isXen, metric }: Signs): void {
  mock.reply = (action, params) => {
    if (action === METRIC) return metric;
    if (action !== CONSOLE) return replies[action];
    if (isXen && params.get("Latest") === "true") return { status: 400, code: "UnsupportedOperation" };
    return `<output>${Buffer.from(console).toString("base64")}</output>`;
  };
}

const connection = (): Promise<Aws> => connect({ region: "eu-west-1" });
const look = async (aws?: Aws) =>
  (await readStatus(aws ?? (await connection()), { group: "proxy" })).groups[0]!.servers[0]!;
const sources = (): string[] => mock.asked.filter((action) => action === CONSOLE || action === METRIC);

describe("a server", () => {
  const showing = (signs: Signs): void => {
    const { state = "ready", tagAge = DAY } = signs;
    serve(serverReplies({ "berth:state:health": `i-1 ${state} ${secondAgo(tagAge)}` }), signs);
  };

  test.each<[string, () => Signs, string, string[]]>([
    ["a fresh tag", () => ({ tagAge: 140 }), "up", []],
    ["a fresh line", () => ({ console: line(200) + line(140) }), "up", [CONSOLE]],
    ["a fresh line, and a tag of another state", () => ({ state: "unhealthy", console: line(5) }), "down", [CONSOLE]],
    ["a line that is not repeated", () => ({ console: line(5, "state=ready") }), "silent", [CONSOLE, METRIC]],
    ["an old line", () => ({ console: line(160) }), "silent", [CONSOLE, METRIC]],
    ["an old line, and a fresh metric", () => ({ console: line(160), metric: datapoints(5) }), "up", [CONSOLE, METRIC]],
    ["only a metric", () => ({ isXen: true, metric: datapoints(20, 200) }), "up", [CONSOLE, CONSOLE, METRIC]],
    ["only an old metric", () => ({ isXen: true, metric: datapoints(160) }), "silent", [CONSOLE, CONSOLE, METRIC]],
  ])("with %s", async (_, signs, health, asked) => {
    showing(signs());
    expect([(await look()).health, sources()]).toEqual([health, asked]);
  });

  test("has a metric of its own deployment, by the second", async () => {
    showing({});
    const reply = jest.spyOn(mock, "reply");
    await look();
    const [, params] = reply.mock.calls.find(([action]) => action === METRIC)!;
    expect(JSON.parse(params.get("json")!)).toMatchObject({
      Namespace: "Berth",
      MetricName: "IdentityHeld",
      Period: 1,
      Dimensions: [
        { Name: "Group", Value: "proxy" },
        { Name: "Server", Value: "a" },
        { Name: "Deployment", Value: "d-1" },
      ],
    });
  });

  test.each<Reply>([DENIED, HANG])("on Nitro is soon shown as silent where CloudWatch answers %j", async (metric) => {
    showing({ console: line(160), metric });
    const [aws, start] = [await connection(), Date.now()];
    const silent = { health: "silent", problems: [expect.stringContaining("has not reported since")] };
    expect([await look(aws), await look(aws)]).toMatchObject([silent, silent]);
    expect(Date.now() - start).toBeLessThan(10_000);
    expect(sources()).toEqual([CONSOLE, METRIC, CONSOLE]);
  });

  test("on Xen says which permission would tell", async () => {
    showing({ isXen: true, metric: DENIED });
    expect(await look()).toMatchObject({
      health: "silent",
      problems: [expect.any(String), expect.stringContaining("cloudwatch:GetMetricStatistics failed: AccessDenied")],
    });
  });

  test("has its console read again only once the last sign is too old", async () => {
    showing({ console: line(100) });
    const aws = await connection();
    expect([(await look(aws)).health, (await look(aws)).health, sources()]).toEqual(["up", "up", [CONSOLE]]);
    jest.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
    expect([(await look(aws)).health, sources()]).toEqual(["silent", [CONSOLE, CONSOLE, METRIC]]);
  });
});

test.each<[string, () => Signs, string]>([
  ["a fresh tag", () => ({ tagAge: 5, console: line(DAY) }), "watching"],
  ["a fresh line", () => ({ console: line(140) }), "watching"],
  ["an empty console", () => ({}), "watching"],
  ["an old copy of its console", () => ({ isXen: true, console: line(DAY) }), "watching"],
  ["an old line", () => ({ console: line(160) }), "not-watching"],
  ["a tag that says it cannot hear", () => ({ state: "unhealthy", console: line(5) }), "not-watching"],
])("a running spare with %s", async (_, signsNow, expected) => {
  const signs = signsNow();
  const tags = {
    "berth:state:health": `i-1 ready ${secondAgo(0)}`,
    "berth:state:spare": `i-2 ${signs.state ?? "ready"} ${secondAgo(signs.tagAge ?? DAY)}`,
  };
  const spare = "<member><InstanceId>i-2</InstanceId><LifecycleState>Warmed:Running</LifecycleState></member>";
  const DescribeWarmPool = `<DescribeWarmPoolResult><Instances>${spare}</Instances></DescribeWarmPoolResult>`;
  const pool = "<WarmPoolConfiguration><MinSize>0</MinSize></WarmPoolConfiguration>";
  serve({ ...serverReplies(tags, pool), DescribeWarmPool }, signs);

  expect((await look()).autoScalingGroups[0]?.spares).toEqual([{ id: "i-2", state: expected }]);
  expect(mock.asked).not.toContain(METRIC);
});
