import { isDeepStrictEqual } from "node:util";
import type { Spec } from "../../src";
import { UserError } from "../../src/errors";
import { createRouteTable } from "../features/surroundings";
import { changesOf, type Patch, patched, startsOf, type Surroundings } from "../forecast/changes";
import { createSurroundings } from "../forecast/surroundings";
import { isRead } from "../lab";
import { BAD_IMAGES, imageId } from "../simulation/images";
import { SERVICE } from "../simulation/stage";
import { editInConsole } from "./console-edits";
import { Operator } from "./operator";
import type { Sequence, Step, Way } from "./sequence";
import { tell } from "./shift";
import type { Site } from "./site";

/** Long enough for whatever Auto Scaling does by itself. */
const QUIET_SECONDS = 200;

const ZONE =
  'resource "aws_route53_zone" "it" { name = "test" }\noutput "zone" { value = aws_route53_zone.it.zone_id }\n';

/** Plays one sequence, and judges each step. At the end, the values that last worked must bring every server back. */
export class Rehearsal {
  private readonly findings: string[] = [];
  private readonly maintained = new Set<string>();
  private lastGood: Spec;

  private constructor(
    private readonly operator: Operator,
    private readonly has: Surroundings,
    /** What the changes name that only a plan is content with. */
    private readonly standIns: Record<string, string>,
  ) {
    this.lastGood = operator.spec;
  }

  /** Resolves to what went wrong. `index` sets the group and its surroundings apart from the site's earlier ones. */
  static async run(site: Site, sequence: Sequence, index: number): Promise<string[]> {
    const { lab, network } = site;
    const has = await createSurroundings(lab, { ...network, images: [imageId("v1"), imageId("v2")] }, index);
    has.ipv6Address = has.ipv6Address.replace(/5$/, `${index + 5}`);
    for (const Name of ["b", "/b"].filter(() => index === 0)) {
      await (Name === "b"
        ? lab.call("secretsmanager", "CreateSecret", { Name, SecretString: "secret" })
        : lab.call("ssm", "PutParameter", { Name, Value: "secret", Type: "SecureString" }));
    }
    const start = startsOf(sequence.layout, has)[sequence.start];
    const [subnet] = has.subnetIds;
    const three = { servers: { a: {}, b: {}, c: {} }, subnetIds: { a: subnet, b: subnet, c: subnet } };
    const patch = [
      { ...start },
      { ...SERVICE, ...three, instanceType: start.instanceType, healthCheck: start.healthCheck ?? SERVICE.healthCheck },
      { name: `played${index}`, rollout: undefined, drainSeconds: 1 },
    ];
    const operator = await Operator.deploy(site, [{ healthCheck: undefined }, ...patch], { "zone.tf": ZONE });
    try {
      const standIns = { "rtb-1": await createRouteTable(lab, network), Z1: (await operator.tf.outputs()).zone };
      const rehearsal = new Rehearsal(operator, has, standIns);
      await rehearsal.perform(sequence.steps);
      if (rehearsal.findings.length > 0)
        tell(operator, `${JSON.stringify(sequence)}\n== ${rehearsal.findings.join("\n== ")}`);
      return rehearsal.findings;
    } finally {
      await operator.leave();
    }
  }

  private async perform(steps: Step[]): Promise<void> {
    for (const step of steps) {
      await this.take(step);
      await this.judge(JSON.stringify(step));
      if (this.findings.length > 0) return;
    }
    await this.goBack();
    await this.judge("going back");
  }

  private async take(step: Step): Promise<void> {
    const { operator } = this;
    if (step.do === "maintain") {
      const { code } = await operator.berth("maintain", operator.spec.name, step.server);
      if (code === 0) this.maintained.add(step.server);
    } else if (step.do === "revert") {
      if (this.configure(this.lastGood)) await this.bringAbout(step.by);
    } else if (step.do === "change") {
      const changes = changesOf(this.has).filter(({ title }) => step.changes.includes(title));
      const image = step.image && { amiId: imageId(step.image), amiSsmParameter: undefined };
      const patches = [...changes.flatMap(({ patch }) => patch), image ?? {}] as Patch[];
      const spec = JSON.stringify(patched(operator.spec, patches), (_, value) => this.standIns[value] ?? value);
      if (this.configure(JSON.parse(spec))) await this.bringAbout(step.by);
    } else {
      await editInConsole(operator, step.do, step.server);
    }
  }

  /** False if `berth generate` refuses. */
  private configure(spec: Spec): boolean {
    const { operator } = this;
    try {
      operator.configure(spec);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      operator.transcript += `$ berth generate\n${error.message}\n`;
      return false;
    }
    // The larger budget holds for as long as any server may have been launched with it.
    operator.judge.maxUnavailable = Math.max(operator.judge.maxUnavailable, spec.rollout?.maxUnavailable ?? 1);
    return true;
  }

  /** Resolves to what the command printed, unless it succeeded. */
  private async bringAbout(way: Way): Promise<string | undefined> {
    const { operator } = this;
    const { lab, clock } = operator.site;
    if (typeof way === "object" && "killAfter" in way) {
      const span = lab.mark();
      const began = () => span.calls.find(({ caller, action }) => caller === "terraform" && !isRead(action))?.time;
      let at: number | undefined;
      this.excuseFromPlan();
      await operator.killApply(() => clock.now() >= (at ??= began())! + way.killAfter * 1000);
      return "killed";
    }
    if (way === "apply") this.excuseFromPlan();
    const only = typeof way === "object" ? ["--server", way.rollOnly] : [];
    const { code, output } = await (way === "apply" ? operator.apply() : operator.roll("--allow-destroy", ...only));
    if (code !== 0) return output;
    if (only.length === 0) await this.holdToItsWord(way as string);
    return undefined;
  }

  /** In instance mode a plan sees that a server has no running instance, but not that it fails its check. */
  private excuseFromPlan(): void {
    const { clients, judge, spec } = this.operator;
    const isRunning = (server: string) => clients.holderOf(server)?.machine.instance.state === "running";
    const isFailing = (server: string) => !clients.servingOf(server) && !this.maintained.has(server);
    judge.excused =
      spec.mode !== "instance" ? [] : clients.servers.filter((server) => isRunning(server) && isFailing(server));
  }

  /** A command that succeeds has brought the image about. Terraform does not wait for the service of an instance. */
  private async holdToItsWord(command: string): Promise<void> {
    const { operator } = this;
    const { spec } = operator;
    await operator.wait(QUIET_SECONDS);
    const wrong = operator.clients.servers.filter((server) => {
      const own = (spec.servers as Record<string, { amiId?: string }>)[server]?.amiId;
      const image = operator.clients.servingOf(server)?.machine.instance.imageId;
      return !image || (!spec.rollout?.turns && image !== (own ?? spec.amiId ?? imageId("v2")));
    });
    const isBad = BAD_IMAGES.some((image) => imageId(image) === spec.amiId) || JSON.stringify(spec).includes("harmful");
    if (wrong.length === 0 && !isBad) this.lastGood = spec;
    if (wrong.length > 0 && (command === "roll" || spec.mode !== "instance")) {
      this.findings.push(`${command} succeeded, but ${JSON.stringify(operator.clients.images())} serve`);
    }
  }

  private async goBack(): Promise<void> {
    const { operator } = this;
    for (const server of this.maintained)
      await operator.berth("maintain", operator.spec.name, server, "--end", "--force");
    this.maintained.clear();
    // A refusal of berth generate says what to keep, which leaves the image to go back.
    if (!this.configure(this.lastGood))
      this.configure({ ...operator.spec, amiId: imageId("v1"), amiSsmParameter: undefined });

    let [way, said]: [Way, string | undefined] = ["apply", undefined];
    for (let tries = 0; tries < 5; tries++) {
      said = await this.bringAbout(way);
      const isBack = !Object.values(operator.clients.images()).includes("down");
      if (!said && isBack) return;
      said = `${said ?? ""}\n${(await operator.berth("status", operator.spec.name)).output}`.replace(/[\s│]+/g, " ");
      const [, volume, size] = /Volume (\S+) of server \S+ has (\d+) GiB/.exec(said) ?? [];
      if (volume) this.configure(patched(operator.spec, { volumes: { [volume]: { sizeGib: Number(size) } } }));
      else if (said.includes("protect: false")) this.configure({ ...operator.spec, protect: false });
      else if (way === "apply" && said.includes("berth roll")) way = "roll";
      else break;
    }
    this.findings.push(
      `the old values leave ${JSON.stringify(operator.clients.images())}, and nothing says what will work`,
    );
  }

  private async judge(step: string): Promise<void> {
    const { operator } = this;
    await operator.wait(QUIET_SECONDS);
    const before = operator.clients.images();
    const healths = await operator.healths();
    const found = operator.judge.collect();
    operator.judge.excused = [];
    for (const [server, image] of isDeepStrictEqual(before, operator.clients.images()) ? Object.entries(before) : []) {
      const health = healths[server];
      const agrees = health === "maintenance" || (health === "up") === (image !== "down");
      if (!agrees && !this.isInFlux(server))
        found.push(`status calls ${server} ${health}, and a client finds ${image}`);
    }
    this.findings.push(...found.map((finding) => `after ${step}: ${finding}`));
  }

  /** A group that has served launches for ever, so one of its instances may have just begun or ceased to work. */
  private isInFlux(server: string): boolean {
    const { clock } = this.operator.site;
    const isRecent = (time: number) => Math.abs(clock.now() - time) < 150_000;
    return this.operator.judge.outages.some((it) => it.server === server && (isRecent(it.from) || isRecent(it.to)));
  }
}
