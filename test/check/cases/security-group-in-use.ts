import type { Cases, Stage } from "../support/case";
import {
  block,
  call,
  CREATE_FIRST,
  eni,
  fleet,
  FLEET_IN_SUBNET,
  fromTemplate,
  ignoring,
  IMPATIENT,
  IN_SUBNET,
  IN_VPC,
  instance,
  moved,
  NETWORK,
  PINNED,
  resource,
  template,
  variable,
  vpc,
  type Line,
} from "../support/hcl";

const group = (label: string, ...lines: Line[]) => resource(`aws_security_group.${label}`, IN_VPC, IMPATIENT, ...lines);
const replaced = (after: boolean, ...lines: Line[]) => group("app", `description = "${Number(after)}"`, ...lines);
const IN_GROUP = "vpc_security_group_ids = [aws_security_group.app.id]";
const fails = "DependencyViolation";

const removed =
  (...lines: string[]) =>
  ({ after, prepared }: Stage) => [
    NETWORK,
    !after && group("app", ...lines),
    group("other"),
    eni("app", `security_groups = [aws_security_group.${after || prepared ? "other" : "app"}.id]`),
  ];

export const cases: Cases = {
  "a group is replaced under an interface that stays": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      replaced(after, fixed && 'name_prefix = "app"', fixed && CREATE_FIRST),
      eni("app", "security_groups = [aws_security_group.app.id]"),
    ],
    finds: ["error aws_security_group.app"],
    says: ["aws_network_interface.app", fails],
    fails,
  },
  "a group is replaced under counted instances in a module": {
    hcl: ({ after }) => [
      NETWORK,
      replaced(after),
      {
        servers: [
          variable("subnet_id"),
          variable("groups"),
          instance("app", false, "count = 2", "subnet_id = var.subnet_id", "vpc_security_group_ids = var.groups"),
        ],
      },
      call("servers", "servers", IN_SUBNET, "groups = [aws_security_group.app.id]"),
    ],
    finds: ["error aws_security_group.app"],
    says: ["module.servers.aws_instance.app[1]"],
    fails,
  },
  "a group is replaced together with its only instance": {
    hcl: ({ after }) => [NETWORK, replaced(after), instance("app", after, IN_SUBNET, IN_GROUP)],
    finds: [],
  },
  "a create-first group is replaced under a pinned instance": {
    hcl: ({ after }) => [
      NETWORK,
      replaced(after, CREATE_FIRST),
      eni("app", "security_groups = [aws_security_group.app.id]"),
      instance("app", false, PINNED),
    ],
    finds: [],
  },
  "a create-first group is replaced under a user that ignores the change": {
    hcl: ({ after }) => [
      NETWORK,
      replaced(after, CREATE_FIRST),
      eni("app", "security_groups = [aws_security_group.app.id]", ignoring("security_groups")),
    ],
    finds: ["error aws_security_group.app"],
    says: ["ignore_changes"],
    fails,
  },
  "a group is removed in the plan that moves its user": {
    hcl: removed(),
    finds: ["error aws_security_group.app"],
    says: ["two applies"],
    fails,
  },
  "a create-first group is removed in the plan that moves its user": {
    hcl: (stage) => removed('name_prefix = "app"', CREATE_FIRST)({ ...stage, prepared: false }),
    finds: ["note aws_security_group.app"],
    findsWithState: [],
  },
  "a group is replaced with the rule resource that names it": {
    hcl: ({ after }) => [
      vpc(),
      replaced(after),
      group("database"),
      resource(
        "aws_security_group_rule.app",
        'type = "ingress"',
        "security_group_id = aws_security_group.database.id",
        "source_security_group_id = aws_security_group.app.id",
        'protocol = "tcp"',
        "from_port = 5432",
        "to_port = 5432",
      ),
    ],
    finds: [],
  },
  "a create-first group is replaced under the running instances of an Auto Scaling group": {
    hcl: ({ after }) => [
      NETWORK,
      replaced(after, CREATE_FIRST),
      template(false, IN_GROUP),
      fleet("app", 1, FLEET_IN_SUBNET, fromTemplate()),
    ],
    finds: ["error aws_security_group.app"],
    says: ["aws_autoscaling_group.app", "keep the groups that they were launched with"],
    fails,
  },
  "a group is replaced under the inline rule of another": {
    hcl: ({ after }) => [
      vpc(),
      replaced(after),
      group(
        "database",
        block(
          "ingress",
          'protocol = "tcp"',
          "from_port = 5432",
          "to_port = 5432",
          "security_groups = [aws_security_group.app.id]",
        ),
      ),
    ],
    finds: ["error aws_security_group.app"],
    unproven: "the lab lets a group go that a rule names",
  },
  "a group is moved, and its user follows": {
    hcl: ({ after }) => [
      NETWORK,
      group(after ? "web" : "app"),
      after && moved("aws_security_group.app", "aws_security_group.web"),
      eni("app", `security_groups = [aws_security_group.${after ? "web" : "app"}.id]`),
    ],
    finds: [],
  },
  "a group is moved and replaced, together with its moved instance": {
    hcl: ({ after }) => {
      const label = after ? "web" : "app";
      return [
        NETWORK,
        group(label, `description = "${label}"`),
        instance(label, after, IN_SUBNET, `vpc_security_group_ids = [aws_security_group.${label}.id]`),
        ...["aws_security_group", "aws_instance"].map((type) => after && moved(`${type}.app`, `${type}.web`)),
      ];
    },
    finds: [],
  },
  "a group is removed together with its instance": {
    hcl: ({ after }) => [NETWORK, !after && group("app"), !after && instance("app", false, IN_SUBNET, IN_GROUP)],
    finds: [],
  },
};
