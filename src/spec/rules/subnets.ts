import { type Group, hasSubnetId, namesOf, own, type Server, subnetNameOf } from "../group";
import { type Problem, unknownName } from "../problems";
import { clashes, pathOf } from "./rule";

export function* subnetRules(group: Group): Iterable<Problem> {
  const { network } = group.spec;
  yield* network ? ownNetwork(group, network.subnets) : callersNetwork(group);
}

function* callersNetwork(group: Group): Iterable<Problem> {
  const without = group.servers.filter((server) => !hasSubnetId(group, server));
  if (without.length > 0 && without.length < group.servers.length) {
    const names = namesOf(without).join(", ");
    yield {
      path: ["subnetIds"],
      message: `No subnet for ${names}. Give one for every server, retired too, or for none.`,
    };
  }
  for (const server of group.servers.filter(({ subnet }) => subnet)) {
    yield {
      path: pathOf(server, "subnet"),
      message: "This names a subnet of network, which is not set. Use subnetId.",
    };
  }
}

function* ownNetwork(group: Group, subnets: Record<string, { index: number }>): Iterable<Problem> {
  const names = Object.keys(subnets);
  yield* clashes(
    Object.entries(subnets).map(([name, { index }]) => ({ value: index, path: ["network", "subnets", name, "index"] })),
    (index, first) => `Index ${index} is also ${first}. Give each subnet its own.`,
  );
  if (group.spec.vpcId || group.servers.some((server) => hasSubnetId(group, server))) {
    yield { path: ["network"], message: "The spec also names an existing VPC or subnet. Keep those, or network." };
  }
  for (const { name } of group.interfaces.filter(({ ipv6 }) => ipv6)) {
    yield {
      path: ["interfaces", name, "ipv6"],
      message: "The subnets of network have no IPv6. Bring subnets of your own.",
    };
  }
  yield* wayToAws(group);
  for (const server of group.servers) {
    yield* unknownName(pathOf(server, "subnet"), "subnet", server.subnet, names);
    if (subnetNameOf(group, server) === undefined) {
      yield {
        path: pathOf(server),
        message: `No subnet has this server's name. Set its subnet to one of network.subnets.`,
      };
    }
  }
}

/** The subnets of `network` have no NAT gateway, and lend no public address to an interface that already exists. */
function* wayToAws({ spec, lifecycle, interfaces, running }: Group): Iterable<Problem> {
  const eth0 = interfaces.find(({ deviceIndex }) => deviceIndex === 0);
  if (lifecycle !== "pinned-eth0" || !eth0 || eth0.elasticIp) return;
  const isCutOff = (server: Server): boolean => {
    const { id, subnetId } = own(server.interfaces, eth0.name) ?? {};
    const variables = Object.keys({ ...spec.environment, ...server.environment });
    return !id && !subnetId && !variables.some((name) => name.startsWith("AWS_ENDPOINT_URL"));
  };
  if (!running.some(isCutOff)) return;
  yield {
    path: ["interfaces", eth0.name],
    message:
      "In the subnets of network, a pinned eth0 cannot reach the AWS APIs, so no launch could finish. " +
      "Add elasticIp: true, or name your VPC endpoints in environment, as AWS_ENDPOINT_URL_EC2 and so on.",
  };
}
