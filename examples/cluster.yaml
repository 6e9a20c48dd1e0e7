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

ingress:
  - { port: 2379, vpc: true, description: Clients }
  - { port: 2380, members: true, description: Replication }

# The scripts are for Amazon Linux 2023, which has etcd among its supplementary packages.
prepare: |
  dnf install -y spal-release
  dnf install -y etcd

files:
  /etc/store/members.sh:
    content: |
      # BERTH_PEERS is "a=10.0.0.5 b=10.0.1.7 c=10.0.2.9".
      data=/var/lib/etcd/data own_url=http://$BERTH_ADDRESS:2380
      others=$(for peer in $BERTH_PEERS; do [[ $peer == "$BERTH_SERVER="* ]] || echo "${peer#*=}"; done)

      ask_others() { etcdctl --endpoints "$(printf '%s:2379\n' $others | paste -sd ,)" "$@"; }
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
  state=new cluster=$(for peer in $BERTH_PEERS; do echo "${peer/=/=http://}:2380"; done | paste -sd ,)
  if [[ -d $data/member ]]; then
    echo "Carrying on with the data of $BERTH_SERVER ($BERTH_REASON)"
  elif [[ $others ]] && ask_others get health >/dev/null; then
    state=existing
    insist join
  else
    # The others have no majority: either they are forming one with this server, or it must not join yet.
    for other in $others; do
      members=$(curl -sf -m 2 "http://$other:2380/members") || continue
      [[ $members == *"\"$own_url\""* ]] || { echo "The cluster has no majority to admit $BERTH_SERVER"; exit 1; }
    done
  fi
  systemd-run --unit store --collect -p Restart=always etcd \
    --name "$BERTH_SERVER" --data-dir $data --initial-cluster "$cluster" --initial-cluster-state $state \
    --listen-peer-urls http://0.0.0.0:2380 --initial-advertise-peer-urls "$own_url" \
    --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls "http://$BERTH_ADDRESS:2379"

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
healthCheck: { tcp: 2380 }
readyCheck: { http: 2379, path: /health }
