name: store
mode: instance
instanceType: t3.medium
servers:
  a: { volumes: { data: { restoreFrom: snap-02 } } }
volumes:
  data: { sizeGib: 1, mountPoint: /var/lib/data }
