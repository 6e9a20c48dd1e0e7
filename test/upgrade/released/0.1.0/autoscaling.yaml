name: proxy
mode: autoscaling
instanceType: t3.medium
servers: [a, b, c]

interfaces:
  main: { elasticIp: true }

volumes:
  data: { sizeGib: 1, mountPoint: /var/lib/data }
  journal: { sizeGib: 1, mountPoint: /var/lib/journal, filesystem: xfs }

targets:
  web: { port: 8080 }

ingress:
  - { port: 8080, cidr: 0.0.0.0/0 }

start: serve 8080 /
stop: serve stop
healthCheck: { http: 8080 }
