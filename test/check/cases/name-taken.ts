import type { Cases } from "../support/case";
import {
  AFTER_RELEASE,
  block,
  call,
  CREATE_FIRST,
  data,
  fleet,
  FLEET_IN_SUBNET,
  fromTemplate,
  IN_VPC,
  moved,
  NETWORK,
  release,
  resource,
  targetGroup,
  template,
  variable,
  vpc,
  WITH_RELEASE,
  type Line,
} from "../support/hcl";

const group = (label: string, ...lines: Line[]) => resource(`aws_security_group.${label}`, IN_VPC, ...lines);

export const cases: Cases = {
  "a create-first security group keeps its name": {
    hcl: ({ after, fixed }) => [
      vpc(),
      group("app", fixed ? 'name_prefix = "app"' : 'name = "app"', `description = "${Number(after)}"`, CREATE_FIRST),
    ],
    finds: ["error aws_security_group.app"],
    says: ["Use name_prefix in place of name"],
    fails: "InvalidGroup.Duplicate",
  },
  "a named security group is replaced destroy-first": {
    hcl: ({ after }) => [vpc(), group("app", 'name = "app"', `description = "${Number(after)}"`)],
    finds: [],
  },
  "a create-first security group keeps its name in a new VPC": {
    hcl: ({ after }) => [vpc(`10.${Number(after)}.0.0/16`), group("app", 'name = "app"', CREATE_FIRST)],
    finds: [],
  },
  "a named target group inherits create-first": {
    hcl: ({ after, name }) => [
      vpc(),
      targetGroup(after ? 8080 : 80, `name = "${name}"`),
      resource("terraform_data.consumer", "input = aws_lb_target_group.web.arn", CREATE_FIRST),
    ],
    finds: ["error aws_lb_target_group.web"],
    says: ["DuplicateTargetGroupName", "terraform_data.consumer"],
    fails: "already exists",
  },
  "a create-first Auto Scaling group without instances keeps its name": {
    hcl: ({ after, name }) => [
      NETWORK,
      release(after),
      template(false),
      fleet(
        "app",
        0,
        `name = "${name}"`,
        FLEET_IN_SUBNET,
        fromTemplate(),
        block("lifecycle", "create_before_destroy = true", WITH_RELEASE),
      ),
    ],
    finds: ["error aws_autoscaling_group.app"],
    fails: "AlreadyExists",
  },
  "a module passes a null name beside a name_prefix": {
    hcl: ({ after }) => [
      vpc(),
      {
        group: [
          variable("vpc_id"),
          variable("description"),
          block("locals", "name = null"),
          resource(
            "aws_security_group.this",
            "vpc_id = var.vpc_id",
            "name = local.name",
            'name_prefix = "app"',
            "description = var.description",
            CREATE_FIRST,
          ),
          data("aws_partition.current"),
        ],
      },
      release(after),
      call("group", "group", IN_VPC, `description = "${Number(after)}"`, AFTER_RELEASE),
    ],
    finds: [],
  },
  "a named security group is renamed": {
    hcl: ({ after, fixed }) => [
      vpc(),
      group(after ? "web" : "app", 'name = "app"'),
      fixed && moved("aws_security_group.app", "aws_security_group.web"),
    ],
    finds: ["error aws_security_group.web"],
    isRace: true,
  },
  "a name is put together from a release and a look-up that is put off": {
    hcl: ({ after }) => [
      vpc(),
      release(after),
      data("aws_partition.current", AFTER_RELEASE),
      group("app", `name = "app-${Number(after)}-\${data.aws_partition.current.partition}"`, CREATE_FIRST),
    ],
    finds: ["note aws_security_group.app"],
    also: ["replaced-by-unknown"],
  },
};
