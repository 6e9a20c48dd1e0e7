import type { Call } from "../../lab";
import type { Guest } from "../../lab/guest";
import { observe } from "./observe";
import type { Rig } from "./rig";
import type { Server } from "./server";

export type Ailment = "sick" | "unready";

/**
 * Judges a group's budget of one from the lab's own state: no agent takes a working server down, or gives up a sick
 * one, while a peer is down; nor the former while a peer is not ready.
 */
export class Budget {
  private readonly ailments = new Map<string, Ailment>();
  /** Successors that have taken their predecessor out of the load balancer. */
  private readonly draining = new Set<string>();

  constructor(
    private readonly rig: Rig,
    readonly servers: Server[],
  ) {
    observe(rig.lab, { caller: "instance" }, (call) => this.note(call));
  }

  /** Fails a check on each of the guests, and waits until they have said so. Resolves to the cure. */
  async afflict(ailment: Ailment, servers: Server[]): Promise<() => Promise<void>> {
    const guests = servers.map(({ serving }) => serving!);
    await Promise.all(guests.map((guest) => guest.run(`touch /run/${ailment}`)));
    const state = ailment === "sick" ? "unhealthy" : "healthy";
    await Promise.all(servers.map((server, index) => server.reported(guests[index]!, state)));
    for (const { id } of guests) this.ailments.set(id, ailment);

    return async () => {
      for (const { id } of guests) this.ailments.delete(id);
      // One that has been replaced meanwhile has no power.
      await Promise.allSettled(guests.map((guest) => guest.run(`rm -f /run/${ailment}`)));
    };
  }

  private note({ caller, action, params }: Call): void {
    const instance = this.rig.lab.world.instances.get(caller)!;
    const server = this.servers.find((it) => it.isInGroup(instance) && it.name === instance.tags["berth:server"]);
    if (!server) return;
    const { serving } = server;
    const isSuccessor = this.isLaunching(server, caller);
    if (action === "RegisterTargets") this.draining.delete(caller);

    const takesDown =
      isSuccessor &&
      this.works(serving) &&
      (action === "DeregisterTargets" ||
        params.InstanceId === serving.id ||
        (params.AutoScalingGroupName === server.groupOf(serving).name && params.DesiredCapacity === "0"));
    const givesUp = action === "SetInstanceHealth" && serving?.id === caller && !this.works(serving);
    if (!takesDown && !givesUp) return;

    if (action === "DeregisterTargets") this.draining.add(caller);
    for (const peer of this.servers.filter((it) => it !== server)) {
      const state = this.stateOf(peer);
      if (state === "down" || (takesDown && state === "unready")) {
        this.rig.promises.breach(`${caller} took ${server.name} down by ${action} while ${peer.name} was ${state}`);
      }
    }
  }

  private stateOf(server: Server): "down" | "unready" | "up" {
    const { serving } = server;
    if (!this.works(serving) || [...this.draining].some((id) => this.isLaunching(server, id))) return "down";
    return this.ailments.has(serving.id) ? "unready" : "up";
  }

  private works(guest: Guest | undefined): guest is Guest {
    return guest !== undefined && this.ailments.get(guest.id) !== "sick";
  }

  private isLaunching({ groups }: Server, id: string): boolean {
    const members = groups.filter(({ desired }) => desired > 0).flatMap((group) => group.members);
    return members.some(({ instanceId, state }) => instanceId === id && state.startsWith("Pending"));
  }
}
