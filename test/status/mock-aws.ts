import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, beforeEach } from "@jest/globals";

/** The body of a reply, which is JSON for CloudWatch and XML for the rest; an error; or `HANG`. */
export type Reply = string | { status: number; code: string };

/** The call gets no answer, as where a firewall drops it. */
export const HANG = "hang";

export interface MockAws {
  /** Without a reply, the call finds nothing. The body of a call in JSON is the parameter `json`. */
  reply: (action: string, params: URLSearchParams) => Reply | undefined;
  /** The actions called in this test. */
  asked: string[];
  endpoint: string;
  readonly handle: RequestListener;
}

/** Serves on loopback for the tests of a file, and points this process's SDK at nothing else. */
export function mockAws(): MockAws {
  const handle: RequestListener = async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const target = request.headers["x-amz-target"]?.toString().split(".")[1];
    const params = new URLSearchParams(target ? { Action: target, json: body } : body);
    const action = params.get("Action")!;
    mock.asked.push(action);
    const answer = mock.reply(action, params) ?? (target ? "{}" : `<${action}Result></${action}Result>`);
    if (answer === HANG) return;
    if (typeof answer === "string")
      return response.end(target ? answer : `<${action}Response>${answer}</${action}Response>`);
    response.writeHead(answer.status);
    if (target) return response.end(JSON.stringify({ __type: answer.code, message: "No." }));
    const error = `<Error><Code>${answer.code}</Code><Message>No.</Message></Error>`;
    const isEc2 = params.get("Version") === "2016-11-15";
    response.end(isEc2 ? `<Response><Errors>${error}</Errors></Response>` : `<ErrorResponse>${error}</ErrorResponse>`);
  };
  const mock: MockAws = { reply: () => undefined, asked: [], endpoint: "", handle };
  const server = createServer(handle);

  beforeAll(async () => {
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    mock.endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  afterAll(() => void server.close().closeAllConnections());
  beforeEach(() => {
    Object.assign(mock, { reply: () => undefined, asked: [] });
    for (const name of Object.keys(process.env)) if (/^AWS_|_PROXY$/i.test(name)) delete process.env[name];
    Object.assign(process.env, {
      AWS_ENDPOINT_URL: mock.endpoint,
      AWS_EC2_METADATA_DISABLED: "true",
      AWS_CONFIG_FILE: "/nonexistent",
      AWS_SHARED_CREDENTIALS_FILE: "/nonexistent",
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
    });
  });
  return mock;
}

type Tags = Record<string, string>;

/** Of server a of the group proxy. */
export const OWN_TAGS: Tags = { "berth:group": "proxy", "berth:server": "a", "berth:deployment": "d-1" };

export function ec2Tags(tags: Tags): string {
  const items = Object.entries(tags).map(([key, value]) => `<item><key>${key}</key><value>${value}</value></item>`);
  return `<tagSet>${items.join("")}</tagSet>`;
}

/** The reply that lists one Auto Scaling group, a1. */
export function groupReply(tags: Tags, more = ""): string {
  const members = Object.entries(tags).map(
    ([key, value]) => `<member><Key>${key}</Key><Value>${value}</Value></member>`,
  );
  const group = `<AutoScalingGroupName>a1</AutoScalingGroupName><DesiredCapacity>1</DesiredCapacity><Tags>${members.join("")}</Tags>${more}`;
  return `<DescribeAutoScalingGroupsResult><AutoScalingGroups><member>${group}</member></AutoScalingGroups></DescribeAutoScalingGroupsResult>`;
}

/** The replies, by action, that show server a in service on i-1, which was launched from version 1 of its template. */
export function serverReplies(stateTags: Tags, moreOfGroup = ""): Record<string, Reply> {
  const template = "<LaunchTemplate><LaunchTemplateId>lt-1</LaunchTemplateId><Version>1</Version></LaunchTemplate>";
  const member = `<member><InstanceId>i-1</InstanceId><LifecycleState>InService</LifecycleState>${template}</member>`;
  const attachment = "<attachment><instanceId>i-1</instanceId><status>attached</status></attachment>";
  const eni = `<networkInterfaceId>eni-a</networkInterfaceId>${attachment}${ec2Tags({ ...OWN_TAGS, "berth:interface": "main" })}`;
  const instance = `<instanceId>i-1</instanceId><instanceState><name>running</name></instanceState>${ec2Tags({ ...OWN_TAGS, "aws:autoscaling:groupName": "a1" })}`;
  return {
    DescribeAutoScalingGroups: groupReply(
      { ...OWN_TAGS, ...stateTags },
      `<Instances>${member}</Instances>${moreOfGroup}`,
    ),
    DescribeNetworkInterfaces: `<networkInterfaceSet><item>${eni}</item></networkInterfaceSet>`,
    DescribeInstances: `<reservationSet><item><instancesSet><item>${instance}</item></instancesSet></item></reservationSet>`,
  };
}
