# yaml-language-server: $schema=../schema/spec.schema.json
# Outbound proxies. Each has two Elastic IPs that others can put on an allow-list.
name: proxy
mode: autoscaling
instanceType: t3.small
servers: [a, b]

interfaces:
  egress1: { elasticIp: true }
  egress2: { elasticIp: true }

# Squid asks for no password, so whoever this admits can send from the Elastic IPs.
ingress:
  - { port: 3128, vpc: true, description: Clients of the proxy }

# The scripts are for Amazon Linux 2023. This one runs while the predecessor still serves.
prepare: dnf install -y squid

# Clients reach the public web and nothing else. The first http_access line that matches decides.
start: |
  cat >/etc/squid/squid.conf <<EOF
  http_port 3128
  acl private dst 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16 fc00::/7 fe80::/10
  acl web port 80 443
  acl tls port 443

  http_access deny manager
  # To allow only some sites, name them and uncomment these two lines.
  #acl sites dstdomain -n .example.com
  #http_access deny !sites
  http_access deny to_localhost
  # To open a private host, allow it here by its address.
  http_access deny private
  # To open another port of public hosts, allow it here.
  http_access allow CONNECT tls
  http_access allow !CONNECT web
  http_access deny all

  # A request leaves by the address that it came in on.
  acl second localip $BERTH_EGRESS2_ADDRESS
  tcp_outgoing_address $BERTH_EGRESS2_ADDRESS second
  tcp_outgoing_address $BERTH_EGRESS1_ADDRESS

  # No client gets another's reply, and no site learns who asked.
  cache deny all
  forwarded_for delete
  via off
  shutdown_lifetime 5 seconds
  EOF
  systemctl restart squid

# Any answer will do, and a squid that hangs gives none.
healthCheck: { command: curl -sSI 127.0.0.1:3128 }
