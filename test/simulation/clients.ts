import type { Address, NetworkInterface } from "../lab";
import type { SimulatedGuest, SimulatedLab } from "../lab/simulated";

/** What the clients of one group see. It goes by the guests and the lab's state, and never by what Berth says. */
export class Clients {
  /** The interfaces and Elastic IPs by which each guest has answered, and so is expected to. */
  private readonly known = new Map<SimulatedGuest, Set<NetworkInterface | Address>>();
  private readonly entered = new Set<string>();

  constructor(
    private readonly site: SimulatedLab,
    private readonly group: string,
    /** Whether the interface of this name is meant to have an Elastic IP. One that is given up is not missed. */
    private readonly isPublic: (name: string) => boolean = () => true,
  ) {}

  /** Those that are not retired, in the order of their names. */
  get servers(): string[] {
    const active = this.interfacesOf().filter(({ tags }) => tags["berth:retired"] !== "true");
    return [...new Set(active.map(({ tags }) => tags["berth:server"]!))].sort();
  }

  interfacesOf(server?: string): NetworkInterface[] {
    const tags = { "berth:group": this.group, ...(server && { "berth:server": server }) };
    return this.site.lab.interfaces(tags).filter((eni) => eni.tags["berth:interface"]);
  }

  /** The guest that has one of the server's interfaces, whether or not it works. */
  holderOf(server: string): SimulatedGuest | undefined {
    const { guests } = this.site;
    const holders = this.interfacesOf(server).map(({ attachment }) => attachment?.instanceId);
    return guests.all().findLast(({ id, hasPower }) => hasPower && holders.includes(id));
  }

  /** The guest that has been put into service, and answers on all of its addresses. */
  servingOf(server: string): SimulatedGuest | undefined {
    const { lab, guests } = this.site;
    const interfaces = this.interfacesOf(server);
    const guest = interfaces.map((eni) => guests.answering(eni)).find(Boolean);
    if (!guest || !this.hasEntered(guest)) return undefined;

    const addresses = [...lab.world.addresses.values()].filter(
      ({ tags }) => tags["berth:group"] === this.group && this.isPublic(tags["berth:interface"]!),
    );
    const answers = (part: NetworkInterface | Address): boolean => {
      const id = "publicIp" in part ? part.association?.interfaceId : part.id;
      return !!id && guest.answersOn(id);
    };
    const known = this.known.get(guest) ?? new Set();
    this.known.set(guest, known);
    const parts = [...interfaces, ...addresses];
    for (const part of parts.filter(answers)) known.add(part);
    return parts.every((part) => !known.has(part) || answers(part)) ? guest : undefined;
  }

  /** By server, the name of the image that serves, or "down". */
  images(): Record<string, string> {
    const imageOf = (guest?: SimulatedGuest) => this.site.lab.world.images.get(guest?.machine.instance.imageId ?? "");
    return Object.fromEntries(this.servers.map((name) => [name, imageOf(this.servingOf(name))?.name ?? "down"]));
  }

  isInMaintenance({ id, machine }: SimulatedGuest): boolean {
    const { tags } = this.site.lab.world.groups.get(homeOf(machine.instance.tags)) ?? machine.instance;
    return tags["berth:state:maintenance"] === id;
  }

  private hasEntered({ id, machine }: SimulatedGuest): boolean {
    const home = homeOf(machine.instance.tags);
    const member = this.site.lab.world.groups.get(home)?.members.find(({ instanceId }) => instanceId === id);
    if (!home || member?.inServiceSince) this.entered.add(id);
    return this.entered.has(id);
  }
}

export const homeOf = (tags: Record<string, string>): string => tags["aws:autoscaling:groupName"] ?? "";
