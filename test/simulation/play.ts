import { createGeneration } from "../agent/takeover/generation";
import type { Call, Group, Params } from "../lab";
import type { SimulatedGuest, SimulatedLab } from "../lab/simulated";
import { hasRead } from "../sequences/in-place";
import { Clients, homeOf } from "./clients";
import { type Image, imageId } from "./images";
import { Judge, NOTICE_MS } from "./judge";
import { type Moment, type Schedule, type Server, SERVERS, type Spell, type Step } from "./schedule";
import { SECRET, type Stage } from "./stage";

/** As long as Terraform waits for a launch. */
const APPLY_MS = 1020_000;
/** For every server to read a secret again, and to take its turn. */
const ROTATION_MS = 400_000;
const RECOVERY_MS = 1800_000;
/** Such a spell leaves a server unable to say how it is. */
const SILENCING: readonly string[] = ["freeze", "cut off from AWS"];

export interface Verdict {
  breaches: string[];
  /** Every call, change of state and line of a console, without the ids that Terraform's run has made. */
  story: string;
}

/** One schedule on three servers. Once its faults have passed, and what it broke is applied again, all three must work. */
export class Play {
  private readonly clients: Clients;
  private readonly judge: Judge;
  private generations = 0;

  private constructor(
    private readonly stage: Stage,
    private readonly site: SimulatedLab,
    private readonly schedule: Schedule,
  ) {
    this.clients = new Clients(site, schedule.shape);
    this.judge = new Judge(site, this.clients);
  }

  /** `alter` changes the agent's text. */
  static async run(stage: Stage, schedule: Schedule, alter?: (agent: string) => string): Promise<Verdict> {
    const site = await stage.copy(schedule.seed);
    if (alter) site.guests.alter = alter;
    try {
      const play = new Play(stage, site, schedule);
      await play.perform();
      return { breaches: play.judge.collect(), story: play.story() };
    } finally {
      await site.lab.stop();
    }
  }

  private async perform(): Promise<void> {
    const { lab, clock } = this.site;
    await Promise.all(SERVERS.map((server) => this.launch(server, "v1")));
    await lab.waitFor("the first start", () => this.isSettled());
    await Promise.all(this.schedule.steps.map((step) => clock.idle(step.at * 1000).then(() => this.take(step))));

    const isAbandoned = (server: Server) => this.groupsOf(server).every(({ desired }) => desired === 0);
    for (const deadline = clock.now() + RECOVERY_MS; !this.isSettled(); await clock.idle()) {
      if (clock.now() > deadline)
        return this.judge.breach(`not all came back: ${JSON.stringify(this.clients.images())}`);
      const server = SERVERS.find(isAbandoned);
      if (server && !(await this.launch(server, "v1"))) return this.judge.breach(`an apply did not repair ${server}`);
    }
  }

  /** Each server works in the only group that it runs, says so, and has its spare. */
  private isSettled(): boolean {
    return SERVERS.every((server) => {
      const [home, ...others] = this.groupsOf(server).filter(({ desired }) => desired > 0);
      const id = this.clients.servingOf(server)?.id;
      const staying = home?.members.filter(({ state }) => state === "InService").map(({ instanceId }) => instanceId);
      const isSaid = home?.tags["berth:state:health"]?.startsWith(`${id} ready`);
      const isWatched =
        !home?.pool || home.tags["berth:state:spare"]?.startsWith(`${home.pool.members[0]?.instanceId} ready`);
      return id && staying?.includes(id) && others.length === 0 && isSaid && isWatched;
    });
  }

  private async take(step: Step): Promise<void> {
    const { clock, lab, guests } = this.site;
    if (step.do === "apply") {
      for (const server of step.servers) {
        if (await this.launch(server, step.image, step.rollback)) continue;
        if (step.mustSucceed) this.judge.breach(`the successor of ${server} gave up`);
        return;
      }
    } else if (step.do === "store a secret") {
      await lab.call("secretsmanager", "PutSecretValue", { SecretId: SECRET, SecretString: step.value });
      await clock.idle(ROTATION_MS);
      this.judgeSpread(step.value);
    } else if (step.do === "trouble the API") {
      const when = () => guests.random() * step.oneIn < 1;
      const lift = lab.inject({ kind: step.kind, ms: 1000 * step.oneIn, caller: "instance", when });
      await clock.idle(step.for * 1000).then(lift);
    } else if (step.do === "stall") {
      const earlier = new Set(guests.all().map(({ id }) => id));
      const when = ({ caller }: Call) =>
        !earlier.has(caller) && guests.get(caller).machine.instance.tags["berth:server"] === step.server;
      lab.inject({ kind: "delay", ms: step.for * 1000, action: step.action, caller: "instance", times: 1, when });
    } else {
      const guest = this.clients.holderOf(step.server);
      if (!guest) return;
      const isSilencing = this.schedule.steps.some((it) => SILENCING.includes(it.do) || it.do === "trouble the API");
      const isHarmless = ["kill the agent", "untag", "unready", "partition"].includes(step.do);
      const pass = isHarmless ? undefined : this.judge.strike(step.server, isSilencing ? NOTICE_MS.silent : undefined);
      if ("for" in step) await this.cast(step.do, guest, step.for * 1000);
      else await this.cause(step.do, guest);
      pass?.();
    }
  }

  /** A server that fails for another reason cannot tell that a value is bad, and so cannot warn the next. */
  private judgeSpread(value: string): void {
    const { steps } = this.schedule;
    const readers = this.site.guests.all().filter((guest) => hasRead(guest, value));
    const servers = new Set(readers.map(({ machine }) => machine.instance.tags["berth:server"]));
    const stored = steps.filter((it) => it.do === "store a secret" && it.value === value).length;
    const excuses = steps.filter((it) => (it.do === "apply" ? /^v\d/.exec(it.image) === null : "server" in it)).length;
    const most = value === "invalid" ? 0 : stored + excuses;
    if (!["two", "three"].includes(value) && servers.size > most) this.judge.breach(`${[...servers]} read ${value}`);
  }

  /** Does what an apply does for one server, and resolves to whether the successor came into service. */
  private async launch(server: Server, image: Image, rollback = false): Promise<boolean> {
    const { lab, clock } = this.site;
    const pattern = this.stage.patternOf(this.schedule.shape, server);
    const source = { LaunchTemplateId: pattern.template.id, SourceVersion: "1" };
    const name = `${pattern.name.replace(/-\d+\w*$/, "")}-${++this.generations}`;
    const { launchTemplateVersion } = await lab.call("ec2", "CreateLaunchTemplateVersion", {
      ...source,
      LaunchTemplateData: { ImageId: imageId(image) },
    });
    const template = { ...pattern.template, version: launchTemplateVersion.versionNumber };
    const earlier = this.groupsOf(server);
    const tags = { "berth:revision": image, "berth:rollback": String(rollback) };
    const group = await createGeneration(lab, { ...pattern, name, template }, tags);

    const isInService = () => group.members.some(({ state }) => state === "InService");
    for (const deadline = clock.now() + APPLY_MS; !isInService(); await clock.idle()) {
      if (group.desired === 0 || clock.now() > deadline) return false;
    }
    for (const { name } of earlier) await this.onGroup("DeleteAutoScalingGroup", name, { ForceDelete: true });
    return true;
  }

  private async cause(moment: Moment, guest: SimulatedGuest): Promise<unknown> {
    const { lab } = this.site;
    const home = lab.world.groups.get(homeOf(guest.machine.instance.tags))!;
    const tolerate = () => {};
    switch (moment) {
      case "terminate":
        return lab.call("ec2", "TerminateInstances", { InstanceId: [guest.id] });
      case "recycle": {
        const params = { InstanceId: guest.id, ShouldDecrementDesiredCapacity: false };
        const recycle = () => lab.call("autoscaling", "TerminateInstanceInAutoScalingGroup", params);
        return recycle().catch(recycle).catch(tolerate);
      }
      case "reboot":
        return guest.isFrozen || lab.call("ec2", "RebootInstances", { InstanceId: [guest.id] }).catch(tolerate);
      case "kill the agent":
        return guest.killAgent();
      case "detach": {
        const AttachmentId = guest.machine.interfaces().at(-1)!.attachment!.id;
        return lab.call("ec2", "DetachNetworkInterface", { AttachmentId, Force: true }).catch(tolerate);
      }
      case "untag": {
        // Terraform writes the tags in no fixed order, and a seed has to draw the same ones each time.
        const keys = Object.keys(home.tags)
          .filter((key) => key !== "berth:state:maintenance")
          .sort();
        const Tags = keys.filter(() => this.site.guests.random() < 0.7).map((Key) => ({ ResourceId: home.name, Key }));
        return lab.call("autoscaling", "DeleteTags", { Tags });
      }
      case "delete the group":
        return this.onGroup("DeleteAutoScalingGroup", home.name, { ForceDelete: true });
    }
  }

  private async cast(spell: Spell, guest: SimulatedGuest, ms: number): Promise<void> {
    const lift = await this.begin(spell, guest);
    await this.site.clock.idle(ms);
    await lift();
  }

  /** Resolves to the function that ends the spell. */
  private async begin(spell: Spell, guest: SimulatedGuest): Promise<() => unknown> {
    const { lab, guests } = this.site;
    const { instance } = guest.machine;
    switch (spell) {
      case "freeze": {
        const resume = guest.hang();
        lab.impair(guest.id);
        return () => {
          instance.impaired = false;
          resume();
        };
      }
      case "sicken": {
        const { isSick } = guest;
        guest.isSick = true;
        return () => (guest.isSick &&= isSick);
      }
      case "unready":
        guest.isReady = false;
        return () => (guest.isReady = true);
      case "partition":
        for (const other of guests.all()) guest.cutOffFrom.add(other);
        return () => guest.cutOffFrom.clear();
      case "cut off from AWS":
        return lab.inject({ kind: "unreachable", caller: guest.id });
      case "maintain": {
        const Tags = [{ ResourceId: homeOf(instance.tags), Key: "berth:state:maintenance", Value: guest.id }];
        if (this.clients.servingOf(instance.tags["berth:server"]!) !== guest) return () => {};
        await lab.call("autoscaling", "CreateOrUpdateTags", { Tags });
        return () => lab.call("autoscaling", "DeleteTags", { Tags }).catch(() => {});
      }
    }
  }

  private groupsOf(server: Server): Group[] {
    const { id } = this.stage.patternOf(this.schedule.shape, server).template;
    return this.site.lab.groups().filter(({ template }) => template.id === id);
  }

  /** The group may have gone meanwhile. */
  private onGroup(action: string, AutoScalingGroupName: string, params: Params): Promise<unknown> {
    return this.site.lab.call("autoscaling", action, { AutoScalingGroupName, ...params }).catch(() => {});
  }

  private story(): string {
    const { lab, guests } = this.site;
    const stamp = (time: number) => new Date(time).toISOString().slice(11, 23);
    const names = new Map(
      guests.all().map(({ id, machine }, index) => [id, machine.instance.tags["berth:server"]! + index]),
    );
    const lines = [
      ...lab.calls.map(({ time, caller, action, outcome }) => `${stamp(time)} ${caller} calls ${action}: ${outcome}`),
      ...lab.events.map(({ time, kind, id, state, of = "" }) => `${stamp(time)} ${kind} ${id} ${state} ${of}`),
      ...guests
        .all()
        .flatMap(
          ({ id, console }) => console.match(/(?<=T)\d\d:.*/g)?.map((line) => line.replace("Z", `.999 ${id}`)) ?? [],
        ),
    ];
    return lines
      .sort((a, b) => (a.slice(0, 12) < b.slice(0, 12) ? -1 : Number(a.slice(0, 12) > b.slice(0, 12))))
      .join("\n")
      .replace(/\bi-0\w{16}/g, (id) => names.get(id) ?? id)
      .replace(/\b(eni|vol)-0\w{16}|arn:\S+|10\.0\.\d+\.\d+/g, "…")
      .replace(/\b(proxy|store|spared|keyed)-([abc])-\S*-(\d+)\b/g, "$2#$3");
  }
}
