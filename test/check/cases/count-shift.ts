import type { Cases } from "../support/case";
import { block, eni, IN_SUBNET, instance, NETWORK } from "../support/hcl";

const named = (names: string, tag = "Name") => [
  NETWORK,
  block("locals", `names = ${names}`),
  instance("app", false, "count = length(local.names)", IN_SUBNET, `tags = { ${tag} = local.names[count.index] }`),
];

export const cases: Cases = {
  "a middle name is removed": {
    hcl: ({ after }) => named(after ? '["a", "c"]' : '["a", "b", "c"]'),
    finds: ["warning aws_instance.app[1]"],
    says: ["aws_instance.app[1] takes the tags.Name c of aws_instance.app[2]"],
  },
  "a name is put in front, under a tag of the user's own": {
    hcl: ({ after }) => named(after ? '["a", "b"]' : '["b"]', "Server"),
    finds: ["warning aws_instance.app[1]"],
  },
  "the last name is removed": {
    hcl: ({ after }) => named(after ? '["a"]' : '["a", "b"]'),
    finds: [],
  },
  "a middle address is removed": {
    hcl: ({ after }) => [
      NETWORK,
      block("locals", `hosts = ${after ? "[10, 12]" : "[10, 11, 12]"}`),
      eni("app", "count = length(local.hosts)", 'private_ips = ["10.0.1.${local.hosts[count.index]}"]'),
    ],
    finds: ["warning aws_network_interface.app[1]"],
    also: ["address-held", "identity-destroyed"],
    isRace: true,
  },
};
