# yaml-language-server: $schema=../schema/spec.schema.json
# One server whose licence is tied to the MAC address of eth0, behind a load balancer of yours.
name: licence-server
mode: instance
instanceType: t3.small
servers: [a]

interfaces:
  main: { protect: true } # A new interface would have a new MAC address.

volumes:
  data:
    sizeGib: 20
    mountPoint: /var/lib/licences
    snapshots: { everyHours: 24, keep: 14 }

targets:
  web: { port: 8080 }
drainSeconds: 30

ingress:
  - { port: 8080, cidr: 10.0.0.0/16, description: Web console }
  - { fromPort: 27000, toPort: 27009, cidr: 10.0.0.0/16, description: Licence clients }

# Put your vendor's service in the image, or install it in a prepare script.
start: systemctl start licence-server
stop: systemctl stop licence-server
healthCheck: { tcp: 8080 }
recovery: true
