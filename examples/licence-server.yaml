# yaml-language-server: $schema=../schema/spec.schema.json
# One server whose licence is tied to the MAC address of eth0, behind a load balancer of yours.
name: licence-server
mode: instance
instanceType: t3.small
servers: [a]

# A new interface would have a new MAC address.
interfaces:
  main: { protect: true }

volumes:
  data:
    sizeGib: 20
    mountPoint: /var/lib/licences
    mountOptions: nodev,nosuid,noexec
    snapshots: { everyHours: 24, keep: 14 }

targets:
  web: { port: 8080 }
drainSeconds: 30

# Whoever reaches these ports can take a licence. To admit fewer than the whole VPC, put a securityGroupId in place of vpc.
ingress:
  - { port: 8080, vpc: true, description: Web console }
  - { fromPort: 27000, toPort: 27009, vpc: true, description: Licence clients }

# A placeholder that answers with the MAC address, which your vendor will ask for.
# Put the vendor's service in the image, and start and stop that instead, as a user of its own too.
start: |
  mkdir -p /run/host-id
  cat "/sys/class/net/$BERTH_MAIN_LINK/address" >/run/host-id/index.html
  systemd-run --unit host-id --collect -p Restart=always -p DynamicUser=yes -p InaccessiblePaths=/var/lib/licences \
    python3 -m http.server --directory /run/host-id 8080
# At a shutdown, systemd has been quicker.
stop: systemctl stop host-id || true
healthCheck: { http: 8080 }
recovery: true
