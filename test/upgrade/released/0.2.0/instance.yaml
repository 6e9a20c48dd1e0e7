name: licence
mode: instance
instanceType: t3.medium
servers: [a, b, c]

interfaces:
  main: { elasticIp: true }

volumes:
  data: { sizeGib: 1, mountPoint: /var/lib/data }
  journal: { sizeGib: 1, mountPoint: /var/lib/journal, filesystem: xfs, type: gp2 }

secrets:
  /etc/app/password: { ssmParameter: /released/password }

targets:
  web: { port: 8080 }
drainSeconds: 1

ingress:
  - { port: 8080, cidr: 0.0.0.0/0 }

tags: { Team: platform }
environment: { PORT: "8080" }

start: serve "$PORT" /
stop: serve stop
healthCheck: { http: 8080 }
rollout: { minHealthySeconds: 2 }
