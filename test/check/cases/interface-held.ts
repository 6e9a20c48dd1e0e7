import type { Cases } from "../support/case";
import {
  block,
  call,
  CREATE_FIRST,
  data,
  eni,
  fleet,
  FLEET_IN_ZONE,
  fromTemplate,
  imageOf,
  IN_SUBNET,
  instance,
  moved,
  NETWORK,
  output,
  PINNED,
  PINNED_TEMPLATE,
  pinnedTo,
  refresh,
  release,
  resource,
  SECOND_SUBNET,
  SMALL,
  targetGroup,
  template,
  variable,
  type Line,
} from "../support/hcl";

const secondary = (...lines: Line[]) =>
  resource(
    "aws_network_interface_attachment.app",
    "instance_id = aws_instance.app.id",
    "network_interface_id = aws_network_interface.app.id",
    "device_index = 1",
    ...lines,
  );

const SERVER_MODULE = {
  server: [
    variable("ami"),
    variable("subnet_id"),
    resource("aws_network_interface.app", "subnet_id = var.subnet_id"),
    resource("aws_instance.app", "ami = var.ami", SMALL, PINNED),
    output("id", "aws_instance.app.id"),
    output("address", "aws_network_interface.app.private_ip"),
  ],
};

const fails = "InvalidNetworkInterface.InUse";

export const cases: Cases = {
  "a pinned instance inherits create-first from a target group, through a module": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      SERVER_MODULE,
      call("server", "server", `ami = ${imageOf(after)}`, IN_SUBNET),
      resource("terraform_data.inventory", "input = module.server.id"),
      resource("terraform_data.bystander", "input = module.server.id"),
      targetGroup(
        80,
        'name_prefix = "web"',
        !fixed && "tags = { Server = terraform_data.inventory.output }",
        CREATE_FIRST,
      ),
    ],
    finds: ["error module.server.aws_instance.app"],
    says: [fails, "likely aws_lb_target_group.web", "--state"],
    saysWithState: [
      "inherits create_before_destroy from aws_lb_target_group.web, by the dependency " +
        "aws_lb_target_group.web -> terraform_data.inventory -> module.server.aws_instance.app",
    ],
    fails,
  },
  "a pinned instance is create-first by its own setting, with the older block": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      eni("app"),
      instance(
        "app",
        after,
        block("network_interface", "network_interface_id = aws_network_interface.app.id", "device_index = 0"),
        !fixed && CREATE_FIRST,
      ),
    ],
    finds: ["error aws_instance.app"],
    says: ["the setting is its own"],
    fails,
  },
  "a loop over a for_each module passes create-first on": {
    hcl: ({ after }) => [
      NETWORK,
      SERVER_MODULE,
      call("server", "server", `for_each = { a = ${imageOf(after)} }`, "ami = each.value", IN_SUBNET),
      resource("terraform_data.consumer", "input = [for server in module.server : server.address]", CREATE_FIRST),
    ],
    finds: ['error module.server["a"].aws_instance.app'],
    says: ["terraform_data.consumer"],
    fails,
  },
  "a create-first consumer reads only the interface of a plain module": {
    hcl: ({ after }) => [
      NETWORK,
      SERVER_MODULE,
      call("server", "server", `ami = ${imageOf(after)}`, IN_SUBNET),
      resource("terraform_data.consumer", "input = module.server.address", CREATE_FIRST),
    ],
    finds: [],
  },
  "a create-first instance is moved and replaced in one plan": {
    hcl: ({ after }) => [
      NETWORK,
      eni("app"),
      instance(after ? "licence" : "app", after, PINNED, CREATE_FIRST),
      after && moved("aws_instance.app", "aws_instance.licence"),
    ],
    finds: ["error aws_instance.licence"],
    fails,
  },
  "a pinned instance is renamed": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      eni("app"),
      instance(after ? "licence" : "app", false, PINNED),
      fixed && moved("aws_instance.app", "aws_instance.licence"),
    ],
    finds: ["error aws_instance.licence"],
    also: ["missing-moved-block"],
    says: ["race", "moved block"],
    isRace: true,
  },
  "the interface comes from a look-up that is put off": {
    hcl: ({ after, name }) => [
      NETWORK,
      release(after),
      eni("app", `tags = { Name = "${name}" }`),
      data(
        "aws_network_interface.app",
        block("filter", 'name = "tag:Name"', `values = ["${name}"]`),
        "depends_on = [terraform_data.release, aws_network_interface.app]",
      ),
      instance("app", after, pinnedTo("data.aws_network_interface.app.id"), CREATE_FIRST),
    ],
    finds: ["error aws_instance.app"],
    says: ["unknown until data.aws_network_interface.app"],
    fails,
  },
  "a look-up that is put off may find a new interface": {
    hcl: ({ after, name }) => [
      NETWORK,
      eni("app", `tags = { Name = "${name}-old" }`),
      after && eni("next", `tags = { Name = "${name}-new" }`),
      data(
        "aws_network_interface.app",
        block("filter", 'name = "tag:Name"', `values = ["${name}-${after ? "new" : "old"}"]`),
        `depends_on = [aws_network_interface.${after ? "next" : "app"}]`,
      ),
      instance("app", after, pinnedTo("data.aws_network_interface.app.id"), CREATE_FIRST),
    ],
    finds: ["note aws_instance.app"],
  },
  "a create-first instance has no interface of its own": {
    hcl: ({ after }) => [NETWORK, instance("app", after, IN_SUBNET, CREATE_FIRST)],
    finds: [],
  },
  "a create-first instance moves to another interface": {
    hcl: ({ after }) => [
      NETWORK,
      eni("app", "count = 2"),
      instance("app", false, pinnedTo(`aws_network_interface.app[${Number(after)}].id`), CREATE_FIRST),
    ],
    finds: [],
  },
  "the attachment of a second interface is create-first": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      eni("app"),
      instance("app", after, IN_SUBNET, CREATE_FIRST),
      secondary(!fixed && CREATE_FIRST),
    ],
    finds: ["error aws_network_interface_attachment.app"],
    fails,
  },
  "a create-first group launches from a template that names an interface": {
    hcl: ({ after, fixed, name }) => [
      NETWORK,
      eni("app"),
      template(false, PINNED_TEMPLATE),
      fleet(
        "app",
        1,
        `name_prefix = "${name}-${Number(after)}"`,
        FLEET_IN_ZONE,
        fromTemplate(),
        !fixed && CREATE_FIRST,
      ),
    ],
    finds: ["error aws_autoscaling_group.app"],
    says: ["through aws_launch_template.app"],
    fails: "in use",
  },
  "a create-first instance launches from such a template": {
    hcl: ({ after }) => [
      NETWORK,
      eni("app"),
      template(after, PINNED_TEMPLATE),
      resource("aws_instance.app", fromTemplate(), CREATE_FIRST),
    ],
    finds: ["error aws_instance.app"],
    fails,
  },
  "a refresh launches first from such a template": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      eni("app"),
      template(after, PINNED_TEMPLATE),
      fleet(
        "app",
        1,
        FLEET_IN_ZONE,
        fromTemplate(),
        refresh(`min_healthy_percentage = ${fixed ? 0 : 100}`, `max_healthy_percentage = ${fixed ? 100 : 200}`),
      ),
    ],
    finds: ["error aws_autoscaling_group.app"],
    unproven: "the lab runs no instance refresh",
  },
  "a create-first instance names its interface in a dynamic block": {
    hcl: ({ after }) => [
      NETWORK,
      eni("app"),
      instance(
        "app",
        after,
        block(
          'dynamic "network_interface"',
          "for_each = [aws_network_interface.app.id]",
          block("content", "network_interface_id = network_interface.value", "device_index = 0"),
        ),
        CREATE_FIRST,
      ),
    ],
    finds: ["error aws_instance.app"],
    fails,
  },
  "a create-first instance is replaced together with its interface": {
    hcl: ({ after }) => [
      NETWORK,
      SECOND_SUBNET,
      resource("aws_network_interface.app", `subnet_id = aws_subnet.${after ? "b" : "a"}.id`),
      instance("app", false, PINNED, CREATE_FIRST),
    ],
    finds: [],
    also: ["identity-destroyed"],
  },
};
