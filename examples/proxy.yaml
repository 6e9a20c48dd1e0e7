# yaml-language-server: $schema=../schema/spec.schema.json
# Outbound proxies. Each has two Elastic IPs that others can put on an allow-list.
name: proxy
mode: autoscaling
instanceType: t3.small
servers: [a, b]

interfaces:
  egress1: { elasticIp: true }
  egress2: { elasticIp: true }

ingress:
  - { port: 3128, vpc: true, description: Clients of the proxy }

# The scripts are for Amazon Linux 2023. This one runs while the predecessor still serves.
prepare: dnf install -y squid

# A request leaves by the address that it came in on.
start: |
  cat >/etc/squid/squid.conf <<EOF
  http_port 3128
  acl second localip $BERTH_EGRESS2_ADDRESS
  tcp_outgoing_address $BERTH_EGRESS2_ADDRESS second
  tcp_outgoing_address $BERTH_EGRESS1_ADDRESS
  acl metadata dst 169.254.0.0/16 fd00:ec2::/32
  http_access deny to_localhost
  http_access deny metadata
  http_access allow all
  shutdown_lifetime 5 seconds
  EOF
  systemctl restart squid

healthCheck: { tcp: 3128 }
