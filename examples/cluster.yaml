# yaml-language-server: $schema=../schema/spec.schema.json
# A store of three servers that needs a majority. Each keeps its address and its data through every replacement.
name: cluster
mode: autoscaling
instanceType: m6i.large
servers: [a, b, c]

volumes:
  data:
    sizeGib: 100
    mountPoint: /var/lib/etcd
    filesystem: xfs
    snapshots: { everyHours: 6, keep: 28 }

# No client is admitted until you name it here, as in { port: 2379, securityGroupId: "sg-0123456789abcdef0" }.
ingress:
  - { fromPort: 2379, toPort: 2380, members: true, description: Membership and replication }

# Servers and clients need a certificate from the cluster's own authority. Make that before you deploy, with OpenSSL 3:
#   openssl req -x509 -newkey rsa:3072 -noenc -days 3650 -subj /CN=authority -keyout ca.key -out ca.crt
#   cat ca.key ca.crt >ca.pem && aws secretsmanager create-secret --name cluster/ca --secret-string file://ca.pem
# Keep ca.key and ca.pem out of version control. A client gets ca.crt, and the two files that this makes:
#   openssl req -x509 -newkey rsa:2048 -noenc -days 365 -subj /CN=app -keyout app.key -out app.crt \
#     -CA ca.pem -addext basicConstraints=CA:FALSE
secrets:
  /etc/store/ca.pem: { secretsManager: cluster/ca }

# The scripts are for Amazon Linux 2023, which has etcd among its supplementary packages.
prepare: |
  dnf install -y spal-release
  dnf install -y etcd

files:
  /etc/store/members.sh:
    content: |
      # BERTH_PEERS is "a=10.0.0.5 b=10.0.1.7 c=10.0.2.9".
      data=/var/lib/etcd/data own_url=https://$BERTH_ADDRESS:2380
      others=$(for peer in $BERTH_PEERS; do [[ $peer == "$BERTH_SERVER="* ]] || echo "${peer#*=}"; done)
      ca=/run/store/ca.crt cert=/run/store/member.crt key=/run/store/member.key
      export ETCDCTL_CACERT=$ca ETCDCTL_CERT=$cert ETCDCTL_KEY=$key

      # Root signs for this instance's addresses, so that etcd never sees the authority's key.
      certify() {
        install -d -m 750 -g etcd /run/store
        sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' /etc/store/ca.pem >$ca
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 -subj /CN=member \
          -keyout $key -out $cert -CA /etc/store/ca.pem -addext basicConstraints=CA:FALSE \
          -addext "subjectAltName=$(printf 'IP:%s,' $(hostname -I))IP:127.0.0.1"
        chown etcd $key
      }
      ask_others() { etcdctl --endpoints "$(printf '%s:2379\n' $others | paste -sd ,)" "$@"; }
      # This needs no majority. The port offers HTTP/2, but does not speak it.
      members_known_to() { curl -sf -m 2 --http1.1 --cacert $ca --cert $cert --key $key "https://$1:2380/members"; }
      # Succeeds once the cluster has no member at this address.
      leave() {
        local members id
        members=$(ask_others member list) || return
        id=$(awk -F ', ' -v url="$own_url" '$4 == url { print $1 }' <<<"$members")
        [[ ! $id ]] || ask_others member remove "$id"
      }
      # One that has lost its data, or has never started, leaves first. Sets cluster.
      join() {
        leave || return
        cluster=$(ask_others member add "$BERTH_SERVER" --peer-urls "$own_url" | sed -n 's/^ETCD_INITIAL_CLUSTER="\(.*\)"/\1/p')
        [[ $cluster ]]
      }
      # etcd refuses a change of members for some seconds after the last.
      insist() { for _ in {1..20}; do "$@" && return; sleep 1; done; return 1; }

start: |
  . /etc/store/members.sh
  certify
  state=new cluster=$(for peer in $BERTH_PEERS; do echo "${peer/=/=https://}:2380"; done | paste -sd ,)
  if [[ -d $data/member ]]; then
    echo "Carrying on with the data of $BERTH_SERVER ($BERTH_REASON)"
  elif [[ $others ]] && ask_others get health >/dev/null; then
    state=existing
    insist join
  else
    # The others have no majority: either they are forming one with this server, or it must not join yet.
    for other in $others; do
      members=$(members_known_to "$other") || continue
      [[ $members == *"\"$own_url\""* ]] || { echo "The cluster has no majority to admit $BERTH_SERVER"; exit 1; }
    done
  fi
  # The user may have another number on this image than on the last.
  chown -R etcd: /var/lib/etcd
  systemd-run --unit store --collect --uid etcd -p Restart=always -p LimitNOFILE=65536 \
    -p NoNewPrivileges=yes -p ProtectSystem=strict -p ReadWritePaths=/var/lib/etcd etcd \
    --name "$BERTH_SERVER" --data-dir $data --initial-cluster "$cluster" --initial-cluster-state $state \
    --listen-client-urls https://0.0.0.0:2379 --advertise-client-urls "https://$BERTH_ADDRESS:2379" \
    --client-cert-auth --trusted-ca-file $ca --cert-file $cert --key-file $key \
    --listen-peer-urls https://0.0.0.0:2380 --initial-advertise-peer-urls "$own_url" --peer-cert-allowed-cn member \
    --peer-client-cert-auth --peer-trusted-ca-file $ca --peer-cert-file $cert --peer-key-file $key \
    --listen-metrics-urls http://127.0.0.1:2381 \
    --auto-compaction-retention 1h --quota-backend-bytes $((4 * 1024 ** 3))

stop: |
  . /etc/store/members.sh
  if [[ $BERTH_REASON == retirement && $others ]]; then
    # Only a leader's etcd accepts this.
    etcdctl move-leader "$(etcdctl member list | awk -F ', ' -v url="$own_url" '$4 != url { print $1; exit }')" 2>/dev/null || true
    insist leave && has_left=true
  fi
  # A leader that is stopped hands over first. At a shutdown, systemd has been quicker.
  systemctl stop store || true
  # So that it joins afresh if it is brought back.
  [[ ! $has_left ]] || mv $data "$data.$EPOCHSECONDS"

# The first asks only this server, so that a majority can form. The second asks the cluster, and paces a roll.
healthCheck: { http: 2381, path: /metrics }
readyCheck: { http: 2381, path: /health }
