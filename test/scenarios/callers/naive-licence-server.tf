# A licence server as people write it. Nothing here says that the instance is created first.

variable "ami_id" {}
variable "subnet_id" {}

data "aws_subnet" "this" {
  id = var.subnet_id
}

resource "aws_network_interface" "primary" {
  subnet_id = var.subnet_id
}

resource "aws_instance" "server" {
  ami           = var.ami_id
  instance_type = "t3.small"

  primary_network_interface {
    network_interface_id = aws_network_interface.primary.id
  }
}

resource "aws_ebs_volume" "data" {
  availability_zone = data.aws_subnet.this.availability_zone
  size              = 1
}

resource "aws_volume_attachment" "data" {
  device_name = "/dev/sdf"
  instance_id = aws_instance.server.id
  volume_id   = aws_ebs_volume.data.id
}

# The public ALB module takes its target groups in this shape: one map that also holds the target.
locals {
  target_groups = {
    web = { port = 8080, target_id = aws_instance.server.id }
  }
}

resource "aws_lb_target_group" "this" {
  for_each = local.target_groups

  port     = each.value.port
  protocol = "HTTP"
  vpc_id   = data.aws_subnet.this.vpc_id

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_lb_target_group_attachment" "this" {
  for_each = local.target_groups

  target_group_arn = aws_lb_target_group.this[each.key].arn
  target_id        = each.value.target_id
}
