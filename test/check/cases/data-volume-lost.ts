import type { Case, Cases } from "../support/case";
import {
  AFTER_RELEASE,
  attachment,
  block,
  call,
  data,
  imageOf,
  IN_SUBNET,
  instance,
  NETWORK,
  output,
  release,
  resource,
  SMALL,
  STOP_FIRST,
  subnet,
  variable,
  volume,
  vpc,
  WITH_RELEASE,
} from "../support/hcl";

const isIntact: Case["isIntact"] = (world, was) => world.volumes.has(was("aws_ebs_volume.data").id);

export const cases: Cases = {
  "the zone comes from an instance that is replaced": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      instance("app", after, IN_SUBNET),
      volume("data", fixed ? undefined : "aws_instance.app.availability_zone"),
      attachment("app", STOP_FIRST),
    ],
    finds: ["error aws_ebs_volume.data"],
    says: ["unknown until aws_instance.app"],
    isIntact,
  },
  "the zone comes from a counted module, through a local value": {
    hcl: ({ after }) => [
      NETWORK,
      {
        server: [
          variable("ami"),
          variable("subnet_id"),
          resource("aws_instance.app", "ami = var.ami", SMALL, "subnet_id = var.subnet_id"),
          output("zone", "aws_instance.app.availability_zone"),
        ],
      },
      call("server", "server", "count = 2", `ami = [${imageOf(false)}, ${imageOf(after)}][count.index]`, IN_SUBNET),
      block("locals", "zones = module.server[*].zone"),
      volume("data", "local.zones[count.index]", "count = 2"),
    ],
    finds: ["error aws_ebs_volume.data[1]"],
    says: ["module.server[1].aws_instance.app"],
  },
  "the zone comes from a look-up that is put off": {
    hcl: ({ after, fixed }) => [
      NETWORK,
      release(after),
      data("aws_subnet.a", "id = aws_subnet.a.id", !fixed && AFTER_RELEASE),
      volume("data", "data.aws_subnet.a.availability_zone"),
    ],
    finds: ["error aws_ebs_volume.data"],
    isIntact,
  },
  "the zone follows a subnet that moves": {
    hcl: ({ after }) => [vpc(), subnet("a", "10.0.1.0/24", after ? "b" : "a"), volume("data")],
    finds: ["error aws_ebs_volume.data"],
    says: ["follows aws_subnet.a"],
    isIntact,
  },
  "the subnet is replaced in the same zone": {
    hcl: ({ after }) => [vpc(), subnet("a", `10.0.${Number(after)}.0/24`, "a"), volume("data")],
    finds: [],
  },
  "a trigger replaces the volume": {
    hcl: ({ after }) => [NETWORK, release(after), volume("data", undefined, block("lifecycle", WITH_RELEASE))],
    finds: ["error aws_ebs_volume.data"],
    isIntact,
  },
  "an inline disk goes with its instance": {
    hcl: ({ after }) => [
      NETWORK,
      instance("app", after, IN_SUBNET, block("ebs_block_device", 'device_name = "/dev/sdf"', "volume_size = 20")),
    ],
    finds: ["error aws_instance.app"],
    isIntact: (world, was) => world.volumes.has(was("aws_instance.app").ebs_block_device[0].volume_id),
  },
};
