import type { Cases } from "../support/case";
import { CREATE_FIRST, IN_SUBNET, instance, NETWORK } from "../support/hcl";

export const cases: Cases = {
  "a halted roll is followed by a plan that targets its dependency": {
    hcl: ({ after, midway, name }) => [
      NETWORK,
      instance("a", after || midway, IN_SUBNET, `tags = { Release = ${Number(after)} }`, CREATE_FIRST),
      instance(
        "b",
        after || midway,
        IN_SUBNET,
        "depends_on = [aws_instance.a]",
        `tags = { Works = "${midway ? "no" : name}" }`,
        `provisioner "local-exec" { command = "exit ${Number(midway)}" }`,
        CREATE_FIRST,
      ),
    ],
    halts: true,
    flags: (module, { fixed }) => (fixed ? [] : [`-target=${module}aws_instance.a`]),
    finds: ["error aws_instance.b"],
    says: ["-target"],
    isIntact: (world, was) =>
      [...world.instances.values()].some(
        ({ state, tags }) => state === "running" && tags.Works === was("aws_instance.b").tags.Works,
      ),
  },
};
