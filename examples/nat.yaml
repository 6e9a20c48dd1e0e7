# yaml-language-server: $schema=../schema/spec.schema.json
# A NAT gateway for each zone, with a fixed Elastic IP. For a VPN gateway, route the far side's range instead.
name: nat
mode: autoscaling
instanceType: t3.micro
servers: [a, b]

interfaces:
  main: { elasticIp: true, sourceDestCheck: false }
egressInterface: main

# The module's caller gives each zone's private route table, as route_table_ids = { internet = { a = ..., b = ... } }.
routes:
  internet: { destination: 0.0.0.0/0 }

ingress:
  - { protocol: all, vpc: true, description: Traffic to forward }

# The scripts are for Amazon Linux 2023.
prepare: dnf install -y iptables-nft
start: |
  set -e
  sysctl -w net.ipv4.ip_forward=1
  iptables -t nat -F POSTROUTING
  iptables -t nat -A POSTROUTING -o "$BERTH_MAIN_LINK" -j SNAT --to-source "$BERTH_MAIN_ADDRESS"

healthCheck: { command: iptables -t nat -S POSTROUTING | grep -q SNAT }
alarm: { actions: [] }
