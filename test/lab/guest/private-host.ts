import type { Lab, Params } from "..";
import { tryRun } from "./shell";
import { ADDRESSES, type Vpc } from "./vpc";

const ROUTER_MAC = "02:00:00:00:00:01";
let hosts = 0;

/** A machine in a private subnet, whose packets all follow the default route of a route table, to an ENI. */
export class PrivateHost {
  private readonly table = 200 + ++hosts;
  /** Of its namespace, and of its port on the router. */
  private readonly name = `private${hosts}`;

  private constructor(
    private readonly vpc: Vpc,
    private readonly gateway: string,
    readonly address: string,
  ) {}

  static async create(lab: Lab, vpc: Vpc, address: string, routeTableId: string): Promise<PrivateHost> {
    const { routeTableSet } = await lab.call("ec2", "DescribeRouteTables", { RouteTableId: [routeTableId] });
    const route = routeTableSet[0].routeSet.find((it: Params) => it.destinationCidrBlock === "0.0.0.0/0");
    const host = new PrivateHost(vpc, lab.world.interfaces.get(route.networkInterfaceId)!.privateIps[0]!, address);
    const { name, table } = host;
    // The internet is one of the router's own addresses. So the router must look at those last, and accept one as the
    // source of a forwarded reply.
    await vpc.run(`ip netns add ${name}
      ip link add ${name} address ${ROUTER_MAC} up type veth peer name eth0 netns ${name}
      ip -netns ${name} -batch - <<<'link set eth0 up
        address add ${address} dev eth0
        neighbour add ${host.gateway} lladdr ${ROUTER_MAC} dev eth0
        route add default via ${host.gateway} dev eth0 onlink'
      ip route add ${address} dev ${name}
      if ip rule add pref 3 table local; then ip rule delete pref 0; fi
      ip rule add pref 1 iif ${name} table ${table}
      ip rule add pref 2 iif ${name} unreachable
      echo 1 >/proc/sys/net/ipv4/conf/all/accept_local`);
    return host;
  }

  /** The address that the internet sees this host at, or undefined if nothing forwards its packets. */
  publicAddress(): Promise<string | undefined> {
    return this.get(ADDRESSES.echo);
  }

  /** The body of the reply from `ADDRESS` or `ADDRESS:PORT`, or undefined if none comes in time. */
  async get(target: string, seconds = 10): Promise<string | undefined> {
    // The ENI has a new port after each attachment, and none in between.
    const script = `ip route replace default via ${this.gateway} table ${this.table}
      exec ip netns exec ${this.name} curl --silent --max-time ${seconds} ${target}`;
    const { code, output } = await tryRun([...this.vpc.enter, "sh", "-ec", script]);
    return code === 0 ? output : undefined;
  }
}
