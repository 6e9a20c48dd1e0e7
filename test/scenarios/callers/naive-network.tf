# A VPC as people write it. A new range replaces everything but the gateway, which is moved in place.

variable "ami_id" {}
variable "cidr" {}

resource "aws_vpc" "this" {
  cidr_block = var.cidr
}

resource "aws_subnet" "public" {
  availability_zone       = "us-east-1a"
  cidr_block              = cidrsubnet(var.cidr, 8, 0)
  map_public_ip_on_launch = true
  vpc_id                  = aws_vpc.this.id
}

resource "aws_internet_gateway" "this" {
  vpc_id = aws_vpc.this.id

  # By default the provider tries for 20 minutes.
  timeouts {
    update = "3s"
    delete = "3s"
  }
}

resource "aws_instance" "server" {
  ami           = var.ami_id
  instance_type = "t3.small"
  subnet_id     = aws_subnet.public.id

  lifecycle {
    create_before_destroy = true
  }

  depends_on = [aws_internet_gateway.this]
}
