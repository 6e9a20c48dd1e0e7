import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import type { Call, Fault } from "../../lab";
import { failLaunches } from "../../lab/aws/scaling";
import type { Guest } from "../../lab/guest";
import type { Budget } from "./budget";
import { killAt } from "./kill";
import type { Mix } from "./mix";
import type { Rig } from "./rig";
import type { Launch, Server } from "./server";
import { PORT } from "./specs";

/** The launch timeout. In the worst mixes more than half of all calls fail. */
const PATIENCE_MS = 900_000;

const BAD_IMAGES = {
  unprepared: { LAB_PREPARE: "exit 1" },
  unhealthy: { LAB_HEALTH: "exit 1" },
  crashing: { LAB_HEALTH: `exec 3<>/dev/tcp/127.0.0.1/${PORT}; mkdir /run/passed-once` },
};

/** One mix on a group of three. Every fault passes, so all three have to end up in service, with their data. */
export class Play {
  private readonly server: Server;
  private readonly peers: [Server, Server];

  constructor(
    private readonly rig: Rig,
    private readonly budget: Budget,
    private readonly mix: Mix,
  ) {
    this.server = budget.servers[mix.subject]!;
    this.peers = budget.servers.filter((it) => it !== this.server) as [Server, Server];
  }

  async run(): Promise<void> {
    const { mix, server, peers } = this;
    const { servers } = this.budget;
    for (const each of servers) await each.reported(await each.reset(), "ready");
    const old = server.serving!;
    if (mix.sharedOutage) await this.outlastSharedOutage();

    const cure = mix.peer && (await this.budget.afflict(mix.peer, [peers[0]]));
    const cured = cure && this.whenDeciding().then(cure);
    try {
      await this.replace(old);
    } finally {
      await cured;
      this.rig.liftFaults(server);
    }
    for (const each of servers) await each.clear(await each.inService(undefined, PATIENCE_MS));
    for (const each of servers) this.checkRegistration(each);
  }

  private async outlastSharedOutage(): Promise<void> {
    const guests = this.budget.servers.map(({ serving }) => serving!);
    const marks = guests.map(({ console }) => console.length);
    const cure = await this.budget.afflict("sick", this.budget.servers);
    const verdicts = guests.map((guest, index) => guest.waitForConsole(/in place|FAILED/, { from: marks[index] }));
    await Promise.all(verdicts).finally(cure);
    for (const [index, server] of this.budget.servers.entries()) {
      await server.reported(guests[index]!, "ready");
      await server.inService(guests[index]);
    }
  }

  /** Resolves a while after the next successor has had the chance to go ahead. */
  private async whenDeciding(): Promise<void> {
    const earlier = this.rig.guests.all().length;
    const isDeciding = ({ machine, console }: Guest) =>
      this.server.isInGroup(machine.instance) && /step decide|FAILED/.test(console);
    await this.rig.lab
      .waitFor("a successor", () => this.rig.guests.all().slice(earlier).some(isDeciding))
      .catch(() => {});
    await sleep(2000 + this.mix.recoversAfter);
  }

  private async replace(old: Guest): Promise<void> {
    const { mix, server, rig } = this;
    if (mix.cause === "all gone" || mix.cause === "damaged volume") await server.clear();
    else await this.troublePredecessor(old);
    this.troubleApi();
    if (mix.cause === "damaged volume" && server.volumes[0]) await this.refuseDamagedVolume();
    if (mix.firstLaunchFails) {
      rig.untilLifted(failLaunches(rig.lab.world, { times: 1, when: (group) => server.isInGroup(group) }), server);
    }
    if (mix.cause === "bad image") return this.haltAtBadImage(old);

    const [successor, rival] = await Promise.all([
      this.startSuccessor(old),
      mix.cause === "with a peer" && this.peers[1].launch(),
    ]);
    if (mix.rebootsAt) {
      await successor.waitForConsole(new RegExp(`step ${mix.rebootsAt}|FAILED`), { timeoutMs: PATIENCE_MS });
      await successor.reboot();
    }
    await server.inService(successor, PATIENCE_MS);
    if (rival) await this.peers[1].inService(rival, PATIENCE_MS);
  }

  private async startSuccessor(old: Guest): Promise<Guest> {
    const { mix, server, rig } = this;
    const launch = this.launch();
    if (mix.cause === "two applies") await server.launch({ faults: mix.guest });
    if (mix.cause !== "recycled" && mix.cause !== "terminated") return server.launch(launch);

    const next = server.nextGuest(server.groupOf(old).name, launch);
    if (mix.cause === "terminated") await rig.lab.call("ec2", "TerminateInstances", { InstanceId: [old.id] });
    else await server.recycle(old);
    return next;
  }

  /** The guest's faults, with scripts that run one after another where several are for the same hook. */
  private launch(...more: Record<string, string>[]): Launch {
    const { mix, rig, server } = this;
    const scripts = mix.killedAt.map((point) => killAt(rig, server, point));
    if (mix.prepareFailsOnce) scripts.push({ LAB_PREPARE: "if mkdir /var/lib/failed-once; then exit 1; fi" });
    const environment: Record<string, string> = {};
    for (const [name, script] of [...scripts, ...more].flatMap(Object.entries)) {
      environment[name] = `${environment[name] ?? ""}\n${script}`;
    }
    return { faults: mix.guest, environment };
  }

  /** A bad image takes down one server at most, even if the next server's launch does not wait for its turn. */
  private async haltAtBadImage(old: Guest): Promise<void> {
    const { mix, server } = this;
    const [, next] = this.peers;
    const bystander = next.serving!;
    const tags = { "berth:rollback": String(mix.rollback) };
    await server.abandoned(await server.launch({ ...this.launch(BAD_IMAGES[mix.badImage]), tags }), PATIENCE_MS);

    if (mix.badImage === "unprepared") {
      await server.inService(old);
    } else if (mix.rollback) {
      const restored = server.groupOf(await server.inService(undefined, PATIENCE_MS));
      if (restored !== server.groupOf(old)) throw new Error(`${restored.name} is not the last that worked`);
    } else {
      const eager = await next.launch({ environment: BAD_IMAGES[mix.badImage] });
      await eager.waitForConsole(/waiting for rollout.maxUnavailable/);
      await next.clear(bystander);
      await server.inService(await server.launch(), PATIENCE_MS);
    }
    await next.inService(bystander);
  }

  /** The launch has to fail. The data is read back once the start of the disk has been put right. */
  private async refuseDamagedVolume(): Promise<void> {
    const { server, rig, mix } = this;
    const disk = await open(await rig.guests.disk(server.volumes[0]!.id), "rs+");
    const { buffer } = await disk.read(Buffer.alloc(mix.recoversAfter * 1024), { position: 0 });
    await disk.write(Buffer.alloc(buffer.length), { position: 0 });
    try {
      const failure = await server.abandoned(await server.launch({ faults: mix.guest }), PATIENCE_MS);
      if (!failure.includes(server.volumes[0]!.id)) throw new Error(`The volume is not blamed: ${failure}`);
      await server.clear();
    } finally {
      await disk.write(buffer, { position: 0 });
      await disk.close();
    }
  }

  private async troublePredecessor(old: Guest): Promise<void> {
    const { predecessor, recoversAfter } = this.mix;
    if (predecessor === "stops slowly") {
      await old.run(`echo ${recoversAfter / 1000} >/run/slow-stop`);
    } else if (predecessor === "has a full disk") {
      await old.run("for directory in /var/lib/berth /etc/berth; do mount --bind -o ro $directory $directory; done");
    } else if (predecessor) {
      setTimeout(predecessor === "hangs" ? old.hang() : this.rig.lab.stickShutdown(old.id), recoversAfter).unref();
    }
  }

  private troubleApi(): void {
    const { rig, server } = this;
    const { api, rarity, staleMs, seed } = this.mix;
    const isOurs = ({ caller }: Call): boolean => server.isInGroup(rig.lab.world.instances.get(caller)!);
    const dice = fc.sample(fc.noBias(fc.nat(rarity - 1)), { seed, numRuns: 997 });
    let thrown = 0;
    const faults: Fault[] = api.map((kind) => ({
      kind,
      when: (call) => isOurs(call) && dice[thrown++ % dice.length] === 0,
    }));
    if (staleMs) faults.push({ kind: "stale", ms: staleMs, when: isOurs });
    for (const fault of faults) rig.inject(fault, server);
  }

  private checkRegistration(server: Server): void {
    const { targets } = this.rig.lab.world;
    const registered = targets.filter(({ id, state }) => server.addresses.includes(id) && state !== "draining");
    const wanted = server.enis.filter(({ tags }) => tags["berth:target:web"]);
    if (registered.length !== wanted.length) throw new Error(`${server.name} is not registered`);
  }
}
