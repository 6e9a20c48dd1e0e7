# A VPC of the caller's, in the order that docs/rolling.md describes.

variable "cidr" {}

locals {
  zones = ["a", "b"]
}

resource "aws_vpc" "this" {
  cidr_block = var.cidr
}

resource "aws_subnet" "this" {
  for_each = toset(local.zones)

  availability_zone = "us-east-1${each.key}"
  cidr_block        = cidrsubnet(var.cidr, 8, index(local.zones, each.key))
  vpc_id            = aws_vpc.this.id
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id

  lifecycle {
    replace_triggered_by = [aws_vpc.this.id]
  }
}

resource "aws_route_table" "public" {
  vpc_id = aws_vpc.this.id
}

resource "aws_route" "internet" {
  route_table_id         = aws_route_table.public.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this.id
}

resource "aws_route_table_association" "this" {
  for_each = aws_subnet.this

  subnet_id      = each.value.id
  route_table_id = aws_route_table.public.id

  depends_on = [aws_route.internet]
}
