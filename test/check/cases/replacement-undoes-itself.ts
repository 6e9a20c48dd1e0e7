import type { Case, Cases } from "../support/case";
import {
  block,
  CREATE_FIRST,
  eni,
  IN_SUBNET,
  instance,
  moved,
  NETWORK,
  registration,
  release,
  targetGroup,
  WITH_RELEASE,
} from "../support/hcl";

const BY_ADDRESS = [NETWORK, eni("app"), targetGroup(80, 'target_type = "ip"')];
const ADDRESS = "aws_network_interface.app.private_ip";

const isIntact: Case["isIntact"] = (world, was) =>
  world.targets.some(({ groupArn, state }) => groupArn === was("aws_lb_target_group.web").arn && state !== "draining");

export const cases: Cases = {
  "the same address is registered create-first": {
    hcl: ({ after, fixed }) => [
      ...BY_ADDRESS,
      release(after),
      registration("web", ADDRESS, block("lifecycle", !fixed && "create_before_destroy = true", WITH_RELEASE)),
    ],
    finds: ["error aws_lb_target_group_attachment.web"],
    says: ["leaves the target deregistered"],
    isIntact,
  },
  "a new instance is registered create-first": {
    hcl: ({ after }) => [
      NETWORK,
      targetGroup(80),
      instance("app", after, IN_SUBNET),
      registration("web", "aws_instance.app.id", CREATE_FIRST),
    ],
    finds: [],
  },
  "the same address is registered create-first on another port": {
    hcl: ({ after }) => [...BY_ADDRESS, registration("web", ADDRESS, `port = ${after ? 8080 : 80}`, CREATE_FIRST)],
    finds: [],
  },
  "the group's own port is written out, create-first": {
    hcl: ({ after }) => [...BY_ADDRESS, registration("web", ADDRESS, after && "port = 80", CREATE_FIRST)],
    finds: ["error aws_lb_target_group_attachment.web"],
    isIntact,
  },
  "the same address is registered create-first in a new group": {
    hcl: ({ after }) => [
      NETWORK,
      eni("app"),
      targetGroup(after ? 8080 : 80, 'target_type = "ip"'),
      registration("web", ADDRESS, "port = 80", CREATE_FIRST),
    ],
    finds: [],
  },
  "a registration is renamed": {
    hcl: ({ after, fixed }) => [
      ...BY_ADDRESS,
      registration(after ? "new" : "old", ADDRESS),
      fixed && moved("aws_lb_target_group_attachment.old", "aws_lb_target_group_attachment.new"),
    ],
    finds: ["error aws_lb_target_group_attachment.new"],
    isRace: true,
    isIntact,
  },
};
