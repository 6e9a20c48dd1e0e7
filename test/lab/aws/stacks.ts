/**
 * CloudFormation, for templates of wait conditions, their handles and SSM parameters. moto's finishes at once and waits for
 * nothing. [CloudFormation user guide, using-cfn-waitcondition; aws-cloudformation/cloudformation-coverage-roadmap#1097]
 */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Params } from "../world";
import { ACCOUNT_ID, type Actions, type Cloud, REGION } from "./cloud";
import { list, refuse, Reply } from "./wire";

/** Followed by a handle's id. On AWS this is a presigned address of S3, which takes a PUT that is not signed. */
export const HANDLE_PATH = "/wait-handles/";
/** Where guests find the lab's AWS. */
const HANDLE_HOST = "http://198.18.0.1";

const HANDLE = "AWS::CloudFormation::WaitConditionHandle";
const CONDITION = "AWS::CloudFormation::WaitCondition";
const PARAMETER = "AWS::SSM::Parameter";
const POLL_MS = 250;

export interface Stack {
  id: string;
  name: string;
  status: string;
  template: string;
  tags: Params[];
  createdAt: Date;
  /** Newest first. */
  events: Params[];
  /** By logical id: the id of each handle. */
  handles: Record<string, string>;
}

/** By a handle's id, and then by `UniqueId`. A signal that comes before its condition exists is kept. */
export type Signals = Map<string, Map<string, Params>>;

const resourcesOf = (template: string): Record<string, Params> => JSON.parse(template).Resources;

/** One create, update or delete. */
class Operation {
  constructor(
    private readonly cloud: Cloud,
    private readonly stack: Stack,
    private readonly token?: string,
  ) {}

  /** Brings the stack from one template to another, and back if that fails. */
  async change(verb: "CREATE" | "UPDATE", before: string, after: string): Promise<void> {
    const [old, wanted] = [resourcesOf(before), resourcesOf(after)];
    this.enter(`${verb}_IN_PROGRESS`, "User Initiated");
    const failed = await this.apply(old, wanted);
    if (failed) {
      const rollback = verb === "CREATE" ? "ROLLBACK" : "UPDATE_ROLLBACK";
      this.enter(`${rollback}_IN_PROGRESS`, `The following resource(s) failed to create: [${failed}]. `);
      await this.apply({ ...old, ...wanted }, old);
      await this.cleanUp(wanted, old);
      if (verb === "UPDATE") this.stack.template = before;
      return this.enter(`${rollback}_COMPLETE`);
    }
    if (verb === "UPDATE") this.enter("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
    await this.cleanUp(old, wanted);
    this.enter(`${verb}_COMPLETE`);
  }

  async delete(): Promise<void> {
    this.enter("DELETE_IN_PROGRESS", "User Initiated");
    await this.cleanUp(resourcesOf(this.stack.template), {});
    this.enter("DELETE_COMPLETE");
  }

  /** Resolves to the logical id of a resource that failed. */
  private async apply(old: Params, wanted: Record<string, Params>): Promise<string | undefined> {
    for (const type of [HANDLE, PARAMETER, CONDITION]) {
      for (const [name, { Type, Properties }] of Object.entries(wanted).filter(([, it]) => it.Type === type)) {
        if (isDeepStrictEqual(old[name], wanted[name])) continue;
        await this.cloud.sleep(this.cloud.timing.stackStep);
        const fault = old[name] && Type !== PARAMETER ? `Update to resource type ${Type} is not supported.` : undefined;
        const reason = fault ?? (await this.make(name, Type, this.resolve(Properties), !!old[name]));
        this.note(name, Type, `${old[name] ? "UPDATE" : "CREATE"}_${reason ? "FAILED" : "COMPLETE"}`, reason);
        if (reason) return name;
      }
    }
    return undefined;
  }

  /** Resolves to why it failed. */
  private async make(name: string, type: string, properties: Params, exists: boolean): Promise<string | undefined> {
    const { world, moto, clock, timing } = this.cloud;
    if (type === HANDLE) return void world.signals.set((this.stack.handles[name] = randomUUID()), new Map());
    if (type === PARAMETER) {
      const put = moto.call("ssm", "PutParameter", { ...properties, Overwrite: exists });
      return put.then(() => undefined, String);
    }
    const deadline = clock.now() + Number(properties.Timeout) * timing.second;
    const count = Number(properties.Count ?? 1);
    for (; ; await this.cloud.sleep(POLL_MS)) {
      const signals = [...(world.signals.get(properties.Handle.split("/").at(-1))?.values() ?? [])];
      const failure = signals.find(({ Status }) => Status === "FAILURE");
      if (failure)
        return `WaitCondition received failed message: '${failure.Reason}' for uniqueId: ${failure.UniqueId}`;
      if (signals.length >= count) return undefined;
      if (clock.now() > deadline)
        return `WaitCondition timed out. Received ${signals.length} conditions when expecting ${count}`;
    }
  }

  private async cleanUp(old: Record<string, Params>, kept: Params): Promise<void> {
    await this.cloud.sleep(this.cloud.timing.stackStep);
    for (const [name, { Type, Properties }] of Object.entries(old).filter(([name]) => !kept[name])) {
      if (Type === PARAMETER) await this.cloud.moto.query("ssm", "DeleteParameter", { Name: Properties.Name });
      if (Type === HANDLE) this.cloud.world.signals.delete(this.stack.handles[name]!);
      this.note(name, Type, "DELETE_COMPLETE");
    }
  }

  private resolve(value: Params): Params {
    return JSON.parse(JSON.stringify(value ?? {}), (_, it) => {
      if (it?.Ref) return HANDLE_HOST + HANDLE_PATH + this.stack.handles[it.Ref];
      return it?.["Fn::Join"] ? it["Fn::Join"][1].join(it["Fn::Join"][0]) : it;
    });
  }

  private enter(status: string, reason?: string): void {
    this.stack.status = status;
    this.note(this.stack.name, "AWS::CloudFormation::Stack", status, reason);
  }

  private note(LogicalResourceId: string, ResourceType: string, ResourceStatus: string, reason?: string): void {
    const { id: StackId, name: StackName, events } = this.stack;
    const about = { StackId, StackName, EventId: randomUUID(), Timestamp: new Date(this.cloud.clock.now()) };
    const news = { LogicalResourceId, ResourceType, ResourceStatus, ResourceStatusReason: reason };
    events.unshift({ ...about, ...news, ClientRequestToken: this.token });
  }
}

/** A stack that is deleted can be found only by its id. */
function find({ world }: Cloud, name: string): Stack {
  const isNamed = (stack: Stack) => stack.id === name || (stack.name === name && stack.status !== "DELETE_COMPLETE");
  return world.stacks.find(isNamed) ?? refuse("ValidationError", `Stack with id ${name} does not exist`);
}

function checkTemplate(template: string): void {
  const resources = Object.entries(resourcesOf(template));
  const [misnamed] = resources.find(([name]) => !/^[A-Za-z0-9]+$/.test(name)) ?? [];
  if (misnamed) refuse("ValidationError", `Template format error: Resource name ${misnamed} is non alphanumeric.`);
  const [, unknown] = resources.find(([, { Type }]) => ![HANDLE, CONDITION, PARAMETER].includes(Type)) ?? [];
  if (unknown) refuse("ValidationError", `The lab lacks ${unknown.Type}`);
}

export const stackActions: Actions = {
  CreateStack({ StackName: name, TemplateBody: template, Tags, ClientRequestToken }, { cloud, world }) {
    if (!/^[a-zA-Z][-a-zA-Z0-9]{0,127}$/.test(name)) refuse("ValidationError", `${name} is no name of a stack`);
    if (world.stacks.some((it) => it.name === name && it.status !== "DELETE_COMPLETE"))
      refuse("AlreadyExistsException", `Stack [${name}] already exists`);
    checkTemplate(template);
    const id = `arn:aws:cloudformation:${REGION}:${ACCOUNT_ID}:stack/${name}/${randomUUID()}`;
    const createdAt = new Date(cloud.clock.now());
    const stack = { id, name, status: "", template, tags: list(Tags), createdAt, events: [], handles: {} };
    world.stacks.push(stack);
    const operation = new Operation(cloud, stack, ClientRequestToken);
    void cloud.background(() => operation.change("CREATE", '{ "Resources": {} }', template));
    return { StackId: id };
  },

  UpdateStack({ StackName, TemplateBody: template, Tags, ClientRequestToken }, { cloud }) {
    const stack = find(cloud, StackName);
    if (!/^(CREATE|UPDATE|UPDATE_ROLLBACK)_COMPLETE$/.test(stack.status))
      refuse("ValidationError", `Stack:${stack.id} is in ${stack.status} state and can not be updated.`);
    const before = stack.template;
    if (template === before && isDeepStrictEqual(list(Tags), stack.tags))
      refuse("ValidationError", "No updates are to be performed.");
    checkTemplate(template);
    Object.assign(stack, { template, tags: list(Tags) });
    void cloud.background(() => new Operation(cloud, stack, ClientRequestToken).change("UPDATE", before, template));
    return { StackId: stack.id };
  },

  DeleteStack({ StackName, ClientRequestToken }, { cloud }) {
    const stack = find(cloud, StackName);
    if (/^UPDATE.*_IN_PROGRESS$/.test(stack.status))
      refuse("ValidationError", `Stack [${stack.name}] cannot be deleted while in status ${stack.status}`);
    void cloud.background(() => new Operation(cloud, stack, ClientRequestToken).delete());
    return {};
  },

  DescribeStacks({ StackName }, { cloud }) {
    const { id, name, status, tags, createdAt } = find(cloud, StackName);
    const stack = { StackId: id, StackName: name, StackStatus: status, CreationTime: createdAt, Tags: tags };
    return { Stacks: [{ ...stack, DisableRollback: false }] };
  },

  DescribeStackEvents: ({ StackName }, { cloud }) => ({ StackEvents: find(cloud, StackName).events }),
  GetTemplate: ({ StackName }, { cloud }) => ({ TemplateBody: find(cloud, StackName).template }),
};

export const handleActions: Actions = {
  /** The lab's name for a PUT to a handle's address. */
  SignalHandle({ Handle, Body }, { world }) {
    const signal = JSON.parse(Body);
    const signals = world.signals.get(Handle);
    signals?.set(signal.UniqueId, signal);
    return new Reply(signals ? 200 : 403, Buffer.from("{}"));
  },
};
