# yaml-language-server: $schema=../schema/spec.schema.json
# A NAT gateway for each zone, with a fixed Elastic IP. It forwards from private addresses to public ones, and nothing else.
name: nat
mode: autoscaling
instanceType: t3.micro
servers: [a, b]

interfaces:
  main: { elasticIp: true, sourceDestCheck: false }

# The module's caller gives each zone's private route table, as route_table_ids = { internet = { a = ..., b = ... } }.
routes:
  internet: { destination: 0.0.0.0/0 }

ingress:
  - { protocol: all, vpc: true, description: Traffic to forward }

# The scripts are for Amazon Linux 2023.
prepare: dnf install -y iptables-nft

# The rules come first, so that nothing is ever forwarded without them.
start: |
  link=$BERTH_MAIN_LINK
  private=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10
  iptables-restore <<EOF
  *filter
  # The ingress rule admits every port, so the server closes its own, but for ping, DHCP and a spare's watch.
  :INPUT DROP
  -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
  -A INPUT -i lo -j ACCEPT
  -A INPUT -p icmp -j ACCEPT
  -A INPUT -p udp --sport 67 --dport 68 -j ACCEPT
  -A INPUT -p tcp --dport 7468 -j ACCEPT
  :FORWARD DROP
  -A FORWARD -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
  # To open a private range, such as the far side of a VPN, accept it here.
  -A FORWARD -d $private,169.254.0.0/16 -j DROP
  -A FORWARD -s $private -i $link -o $link -m conntrack --ctstate NEW -j ACCEPT
  COMMIT
  *nat
  -A POSTROUTING -o $link -j SNAT --to-source $BERTH_MAIN_ADDRESS --random-fully
  COMMIT
  EOF
  { iptables -S FORWARD; iptables -t nat -S POSTROUTING; } >/run/nat-rules

  # One connection for each 4 KiB of memory. A full table takes about a tenth of it.
  connections=$(awk '/^MemTotal/ { print int($2 / 4) }' /proc/meminfo)
  sysctl -w net.netfilter.nf_conntrack_{buckets,max}="$connections"
  # An idle connection is forgotten after about two hours, not five days.
  sysctl -w net.netfilter.nf_conntrack_tcp_timeout_established=7440
  sysctl -w net.ipv4.conf.{all,"$link"}.send_redirects=0 net.ipv4.ip_forward=1 "net.ipv4.conf.$link.forwarding=1"

# It passes while the kernel forwards through main, by the rules that start gave it.
healthCheck:
  command: |
    grep -qx 1 "/proc/sys/net/ipv4/conf/$BERTH_MAIN_LINK/forwarding" || { echo Forwarding is off; exit 1; }
    ip route get 192.0.2.1 | grep -qw "$BERTH_MAIN_LINK" || { echo Traffic does not leave by main; exit 1; }
    { iptables -S FORWARD; iptables -t nat -S POSTROUTING; } | diff /run/nat-rules -
alarm: { actions: [] }
