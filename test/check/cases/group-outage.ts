import type { Cases } from "../support/case";
import {
  call,
  CREATE_FIRST,
  fleet,
  FLEET_IN_SUBNET,
  fromTemplate,
  imageOf,
  IN_SUBNET,
  instance,
  NETWORK,
  refresh,
  registration,
  resource,
  SMALL,
  targetGroup,
  template,
  variable,
} from "../support/hcl";

const sized = (label: string, isLarge: boolean, ...lines: string[]) =>
  resource(
    `aws_instance.${label}`,
    `ami = ${imageOf(false)}`,
    `instance_type = "t3.${isLarge ? "large" : "small"}"`,
    IN_SUBNET,
    ...lines,
  );

export const cases: Cases = {
  "three counted servers get a new image": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      resource(
        "aws_instance.app",
        "count = 3",
        `ami = count.index < ${fixed ? 1 : 3} ? ${imageOf(after)} : ${imageOf(false)}`,
        SMALL,
        IN_SUBNET,
      ),
    ],
    finds: ["warning aws_instance.app[0]"],
    says: ["3 servers", "aws_instance.app[2]"],
  },
  "the servers of a for_each module are resized": {
    hcl: ({ after }) => [
      NETWORK,
      {
        server: [
          variable("type"),
          variable("subnet_id"),
          resource(
            "aws_instance.app",
            `ami = ${imageOf(false)}`,
            "instance_type = var.type",
            "subnet_id = var.subnet_id",
          ),
        ],
      },
      call("server", "server", 'for_each = toset(["a", "b"])', `type = "t3.${after ? "large" : "small"}"`, IN_SUBNET),
    ],
    finds: ['warning module.server["a"].aws_instance.app'],
    says: ["restarted"],
  },
  "a depends_on chain is replaced": {
    hcl: ({ after }) => [
      NETWORK,
      instance("leader", after, IN_SUBNET),
      instance("witness", after, IN_SUBNET, "depends_on = [aws_instance.leader]"),
    ],
    finds: ["warning aws_instance.leader"],
  },
  "a depends_on chain is resized, one after the other": {
    hcl: ({ after }) => [NETWORK, sized("a", after), sized("b", after, "depends_on = [aws_instance.a]")],
    finds: [],
  },
  "two unrelated servers are replaced": {
    hcl: ({ after }) => [NETWORK, instance("web", after, IN_SUBNET), instance("bastion", after, IN_SUBNET)],
    finds: [],
  },
  "two servers behind one target group are replaced": {
    hcl: ({ after }) => [
      NETWORK,
      targetGroup(80),
      ...["castor", "pollux"].flatMap((label) => [
        instance(label, after, IN_SUBNET),
        registration(label, `aws_instance.${label}.id`),
      ]),
    ],
    finds: ["warning aws_instance.castor"],
  },
  "a group is retagged and grows": {
    hcl: ({ after }) => [
      NETWORK,
      instance("app", false, `count = ${after ? 3 : 2}`, IN_SUBNET, `tags = { Release = ${Number(after)} }`),
    ],
    finds: [],
  },
  "a group is replaced create-first": {
    hcl: ({ after }) => [NETWORK, instance("app", after, "count = 2", IN_SUBNET, CREATE_FIRST)],
    finds: ["note aws_instance.app[0]"],
  },
  "groups of one all start a refresh": {
    hcl: ({ after }) => [
      NETWORK,
      template(after),
      fleet("app", 1, "count = 2", FLEET_IN_SUBNET, fromTemplate(), refresh("min_healthy_percentage = 0")),
    ],
    finds: ["warning aws_autoscaling_group.app[0]"],
    unproven: "the lab runs no instance refresh",
  },
  "an Auto Scaling group of two is replaced destroy-first": {
    hcl: ({ after, fixed, name }) => [
      NETWORK,
      template(false),
      fleet(
        "app",
        2,
        `name_prefix = "${name}-${Number(after)}"`,
        FLEET_IN_SUBNET,
        fromTemplate(),
        fixed && CREATE_FIRST,
      ),
    ],
    finds: ["warning aws_autoscaling_group.app"],
  },
  "a refresh of a group of two keeps none healthy": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      template(after),
      fleet("app", 2, FLEET_IN_SUBNET, fromTemplate(), refresh(`min_healthy_percentage = ${fixed ? 50 : 0}`)),
    ],
    finds: ["warning aws_autoscaling_group.app"],
    unproven: "the lab runs no instance refresh",
  },
};
