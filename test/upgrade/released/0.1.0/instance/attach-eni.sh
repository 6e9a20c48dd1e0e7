# shellcheck shell=bash
# attach-eni gives this instance the identity of one server: its network interfaces, addresses and volumes.
# It needs bash, curl, iproute2, util-linux and systemd, and installs nothing.
#
# User data is small, so the pieces are sent without comments, and may get short names.
# Hence no heredocs, and no name of a function or an upper-case variable is put together at run time.

set -Eeuo pipefail
shopt -s nullglob

# What survives a reboot, and what does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

STEP=install
ANNOUNCED=
METADATA_TOKEN=
METADATA_TOKEN_EXPIRES=0

# systemd copies standard error to the journal and to the EC2 console.
log() {
  TZ=UTC printf '%(%FT%TZ)T berth: %s\n' -1 "${*//$'\n'/ }" >&2
}

# announce starting|healthy|ready|unhealthy|failed: `berth status` and `berth roll` read these lines from the console.
# A state is repeated every hour, since the console keeps only its last 64 KB.
announce() {
  [[ $ANNOUNCED == "$1 $((SECONDS / 3600))" ]] || log "state=$1"
  ANNOUNCED="$1 $((SECONDS / 3600))"
}

step() {
  STEP=$1
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3
  log "FAILED at step $STEP: $resource: $cause. Fix: $fix."
  exit 1
}

# A signal ends "wait" at once. "read -t" would save the fork, but its timeout cuts short a trap that is running.
nap() {
  sleep "$1" &
  wait $! || true
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, and returns 1 if time runs out.
# Most waits end within moments, so the pause starts at 20 ms and grows to half a second.
wait_for() {
  local wait_ends=$((SECONDS + $1)) wait_ms=20
  shift
  until "$@"; do
    ((SECONDS <= wait_ends)) || return 1
    nap "0.$((wait_ms / 100))$((wait_ms / 10 % 10))"
    ((wait_ms >= 500)) || wait_ms=$((wait_ms + 10))
  done
}

imds() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  curl -sf -m 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/ into REPLY. Fails if it is not there (yet).
# The token goes through standard input, which keeps it off the command line.
metadata() {
  if ((SECONDS >= METADATA_TOKEN_EXPIRES)); then
    METADATA_TOKEN=$(imds api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return
    METADATA_TOKEN_EXPIRES=$((SECONDS + 600))
  fi
  REPLY=$(imds "meta-data/$1" "${@:2}" -H @- <<<"X-aws-ec2-metadata-token: $METADATA_TOKEN")
}

# Links: every address of every ENI, and routes that send a reply out by the ENI that owns its source address.
# The VPC drops a packet that leaves by any other.
#
# The image's network manager may configure the same links. Everything here only adds, in routing tables of its own,
# and is marked "proto kernel", which is the one kind of foreign route or rule that systemd-networkd leaves alone.

# By interface name; "-" is the link that the instance booted with. The primary IPv4 address comes first.
declare -A LINK_NAME LINK_ADDRESSES
# By ENI id. A mode that knows a MAC may fill it in, which saves asking metadata about other links.
# It may fill ADDRESSES too, so that a link is not taken for complete while metadata still lacks one of them.
# A record is what metadata last said: "id|IPv4 addresses|IPv6 addresses|IPv4 subnet|".
declare -A MAC ADDRESSES RECORD
PRIMARY_ENI=

# find_link ENI-ID: sets the caller's link, once the link is there and the ENI has a record.
# After an attachment, the keys of a record appear one by one. While metadata is silent, the last record stands.
find_link() {
  local path mac id
  for path in /sys/class/net/*/address; do
    link=${path:15:-8}
    # Until udev has seen a link, its name may still change.
    # Only the ENI's own MAC is of interest; until that is known, any that belongs to no other.
    read -r mac <"$path" && read -r id <"${path%/*}/ifindex" && [[ -e /run/udev/data/n$id &&
      ($mac == "${MAC[$1]:-}" || (! ${MAC[$1]:-} && "${MAC[*]} 00:00:00:00:00:00" != *"$mac"*)) ]] || continue
    metadata "network/interfaces/macs/$mac/{interface-id,local-ipv4s,ipv6s,subnet-ipv4-cidr-block}" -w '|' &&
      [[ $REPLY == eni-*\|[1-9]*\|*\|*\| ]] && id=${REPLY%%|*} && MAC[$id]=$mac RECORD[$id]=${REPLY//$'\n'/ }
    [[ $mac == "${MAC[$1]:-}" && ${RECORD[$1]:-} ]] && return
  done
  return 1
}

# route_family -4|-6 GATEWAY ADDRESS...: sets up one address family on the caller's link and table.
# The VPC router forwards within a subnet too, so a table needs nothing but a default route.
route_family() {
  local family=$1 gateway=$2 address suffix=/${subnet#*/} elsewhere=192.0.2.1 link_local=169.254.0.0/16 commands
  shift 2
  (($#)) || return 0
  [[ $family == -4 ]] || suffix=' nodad' elsewhere=2001:db8::1 link_local=fd00:ec2::/32
  for address; do
    commands+="address add $address$suffix dev $link noprefixroute
      rule add protocol kernel pref 1001 from $address table $table
    "
  done
  if [[ ${LINK_NAME[$name]:-} ]]; then
    routes_hold "$@" && return
    log "restoring $link"
  fi
  # The rules, in order:
  #   1000  what the main table routes to a link that is no ENI (containers, tunnels); the ENIs are link group 1000
  #   1001  a packet from an ENI's address leaves by that ENI
  #   1002  instance metadata and Amazon's other link-local services stay on the primary ENI
  #   1003  everything else leaves by the egress ENI
  # "add" fails on what is there already, so the outcome is judged by asking the kernel.
  ip "$family" -force -batch - 2>"$RUN_DIR/ip" <<<"link set $link up mtu $LINK_MTU group 1000
    $commands route replace default via $gateway onlink protocol kernel dev $link table $table
    rule add protocol kernel pref 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000
    ${egress:+rule add protocol kernel pref 1002 to $link_local table main
    rule add protocol kernel pref 1003 table $table}"
  routes_hold "$@"
}

# routes_hold ADDRESS...: whether the caller's link has each address, and the kernel sends from it by the link's table.
routes_hold() {
  for address; do
    REPLY=$(ip "$family" -batch - 2>&1 <<<"address show dev $link to $address
      route get $elsewhere from $address
      ${egress:+route get $elsewhere}") &&
      [[ $REPLY == *'group 1000'*inet* && ${REPLY//"dev $link table $table "/} != *' dev '* ]] || return
  done
}

# configure_link NAME ENI-ID DEVICE-INDEX: LINK_PROBLEM says why it failed.
configure_link() {
  local name=$1 table=$((1000 + $3)) link ipv4s ipv6s subnet address egress=
  LINK_PROBLEM='its link or its metadata did not appear'
  find_link "$2" || return
  IFS='|' read -r _ ipv4s ipv6s subnet _ <<<"${RECORD[$2]}"
  # An IPv6 address has several spellings, so only its last group is compared.
  for address in ${ADDRESSES[$2]:-}; do
    [[ ${LINK_NAME[$name]:-} || "$ipv4s $ipv6s " == *"${address##*:} "* ]] || return
  done
  [[ $name != - ]] || read -r LINK_MTU <"/sys/class/net/$link/mtu"
  [[ $name != "$EGRESS_INTERFACE" ]] || egress=true

  LINK_PROBLEM="$link did not take its addresses and routes (see $RUN_DIR/ip)"
  # Strict reverse-path filtering would drop what a forwarding host receives here.
  echo 2 >"/proc/sys/net/ipv4/conf/$link/rp_filter"
  # The VPC router is the first host of an IPv4 subnet, and has one fixed IPv6 address.
  address=${subnet%/*}
  # shellcheck disable=SC2086
  route_family -4 "${address%.*}.$((${address##*.} + 1))" $ipv4s && route_family -6 fe80:ec2::1 $ipv6s &&
    LINK_NAME[$name]=$link LINK_ADDRESSES[$name]=$ipv4s${ipv6s:+ $ipv6s}
}

# The link that the instance booted with supplies the MTU, and gets routes too, so that it still answers when another
# link carries the outbound traffic. A mode may call this early, to keep it out of the handover.
configure_primary_link() {
  [[ $PRIMARY_ENI ]] || { metadata mac && metadata "network/interfaces/macs/$REPLY/interface-id" && PRIMARY_ENI=$REPLY; } &&
    configure_link - "$PRIMARY_ENI" 0
}

# configure_links [SECONDS]: waits for each interface and sets it up. Safe to repeat.
configure_links() {
  local entry name id index
  [[ ${LINK_NAME[-]:-} ]] || wait_for "${1:-120}" configure_primary_link ||
    fail metadata 'it does not answer' 'let root reach it'
  for entry in "${INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    wait_for "${1:-120}" configure_link "$name" "$id" "$index" ||
      fail "$name ($id)" "$LINK_PROBLEM" 'check that it is attached, and read dmesg'
  done
}

# Puts back whatever a network manager or an operator removed, and picks up new addresses.
# Returns 1 if an interface is gone or cannot be set up.
repair_links() {
  local entry name id index status=0
  configure_primary_link || true
  for entry in "${INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    configure_link "$name" "$id" "$index" || { log "$name ($id): $LINK_PROBLEM" && status=1; }
  done
  return $status
}

# Volumes: found by id, formatted only when blank, and grown with the disk.

# By volume name.
declare -A DEVICE SECTORS

# find_device NAME VOLUME-ID ATTACHMENT-DEVICE
# NVMe devices are numbered in no fixed order, but their serial is the volume id. Xen keeps the attachment's letter.
find_device() {
  local path serial device=xvd${3: -1}
  for path in /sys/block/nvme*/device/serial; do
    read -r serial <"$path" && [[ $serial == "${2/-/}" ]] && device=${path:11:-14}
  done
  # The kernel's own list tells a Xen disk from the link of that name that some images make to an NVMe disk.
  [[ -e /sys/block/$device && -b /dev/$device ]] && DEVICE[$1]=/dev/$device
}

# blkid exits with 2 both when it finds nothing and when it cannot read, so a second tool must agree
# and the start of the disk must be readable. Its content proves nothing: a new encrypted volume reads as noise.
# The second offset finds ext4's first spare superblock, on a volume whose start was overwritten.
is_blank() {
  local offset
  for offset in 0 131071K; do
    REPLY=$(blkid -pO $offset "$1" 2>&1)
    [[ $? == 2 && ! $REPLY ]] || return
  done
  [[ $(wipefs "$1" 2>&1 && head -c 1M "$1" | wc -c) == 1048576 ]]
}

# is_mounted NAME MOUNT-POINT: that volume, and not just anything.
is_mounted() {
  findmnt -S "${DEVICE[$1]}" -M "$2" >/dev/null
}

# mount_volume NAME VOLUME-ID ATTACHMENT-DEVICE FILESYSTEM MOUNT-POINT OWNER OPTIONS
# Called as a condition, so a command that fails does not end the agent unless it says so.
mount_volume() {
  local volume="$1 ($2)" device=${DEVICE[$1]} filesystem=$4 directory=$5 owner=$6 options=$7 found
  if ! is_mounted "$1" "$directory"; then
    if is_blank "$device"; then
      log "$volume is blank; formatting it as $filesystem"
      "mkfs.$filesystem" -q "$device" || fail "$volume" "mkfs.$filesystem failed" 'install it in the prepare script'
    fi
    found=$(blkid -p -o value -s TYPE -s PTTYPE "$device")
    [[ $found == "$filesystem" ]] ||
      fail "$volume" "it is neither blank nor $filesystem (found: ${found:-nothing readable})" \
        'check filesystem in the spec, or repair it'
    # An immutable mount point stops a service that starts too early from writing to the root disk instead.
    mkdir -p "$directory"
    chattr +i "$directory" 2>/dev/null
    mount -t "$filesystem" -o "$options" "$device" "$directory" ||
      fail "$volume" 'mount failed' 'check mountOptions, and read dmesg'
    # Under SELinux, a new filesystem has no label.
    restorecon "$directory" 2>/dev/null
  fi
  # The default owner is that of a new filesystem, so it leaves one that came with data as it is.
  [[ $owner == root:root || ,$options, == *,ro,* ]] || chown "$owner" "$directory" ||
    fail "$volume" "cannot give it to $owner" 'create the user in the prepare script'
}

# Grows a filesystem once for each size that its disk is seen to have.
grow_volume() {
  local name=$1 device=${DEVICE[$1]} filesystem=$4 directory=$5 sectors
  read -r sectors <"/sys/block/${device##*/}/size" || return
  [[ $sectors != "${SECTORS[$name]:-}" ]] || return 0
  SECTORS[$name]=$sectors
  REPLY=$(if [[ $filesystem == xfs ]]; then xfs_growfs "$directory"; else resize2fs "$device"; fi 2>&1) ||
    log "could not grow $name: $REPLY"
}

# mount_volumes [SECONDS]: waits for each device and mounts it. Safe to repeat.
mount_volumes() {
  local entry volume
  for entry in "${VOLUMES[@]}"; do
    read -ra volume <<<"$entry"
    wait_for "${1:-120}" find_device "${volume[@]}" ||
      fail "${volume[0]} (${volume[1]})" 'its device did not appear' 'check that it is attached, and read dmesg'
    [[ ${volume[4]} == - ]] || { mount_volume "${volume[@]}" && grow_volume "${volume[@]}"; }
  done
}

# Returns 1 if a volume is gone or no longer mounted. It is not mounted again under a running service.
watch_volumes() {
  local entry volume
  for entry in "${VOLUMES[@]}"; do
    read -ra volume <<<"$entry"
    find_device "${volume[@]}" &&
      { [[ ${volume[4]} == - ]] || { is_mounted "${volume[0]}" "${volume[4]}" && grow_volume "${volume[@]}"; }; } &&
      continue
    log "${volume[0]} (${volume[1]}) is gone or not mounted"
    return 1
  done
}

# Returns 1 unless every volume ends up unmounted. Last first, since one may be mounted inside another.
unmount_volumes() {
  local index directory status=0
  for ((index = ${#VOLUMES[@]}; index--; )); do
    read -r _ _ _ _ directory _ <<<"${VOLUMES[index]}"
    [[ $directory == - ]] || ! mountpoint -q "$directory" || umount "$directory" || status=1
  done
  return $status
}

# The user's side: scripts, checks and the environment file.

ENVIRONMENT=
LAST_HEALTHY=0

unpack_files() {
  local entry file
  : >"$STATE_DIR/environment"
  for entry in "${FILES[@]}"; do
    file=$STATE_DIR/${entry% *}
    base64 -d <<<"${entry#* }" >"$file"
    chmod 700 "$file"
  done
}

print_environment() {
  local entry name key addresses=${LINK_ADDRESSES[${INTERFACES%% *}]:-}
  printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS:-}" ADDRESS "${addresses%% *}"
  for entry in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
    name=${entry%% *}
    key=${name//-/_}
    if [[ $entry == "$name vol-"* ]]; then
      echo "BERTH_${key^^}_DEVICE='${DEVICE[$name]:-}'"
    else
      addresses=${LINK_ADDRESSES[$name]:-}
      printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${LINK_NAME[$name]:-}"
    fi
  done
  echo "$(<"$STATE_DIR/environment")"
}

# Written beside its place and moved, so that nobody reads half of it; and only on a change, so that it can be watched.
write_environment() {
  local text
  text=$(print_environment)
  [[ $text != "$ENVIRONMENT" ]] || return 0
  echo "$text" >/etc/berth/.environment
  mv /etc/berth/{.,}environment
  ENVIRONMENT=$text
}

# run_script NAME SECONDS: succeeds if the user gave no such script.
# It runs in the background because bash handles a shutdown signal during "wait", but not during a command.
# The lock waits for a copy that a killed agent left running. Through NOTIFY_SOCKET, a daemon would speak for the agent.
run_script() {
  local script=$STATE_DIR/$1 start
  [[ -e $script ]] || return 0
  read -rn 2 start <"$script" || true
  [[ $start == '#!' ]] || script="bash -e $script"
  flock -o "$STATE_DIR/$1" timeout -k 5 "$2" bash -ac "unset NOTIFY_SOCKET; . /etc/berth/environment; exec $script" &
  wait $!
}

# run_once NAME SECONDS MARKER
run_once() {
  [[ ! -e $3 ]] || return 0
  step "$1"
  write_environment
  run_script "$1" "$2" ||
    fail "the $1 script" "it exited with $? (124 is a timeout)" 'read the output above'
  : >"$3"
}

# Once for each instance.
prepare() {
  run_once prepare "$LAUNCH_TIMEOUT" "$STATE_DIR/prepared"
}

# Once for each boot. Units ordered after the agent's are let go first, since the script may wait for one of them.
start_service() {
  write_environment
  systemd-notify --ready || true
  # A network manager that adopts a new link wipes it, often just now, when the service waits for its peers.
  # So links are repaired in the background until the watchdog takes over, which run_agent marks with a file.
  while nap "${BERTH_WATCHDOG_SECONDS:-5}" && [[ -e /proc/$$ && ! -e $RUN_DIR/$$ ]]; do
    repair_links || true
  done &
  # A start script that fails half-way needs stopping too.
  : >"$RUN_DIR/start"
  run_once start "$HEALTH_TIMEOUT" "$RUN_DIR/started"
  LAST_HEALTHY=$SECONDS
}

stop_service() {
  [[ -e $RUN_DIR/start ]] || return 0
  run_script stop 60 || log "the stop script exited with $?"
  rm -f "$RUN_DIR"/start{,ed}
}

# check health|ready: runs the check once. Its output is kept for the message that reports a failure.
check() {
  [[ ! -e $STATE_DIR/$1-check ]] || (run_script "$1-check" 10) &>"$RUN_DIR/$1"
}

await_health() {
  step health
  wait_for "$HEALTH_TIMEOUT" check health ||
    fail 'the health check' "it did not pass in $HEALTH_TIMEOUT s ($(tail -n 3 "$RUN_DIR/health"))" \
      'repair the service, or raise rollout.healthTimeoutSeconds'
  LAST_HEALTHY=$SECONDS
}

# For the watchdog: true once the service has been down for as long as it may take to come up.
service_stays_down() {
  check health && LAST_HEALTHY=$SECONDS
  ((SECONDS - LAST_HEALTHY > HEALTH_TIMEOUT))
}

# instance mode: Terraform attaches everything, so the agent only waits for it and needs no AWS permissions.

# By device index: when metadata last listed an ENI there, and its id.
SEEN_AT=() SEEN_ID=()

# Terraform adds and removes ENIs without replacing the instance, so INTERFACES holds only for the first boot.
# After it, metadata says which ENIs there are, and the settings only lend their names, by device index.
discover_interfaces() {
  local entry name index mac id found=() before=${INTERFACES[*]%% *}
  metadata network/interfaces/macs/ || return
  for mac in $REPLY; do
    metadata "network/interfaces/macs/$mac{interface-id,device-number}" -w ' ' || return
    read -r id index <<<"$REPLY"
    # For a moment, a new ENI may claim to be device 0.
    [[ $index && ($index != 0 || $id == "$PRIMARY_ENI") ]] || return
    found[index]="eth$index $id $index" SEEN_AT[index]=$SECONDS SEEN_ID[index]=$id
  done
  INTERFACES=()
  for entry in "${FIRST_INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    # From here, an ENI that was removed on purpose looks like one that was lost. So it counts as missing for long
    # enough to raise an alarm, and is then let go; but not the egress ENI, which cannot go without a new instance.
    if [[ $name == "$EGRESS_INTERFACE" ]] ||
      { [[ ${SEEN_AT[index]:-} ]] && ((SECONDS - SEEN_AT[index] <= 2 * HEALTH_TIMEOUT)); }; then
      INTERFACES+=("$name ${SEEN_ID[index]:-$id} $index")
    fi
    unset 'found[index]'
  done
  unset 'found[0]'
  INTERFACES+=("${found[@]}")
  [[ ${INTERFACES[*]%% *} == "$before" ]] || log "the interfaces are now: ${INTERFACES[*]%% *}"
}

# `berth roll` waits for "ready" before it goes on to the next server.
announce_readiness() {
  if check ready; then announce ready; else announce healthy; fi
}

boot() {
  FIRST_INTERFACES=("${INTERFACES[@]}")
  step links
  # No predecessor is waiting, so the links come first: one of them may be the only way to the packages.
  [[ -e $STATE_DIR/linked ]] || configure_links "$LAUNCH_TIMEOUT"
  : >"$STATE_DIR/linked"
  # An ENI's addresses may still be arriving in metadata while its device number is.
  wait_for 120 configure_primary_link && wait_for 60 discover_interfaces || true
  configure_links "$LAUNCH_TIMEOUT"
  prepare
  step volumes
  mount_volumes "$LAUNCH_TIMEOUT"
  start_service
  await_health
  announce_readiness
}

# Nothing replaces an instance in this mode, so the cure for a lost volume or a dead service is to start over.
tick() {
  local whole=true
  discover_interfaces || true
  repair_links || whole=false
  write_environment
  if ! watch_volumes || service_stays_down; then
    release || true
    fail "server $SERVER" 'it lost a volume, or its health check keeps failing' 'none if the restart that follows works'
  fi
  if $whole && ((SECONDS - LAST_HEALTHY < 30)); then
    announce_readiness
    [[ $METRIC == false ]] || report_metric
  else
    announce unhealthy
  fi
}

# systemd starts the agent again, and that starts a service that never came up afresh.
# The pause leaves the failure as the console's last word for long enough to be read.
on_failure() {
  [[ $STEP != watch ]] || return 0
  [[ $STEP != start && $STEP != health ]] || stop_service
  for _ in {1..5}; do
    nap "${BERTH_WATCHDOG_SECONDS:-5}"
  done
}

# The frame. The mode's piece supplies boot, tick and on_failure.

# cloud-init runs user data once, so the script makes itself a service that runs at every boot.
# KillMode=process: a crash of the agent does not take down what the start script left running.
# The condition holds only on this instance, so an image made from it does not boot as this server.
install_agent() {
  install -m 700 "$0" /usr/local/sbin/attach-eni
  rm -rf "$STATE_DIR"
  mkdir -p /etc/berth "$STATE_DIR" /var/lib/cloud/instance/berth
  unpack_files
  printf '%s\n' >/etc/systemd/system/attach-eni.service \
    '[Unit]' {Wants,After}=network-online.target ConditionPathExists=/var/lib/cloud/instance/berth \
    '[Service]' 'ExecStart=/usr/local/sbin/attach-eni run' Type=notify NotifyAccess=all User=root \
    TimeoutStartSec=infinity Restart=on-failure RestartSec=5 RestartPreventExitStatus=78 KillMode=process \
    StandardOutput=journal+console \
    '[Install]' WantedBy=multi-user.target
  systemctl enable attach-eni
  systemctl restart --no-block attach-eni
}

# Stops the service and unmounts its volumes. Returns 1 if one is still in use.
release() {
  stop_service
  unmount_volumes
}

run_agent() {
  mkdir -p "$RUN_DIR"
  # Of the user's values, only those meant for the agent reach it; any other could collide with its variables.
  # shellcheck disable=SC1091
  eval "$(
    . "$STATE_DIR/environment"
    for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do echo "export $name=${!name@Q}"; done
  )"
  # Only a shutdown takes the service down. Package upgrades restart units too, and an operator may pause the watchdog.
  trap 'trap - EXIT ERR; [[ $(systemctl is-system-running) != stopping ]] || { step stop; release; }; exit 0' TERM
  trap '((BASH_SUBSHELL)) || fail attach-eni "line $LINENO exited with $?" "read the output above"' ERR
  trap 'set +e; trap - ERR; announce failed; on_failure' EXIT

  announce starting
  boot
  step watch
  : >"$RUN_DIR/$$"
  while true; do
    nap "${BERTH_WATCHDOG_SECONDS:-5}"
    tick
  done
}

# cloud-init gives no argument, and the unit gives "run".
if (($#)); then run_agent; else install_agent; fi
