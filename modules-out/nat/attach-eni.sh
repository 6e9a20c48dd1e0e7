# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# attach-eni gives this instance the identity of one server: its network interfaces, addresses and volumes.
# On the server, `attach-eni status` says how that stands. Start reading at main, the last function.
#
# It comes in two editions, each the same in every module of a release. The full one can call AWS, for which it needs
# Python. The offline one is the full one less the parts that do so, and is small enough for user data.
# Both need bash, curl, iproute2, util-linux and systemd, and install nothing.
#
# A server runs this file less its comments and indentation, after the settings that user-data.tf writes.
# A feature is off when its setting is empty.
#   MODE                  instance or autoscaling; a function named MODE::… is that mode's way to do something
#   GROUP, SERVER         names
#   DEPLOYMENT            the id that everything of this group is tagged with
#   INTERFACES            rows of "name eni-id device-index public|private"
#   EGRESS_INTERFACE      the name of the one that outbound traffic leaves by
#   VOLUMES               rows of "name volume-id attachment filesystem directory owner options"; "-" is no directory
#   TARGETS               rows of "target-group-arn port eni-id"; "-" is a target by instance
#   PEERS                 "a=10.0.1.10 b=10.0.2.10"; autoscaling mode finds them itself
#   FILES, BASE64_FILES   the user's scripts, files and environment, by name
#   PLACES                rows of "name path owner mode", for files and secrets
#   SECRETS               rows of "name secretsmanager|ssm id"
#   SECRETS_PHASE         at which hundredth of a period this server reads them again
#   LAUNCH_TIMEOUT, DRAIN_SECONDS
#   HEALTH_TIMEOUT, STOP_TIMEOUT   only in instance mode, and only until a tag says otherwise
#   MIN_HEALTHY_SECONDS   how long a new service must pass its health check before it counts as up
#   KEEP_SECONDS          how long a failed successor stays
#   STANDBY               running or stopped: the kind of spare that each server has
#   LIVE_FILES            true if some files change in place, and so are not in FILES and PLACES
#   ALARM, HARD_FENCE     true if the spec asks for that
#
# Sourcing it defines its functions and runs nothing.

VERSION=3

# Saying what the agent does, and why it gives up.

# The first survives a reboot, and the second does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

# The step under way, which a failure names.
STEP=install
# The line that says why the agent gave up.
FAILURE=

# Standard error passes the mask, and systemd copies it to the journal and to the EC2 console.
log() {
  local message=$1
  TZ=UTC printf '%(%FT%TZ)T %s %s\n' "$EPOCHSECONDS" "berth:" "${message//$'\n'/ }" >&2
}

# Keeps the latest word on a subject, with its time, for `attach-eni status`.
note() {
  local subject=$1 text=$2
  { echo "$EPOCHSECONDS $text" >"$RUN_DIR/$subject.note"; } 2>/dev/null || true
}

# announce STATE [REMARK]: writes a line of the console that the commands and other agents read.
announce() {
  local state=$1

  note state "$state"
  log "state=$*"
}

step() {
  STEP=$1
  note step "$STEP"
  note waiting ''
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3 function=${4-${FUNCNAME[1]}}

  FAILURE="FAILED at step $STEP: $resource: $cause. Fix: $fix. Function: $function."
  note failure "$FAILURE"
  log "$FAILURE"
  exit 1
}

# Pausing, and repeating a command until it succeeds.

# Why the current wait makes no progress, as the arguments of fail.
OBSTACLE=()
# When something last happened, by the clock of SECONDS.
declare -A LAST=([obstacle]=0)
# The name of a function that every wait calls between its tries, if there is one.
MEANWHILE=

# is_due EVENT SECONDS: succeeds the first time, and then at most once in so many seconds.
is_due() {
  local event=$1 seconds=$2

  if [[ ${LAST[$event]-} ]] && ((SECONDS - ${LAST[$event]} < seconds)); then
    return 1
  fi
  LAST[$event]=$SECONDS
}

# Sleeps in the background, since bash handles a signal during "wait" but not during a command.
nap() {
  local seconds=$1
  sleep "$seconds" &
  wait $! || true
}

# Sleeps for the time between two rounds of the watchdog.
pause() {
  nap "${BERTH_WATCHDOG_SECONDS:-5}"
}

# Leaves a failure as the console's last word for long enough to be read, and gives its cause time to pass.
pause_after_failure() {
  for _ in {1..5}; do
    pause
  done
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, and returns 1 if time runs out.
# Most waits end within moments, so the pause starts at 20 ms and grows to half a second.
wait_for() {
  local deadline=$((SECONDS + $1)) milliseconds=20 seconds
  shift

  until "$@"; do
    if ((SECONDS > deadline)); then
      return 1
    fi
    $MEANWHILE
    printf -v seconds 0.%03d "$milliseconds"
    nap "$seconds"
    if ((milliseconds < 500)); then
      milliseconds=$((milliseconds + 10))
    fi
  done
}

# await SECONDS COMMAND...: is like wait_for, but when time runs out the agent fails with the command's last obstacle.
await() {
  local function=$2

  OBSTACLE=(AWS 'it does not answer' 'apply again' "$function")
  wait_for "$@" || fail "${OBSTACLE[@]}"
}

# Records why there is no progress, with the functions between here and the wait.
obstacle() {
  local resource=$1 cause=$2 fix=$3
  local callers=${FUNCNAME[*]:1}

  callers=${callers#blocked }
  callers=${callers%% wait_for *}
  OBSTACLE=("$resource" "$cause" "$fix" "${callers// /, from }")
  note waiting "$resource: $cause"
}

# Reading instance metadata. The answer is in REPLY, since a subshell would lose the token.

# Tokens, keys and the region. They stay in memory, and never touch a command line.
declare -A SESSION=([token_expires]=0 [keys_expire]=0)

# Only for a subshell, which it replaces.
ask_metadata() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  exec curl -sf -m 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/, and fails if it is not there (yet).
# With braces in the path, curl reads several keys over one connection.
metadata() {
  local path=$1
  shift

  if ((SECONDS >= SESSION[token_expires])); then
    SESSION[token]=$(ask_metadata api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return 1
    SESSION[token_expires]=$((SECONDS + 600))
  fi
  REPLY=$(ask_metadata "meta-data/$path" "$@" -H @- <<<"X-aws-ec2-metadata-token: ${SESSION[token]}")
}

# Making this script a service.

# The other verbs are for systemd.
print_usage() {
  echo 'Usage: attach-eni status. To stop or start the agent, use systemctl.' >&2
  exit 2
}

# cloud-init runs user data once, so the script makes itself a service that runs at every boot.
install_units() {
  if [[ $0 -ef /usr/local/sbin/attach-eni ]]; then
    print_usage
  fi
  install -m 700 "$0" /usr/local/sbin/attach-eni
  rm -rf "$STATE_DIR"
  mkdir -p /etc/berth "$STATE_DIR" /var/lib/cloud/instance/berth /etc/needrestart/conf.d

  # After an update, Ubuntu's apt would restart the agent and wait for it, while the agent waits for apt in prepare.
  # shellcheck disable=SC2016 # This is Perl.
  echo '$nrconf{override_rc}{"attach-eni"} = 0;' >/etc/needrestart/conf.d/berth.conf

  # The condition holds only on this instance, so an image made from it does not boot as this server.
  # With KillMode=process, stopping or restarting the agent leaves the service running.
  cat >/etc/systemd/system/attach-eni.service <<'UNIT'
[Unit]
Wants=network-online.target attach-eni-stop.service
After=network-online.target attach-eni-stop.service
ConditionPathExists=/var/lib/cloud/instance/berth

[Service]
Type=notify
NotifyAccess=all
User=root
ExecStart=/usr/local/sbin/attach-eni run
TimeoutStartSec=infinity
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=78
KillMode=process
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
UNIT

  # Only a shutdown stops this one: after the agent, whatever state that is in, and before the network.
  cat >/etc/systemd/system/attach-eni-stop.service <<'UNIT'
[Unit]
After=network-online.target
ConditionPathExists=/var/lib/cloud/instance/berth
RefuseManualStop=yes

[Service]
Type=oneshot
RemainAfterExit=yes
User=root
ExecStop=/bin/bash /run/attach-eni stop
TimeoutStopSec=infinity
StandardOutput=journal+console
UNIT
  systemctl enable attach-eni
  systemctl restart --no-block attach-eni
}

# What comes before any work.

set_shell_options() {
  set -Eeuo pipefail
  shopt -s nullglob
  mkdir -p "$RUN_DIR"
  # This is where bash puts here-strings, which must not depend on room on the root disk.
  TMPDIR=$RUN_DIR
}

# Writes the user's scripts and environment, each whole or not at all.
unpack_files() {
  local name draft=$STATE_DIR/draft

  for name in "${!FILES[@]}" "${!BASE64_FILES[@]}"; do
    if [[ -e $STATE_DIR/$name ]]; then
      continue
    elif [[ ${FILES[$name]+set} ]]; then
      printf %s "${FILES[$name]}" >"$draft"
    else
      printf %s "${BASE64_FILES[$name]}" | base64 -d >"$draft"
    fi
    chmod 700 "$draft"
    mv "$draft" "$STATE_DIR/$name"
  done
}

# Takes the endpoints and the proxy from the user's environment. The rest could collide with the agent's variables.
import_environment() {
  eval "$(
    # shellcheck source=/dev/null
    . "$STATE_DIR/environment"
    for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@} {HTTP,HTTPS,NO}_PROXY {http,https,no}_proxy; do
      [[ ! -v $name ]] || echo "export $name=${!name@Q}"
    done
  )"
}

on_error() {
  local status=$1 line=$2

  if ((BASH_SUBSHELL == 0)); then
    fail attach-eni "the command \`$line\` exited with $status" 'read the output above' "${FUNCNAME[1]}"
  fi
}

# From here on, any exit but a stop by systemd is a failure, which on_exit deals with.
# Inside a trap, a bare "return" gives the status from before the trap. So every return here states its own.
start_up() {
  # This copy is for the shutdown, by when a volume at /usr/local may hide the original.
  cp "$0" /run/attach-eni.new
  mv /run/attach-eni.new /run/attach-eni
  unpack_files
  import_environment
  trap 'trap - EXIT; exit 0' TERM
  trap 'on_error $? "$BASH_COMMAND"' ERR
  trap on_exit EXIT
  note process $$
  announce starting
}

# Finding the link of an ENI, and its addresses.

# What is known of the links. While metadata is silent, what it last said stands.
#   ENI.mac, ENI.ipv4, ENI.ipv6, ENI.subnet   from metadata; the primary IPv4 address comes first
#   ENI.expected                              the addresses according to the API, which metadata may still lack
#   NAME.device, NAME.addresses               once the interface of that name is set up
#   boot_eni, mtu                             of the link that the instance booted with, whose name here is _boot
declare -A LINK=()

# Prints the name of the link with this MAC address. Until udev has seen a link, its name may still change.
find_link() {
  local mac=$1
  local link address index

  for link in /sys/class/net/*/; do
    { read -r address <"$link/address" && read -r index <"$link/ifindex"; } 2>/dev/null || continue
    if [[ $address == "$mac" && -e /run/udev/data/n$index ]]; then
      link=${link%/}
      echo "${link##*/}"
      return 0
    fi
  done
  return 1
}

# After an attachment, an ENI's keys appear in metadata one by one, so only a full set counts.
read_link_metadata() {
  local mac=$1
  local eni ipv4 ipv6 subnet

  metadata "network/interfaces/macs/$mac/{interface-id,local-ipv4s,ipv6s,subnet-ipv4-cidr-block}" -w '|' || return 0
  IFS='|' read -r eni ipv4 ipv6 subnet _ <<<"${REPLY//$'\n'/ }"
  if [[ $eni && $ipv4 && $subnet ]]; then
    LINK+=([$eni.mac]=$mac [$eni.ipv4]=$ipv4 [$eni.ipv6]=$ipv6 [$eni.subnet]=$subnet)
  fi
}

# Asks metadata about every ENI that it lists and that is not known yet.
discover_links() {
  local mac

  metadata network/interfaces/macs/ || return 0
  for mac in ${REPLY//\//}; do
    if [[ ${LINK[*]} != *"$mac"* ]]; then
      read_link_metadata "$mac"
    fi
  done
}

# Addresses, and routes that send a reply out by the ENI that owns its source address. The VPC drops a packet that
# leaves by any other.
#
# Everything here only adds, in routing tables of its own, and is marked "protocol kernel", which is the one kind of
# foreign route or rule that systemd-networkd leaves alone.

# Prints the commands for `ip` that set up one address family, 4 or 6. The rules, in order:
#   1000  what the main table routes to a link that is no ENI (containers, tunnels); the ENIs are link group 1000
#   1001  a packet from an ENI's address leaves by that ENI
#   1002  instance metadata and Amazon's other link-local services stay on the primary ENI
#   1003  everything else leaves by the egress ENI
# The VPC router forwards within a subnet too, so a table needs nothing but a default route.
print_link_commands() {
  local family=$1 name=$2 eni=$3 link=$4 table=$5
  local network=${LINK[$eni.subnet]%/*} prefix=${LINK[$eni.subnet]#*/}
  local address suffix gateway link_local

  # The VPC router is the first host of an IPv4 subnet, and has one fixed IPv6 address.
  if ((family == 4)); then
    suffix=/$prefix gateway=${network%.*}.$((${network##*.} + 1)) link_local=169.254.0.0/16
  else
    suffix=' nodad' gateway=fe80:ec2::1 link_local=fd00:ec2::/32
  fi
  echo "link set $link up mtu ${LINK[mtu]} group 1000"
  for address in ${LINK[$eni.ipv$family]}; do
    echo "address add $address$suffix dev $link noprefixroute"
    echo "rule add protocol kernel pref 1001 from $address table $table"
  done
  echo "route replace default via $gateway onlink protocol kernel dev $link table $table"
  echo "rule add protocol kernel pref 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000"
  if [[ $name == "$EGRESS_INTERFACE" ]]; then
    echo "rule add protocol kernel pref 1002 to $link_local table main"
    echo "rule add protocol kernel pref 1003 table $table"
  fi
}

# Asks the kernel whether the link has each address, and whether it would send from there by the link's table.
routes_hold() {
  local family=$1 name=$2 eni=$3 link=$4 table=$5
  local -A far_away=([4]=192.0.2.1 [6]=2001:db8::1)
  local route="dev $link table $table "
  local address answer

  for address in ${LINK[$eni.ipv$family]}; do
    answer=$(ip "-$family" -batch - 2>&1 <<<"address show dev $link to $address
      route get ${far_away[$family]} from $address")
    if [[ $answer != *'group 1000'*inet*"$route"* ]]; then
      return 1
    fi
  done
  [[ $name != "$EGRESS_INTERFACE" || $(ip route get "${far_away[$family]}" 2>&1) == *"$route"* ]]
}

configure_family() {
  local family=$1 name=$2 eni=$3 link=$4

  if [[ ! ${LINK[$eni.ipv$family]} ]] || { [[ ${LINK[$name.device]-} ]] && routes_hold "$@"; }; then
    return 0
  fi
  # "add" fails on what is there already, so the outcome is judged by asking the kernel.
  print_link_commands "$@" | ip "-$family" -force -batch - 2>"$RUN_DIR/ip"
  routes_hold "$@" || return 1
  # Only now, since a link that is being detached looks wiped too.
  [[ ! ${LINK[$name.device]-} ]] || log "restored $link"
}

# Setting up the link of each interface, and keeping it so.

# A network manager wipes a link whenever it gets new settings for it, which may be seconds after the service has
# started. So it loses the link. It must keep eth0, for DNS; there, amazon-ec2-net-utils has its turn first.
# No image has all of these programs.
take_from_manager() {
  local link=$1 device_index=$2

  if ((device_index == 0)); then
    timeout 30 systemctl start "policy-routes@$link"
  else
    mkdir -p /run/systemd/network
    printf '[Match]\nName=%s\n[Link]\nUnmanaged=yes\n' "$link" >"/run/systemd/network/00-$link.network"
    nmcli device set "$link" managed no
  fi
  networkctl reload
  wait_for 10 is_settled "$@"
}

# A reload returns before networkd has acted on it, so a link that it is to lose may still show as configured.
is_settled() {
  local link=$1 device_index=$2
  [[ $device_index$(networkctl list "$link") != @(*configuring*|[1-9]*configured*) ]]
}

configure_link() {
  local name=$1 eni=$2 device_index=$3
  local table=$((1000 + device_index)) fix='check that it is attached'
  local link

  if [[ ! ${LINK[$eni.mac]-} ]]; then
    discover_links
  fi
  if link=$(find_link "${LINK[$eni.mac]-unknown}"); then
    read_link_metadata "${LINK[$eni.mac]}"
  fi
  if [[ $MODE == autoscaling ]] && ! has_expected_addresses "$eni"; then
    link=
  fi
  if [[ ! $link || ! ${LINK[$eni.ipv4]-} ]]; then
    obstacle "$name ($eni)" 'its link or its metadata did not appear' "$fix"
    return 1
  fi

  if [[ $name == _boot ]]; then
    read -r 'LINK[mtu]' 2>/dev/null <"/sys/class/net/$link/mtu"
  elif [[ ${LINK[$name.device]-} != "$link" ]]; then
    take_from_manager "$link" "$device_index" &>/dev/null
  fi
  # Strict reverse-path filtering would drop what a forwarding host receives here.
  # If the link has just been detached, that shows below.
  echo 2 2>/dev/null >"/proc/sys/net/ipv4/conf/$link/rp_filter"
  if ! configure_family 4 "$name" "$eni" "$link" "$table" || ! configure_family 6 "$name" "$eni" "$link" "$table"; then
    obstacle "$name ($eni)" "$link did not take its addresses and routes" "$fix"
    return 1
  fi
  LINK[$name.device]=$link
  LINK[$name.addresses]=${LINK[$eni.ipv4]}${LINK[$eni.ipv6]:+ ${LINK[$eni.ipv6]}}
}

# The link that the instance booted with supplies the MTU. It gets routes too, so that it still answers when another
# link carries the outbound traffic.
configure_boot_link() {
  if [[ ! ${LINK[boot_eni]-} ]]; then
    if ! metadata mac || ! metadata "network/interfaces/macs/$REPLY/interface-id"; then
      obstacle metadata 'it does not answer' 'let root reach it'
      return 1
    fi
    LINK[boot_eni]=$REPLY
  fi
  configure_link _boot "${LINK[boot_eni]}" 0
}

# Waits so long for each interface, and sets it up. Safe to repeat.
configure_links() {
  local seconds=$1
  local interface name eni device_index

  if [[ ! ${LINK[_boot.device]-} ]]; then
    await "$seconds" configure_boot_link
  fi
  for interface in "${INTERFACES[@]}"; do
    read -r name eni device_index _ <<<"$interface"
    await "$seconds" configure_link "$name" "$eni" "$device_index"
  done
}

# Puts back whatever a network manager or an operator removed, and picks up new addresses.
# Returns 1 if an interface is gone or cannot be set up.
repair_links() {
  local interface name eni device_index status=0

  configure_boot_link || true
  for interface in "${INTERFACES[@]}"; do
    read -r name eni device_index _ <<<"$interface"
    if ! configure_link "$name" "$eni" "$device_index"; then
      TROUBLE="${OBSTACLE[0]}: ${OBSTACLE[1]}"
      log "$TROUBLE"
      status=1
    fi
  done
  return $status
}

# A network manager that adopts a new link wipes it, often while the service is still starting.
# So this runs in the background until the watchdog takes over, or the agent ends.
guard_links() {
  while pause && [[ -e /proc/$$ && ! -e $RUN_DIR/watching.$$ ]]; do
    repair_links || true
  done
}

# Telling a new volume from a damaged one, and formatting only the first.

# Prints the first MiB, and the places where a filesystem keeps spare superblocks: some 2,400 small reads at most.
# ext4 has them at multiples of 128 MiB, or of 8 if it is small. xfs has one in each allocation group, and so at half of
# the size that it was made with, which is a whole number of GiB. From 4 TiB, a group is one block short of 1 TiB.
print_samples() {
  local device=$1 sectors=$2
  local mib

  head -c 1M "$device" && dd if="$device" bs=1M skip=$((sectors / 4096 - 1)) count=2 status=none || return 1
  for ((mib = 8; mib < sectors / 2048 && mib <= 1048576; mib += mib < 1024 ? 8 : mib < 32768 ? 128 : 512)); do
    dd if="$device" bs=4K skip=$((mib * 256 - 1)) count=2 status=none || return 1
  done
}

# blkid exits with 2 both when it finds nothing and when it cannot read, so a second tool must agree and every sample
# must be readable. A new volume reads as zeros, or as noise if it is encrypted. A line of 64 bytes is neither if it has
# a run of zeros among other bytes, as any superblock does, or no byte with its top bit set, like text.
is_blank() {
  local device=$1 sectors=$2
  local found

  found=$(blkid -p "$device" 2>&1)
  [[ $? == 2 && ! $found ]] && found=$(wipefs "$device" 2>&1) && [[ ! $found ]] &&
    print_samples "$device" "$sectors" | od -An -v -tx8 -w64 | awk '
      !/[1-9a-f]/ { next }
      /000000000000/ { sparse++ }
      !/ ([0-9a-f][0-9a-f])*[89a-f]/ { text++ }
      END { exit (sparse > 1 || text > 32) }'
}

# An unfinished filesystem looks like a damaged one. So while mkfs runs, the volume's id stands in free space near its
# end. The mark counts only on a volume that does not mount, and is gone before anything is stored.
format_if_new() {
  local name=$1 volume_id=$2 filesystem=$3 directory=$4
  local device=${DISK[$name.device]}
  local sectors mark
  # Overwrite the unfinished one, and do not discard the mark.
  local -A flags=([xfs]=-qfK [ext4]=-qFEnodiscard)

  read -r sectors <"/sys/block/${device##*/}/size"
  mark=$(dd if="$device" skip=$((sectors - 2048)) count=1 status=none | tr -d '\0' || true)
  if is_blank "$device" "$sectors" ||
    { [[ $mark == "$volume_id"* ]] && ! { mount -r "$device" "$directory" && umount "$directory"; }; }; then
    log "$name ($volume_id) is blank; formatting it as $filesystem"
    mark=$volume_id
    echo "$mark" | dd of="$device" seek=$((sectors - 2048)) conv=fsync status=none
    "mkfs.$filesystem" "${flags[$filesystem]}" "$device" ||
      fail "$name ($volume_id)" "mkfs.$filesystem failed" 'install it in the prepare script'
  fi
  if [[ $mark == "$volume_id"* ]]; then
    echo | dd of="$device" seek=$((sectors - 2048)) conv=fsync status=none
  fi
}

# Finding volumes by their ids, mounting them, and growing their filesystems with the disk.

# NAME.device once a volume is found, and NAME.sectors once its filesystem has been grown to that size.
declare -A DISK=()

# NVMe disks are numbered in no fixed order, but their serial is the volume's id. Xen keeps the attachment's letter.
find_disk() {
  local name=$1 volume_id=$2 attachment=$3
  local disk=xvd${attachment: -1}
  local path serial

  for path in /sys/block/nvme*; do
    if read -r serial 2>/dev/null <"$path/device/serial" && [[ $serial == "${volume_id/-/}" ]]; then
      disk=${path##*/}
    fi
  done
  # The kernel's own list tells a Xen disk from the link of that name that some images make to an NVMe disk.
  if [[ ! -e /sys/block/$disk || ! -b /dev/$disk ]]; then
    obstacle "$name ($volume_id)" 'its device did not appear' 'check that it is attached, and read dmesg'
    return 1
  fi
  DISK[$name.device]=/dev/$disk
}

# Succeeds only if that very volume is mounted there.
is_mounted() {
  local name=$1 directory=$2
  findmnt --source "${DISK[$name.device]}" --mountpoint "$directory" >/dev/null
}

mount_volume() {
  local name=$1 volume_id=$2 filesystem=$3 directory=$4 options=$5
  local device=${DISK[$name.device]}
  local found

  # An immutable mount point stops a service that starts too early from writing to the root disk instead.
  mkdir -p "$directory"
  chattr +i "$directory" 2>/dev/null || true
  if ! "$MODE::is_used" "$volume_id"; then
    format_if_new "$name" "$volume_id" "$filesystem" "$directory"
  fi
  found=$(blkid -p -o value -s TYPE -s PTTYPE "$device" || true)
  if [[ $found && $found != "$filesystem" ]]; then
    fail "$name ($volume_id)" "it holds $found, and not $filesystem" 'correct filesystem in the spec'
  elif [[ ! $found ]]; then
    fail "$name ($volume_id)" "it is neither blank nor $filesystem (found: nothing readable)" \
      "take a snapshot and repair $device with xfs_repair or e2fsck, or empty it with mkfs"
  fi
  mount -t "$filesystem" -o "$options" "$device" "$directory" ||
    fail "$name ($volume_id)" 'mount failed' 'check mountOptions, and read dmesg'
  # Under SELinux, a new filesystem has no label.
  restorecon "$directory" 2>/dev/null || true
}

# Succeeds once for each size that a volume's disk is seen to have.
has_new_size() {
  local name=$1
  local sectors

  read -r sectors 2>/dev/null <"/sys/block/${DISK[$name.device]##*/}/size" || return 1
  if [[ $sectors == "${DISK[$name.sectors]-}" ]]; then
    return 1
  fi
  DISK[$name.sectors]=$sectors
}

grow_volume() {
  local name=$1 filesystem=$2 directory=$3
  local device=${DISK[$name.device]}
  local command output

  if [[ $filesystem == xfs ]]; then
    command=(xfs_growfs "$directory")
  else
    command=(resize2fs "$device")
  fi
  if output=$("${command[@]}" 2>&1); then
    rm -f "$RUN_DIR/$name.growth"
  else
    log "could not grow $name: $output"
    echo "could not grow $name: ${output//$'\n'/ }" >"$RUN_DIR/$name.growth"
  fi
}

# A user may have another number on this image than on the last, which the top directory still has. That is changed
# last, so that the work can be cut off and done again.
give_volume() {
  local directory=$1 owner=$2
  local before after

  before=$(stat -c %u:%g "$directory")
  make_model "$directory" "$before" 700
  chown "$owner" "$RUN_DIR/model" && after=$(stat -c %u:%g "$RUN_DIR/model") || return 1
  if [[ $before != @(0:*|$after) ]]; then
    [[ $before == *:0 ]] || chown -R --from ":${before#*:}" ":${after#*:}" "$directory" || return 1
    chown -R --from "${before%:*}" "${after%:*}" "$directory" || return 1
  fi
  chown "$owner" "$directory"
}

# Waits so long for each disk, and mounts it. Safe to repeat.
mount_volumes() {
  local seconds=$1
  local volume name volume_id attachment filesystem directory owner options

  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id attachment filesystem directory owner options <<<"$volume"
    await "$seconds" find_disk "$name" "$volume_id" "$attachment"
    if [[ $directory == - ]]; then
      continue
    fi
    if ! is_mounted "$name" "$directory"; then
      mount_volume "$name" "$volume_id" "$filesystem" "$directory" "$options"
    fi
    # A server is worth more than its record, which the next launch tries again.
    "$MODE::is_used" "$volume_id" || "$MODE::record_use" "$volume_id" || true
    # The default owner is that of a new filesystem, so it leaves one that came with data as it is.
    if [[ $owner != root:root && ,$options, != *,ro,* ]]; then
      give_volume "$directory" "$owner" ||
        fail "$name ($volume_id)" "cannot give it to $owner" 'create the user in the prepare script'
    fi
    if has_new_size "$name"; then
      grow_volume "$name" "$filesystem" "$directory"
    fi
  done
}

# Returns 1 if a volume is gone or no longer mounted. It is not mounted again under a running service.
check_volumes() {
  local volume name volume_id attachment filesystem directory

  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id attachment filesystem directory _ <<<"$volume"
    if find_disk "$name" "$volume_id" "$attachment"; then
      if [[ $directory == - ]]; then
        continue
      elif is_mounted "$name" "$directory"; then
        # In the background: it can take minutes, and on a failing disk for ever.
        if has_new_size "$name" || { [[ -e $RUN_DIR/$name.growth ]] && is_due "$name.growth" 60; }; then
          grow_volume "$name" "$filesystem" "$directory" &
        fi
        continue
      fi
    fi
    TROUBLE="$name ($volume_id) is gone or not mounted"
    log "$TROUBLE"
    return 1
  done
}

# On a disk that has stopped answering, umount never returns. With KILL, timeout ends itself too.
try_unmount() {
  timeout -s KILL 30 umount "$1" 2>"$RUN_DIR/umount"
} 2>/dev/null

# Returns 1 unless every volume ends up unmounted. Last first, since one may be mounted inside another.
unmount_volumes() {
  local index directory status=0

  for ((index = ${#VOLUMES[@]} - 1; index >= 0; index--)); do
    read -r _ _ _ _ directory _ <<<"${VOLUMES[index]}"
    if [[ $directory == - ]] || ! findmnt --mountpoint "$directory" >/dev/null; then
      continue
    fi
    if ! wait_for 29 try_unmount "$directory"; then
      log "could not unmount $directory in 30 s. $(<"$RUN_DIR/umount")"
      status=1
    fi
  done
  return $status
}

# The file /etc/berth/environment, which tells the user's scripts of this server.

print_environment() {
  local first=${INTERFACES[0]%% *}
  local addresses=${LINK[$first.addresses]-}
  local part name key

  printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "$PEERS" ADDRESS "${addresses%% *}"
  for part in "${INTERFACES[@]}"; do
    name=${part%% *}
    key=${name//-/_}
    addresses=${LINK[$name.addresses]-}
    printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${LINK[$name.device]-}"
  done
  for part in "${VOLUMES[@]}"; do
    name=${part%% *}
    key=${name//-/_}
    printf "BERTH_${key^^}_%s='%s'\n" DEVICE "${DISK[$name.device]-}"
  done
  printf '%s\n' "$(<"$STATE_DIR/environment")"
}

# Writes beside the file and moves, so that nobody reads half of it and a full disk leaves the old one.
# It writes only on a change, so that the file can be watched.
update_file() {
  local file=$1 text=$2
  local draft=${file%/*}/.${file##*/}

  if [[ -e $file && $text == "$(<"$file")" ]]; then
    return 0
  elif ! { printf '%s\n' "$text" >"$draft" && mv "$draft" "$file"; } 2>/dev/null; then
    log "could not write $file; is the root disk full?"
    return 1
  fi
}

write_environment() {
  update_file /etc/berth/environment "$(print_environment)"
}

# The user's files and secrets. Each waits in STATE_DIR, for root alone, and is copied to its place before every start.

# In the root of a volume, and in STATE_DIR, this lists what has been placed there.
PLACED=.berth-placed

print_mount_points() {
  local volume directory

  for volume in "${VOLUMES[@]}"; do
    read -r _ _ _ _ directory _ <<<"$volume"
    [[ $directory == - ]] || echo "$directory"
  done
}

# Makes an empty file with this owner and mode, to compare others with.
make_model() {
  local path=$1 owner=$2 mode=$3

  install -m 600 /dev/null "$RUN_DIR/model"
  chown "$owner" "$RUN_DIR/model" || fail "$path" "cannot give it to $owner" 'create the user in the prepare script'
  chmod "$mode" "$RUN_DIR/model"
}

# Nobody else can read the draft before it has its owner and mode, and nobody reads half a file.
place_file() {
  local name=$1 path=$2 owner=$3 mode=$4
  local draft=${path%/*}/.berth-draft

  if [[ -f $path ]] && make_model "$path" "$owner" "$mode" && [[ $(stat -c %u:%g:%f "$path") == "$(stat -c %u:%g:%f "$RUN_DIR/model")" &&
    $(sha256sum <"$path") == "$(sha256sum <"$STATE_DIR/$name")" ]]; then
    return 0
  fi
  install -DTm 600 "$STATE_DIR/$name" "$draft" && chown -h "$owner" "$draft" && chmod "$mode" "$draft" &&
    mv -T "$draft" "$path"
}

# Removes what was placed under a mount point, or anywhere if that is empty, and is no longer wanted.
# The service may be able to edit a volume's list, so no line of it leads off the volume.
sweep_places() {
  local root=$1
  local list=${root:-$STATE_DIR}/$PLACED place path wanted=

  for place in "${PLACES[@]}"; do
    read -r _ path _ <<<"$place"
    [[ $path != "$root"/* ]] || wanted+=${wanted:+$'\n'}${path#"$root"}
  done
  if [[ -f $list ]]; then
    grep -vxF "$wanted" "$list" | while read -r path; do
      [[ $root && $(realpath -m "$root${path%/*}")/ != "$(realpath "$root")"/* ]] || rm -f "$root$path"
    done || true
    [[ $wanted ]] || rm "$list"
  fi
  [[ ! $wanted ]] || update_file "$list" "$wanted"
}

place_files() {
  local root place name path owner mode

  for root in '' $(print_mount_points); do
    sweep_places "$root" || true
  done
  for place in "${PLACES[@]}"; do
    read -r name path owner mode _ <<<"$place"
    place_file "$name" "$path" "$owner" "$mode" || fail "$path" "it cannot be written for $owner" 'read the output above'
  done
}

# BERTH_REASON tells start and stop why they run.

# Whether there is nothing to carry on from: no file on a volume but those that the agent has placed there, or, without
# a mounted volume, no earlier start on this instance.
is_first_start() {
  local directories place path others=(! -name "$PLACED")

  mapfile -t directories <<<"$(print_mount_points)"
  for place in "${PLACES[@]}"; do
    read -r _ path _ <<<"$place"
    others+=(! -path "$path")
  done
  if [[ ${directories[0]} ]]; then
    [[ ! $(find "${directories[@]}" ! -type d "${others[@]}" -print -quit 2>&1) ]]
  else
    [[ ! -e $STATE_DIR/has-started ]]
  fi
}

# Also records that there has now been a start.
print_start_reason() {
  if is_first_start; then
    echo first
  elif [[ -e $RUN_DIR/has-started ]]; then
    echo failure
  elif [[ -e $STATE_DIR/has-started ]]; then
    echo reboot
  else
    echo replacement
  fi
  touch {"$RUN_DIR","$STATE_DIR"}/has-started || true
}

print_stop_reason() {
  if [[ $FAILURE || ($STEP != leave && $STEP != stop) ]]; then
    echo failure
  elif "$MODE::is_retired"; then
    echo retirement
  elif [[ $STEP == leave ]]; then
    echo replacement
  else
    echo shutdown
  fi
}

# Running the user's scripts.

has_script() {
  local name=$1
  [[ ${FILES[$name]+set}${BASE64_FILES[$name]+set} ]]
}

has_ended() {
  ! kill -0 "$1" 2>/dev/null
}

# run_script NAME SECONDS [COMMAND...]: succeeds if the script does, or if the user gave none of that name.
# The command runs every few seconds meanwhile, and ends the script if it fails.
# The lock waits for a copy that a killed agent left running. Through NOTIFY_SOCKET, a daemon would speak for the agent.
run_script() {
  local name=$1 seconds=$2
  shift 2
  local script=$STATE_DIR/$name
  local command=(bash -e "$script") start process reason=

  if ! has_script "$name"; then
    return 0
  elif [[ ! -e $script ]]; then
    log "$script is missing"
    return 127
  fi
  if read -rn 2 start <"$script" && [[ $start == '#!' ]]; then
    command=("$script")
  fi
  if [[ $name == @(start|stop) ]]; then
    reason=${GIVEN_REASON-$("print_${name}_reason")}
  fi
  BERTH_REASON=$reason flock --close "$script" timeout -k 5 "$seconds" \
    bash -a -c 'unset NOTIFY_SOCKET; . /etc/berth/environment; exec "$@"' "$name" "${command[@]}" &
  process=$!
  while (($#)) && ! wait_for 1 has_ended $process; do
    # shellcheck disable=SC2046 # These are numbers.
    "$@" || { kill $(print_started) 2>/dev/null; return 124; }
  done
  wait $process
}

# Runs a script unless its marker says that it has succeeded before. All the tries share the seconds.
run_once() {
  local name=$1 seconds=$2 marker=$3 tries=$4
  local deadline=$((SECONDS + seconds)) status supervision=()

  if [[ -e $marker ]]; then
    return 0
  fi
  step "$name"
  write_environment || fail /etc/berth/environment 'it cannot be written' 'make room on the root disk'
  [[ $name != start ]] || supervision=(0 has_time "$deadline")
  until run_script "$name" "${supervision[@]-$seconds}"; do
    status=$?
    tries=$((tries - 1))
    if ((tries > 0 && SECONDS < deadline)); then
      log "the $name script exited with $status; trying again"
      pause_after_failure
    fi
    seconds=$((deadline - SECONDS))
    if ((status == 124 && seconds <= 0)); then
      fail "the $name script" 'it did not return in time' 'have it end, and run a service in the background'
    elif ((tries == 0 || seconds <= 0)); then
      fail "the $name script" "it exited with $status" 'read the output above'
    fi
  done
  : >"$marker"
}

# The user's health check and ready check.

# What was last found wrong with the server, as a phrase for people.
TROUBLE=

# check health|ready: runs the check once. If it fails, CHECK_OUTPUT has its last words.
check() {
  local name=$1

  if has_script "$name-check" && ! (run_script "$name-check" 10) &>"$RUN_DIR/$name"; then
    CHECK_OUTPUT=$(tail -n 3 "$RUN_DIR/$name")
    TROUBLE="the $name check fails${CHECK_OUTPUT:+: }${CHECK_OUTPUT//$'\n'/ }"
    note "$name" "$TROUBLE"
    return 1
  fi
  note "$name" ''
}

# Prints a word such as tcp/80 for each port that a client elsewhere could reach.
print_listening() {
  ss -Hlntu | awk '$5 !~ /^(127\.|\[::1])/ { sub(/.*:/, "", $5); print $1 "/" $5 }' | sort -u
}

await_health() {
  local seconds=$1
  local deadline=$((SECONDS + seconds)) wait=$seconds

  step health
  until wait_for "$wait" check health; do
    has_time $deadline || check health ||
      fail 'the health check' "it did not pass in $seconds s${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}" \
        'repair the service, or raise rollout.healthTimeoutSeconds'
    wait=5
  done
}

# An image may pass its check and crash moments later. A failed check starts the count again, which allows for a
# service that restarts once; but only within the first period, since the server is down meanwhile.
await_steady_health() {
  local began=$SECONDS passing_since=$SECONDS

  if ((MIN_HEALTHY_SECONDS == 0)) || [[ -e $RUN_DIR/steady ]]; then
    return 0
  fi
  while ((SECONDS - passing_since <= MIN_HEALTHY_SECONDS)); do
    nap 1
    if check health; then
      continue
    elif ((SECONDS - began >= MIN_HEALTHY_SECONDS)); then
      fail 'the health check' "it passed, but not for $MIN_HEALTHY_SECONDS s on end${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}" \
        'find out why the service stops after it has started'
    fi
    passing_since=$SECONDS
  done
  : >"$RUN_DIR/steady"
}

# How long the service may take to start and to stop. Terraform writes that in a tag, so it changes on a running server.

: "${HEALTH_TIMEOUT:=300}" "${STOP_TIMEOUT:=60}"

# take_timeouts [TEXT]: the last text is kept on disk, for a reboot and for the shutdown.
take_timeouts() {
  [[ ! ${1-} =~ ^[0-9]+\ [0-9]+$ ]] || update_file "$STATE_DIR/timeouts" "$1" || true
  [[ ! -e $STATE_DIR/timeouts ]] || read -r HEALTH_TIMEOUT STOP_TIMEOUT <"$STATE_DIR/timeouts"
}

# Prints the start script's process, and all that have come from it.
print_started() {
  grep -lsz '^BERTH_REASON=.' /proc/[0-9]*/environ | cut -d / -f 3
}

uses_volumes() {
  # shellcheck disable=SC2046 # A mount point has no spaces.
  [[ $(print_started)$(stat -Lc %d /proc/[0-9]*/{cwd,fd/*} | grep -xF "$(stat -c %d $(print_mount_points))") ]]
} 2>/dev/null

# A service that has data and still runs may be recovering that. Another start would only begin it again.
# The marker is for one that began on empty volumes, or has been healthy since its start.
is_recovering() {
  ((${#VOLUMES[@]})) && [[ ! -e $RUN_DIR/is-whole ]] && uses_volumes
}

# has_time SECOND: succeeds until then, and afterwards for as long as the service is best left to finish.
has_time() {
  ((SECONDS <= $1)) && return 0
  is_recovering && ! check health && "$MODE::bear_with_service" && { report starting "$TROUBLE" || true; }
}

# Preparing, starting and stopping the user's service.

# Runs once for each instance. A mirror may fail for a moment, and the image may still hold the package lock.
prepare() {
  local seconds=$1

  run_once prepare "$seconds" "$STATE_DIR/prepared" 3
  # A reboot needs no answer from AWS, unless the service then fails.
  if changes_in_place && [[ ! -e $RUN_DIR/started && (! -e $STATE_DIR/has-served || -e $RUN_DIR/failure.note) ]]; then
    choose_content
  fi
}

# Runs once for each boot. Units ordered after the agent's are let go first, since the script may wait for one of them.
start_service() {
  local seconds=$1

  LAST[start]=$SECONDS
  write_environment || true
  if [[ ! -e $RUN_DIR/started ]]; then
    place_files
    ! { [[ $(print_mount_points) ]] && is_first_start; } || : >"$RUN_DIR/is-whole"
    ! has_script validate || run_once validate 60 "$STATE_DIR/validated" 1
  fi
  systemd-notify --ready || true
  guard_links &
  # A start script that fails half-way needs stopping too.
  : >"$RUN_DIR/needs-stop"
  run_once start "$seconds" "$RUN_DIR/started" 1
}

# The agent and a shutdown may both get here. The subshell outlives an agent that is ended meanwhile, so whoever
# gets the lock second finds the work done.
stop_service() (
  status=0
  flock 9
  if [[ -e $RUN_DIR/needs-stop ]]; then
    run_script stop "$STOP_TIMEOUT" ${MEANWHILE:+true} 9>&- || status=$?
    ((status == 0)) || log "the stop script exited with $status"
    if [[ $DEPLOYMENT ]]; then
      echo "$status" >"$RUN_DIR/stop.status"
    fi
    # The instance may be gone soon after.
    if has_secrets; then
      flush_mask
    fi
    rm -f "$RUN_DIR"/{needs-stop,started,steady,is-whole}
  fi
) 9>"$RUN_DIR/stop.lock"

# Returns 1 if a volume is still in use afterwards.
stop_and_unmount() {
  stop_service
  unmount_volumes
}

# What a failure leaves for whoever is on call.

# Prints the journal since the start script began. If a unit or a script has failed, only its lines and the scripts'
# output are of interest.
print_journal() {
  local journal=(journalctl -q --no-hostname --since "-$((SECONDS - ${LAST[start]-0} + 1))s") unit

  unit=$("${journal[@]}" -o cat --output-fields UNIT MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c | tail -n 1)
  if [[ ! $unit && $STEP == @(rehearse|prepare|validate|start) ]]; then
    unit=attach-eni
  fi
  "${journal[@]}" ${unit:+-u "$unit" -u attach-eni} | grep -v " berth: " | tail -n 15
}

on_exit() {
  local journal

  set +e
  trap - ERR
  if has_secrets; then
    flush_mask
  fi
  journal=$(print_journal 2>/dev/null | sed "s/^/berth: | /")
  echo "$journal" >&2
  "$MODE::after_failure" "$journal"
}

# The watchdog. Only what the instance sees for itself makes it act: never a silent API, nor the state of its peers.

# The state that was last published, or nothing if that failed.
REPORTED=
# That state and the kind of its trouble, since when that holds, and the words that follow the state in a report.
NEWS='' SINCE='' REMARKS=''

# report STATE [TROUBLE]: publishes a state when it changes, and again every minute, since the others take silence for
# trouble. What comes after a colon in the trouble is no change.
report() {
  local state=$1 trouble=${2-}

  if [[ $state${trouble%%:*} != "$NEWS" ]]; then
    NEWS=$state${trouble%%:*} SINCE=$EPOCHSECONDS REPORTED=''
  fi
  if is_due report "60" || [[ ! $REPORTED ]]; then
    REPORTED='' REMARKS=${trouble:+ since=$SINCE $trouble}
    if [[ $DEPLOYMENT ]]; then
      REMARKS=" takes=$(print_requests)$REMARKS"
    fi
    "$MODE::publish" "$state" || return 1
    REPORTED=$state
  fi
}

report_up() {
  local file growth=

  if [[ $MODE == autoscaling ]] && ((${#TARGETS[@]})) && is_joining; then
    report starting || return 1
    return 0
  fi
  for file in "$RUN_DIR"/*.growth; do
    growth=$(<"$file")
  done
  if check ready; then
    report ready "$growth"
  else
    report healthy "$TROUBLE"
  fi
}

# handle_trouble volume|health|interface: reports it, and has the mode treat it once that knows of no maintenance.
# After maintenance, the timeouts start again.
handle_trouble() {
  local trouble=$1

  report unhealthy "$TROUBLE" || true
  "$MODE::read_maintenance" "$trouble" || return 0
  if [[ $REPLY ]]; then
    LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  else
    "$MODE::treat" "$trouble"
  fi
}

watch_once() {
  local is_linked=false is_healthy=false

  note waiting ''
  "$MODE::follow_changes"
  if repair_links; then
    is_linked=true
    LAST[linked]=$SECONDS
  fi
  # On a full disk the old file stays, which is no reason to end a server.
  write_environment || true
  # A service may recover by itself after its start has failed, which only a health check can tell.
  if { [[ -e $RUN_DIR/started ]] || has_script health-check; } && check health; then
    : >>"$RUN_DIR/started" || true
    if [[ $MODE == autoscaling ]]; then
      : >>"$RUN_DIR/is-whole" || true
    fi
    is_healthy=true
    LAST[healthy]=$SECONDS
  fi

  if ! check_volumes; then
    handle_trouble volume
  elif ((SECONDS - LAST[healthy] > HEALTH_TIMEOUT)); then
    handle_trouble health
  elif [[ $is_linked == false ]]; then
    handle_trouble interface
  elif [[ $is_healthy == true ]]; then
    report_up || true
    if [[ $ALARM ]] && is_due metric "60"; then
      send_metric 1
    fi
  # One check that fails at once may be a blip. A second is not, nor is one that hangs.
  elif ((SECONDS - LAST[healthy] >= 10)); then
    report unhealthy "$TROUBLE" || true
  fi
}

watch() {
  step watch
  : >"$RUN_DIR/watching.$$"
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  while :; do
    watch_once
    if changes_in_place; then
      follow_content || true
    fi
    if [[ $DEPLOYMENT ]]; then
      follow_requests || true
    fi
    pause
  done
}

# `attach-eni status`, for the person on the server. It changes nothing, and asks nobody but the kernel.

print_row() {
  printf '%-10s %s\n' "$@"
}

# Reads a note into REPLY, and its age in seconds into NOTE_AGE. An empty note is none.
read_note() {
  local subject=$1 second

  read -r second REPLY 2>/dev/null <"$RUN_DIR/$subject.note" && [[ $REPLY ]] && NOTE_AGE=$((EPOCHSECONDS - second))
}

# Prints what the environment file says of an interface or a volume, such as its LINK.
print_variable() {
  local name=${1//-/_} suffix=$2
  sed -n "s/^BERTH_${name^^}_$suffix='\(.*\)'/\1/p" /etc/berth/environment 2>/dev/null
}

# Returns 1 unless the agent runs, and has lately found the server up.
print_status() {
  local subject part name id directory status=1

  print_row Server "$SERVER of $GROUP"
  if read_note process && [[ -e /proc/$REPLY ]]; then
    print_row Agent "version $VERSION, running"
    read_note state && [[ $REPLY == @(ready|healthy) ]] && ((NOTE_AGE <= 150)) && status=0
  else
    print_row Agent "version $VERSION, not running. Run systemctl start attach-eni."
  fi
  for subject in state step waiting failure files secrets reads; do
    read_note "$subject" && print_row "${subject^}" "${REPLY/#healthy/unready} ($NOTE_AGE s ago)"
  done
  if [[ $MODE == autoscaling ]] && read_note step && [[ $REPLY == standby ]]; then
    print_row Spare 'It gets the interfaces and volumes when it takes over.'
    return $status
  fi
  for part in "${INTERFACES[@]}"; do
    read -r name id _ <<<"$part"
    print_row Interface "$name ($id): $(ip -brief address show dev "$(print_variable "$name" LINK)" 2>/dev/null ||
      echo 'no link')"
  done
  for part in "${VOLUMES[@]}"; do
    read -r name id _ _ directory _ <<<"$part"
    print_row Volume "$name ($id): $(findmnt -no SOURCE,TARGET,USE% --mountpoint "$directory" ||
      echo "$(print_variable "$name" DEVICE), not mounted")"
  done
  for name in health ready; do
    read_note "$name" && print_row Check "$REPLY" && break
  done
  return $status
}

# Following the interfaces that Terraform attaches to a running instance, and detaches.

# The interfaces that the instance was launched with.
LAUNCH_INTERFACES=()
# By device index, the ENI that metadata last listed there.
ENI_AT=()

# Terraform adds and removes ENIs without replacing the instance, so the settings hold only for the first boot.
# After it, metadata says which ENIs there are, and the settings only lend their names, by device index.
discover_interfaces() {
  local before=${INTERFACES[*]%% *}
  local mac eni index interface name unnamed=()

  metadata network/interfaces/macs/ || return 1
  for mac in $REPLY; do
    # After a forced detach, which is Terraform's only kind, metadata may list an ENI until the instance is stopped.
    find_link "${mac%/}" >/dev/null || continue
    metadata "network/interfaces/macs/$mac{interface-id,device-number}" -w ' ' || return 1
    read -r eni index <<<"$REPLY"
    # For a moment, a new ENI may claim to be device 0.
    if [[ ! $index || ($index == 0 && $eni != "${LINK[boot_eni]-}") ]]; then
      return 1
    fi
    ENI_AT[index]=$eni
    LAST[device.$index]=$SECONDS
    unnamed[index]="eth$index $eni $index"
  done

  INTERFACES=()
  for interface in "${LAUNCH_INTERFACES[@]}"; do
    read -r name eni index _ <<<"$interface"
    if is_expected "$name" "$index"; then
      INTERFACES+=("$name ${ENI_AT[index]-$eni} $index")
    fi
    unset 'unnamed[index]'
  done
  unset 'unnamed[0]'
  INTERFACES+=("${unnamed[@]}")
  if [[ ${INTERFACES[*]%% *} != "$before" ]]; then
    log "the interfaces are now: ${INTERFACES[*]%% *}"
  fi
}

has_listed_links() {
  local mac

  metadata network/interfaces/macs/ || return 1
  for mac in $REPLY; do
    find_link "${mac%/}" >/dev/null || return 1
  done
}

# From here, an ENI that was removed on purpose looks like one that was lost. So it counts as missing for long enough
# to raise an alarm, and is then let go; but not the egress ENI, which cannot go without a new instance.
is_expected() {
  local name=$1 index=$2
  local seen=${LAST[device.$index]-}

  if [[ $name == "$EGRESS_INTERFACE" ]]; then
    return 0
  fi
  [[ $seen ]] && ((SECONDS - seen <= 2 * HEALTH_TIMEOUT))
}

# In instance mode Terraform attaches everything, so the agent only waits for it and needs no AWS permissions.

read_timeouts() {
  ! metadata "tags/instance/berth:timeouts" || take_timeouts "$REPLY"
}

instance::boot() {
  LAUNCH_INTERFACES=("${INTERFACES[@]}")

  read_timeouts
  # No predecessor is waiting, so the links come first: one of them may be the only way to the packages.
  step links
  if [[ ! -e $STATE_DIR/linked ]]; then
    configure_links "$LAUNCH_TIMEOUT"
    : >"$STATE_DIR/linked"
  fi
  if wait_for 120 configure_boot_link; then
    # A link that is late cannot be told from one that is gone. The watchdog sets up any that comes after this.
    wait_for 15 has_listed_links || true
    wait_for 60 discover_interfaces || true
  fi
  configure_links "$LAUNCH_TIMEOUT"
  prepare "$LAUNCH_TIMEOUT"
  step volumes
  mount_volumes "$LAUNCH_TIMEOUT"
  if changes_in_place; then
    try_favoured "$HEALTH_TIMEOUT"
  fi
  start_service "$HEALTH_TIMEOUT"
  await_health "$HEALTH_TIMEOUT"
  await_steady_health
  touch "$STATE_DIR/has-tried" || true
  if changes_in_place; then
    record_first_content
  fi
}

instance::follow_changes() {
  discover_interfaces || true
}

# Without a health check, `berth roll` holds a successor to the ports that it reads here.
instance::publish() {
  local state=$1
  local ports=

  has_script health-check || ports=" listens=$(print_listening | paste -sd ,)"
  announce "$state" "every=60$ports$REMARKS"
  read_timeouts
}

# A new instance's first try fails in time, so that a roll halts at a bad image.
instance::bear_with_service() {
  [[ -e $STATE_DIR/has-tried ]]
}

# Leaves REPLY empty outside maintenance, and fails if it cannot tell. `berth maintain` shows this tag in metadata.
instance::read_maintenance() {
  REPLY=
  metadata "tags/instance/berth:state:maintenance" -w '%{http_code}' || { [[ $REPLY == 404 ]] && REPLY=; }
}

# `berth roll` shows this tag in metadata before it retires a server.
instance::is_retired() {
  metadata "tags/instance/berth:retired"
}

# Without AWS permissions, an instance knows of a volume's use only if it has mounted it itself.
instance::is_used() {
  local volume_id=$1
  [[ -e $STATE_DIR/$volume_id ]]
}

instance::record_use() {
  local volume_id=$1
  touch "$STATE_DIR/$volume_id"
}

# Nothing replaces an instance in this mode, so the cure is to start over. Only Terraform can attach an interface again.
instance::treat() {
  local trouble=$1

  if [[ $trouble != interface ]]; then
    stop_and_unmount || true
    fail "server $SERVER" 'it lost a volume, or its health check keeps failing' 'none if the restart that follows works'
  fi
}

# systemd starts the agent again, and that starts a service that never came up afresh.
instance::after_failure() {
  announce failed
  if [[ $STEP == start || $STEP == health ]]; then
    touch "$STATE_DIR/has-tried"
    stop_service
  fi
  if [[ $STEP != watch ]]; then
    pause_after_failure
  fi
}

print_client_py() {
  cat <<'PYTHON'
# Signs, sends and parses calls to AWS, with nothing but the library of Python 3.9. It keeps running, since a call then
# takes 3 ms of processor time, and a start 60.
#
# A request is a line of words that each end in a null byte: a function of VERBS, and its arguments. The answer is two
# such words: "ok" and a text, "refused" or "transient" and AWS's error, or "lost" and why AWS did not answer.
import base64
import hashlib
import hmac
import http.client
import json
import os
import re
import signal
import socket
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from xml.etree import ElementTree

# For each service, the SDKs' name for it, and its API version or, if it speaks JSON, the prefix of its actions.
SERVICES = {
	"autoscaling": ("AUTO_SCALING", "2011-01-01"),
	"ec2": ("EC2", "2016-11-15"),
	"elasticloadbalancing": ("ELASTIC_LOAD_BALANCING_V2", "2015-12-01"),
	"monitoring": ("CLOUDWATCH", "2010-08-01"),
	"secretsmanager": ("SECRETS_MANAGER", "secretsmanager."),
	"ssm": ("SSM", "AmazonSSM."),
}

# The pages of the last reply.
pages = []


class Failure(Exception):
	pass


# urllib has one timeout for connecting and for each read, which does not limit a call. So it gets a short one for
# connecting, and an alarm limits the whole.
def connect(address, *_, create_connection=socket.create_connection):
	connection = create_connection(address, 3)
	connection.settimeout(None)
	return connection


def time_out(*_):
	raise TimeoutError("timed out")


socket.create_connection = connect
signal.signal(signal.SIGALRM, time_out)
# It takes the proxy from the environment.
opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl.create_default_context()))


def endpoint_of(service, region, domain):
	override = os.getenv("AWS_ENDPOINT_URL_" + SERVICES[service][0]) or os.getenv("AWS_ENDPOINT_URL")
	return (override or f"https://{service}.{region}.{domain}").rstrip("/") + "/"


# Returns the headers and the body. In JSON, KEY:=VALUE is a value that is no string.
def encode(service, action, fields):
	api = SERVICES[service][1]
	if not api.endswith("."):
		form = urllib.parse.urlencode({"Action": action, "Version": api, **fields})
		return {"content-type": "application/x-www-form-urlencoded"}, form
	document = {key.rstrip(":"): json.loads(value) if key.endswith(":") else value for key, value in fields.items()}
	return {"content-type": "application/x-amz-json-1.1", "x-amz-target": api + action}, json.dumps(document)


def sha256(text):
	return hashlib.sha256(text.encode()).hexdigest()


# Returns the headers with those of Signature Version 4.
def sign(keys, region, service, url, headers, body):
	_, host, path, _, _ = urllib.parse.urlsplit(url)
	now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
	scope = f"{now[:8]}/{region}/{service}/aws4_request"
	headers = {**headers, "host": host, "x-amz-date": now, "x-amz-security-token": keys["Token"]}
	names = sorted(headers)
	lines = [f"{name}:{headers[name]}" for name in names]
	request = "\n".join(["POST", path, "", *lines, "", ";".join(names), sha256(body)])
	key = ("AWS4" + keys["SecretAccessKey"]).encode()
	for text in [*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256(request)])]:
		key = hmac.digest(key, text.encode(), "sha256")
	proof = f"Credential={keys['AccessKeyId']}/{scope}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"
	return {**headers, "authorization": "AWS4-HMAC-SHA256 " + proof}


# Returns the status and the body.
def post(url, headers, body):
	request = urllib.request.Request(url, body.encode())
	for name, value in headers.items():
		request.add_unredirected_header(name, value)
	signal.alarm(15)
	try:
		try:
			response = opener.open(request)
		except urllib.error.HTTPError as refusal:
			response = refusal
		with response:
			return response.code, response.read()
	except (OSError, http.client.HTTPException) as error:
		raise Failure("lost", f"{url}: {getattr(error, 'reason', error)}") from None
	finally:
		signal.alarm(0)


def element_of(name, value):
	element = ElementTree.Element(name)
	if isinstance(value, dict):
		element.extend(element_of(*member) for member in value.items() if member[1] is not None)
	else:
		element.text = str(value)
	return element


# Makes a tree without namespaces of XML or JSON, or returns None.
def parse(body):
	try:
		root = element_of("reply", json.loads(body)) if body.startswith(b"{") else ElementTree.fromstring(body)
	except (ValueError, ElementTree.ParseError):
		return None
	for element in root.iter():
		element.tag = element.tag.rpartition("}")[2]
	return root


def first_text(root, *paths):
	return next(filter(None, map(root.findtext, paths)), "")


def next_token_of(page):
	return first_text(page, "nextToken", "*/NextToken")


# Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
def failure_of(url, status, page):
	code = page is not None and first_text(page, ".//Code", "__type")
	if not code:
		return Failure("lost", f"{url}: HTTP {status}, and no reply of AWS")
	message = first_text(page, ".//Message", "message").partition("\n")[0][:200]
	is_transient = status >= 500 or re.search("Throttl|Expired", code)
	return Failure("transient" if is_transient else "refused", f"{code}: {message}")


# Reads every page of the reply, and returns how many there were. A later attempt goes on from the page that failed.
def call(attempt, keys, region, domain, service, action, *arguments):
	url = endpoint_of(service, region, domain)
	fields = dict(argument.split("=", 1) for argument in arguments)
	if attempt == "1":
		pages.clear()
	while not pages or next_token_of(pages[-1]):
		if pages:
			fields["NextToken"] = next_token_of(pages[-1])
		headers, body = encode(service, action, fields)
		status, reply = post(url, sign(json.loads(keys), region, service, url, headers, body), body)
		page = parse(reply)
		if status != 200 or page is None:
			raise failure_of(url, status, page)
		pages.append(page)
	return str(len(pages))


# A path that starts with @ is the key of a tag. The texts of a repeated path are joined by spaces.
def text_in(element, path):
	key = path[1:]
	paths = [f'tagSet/item[key="{key}"]/value', f'Tags/member[Key="{key}"]/Value'] if path[0] == "@" else [path]
	return " ".join(found.text or "" for it in paths for found in element.iterfind(it))


# Returns the text at a path of the reply, at any depth.
def text(path):
	return text_in(pages[0], ".//" + path)


# Returns a line "id field text" for each FIELD=PATH of each element at a path of the reply.
def records(path, id_path, *fields):
	pairs = [field.split("=", 1) for field in fields]
	elements = [element for page in pages for element in page.iterfind(".//" + path)]
	rows = [(text_in(it, id_path), name, text_in(it, field)) for it in elements for name, field in pairs]
	return "\n".join(" ".join(row).replace("\n", " ") for row in rows)


# Returns the secret that the reply holds in base64, since bash cannot hold every byte.
def secret():
	value = first_text(pages[0], "Parameter/Value", "SecretString")
	return text("SecretBinary") or base64.b64encode(value.encode()).decode()


VERBS = {"call": call, "text": text, "records": records, "secret": secret}

for line in sys.stdin:
	verb, *words, _ = line.split("\0")
	try:
		answer = "ok", VERBS[verb](*words)
	except Failure as failure:
		answer = failure.args
	print(*answer, sep="\0", end="\0", flush=True)
PYTHON
}

# Talking to the Python program above. Keys and replies pass through pipes, and never a command line or a file.

# The pipes to the program, and the process that it answers. A subshell has to start one of its own.
declare -A CLIENT=([owner]='')
# The first word of its last answer.
OUTCOME=

start_client() {
  # A write to a program that has ended must fail, and not end the agent.
  trap : PIPE
  # An alarm cannot interrupt a DNS query, so that gets a short timeout of its own.
  coproc { RES_OPTIONS='timeout:2 attempts:1' exec python3 -I -X utf8 -c "$(print_client_py)" 2>/dev/null; }
  CLIENT=([owner]=$BASHPID [process]=$! [answers]=${COPROC[0]-} [requests]=${COPROC[1]-})
}

# ask_client VERB ARGUMENT...: puts the answer in OUTCOME and REPLY, and succeeds if that is "ok".
# A program that has ended, as when `prepare` has replaced its library, is started again for the next request.
ask_client() {
  if [[ ${CLIENT[owner]} != "$BASHPID" || ! ${COPROC_PID-} ]]; then
    start_client
  fi
  if ! {
    { printf '%s\0' "${@//$'\n'/ }" && echo; } >&"${CLIENT[requests]}" &&
      read -rd '' -u "${CLIENT[answers]}" OUTCOME && IFS= read -rd '' -u "${CLIENT[answers]}" REPLY
  } 2>/dev/null; then
    { kill "${CLIENT[process]}"; wait "${CLIENT[process]}"; } 2>/dev/null
    CLIENT[owner]='' OUTCOME=broken REPLY=''
  fi
  [[ $OUTCOME == ok ]]
}

# Calling AWS.

# This instance's id.
INSTANCE=
# "Code: message", if AWS refused the last call.
API_ERROR=

# Adds a random fraction of a second, so that servers do not ask in step.
nap_at_least() {
  local seconds=$1 fraction=$RANDOM
  nap "$seconds.$fraction"
}

# blocked RESOURCE CAUSE FIX: records an obstacle at AWS. A new one is logged, and one that lasts slows the calls down.
blocked() {
  local resource=$1 cause=$2

  if [[ $resource != "${OBSTACLE[0]-}" || $cause != "${OBSTACLE[1]-}" ]]; then
    log "waiting for $resource: $cause"
    obstacle "$@"
    LAST[obstacle]=$SECONDS
  elif ((SECONDS - LAST[obstacle] >= 30)) && is_patient; then
    nap 2
  fi
}

# A watch must not wait for AWS, and comes round again anyway. Nor must a reboot or a shutdown.
is_patient() {
  [[ $STEP != @(watch|change|standby|kept|secrets|stop) ]]
}

# Learns who and where this instance is, unless that is known. The domain tells the partitions apart.
identify() {
  local id region domain

  if [[ $INSTANCE ]]; then
    return 0
  elif metadata '{instance-id,placement/region,services/domain}' --write-out ' '; then
    read -r id region domain <<<"$REPLY"
  fi
  if [[ ! ${domain-} ]]; then
    blocked metadata 'it does not answer' 'let root reach it'
    return 1
  fi
  INSTANCE=$id
  SESSION+=([region]=$region [domain]=$domain)
  log "this is $INSTANCE in $region"
}

# Metadata has the role's new keys five minutes before the old ones end.
refresh_keys() {
  if ((SECONDS < SESSION[keys_expire])); then
    return 0
  elif metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" && [[ $REPLY == *Token* ]]; then
    SESSION+=([keys]=$REPLY [keys_expire]=$((SECONDS + 240)))
  else
    blocked metadata 'it has no credentials' 'check the instance profile'
    return 1
  fi
}

# call_aws SERVICE[@REGION] ACTION [KEY=VALUE...]: makes a call, and tries up to four times if the trouble may pass.
# REPLY has the number of pages, whose content ask_client can then select from.
call_aws() {
  local service=${1%@*} region=${1#*@} action=$2
  shift 2
  local attempt subject=$action

  # A refusal names the secret that it is about.
  if [[ $action == GetSecretValue || $* == *WithDecryption* ]]; then
    subject="secret ${1#*=}"
  fi
  API_ERROR=
  identify || return 1
  if [[ $region == "$service" ]]; then
    region=${SESSION[region]}
  fi
  for attempt in 1 2 3 4; do
    refresh_keys || return 1
    if ask_client call "$attempt" "${SESSION[keys]}" "$region" "${SESSION[domain]}" "$service" "$action" "$@"; then
      API_ERROR=
      return 0
    fi
    case $OUTCOME in
      lost) blocked "${REPLY%%: *}" "${REPLY#*: }" 'give this instance a route to AWS' ;;
      broken) blocked python3 'it ended without an answer' 'check that the image has Python 3.9 or later' ;;
      *)
        API_ERROR=$REPLY
        blocked "$subject" "$API_ERROR" 'read docs/troubleshooting.md'
        ;;
    esac
    if [[ $API_ERROR == *Expired* ]]; then
      SESSION[keys_expire]=0
    fi
    if [[ $OUTCOME == refused ]] || ! is_patient; then
      return 1
    fi
    nap_at_least $((attempt / 3))
  done
  return 1
}

# Reading the deployment's Auto Scaling groups ("ASGs"). Nothing here changes anything.

# What AWS last said, as ID.FIELD for each ASG, instance, ENI and volume. Each call of load names its fields.
# Lists of ids stand under plain keys, such as "asgs" and "enis"; "generations" has this server's ASGs.
# The instance "none" stands for the holder of what nobody holds.
declare -A FLEET=([none.power]=terminated)
# This instance's own ASG.
ASG=
# The same, for as long as this instance is a spare in its warm pool.
SPARE_OF=

# load LIST PATH ID-PATH FIELD=PATH...: puts those fields of the last reply's elements in FLEET, and their ids under
# LIST. A path that starts with @ is the key of a tag.
load() {
  local list=$1 first_field=${4%%=*}
  shift
  local id field text

  ask_client records "$@" || return 1
  FLEET[$list]=
  while read -r id field text && [[ $id ]]; do
    FLEET[$id.$field]=$text
    if [[ $field == "$first_field" ]]; then
      FLEET[$list]+=" $id"
    fi
  done <<<"$REPLY"
}

# describe_asgs LIST KEY=VALUE...: loads the ASGs that the fields select, and their instances.
describe_asgs() {
  local list=$1
  shift
  local asg id mixed=MixedInstancesPolicy/LaunchTemplate/LaunchTemplateSpecification

  call_aws autoscaling DescribeAutoScalingGroups MaxRecords=100 "$@" &&
    load members Instances/member InstanceId lifecycle=LifecycleState health=HealthStatus &&
    load "$list" AutoScalingGroups/member AutoScalingGroupName \
      desired=DesiredCapacity maximum=MaxSize created=CreatedTime members=Instances/member/InstanceId \
      template=LaunchTemplate/LaunchTemplateId version=LaunchTemplate/Version \
      "mixed_template=$mixed/LaunchTemplateId" "mixed_version=$mixed/Version" pool=WarmPoolConfiguration/PoolState \
      "deployment=@berth:deployment" "group=@berth:group" "standby=@berth:standby" \
      "server=@berth:server" "revision=@berth:revision" \
      "rollback=@berth:rollback" "budget=@berth:max-unavailable" \
      "take_over_from=@berth:take-over-from" "proven=@berth:state:proven" \
      "claim=@berth:state:claim" "lock=@berth:state:lock" "revived=@berth:state:revived" \
      "report=@berth:state:health" "spare_report=@berth:state:spare" "alive=@berth:state:alive" \
      "ignore_ready=@berth:state:ignore-ready" "maintenance=@berth:state:maintenance" \
      "request=@berth:state:request" "build=@berth:build" || return 1
  for asg in ${FLEET[$list]}; do
    FLEET[$asg.born]=${FLEET[$asg.revived]:-${FLEET[$asg.created]}}
    FLEET[$asg.template]+=${FLEET[$asg.mixed_template]}
    FLEET[$asg.version]+=${FLEET[$asg.mixed_version]}
    for id in ${FLEET[$asg.members]}; do
      FLEET+=([$id.asg]=$asg [$id.server]=${FLEET[$asg.server]})
    done
  done
}

# Reads every ASG that has the deployment's id, or that takeOverFrom names. No other is ever seen, let alone changed.
# Returns 2 if this instance's own is not among them.
read_tagged_asgs() {
  local asg

  describe_asgs asgs "Filters.member.1.Name=tag:berth:deployment" "Filters.member.1.Values.member.1=$DEPLOYMENT" ||
    return 1
  # A spare is in no ASG's list, and has looked its own up.
  if [[ "${FLEET[members]} " != *" $INSTANCE "* && "${FLEET[asgs]} " != *" ${SPARE_OF:-none} "* ]]; then
    blocked "$INSTANCE" "no Auto Scaling group of $GROUP has it" 'apply again'
    return 2
  fi
  ASG=${FLEET[$INSTANCE.asg]}
  for asg in ${FLEET[$ASG.take_over_from]}; do
    read_foreign_asg "$asg" || return 1
  done
  FLEET[generations]=
  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.server]} == "$SERVER" ]]; then
      FLEET[generations]+=" $asg"
    fi
  done
}

# An ASG that takeOverFrom names counts as this server's oldest generation, for as long as it exists.
read_foreign_asg() {
  local name=$1
  local asg id

  describe_asgs foreign "AutoScalingGroupNames.member.1=$name" || return 1
  for asg in ${FLEET[foreign]}; do
    FLEET+=([$asg.server]=$SERVER [$asg.proven]=foreign [$asg.born]=0)
    FLEET[asgs]+=" $asg"
    for id in ${FLEET[$asg.members]}; do
      FLEET[$id.server]=$SERVER
    done
  done
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  local id=$1
  local asg=${FLEET[$id.asg]-}

  [[ ${FLEET[$id.power]-} =~ shutting-down|terminated || ${FLEET[$id.lifecycle]-} == Terminat* ||
    ${FLEET[$id.health]-} == Unhealthy || ${FLEET[$asg.desired]-} == 0 ]]
}

# An ASG is on trial from its creation until one of its instances has entered service. A missing tag does not say that.
is_on_trial() {
  local asg=$1
  [[ ${FLEET[$asg.proven]} == false ]]
}

# Every apply makes a later version of the launch template, also one that goes back to the old values and so to an
# old ASG. Of the same version, the older ASG is the one born first, and names break a tie.
# An ASG that AWS has not shown is not older.
is_older_asg() {
  local asg=$1 other=$2
  local versions="${FLEET[$asg.version]-} ${FLEET[$other.version]}"

  if [[ ${FLEET[$asg.template]-} == "${FLEET[$other.template]}" && $versions =~ ^([0-9]+)\ ([0-9]+)$ ]] &&
    ((BASH_REMATCH[1] != BASH_REMATCH[2])); then
    ((BASH_REMATCH[1] < BASH_REMATCH[2]))
  else
    [[ ${FLEET[$asg.born]-} && ${FLEET[$asg.born]}$asg < ${FLEET[$other.born]}$other ]]
  fi
}

# Scaling this server's ASGs, and ending their lifecycle hooks.

scale() {
  local asg=$1 capacity=$2
  local call=(SetDesiredCapacity)

  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    call=(UpdateAutoScalingGroup MinSize=0)
  fi
  call_aws autoscaling "${call[@]}" "AutoScalingGroupName=$asg" "DesiredCapacity=$capacity" || return 1
  FLEET[$asg.desired]=$capacity
  log "scaled $asg to $capacity"
}

# Starts a server's last proven ASG again, unless it has another that runs (this instance's aside).
restart_last_proven() {
  local server=$1
  local asg last=

  for asg in ${FLEET[asgs]}; do
    # AWS would refuse for ever to start one whose maximum is 0, as it is while the ASG is being deleted.
    if [[ ${FLEET[$asg.server]} != "$server" || $asg == "$ASG" || ${FLEET[$asg.maximum]} == 0 ]]; then
      continue
    elif [[ ${FLEET[$asg.desired]} != 0 ]]; then
      return 0
    elif ! is_on_trial "$asg" && ! is_older_asg "$asg" "${last:-$asg}"; then
      last=$asg
    fi
  done
  if [[ $last ]]; then
    scale "$last" 1
  fi
}

# Ends whichever hook of Berth's holds the instance. Fails if none does (yet).
complete_hook() {
  local id=$1 result=$2
  local asg=${FLEET[$id.asg]-}
  local hook

  case ${FLEET[$id.lifecycle]-} in
    Pending:Wait) hook=berth-launch ;;
    Terminating:Wait) hook=berth-terminate ;;
    *) return 1 ;;
  esac
  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    return 1
  fi
  call_aws autoscaling CompleteLifecycleAction "AutoScalingGroupName=$asg" "InstanceId=$id" \
    "LifecycleHookName=$hook" "LifecycleActionResult=$result"
}

# The old values have been applied since this instance's ASG was made.
is_superseded() {
  local asg

  for asg in ${FLEET[generations]}; do
    if ! is_on_trial "$asg" && is_older_asg "$ASG" "$asg"; then
      return 0
    fi
  done
  return 1
}

# With volumes, the previous version comes back only if nothing else has run on them: between this instance's own fence
# and its first start. An earlier successor may have got further.
goes_back() {
  [[ ${FLEET[$ASG.rollback]} == true || (${FLEET[$ASG.rollback]} == "unstarted" && -e $STATE_DIR/untouched) ]]
}

# An ASG that fails its trial resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  if goes_back || is_superseded; then
    restart_last_proven "$SERVER" || return 1
  fi
  scale "$ASG" 0
}

abandon_launch() {
  if is_on_trial "$ASG" && ! is_leaving "$INSTANCE"; then
    resign || return 1
    # Terraform stops waiting for capacity only when the ASG is gone. One that `berth roll` revived is older, and stays.
    if [[ ! ${FLEET[$ASG.revived]} ]] &&
      call_aws autoscaling DeleteAutoScalingGroup "AutoScalingGroupName=$ASG" ForceDelete=true; then
      return 0
    fi
  fi
  complete_hook "$INSTANCE" ABANDON
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

end_termination() {
  is_terminating && read_tagged_asgs && complete_hook "$INSTANCE" CONTINUE
}

# The unit tells systemd not to start the agent again after this status.
exit_for_good() {
  wait_for 300 end_termination
  exit 78
}

# The calls of a server at rest. The whole account shares their limit, so they give way when AWS throttles them.

# For each routine, how often in a row its period has been doubled.
declare -A DOUBLINGS=()

was_throttled() {
  [[ ${API_ERROR%%:*} =~ Throttl|RequestLimitExceeded ]]
}

# routinely SECONDS COMMAND...: runs the command at most once in so many seconds, and never fails.
# Each run that is throttled doubles the period, up to eight times its length.
routinely() {
  local seconds=$1 routine=$2
  shift
  local doublings=${DOUBLINGS[$routine]-0}

  if ! is_due "$routine" $((seconds << doublings)); then
    return 0
  elif "$@" || ! was_throttled; then
    DOUBLINGS[$routine]=0
  elif ((doublings < 3)); then
    DOUBLINGS[$routine]=$((doublings + 1))
  fi
}

# The server's metric, which its alarm watches, and which is its sign of life where the console cannot be read.

# print_dimensions PREFIX SERVER: prints the fields of a call that name a server's metric.
print_dimensions() {
  local prefix=$1 server=$2

  printf "${prefix}Dimensions.member.%s\n" \
    "1.Name=Group" "1.Value=$GROUP" \
    "2.Name=Server" "2.Value=$server" \
    "3.Name=Deployment" "3.Value=$DEPLOYMENT"
}

# send_metric 1|0: says whether the server is up. One that is lost is not sent again, as the next is only a minute away.
send_metric() {
  local value=$1 datum=MetricData.member.1.
  local dimensions

  mapfile -t dimensions < <(print_dimensions "$datum" "$SERVER")
  call_aws monitoring PutMetricData "Namespace=Berth" "${dimensions[@]}" \
    "${datum}MetricName=IdentityHeld" "${datum}Value=$value" "${datum}StorageResolution=1" || true
}

# Puts in REPLY the time at which a server last sent its metric, or nothing if that is too long ago to count.
read_metric_time() {
  local server=$1 seconds=150
  local dimensions start end

  mapfile -t dimensions < <(print_dimensions '' "$server")
  TZ=UTC printf -v start '%(%FT%TZ)T' $((EPOCHSECONDS - seconds))
  TZ=UTC printf -v end '%(%FT%TZ)T' $((EPOCHSECONDS + seconds))
  call_aws monitoring GetMetricStatistics "Namespace=Berth" "MetricName=IdentityHeld" \
    "${dimensions[@]}" "StartTime=$start" "EndTime=$end" Period=1 Statistics.member.1=Maximum || return 1
  ask_client text Datapoints/member/Timestamp || return 1
  REPLY=$(tr ' ' '\n' <<<"$REPLY" | sort | tail -n 1)
}

print_mask_py() {
  cat <<'PYTHON'
# Copies lines, with *** for any six characters in a row that a secret has too. That one rule needs no knowledge of
# URLs, JSON or PEM, and holds for a value that was cut off. Shorter lines and words of it are looked for whole.
import base64
import codecs
import collections
import html
import json
import os
import re
import sys
import urllib.parse

own_words, folder, receipt = sys.argv[1:]
known_files = None


# Yields every six characters in a row. A space may stand for a line break, and a plus sign for a space.
def runs_of(text):
	text = re.sub(rb"[\n+]", b" ", text)
	return (text[at : at + 6] for at in range(len(text) - 5))


# Undoes the escapes of JSON, a shell, Python, HTML and URLs, however they are nested, and drops colours.
def unescape(text):
	before = None
	while text != before:
		before = text
		text = re.sub(rb"(\\u[\da-fA-F]{4})+", lambda it: json.loads(b'"%s"' % it[0]).encode(errors="replace"), text)
		text = re.sub(rb"\\([0-3][0-7]{2}|x[\da-fA-F]{2}|[nrt])", lambda it: codecs.escape_decode(it[0])[0], text)
		text = re.sub(rb"'\\'(?=')|\\(?=\W)|\0|\x1b\[[\d;]*[mK]", b"", urllib.parse.unquote_to_bytes(text))
		text = html.unescape(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
	return text


# A part of a value has one of three forms in base64. Indentation is left out, since any text may have it.
def forms_of(value):
	forms = (value, unescape(value), *(base64.b64encode(value[at:]) for at in range(3)))
	return {re.sub(rb"\s*\n\s*", b"\n", form.replace(b"\0", b"").strip()) for form in forms}


def learn_values():
	global known_files, runs, short_parts
	files = {name for name in os.listdir(folder) if name.endswith(".held")}
	if files == known_files:
		return
	known_files = files
	forms = {form for name in files for form in forms_of(open(folder + "/" + name, "rb").read())}
	held = b"\0".join(forms)
	# Runs are kept by their first two characters. A set would take ten times the memory, and years of rotations add up.
	runs = collections.defaultdict(bytearray)
	for run in runs_of(held):
		runs[run[:2]] += run + b"\0"
	separators = (b"", rb"\s\"',:=", rb"\s\"',:=@/?&;")
	parts = forms.union(*(re.findall(rb"[^\0\n%s]{4,}" % it, held) for it in separators))
	# A whole value of under four characters counts only where it stands alone.
	short_parts = b"|".join(
		(b"%s" if len(part) > 3 else rb"(?<!\w)%s(?!\w)") % re.escape(part)
		for part in sorted(parts, reverse=True)
		if 0 < len(part) < 6
	)


def hide(text):
	spans = [(at, at + 6) for at, run in enumerate(runs_of(text)) if run in runs[run[:2]]]
	spans += [it.span() for it in re.finditer(short_parts, text)]
	text = bytearray(text)
	for start, end in spans:
		text[start:end] = bytes(end - start)
	return re.sub(rb"\0+", b"***", text)


# Text keeps its escapes, unless there is a value among them.
def mask(match):
	text, own_word = match[1], match[2]
	plain = unescape(text)
	hidden = hide(plain)
	return (hide(text) if hidden == plain else hidden.replace(b"\n", b" ")) + own_word


# This comes before the first read, so that a mask that cannot work swallows no line.
learn_values()
while line := sys.stdin.buffer.readline(65536):
	learn_values()
	sys.stdout.buffer.write(re.sub(b"(.*?)(%s|$)" % own_words.encode(), mask, line.replace(b"\0", b"")))
	sys.stdout.flush()
	if line.endswith(b"\0\n"):
		open(receipt, "w").close()
PYTHON
}

# The mask, which all that the agent and its scripts print or record passes. It knows every value that this instance
# has held, from the files *.held in STATE_DIR.

# What the commands read on the console and in the tags. It is never masked, whatever words a secret has.
OWN_WORDS='[0-9T:-]{19}Z berth: '
OWN_WORDS+='(state=[a-z]+( every=[0-9]+)?|step [a-z]+'
OWN_WORDS+='|answer=[0-9]+ [a-z]+|the stop script exited with [0-9]+|could not unmount)?'
OWN_WORDS+='| takes=(restart|,step-down)+| since=[0-9]{10} '
OWN_WORDS+='|FAILED at step [a-z]+:|berth: [|] '

# Copies lines through the Python program above. Whenever that fails, the shell takes one line and then tries it again.
# So the input is always read, and nothing but the agent's own words gets out once there is a value to hide.
mask() {
  local line

  until python3 -Ic "$(print_mask_py)" "$OWN_WORDS" "$STATE_DIR" "$RUN_DIR/flushed.$$" 2>/dev/null; do
    IFS= read -r line || return 0
    # This is how the line of flush_mask looks to the shell.
    if [[ ! $line ]]; then
      : >"$RUN_DIR/flushed.$$"
    elif [[ $(echo "$STATE_DIR"/*.held) ]]; then
      echo "$(echo "$line" | grep -aoE "$OWN_WORDS" | tr -d '\n') (withheld, since python3 cannot mask it)"
    else
      echo "$line"
    fi
  done
}

# The mask ends only when its last writer has, which may be a daemon that outlives the agent.
mask_output() {
  # The output of the checks waits there as it is.
  chmod 700 "$RUN_DIR"
  exec &> >(
    set +e
    trap '' TERM PIPE
    mask
  )
  trap flush_mask EXIT
}

# Waits until all that has been printed is through the mask, which answers a line that ends in a null byte.
flush_mask() {
  rm -f "$RUN_DIR/flushed.$$"
  printf '\0\n'
  wait_for 5 test -e "$RUN_DIR/flushed.$$" || true
}

# A content is one version of each part that can change in place: of each secret, and of all live files together.
# It is written as words PART=VERSION, and each version waits in STATE_DIR.

# The content that this server runs on.
ACCEPTED=
# Of the bundle's PLACES, before a content was chosen.
LISTED_PLACES=()
# The row of SECRETS for each secret's part. Another source makes another part.
declare -A SOURCES=()

has_secrets() {
  ((${#SECRETS[@]} > 0))
}

changes_in_place() {
  has_secrets || [[ $LIVE_FILES ]]
}

load_content() {
  local secret part

  LISTED_PLACES=("${PLACES[@]}")
  for secret in "${SECRETS[@]}"; do
    part=$(sha256sum <<<"$secret")
    SOURCES[${part:0:6}]=$secret
  done
  if [[ -e $STATE_DIR/content ]]; then
    ACCEPTED=$(<"$STATE_DIR/content")
    use_content "$ACCEPTED"
  fi
}

# Puts in REPLY the version that a content has of a part, and fails if it has none.
read_version() {
  local content=$1 part=$2

  REPLY=
  [[ " $content" =~ \ $part=([^ ]+) ]] && REPLY=${BASH_REMATCH[1]}
}

# print_with CONTENT WORD...: prints the content with these versions in place of its own.
print_with() {
  local -A versions=()
  local word part kept=()

  # shellcheck disable=SC2048 # Each argument may be several words.
  for word in $*; do
    versions[${word%%=*}]=$word
  done
  for part in ${LIVE_FILES:+files} "${!SOURCES[@]}"; do
    [[ ! ${versions[$part]-} ]] || kept+=("${versions[$part]}")
  done
  echo "${kept[*]}"
}

# Prints the words of a content that another lacks.
print_new_in() {
  local content=$1 other=$2
  local word

  for word in $content; do
    [[ " $other " == *" $word "* ]] || echo "$word"
  done
}

# Makes PLACES list this content. Each row of it ends in what a change of that file takes.
use_content() {
  local content=$1
  local -A held=()
  local part place name

  for part in "${!SOURCES[@]}"; do
    name=${SOURCES[$part]%% *}
    read_version "$content" "$part" && held[$name]=$name.$REPLY.held
  done
  PLACES=()
  for place in "${LISTED_PLACES[@]}"; do
    name=${place%% *}
    PLACES+=("${held[$name]-$name} ${place#* }${held[$name]:+ reload}")
  done
  if read_version "$content" files; then
    mapfile -t -O ${#PLACES[@]} PLACES <"$STATE_DIR/files.$REPLY/places"
  fi
}

print_fingerprints() (
  local content=$1
  local place

  use_content "$content"
  for place in "${PLACES[@]}"; do
    echo "${place#* } $(sha256sum <"$STATE_DIR/${place%% *}")"
  done
)

# Sets CHANGED to the paths at which a content differs from the accepted one, and ACTION to what that takes.
compare_content() {
  local content=$1
  local path action

  CHANGED='' ACTION=reload
  while read -r path _ _ action _ && [[ $path ]]; do
    [[ "$CHANGED " == *" $path "* ]] || CHANGED+=" $path"
    [[ $action != restart ]] || ACTION=restart
  done <<<"$({ print_fingerprints "$ACCEPTED" && print_fingerprints "$content"; } | sort | uniq -u)"
  CHANGED=${CHANGED# }
}

keep_content() {
  local content=$1

  update_file "$STATE_DIR/content" "$content" || return 1
  ACCEPTED=$content
  use_content "$content"
}

# Gets a version that is not here yet.
fetch_version() {
  local part=${1%%=*} version=${1#*=}

  if [[ $part == files ]]; then
    fetch_files "$version"
  else
    [[ -e $STATE_DIR/${SOURCES[$part]%% *}.$version.held ]] || read_secret "$part" "$version"
  fi
}

# What each server has accepted and refused, and whose turn it is. That stands in tags of its first ENI, where a peer, a
# successor and `berth status` can read it.

# The id of that ENI, by server.
declare -A RECORDS=()

# Sorts out what read_enis has read. While an ENI is being replaced a server has two, and the one in use counts.
index_records() {
  local eni server part own=${RECORDS[$SERVER]-}

  RECORDS=()
  for eni in ${FLEET[enis]-}; do
    server=${FLEET[$eni.server]}
    if [[ ${FLEET[$eni.peer]} && ! ${FLEET[$eni.retired]} && (${FLEET[$eni.holder]} || ! ${RECORDS[$server]-}) ]]; then
      RECORDS[$server]=$eni
      FLEET[$eni.accepted]=
      for part in {1..4}; do
        FLEET[$eni.accepted]+=${FLEET[$eni.accepted$part]}
      done
      FLEET[$eni.accepted]=${FLEET[$eni.accepted]//,/ }
    fi
  done
  # A reply may lack this server's own, which the callers go on using.
  if [[ ! ${RECORDS[$SERVER]-} ]]; then
    [[ ! $own ]] || RECORDS[$SERVER]=$own
    return 1
  fi
}

read_records() {
  { [[ ${FLEET[instances]-} ]] || read_instances; } && read_enis && index_records
}

# set_records KEY VALUE [KEY VALUE...]: AWS writes them all or none.
set_records() {
  local count=0 fields=()

  while (($#)); do
    fields+=("Tag.$((++count)).Key=$1" "Tag.$count.Value=$2")
    shift 2
  done
  call_aws ec2 CreateTags "ResourceId.1=${RECORDS[$SERVER]}" "${fields[@]}"
}

# AWS Config bills each change of a tag, so this and the next write only what differs.
publish_accepted() {
  local eni=${RECORDS[$SERVER]} text=${ACCEPTED// /,} part pairs=()

  if [[ ${FLEET[$eni.accepted]} == "$ACCEPTED" ]]; then
    return 0
  fi
  for part in {1..4}; do
    if [[ ${text:part * 256 - 256:1}${FLEET[$eni.accepted$part]} ]]; then
      pairs+=("berth:state:accepted:$part" "${text:part * 256 - 256:256}")
    fi
  done
  set_records "${pairs[@]}" && FLEET[$eni.accepted]=$ACCEPTED
}

# set_notice files|secrets|reads TEXT: the text starts with the marks of the versions that it is about.
set_notice() {
  local subject=$1 text=${2//[^ -~]/ }
  local eni=${RECORDS[$SERVER]}

  text=${text:0:256}
  note "$subject" "${text#* }"
  if [[ ${FLEET[$eni.$subject]} != "$text" ]]; then
    set_records "berth:state:notice:$subject" "$text" && FLEET[$eni.$subject]=$text
  fi
}

# refuse files|secrets WORDS REASON: a version's mark is the start of its part and the end of its version.
refuse() {
  local subject=$1 words=$2 reason=$3
  local word marks=

  for word in $words; do
    marks+=${word:0:2}${word: -8},
  done
  set_notice "$subject" "$marks $(echo "$reason" | mask)"
}

# Prints those of the words that this server has not refused.
print_unrefused() {
  local server=$1 subject=$2 words=$3
  local notice=${FLEET[${RECORDS[$server]}.$subject]} word

  for word in $words; do
    [[ ${notice%% *} == *"${word:0:2}${word: -8},"* ]] || echo "$word"
  done
}

# is_refusing files|secrets [WORD]: succeeds if some server refuses that version, or any.
is_refusing() {
  local subject=$1 word=${2-}
  local eni

  for eni in "${RECORDS[@]}"; do
    [[ ${FLEET[$eni.$subject]%% *} != *"${word:0:2}${word: -8},"* ]] || return 0
  done
  return 1
}

# Prints those of the words that some server runs on.
print_proven() {
  local words=$1
  local eni word all=

  for eni in "${RECORDS[@]}"; do
    all+=" ${FLEET[$eni.accepted]} "
  done
  for word in $words; do
    [[ $all != *" $word "* ]] || echo "$word"
  done
}

# Puts in REPLY another server that is in the middle of a change, and fails if there is none.
find_changing_peer() {
  for REPLY in "${!RECORDS[@]}"; do
    if [[ $REPLY != "$SERVER" ]] && has_turn "${RECORDS[$REPLY]}"; then
      return 0
    fi
  done
  return 1
}

# Showing the validate script files at their real paths, which nothing else on the server sees.

# Covers a folder with a layer that takes every write, in the copy of the tree at STAGE/root.
cover() {
  local stage=$1 folder=$2
  local layer inner

  layer=$(mktemp --directory "$stage/XXXXXX") && mkdir "$layer"/{upper,work} &&
    chown --reference "$folder" "$layer/upper" && chmod --reference "$folder" "$layer/upper" &&
    mount --types overlay --options "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" overlay "$stage/root$folder" ||
    return 1
  # A layer hides what is mounted below its folder.
  findmnt --list --noheadings --output TARGET | while read -r inner; do
    if [[ $inner == "${folder%/}"/?* && $inner != "$stage"* ]]; then
      mount --bind "$inner" "$stage/root$inner" 2>/dev/null
    fi
  done || true
}

# Prints the folders that placing the files may write to, each before those inside it.
print_written_folders() {
  local path folder

  {
    printf '%s\n' "${PLACES[@]}" | cut -sd ' ' -f 2
    cat "$STATE_DIR/$PLACED" 2>/dev/null || true
    for folder in "$STATE_DIR" $(print_mount_points); do
      echo "$folder/$PLACED"
    done
  } | while read -r path; do
    folder=$(realpath -m "${path%/*}/")
    while [[ ! -d ${folder:-/} ]]; do
      folder=${folder%/*}
    done
    echo "${folder:-/}"
  done | LC_ALL=C sort -u
}

# call_afresh FUNCTION COMMAND...: has the command start a shell that knows PLACES, and calls the function.
call_afresh() {
  local function=$1
  shift
  "$@" bash -c ". /run/attach-eni && set_shell_options && ${PLACES[*]@A} && $function"
}

# Runs in a mount namespace of its own.
enter_stage() {
  local stage=$RUN_DIR/stage folder

  mkdir -p "$stage" && mount --types tmpfs --options mode=700 stage "$stage" &&
    mkdir "$stage/root" && mount --rbind / "$stage/root" || exit 1
  for folder in $(print_written_folders); do
    cover "$stage" "$folder" || { echo "$folder cannot be covered, which takes the kernel's module overlay" && exit 1; }
  done
  call_afresh validate_on_stage chroot "$stage/root"
}

validate_on_stage() {
  # shellcheck disable=SC2329 # Placing the files calls it.
  fail() {
    echo "$1: $2"
    exit 1
  }
  place_files
  run_script validate 60
}

run_staged() {
  call_afresh enter_stage unshare --mount
}

# Succeeds if validate passes what PLACES lists. Otherwise VERDICT says why not.
is_valid() {
  local status=0

  if ! has_script validate; then
    return 0
  fi
  write_environment || true
  run_staged &>"$RUN_DIR/validate" &
  wait $! || status=$?
  tail -n 20 "$RUN_DIR/validate" >&2
  VERDICT="validate exited with $status: $(tail -n 3 "$RUN_DIR/validate")"
  return $status
}

require_valid() {
  if [[ ! -e $STATE_DIR/validated ]]; then
    is_valid || fail 'the files and secrets' "$VERDICT" 'correct them, or the validate script'
    : >"$STATE_DIR/validated"
  fi
}

# A server's turn to change in place, during which it counts as down. It is taken as a lease is: declared, read back, and
# only then trusted.

# Whether the watchdog had reported the service unhealthy when this round began.
IS_SICK=false

# A server that fails its check may always try, since the change may be its cure.
is_sick() {
  [[ $IS_SICK == true ]]
}

autoscaling::survey_peers() {
  read_asgs && read_instances && read_enis
}

instance::survey_peers() {
  read_instances && read_enis
}

# MODE::has_room_to_change STATES: a peer has to be in one of these states.
autoscaling::has_room_to_change() {
  local states=$1
  local asg

  for asg in ${FLEET[generations]}; do
    if is_leased "$asg" || is_leaving "$INSTANCE"; then
      blocked "server $SERVER" 'it is being replaced' 'apply again'
      return 1
    fi
  done
  is_sick || { has_room "$INSTANCE" && { [[ $states == *healthy* ]] || check_peers_ready; }; }
}

# Only a console says how such a server is. Where this instance cannot read its own, one that runs counts as up.
is_instance_up() {
  local id=$1 states=$2

  if [[ ${FLEET[$id.power]-} != running || ${FLEET[$id.maintenance]} ]]; then
    return 1
  fi
  [[ $IS_CONSOLE_READABLE == false ]] || { read_console_time "$id" && is_recent "$REPLY" && [[ $CONSOLE_STATE =~ ^($states)$ ]]; }
}

instance::has_room_to_change() {
  local states=$1
  local budget=${FLEET[$INSTANCE.budget]:-1} server eni

  DOWN_PEERS=()
  check_console || return 1
  for server in "${!RECORDS[@]}"; do
    eni=${RECORDS[$server]}
    if [[ $server != "$SERVER" ]] && { has_turn "$eni" || ! is_instance_up "${FLEET[$eni.holder]:-none}" "$states"; }; then
      DOWN_PEERS+=("$server")
    fi
  done
  is_sick || [ ${#DOWN_PEERS[@]} -lt "${budget/all/1}" ]
}

# may_change files|secrets WORDS: until some server runs on these, only one may try them.
may_change() {
  local subject=$1 words=$2
  local is_proven=false suspect='' states=ready

  "$MODE::read_maintenance" change || return 1
  if [[ $REPLY ]]; then
    blocked "server $SERVER" 'it is in maintenance' 'run berth maintain --end'
    return 1
  fi
  "$MODE::survey_peers" && index_records || return 1
  if [[ $(print_proven "$words") == "$words" ]]; then
    is_proven=true
    # A peer that runs on a new password may be unready until this server has it too.
    [[ $subject$ACTION != secretsreload ]] || states='ready|healthy'
  fi
  # A server that refuses any secret is the only one to try others.
  [[ $subject == secrets ]] || suspect=$words
  DOWN_PEERS=()
  if [[ $is_proven == false ]] && find_changing_peer; then
    blocked "server $REPLY" 'it has its turn' 'apply again'
  elif [[ $is_proven == false && ! ${FLEET[${RECORDS[$SERVER]}.$subject]} ]] && is_refusing "$subject" "$suspect"; then
    blocked 'another server' 'it has refused this' 'run berth status'
  elif "$MODE::has_room_to_change" "$states"; then
    return 0
  elif ((${#DOWN_PEERS[@]})); then
    blocked rollout.maxUnavailable "down or being changed: ${DOWN_PEERS[*]}" 'run berth roll'
  fi
  return 1
}

sees_own_turn() {
  read_records && has_turn "${RECORDS[$SERVER]}"
}

end_turn() {
  set_records "berth:state:turn" '' && FLEET[${RECORDS[$SERVER]}.turn]=
}

# Of two servers that declare at once, at least the later sees the earlier, and withdraws.
take_turn() {
  may_change "$@" || return 1
  if set_records "berth:state:turn" "$INSTANCE" && nap 1 && wait_for 5 sees_own_turn && may_change "$@" &&
    has_turn "${RECORDS[$SERVER]}"; then
    return 0
  fi
  end_turn || OWES_RECORDS=true
  nap_at_least $((RANDOM % 3))
  return 1
}

# Trying a content on the running service, and going back if it does not work.

# The statuses of change_to besides 0: the content does not work, or the server has yet to get its turn.
REFUSED=1 WAITING=2
# Why the last content did not work.
VERDICT=
# A refusal that AWS has yet to hear of, as the arguments of refuse. The turn ends only after that.
OWED_REFUSAL=()
OWES_RECORDS=true
# What a sick server has tried in vain. That says nothing against it, so it gets another try once the server is well.
TRIED_WHILE_SICK=
# Without a health check: the ports of the spec on which the service listened before the change.
KEPT_PORTS=

# Runs a command in which a failure ends only the command. The subshell's exit is no exit of the agent.
contain() (
  trap - EXIT ERR
  # shellcheck disable=SC2329 # The command calls it.
  fail() {
    echo "$1: $2" >"$RUN_DIR/verdict"
    exit 1
  }
  # shellcheck disable=SC2329 # There is something to go back to, so the service gets no more than its time.
  is_recovering() { false; }
  "$@"
)

# Keeps up the watchdog's duties until a process has ended.
attend() {
  local process=$1

  while kill -0 "$process" 2>/dev/null; do
    if [[ $STEP == change && $MODE == autoscaling ]] && is_terminating; then
      kill "$process"
      leave "$DRAIN_SECONDS"
    elif [[ $STEP == change ]]; then
      report "${REPORTED:-starting}" || true
    fi
    nap 0.5
  done
  wait "$process"
}

# attempt COMMAND...: succeeds if the command does. Otherwise VERDICT says why not.
attempt() {
  echo 'it failed' >"$RUN_DIR/verdict"
  contain "$@" &
  attend $! || { VERDICT=$(<"$RUN_DIR/verdict") && return 1; }
}

reload_service() {
  local status=0 output

  place_files
  run_script reload 30 &>"$RUN_DIR/reload" || status=$?
  cat "$RUN_DIR/reload" >&2
  output=$(tail -n 3 "$RUN_DIR/reload")
  ((status == 0)) || fail reload "it exited with $status${output:+ ($output)}"
  rm -f "$RUN_DIR/steady"
}

keeps_ports() {
  [[ $(print_open_ports "$KEPT_PORTS") == "$KEPT_PORTS" ]]
}

require_ports_kept() {
  local seconds=$1
  wait_for "$seconds" keeps_ports || fail 'the service' "it no longer listens on all of $KEPT_PORTS"
}

restart_service() {
  # shellcheck disable=SC2034 # Running a script reads it.
  local GIVEN_REASON=change

  stop_service
  start_service "$HEALTH_TIMEOUT"
  await_health "$HEALTH_TIMEOUT"
}

# A reload leaves the service running, so that gets only a moment to pass its check.
prove_change() {
  local action=$1 was_ready=$2

  "${action}_service"
  wait_for 10 check health || fail 'the health check' "it fails${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}"
  await_steady_health
  require_ports_kept "$HEALTH_TIMEOUT"
  if [[ $was_ready == true ]] && ! wait_for "$HEALTH_TIMEOUT" check ready; then
    fail 'the ready check' "it fails${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}"
  fi
}

# A reload may have ended the service, which then needs more than another.
restore_service() {
  local action=$1

  if [[ $action == restart ]] || ! (reload_service && require_ports_kept 5) || ! wait_for 5 check health; then
    restart_service
  fi
}

# Terraform registers the targets of instance mode, so only autoscaling mode has any here.
leave_targets() {
  report starting || true
  : >"$RUN_DIR/drained"
  drain_self "$DRAIN_SECONDS" || true
}

rejoin_targets() {
  if [[ -e $RUN_DIR/drained ]]; then
    each_target "$INSTANCE" register || return 1
    ((${#TARGETS[@]} == 0)) || : >"$STATE_DIR/joining"
    rm "$RUN_DIR/drained"
  fi
}

go_back() {
  local verdict=$VERDICT

  log 'going back to the files and secrets that worked'
  use_content "$ACCEPTED"
  attempt restore_service "$(<"$RUN_DIR/trying")" || log "that has not brought the service back: $VERDICT"
  VERDICT=$verdict
  rm "$RUN_DIR/trying"
}

# Makes the change that compare_content has described. If the agent is killed meanwhile, the next goes back.
try_content() {
  local content=$1
  local was_ready=false status=0

  [[ $REPORTED != ready ]] || was_ready=true
  # A service that is down may not be there to reload.
  ! is_sick || ACTION=restart
  KEPT_PORTS=$(print_open_ports "${FLEET[${RECORDS[$SERVER]}.ports]}")
  step change
  log "$CHANGED changed, which takes a $ACTION"
  if [[ $ACTION == restart ]] && ! is_sick && ! attempt step_down ''; then
    log "refused $CHANGED: $VERDICT"
    step watch
    return 1
  fi
  echo "$ACTION" >"$RUN_DIR/trying"
  [[ $ACTION == reload ]] || leave_targets
  use_content "$content"
  if attempt prove_change "$ACTION" "$was_ready" && VERDICT='the root disk is full' && keep_content "$content"; then
    log "accepted $CHANGED"
    rm "$RUN_DIR/trying"
  else
    log "refused $CHANGED: $VERDICT"
    go_back
    status=1
  fi
  if ((status == 0)) || ! is_sick; then
    LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  fi
  step watch
  return $status
}

# Succeeds if the content works, or differs in its versions alone.
change_to_one() {
  local subject=$1 words=$2
  local content status=0

  content=$(print_with "$ACCEPTED" "$words")
  compare_content "$content"
  if [[ ! $CHANGED ]]; then
    keep_content "$content" || return $WAITING
    return 0
  fi
  may_change "$subject" "$words" || return $WAITING
  use_content "$content"
  is_valid || status=$REFUSED
  use_content "$ACCEPTED"
  if ((status != 0)); then
    log "refused $CHANGED: $VERDICT"
    return $status
  fi
  has_turn "${RECORDS[$SERVER]}" || take_turn "$subject" "$words" || return $WAITING
  # A service that has only just begun to fail would have the change blamed for it.
  is_sick || check health || return $WAITING
  try_content "$content"
}

# change_to files|secrets WORDS...: tries each set of versions in turn until one works, and records the outcome.
change_to() {
  local subject=$1
  shift
  local words status

  if is_sick && [[ $subject$* == "$TRIED_WHILE_SICK" ]]; then
    return $REFUSED
  fi
  for words; do
    status=0
    change_to_one "$subject" "$words" || status=$?
    ((status == REFUSED)) || break
  done
  if ((status == REFUSED)) && is_sick && [[ $subject == secrets && $VERDICT != validate* ]]; then
    TRIED_WHILE_SICK=$subject$*
  elif ((status == REFUSED)); then
    OWED_REFUSAL=("$subject" "$words" "$CHANGED: $VERDICT")
  fi
  settle_records || OWES_RECORDS=true
  return $status
}

# Tells the others how things stand, and only then lets the next have its turn.
settle_records() {
  if ((${#OWED_REFUSAL[@]})); then
    refuse "${OWED_REFUSAL[@]}" || return 1
    OWED_REFUSAL=()
  fi
  publish_accepted && rejoin_targets || return 1
  if has_turn "${RECORDS[$SERVER]}"; then
    # The peers must not go by what this server reported before its change.
    if check health; then report_up; else report unhealthy "$TROUBLE"; fi && end_turn || return 1
  fi
  OWES_RECORDS=false
}

look_around() {
  read_records && settle_records
}

# Plays one round of the watchdog's.
follow_content() {
  IS_SICK=false
  [[ $REPORTED != unhealthy ]] || IS_SICK=true
  if [[ -e $RUN_DIR/trying ]]; then
    go_back
  fi
  touch "$STATE_DIR/has-served" 2>/dev/null || true
  if [[ $OWES_RECORDS == true ]]; then
    routinely 10 look_around
  fi
  if [[ $OWES_RECORDS == false && $LIVE_FILES ]]; then
    follow_gate
  fi
  if has_secrets; then
    follow_secrets
  fi
}

# Reading secrets, and following their changes. A value passes through pipes and files that only root can read, and
# never a command line or a log.

# The period in which the secrets were last read.
SECRETS_PERIOD=
# The newest version of each that could be read, as a content.
NEWEST=
# Why one could not be read, in the last period and in the one before.
UNREAD='' UNREAD_BEFORE=''

# Puts the version in REPLY. An ARN names the region to ask. A parameter that is made anew counts from one again, so its
# time is a part of its version.
ask_for_secret() {
  local service=$1 id=$2 version=$3
  local region='' number

  if [[ $id == arn:* ]]; then
    IFS=: read -r _ _ _ region _ <<<"$id"
  fi
  if [[ $service == ssm ]]; then
    call_aws "ssm${region:+@$region}" GetParameter "Name=$id${version:+:${version%-*}}" WithDecryption:=true &&
      ask_client text Parameter/Version && number=$REPLY &&
      ask_client text Parameter/LastModifiedDate && REPLY=$number-${REPLY//[^0-9]/}
  else
    call_aws "secretsmanager${region:+@$region}" GetSecretValue "SecretId=$id" ${version:+"VersionId=$version"} &&
      ask_client text VersionId && REPLY=${REPLY//[^A-Za-z0-9-]/_}
  fi
}

# read_secret PART [VERSION]: saves that version or the newest, and puts it in REPLY.
# The mask learns of a value by its file's name, before any script can, and keeps it for as long as the instance lasts.
read_secret() {
  local part=$1 wanted=${2-}
  local name service id version file

  read -r name service id <<<"${SOURCES[$part]}"
  ask_for_secret "$service" "$id" "$wanted" && [[ $REPLY == "${wanted:-$REPLY}" ]] || return 1
  version=$REPLY
  file=$STATE_DIR/$name.$version
  # This is no here-string, which bash before 5.1 writes to a file.
  if [[ ! -e $file.held ]] && ! { ask_client secret && (umask 077 && echo "$REPLY" | base64 --decode >"$file") &&
    sync "$file" && mv "$file" "$file.held"; }; then
    blocked "secret $id" 'its value could not be saved' 'make room on the root disk'
    return 1
  fi
  REPLY=$version
}

# If AWS does not answer for one, the others are not asked for, since the watchdog must not wait.
read_newest() {
  local part

  NEWEST='' UNREAD_BEFORE=$UNREAD UNREAD=''
  for part in "${!SOURCES[@]}"; do
    if read_secret "$part"; then
      NEWEST+=" $part=$REPLY"
      continue
    fi
    UNREAD="secret ${SOURCES[$part]##* } cannot be read: ${OBSTACLE[1]-}"
    log "keeping the old value of secret ${SOURCES[$part]##* }"
    [[ $API_ERROR ]] || return 0
  done
}

# Each server's periods begin at a moment of its own, so that they do not all ask at once.
is_new_period() {
  local seconds=${BERTH_SECRETS_SECONDS:-120}
  local period=$(((EPOCHSECONDS + seconds * SECRETS_PHASE / 100) / seconds))

  [[ $period != "$SECRETS_PERIOD" ]] && SECRETS_PERIOD=$period
}

# A single read that fails may be a blip.
report_reads() {
  if [[ ! $UNREAD ]]; then
    set_notice reads ''
  elif [[ $UNREAD_BEFORE ]]; then
    set_notice reads "- $UNREAD"
  fi
}

follow_secrets() {
  local is_due=false

  if is_new_period; then
    read_newest
    is_due=true
  elif [[ ${LAST[secrets_wait]-} ]] && is_due secrets_wait $((10 + ${#RECORDS[@]})); then
    is_due=true
  fi
  if [[ $is_due == true ]] && look_around; then
    unset 'LAST[secrets_wait]'
    report_reads || true
    renew_secrets || (($? != WAITING)) || LAST[secrets_wait]=$SECONDS
  fi
}

# A server that has refused a value is the only one to try anything new, until that value is gone.
renew_secrets() {
  local news fresh

  news=$(print_new_in "$NEWEST" "$ACCEPTED")
  fresh=$(print_unrefused "$SERVER" secrets "$news")
  if [[ $fresh == "$news" ]]; then
    set_notice secrets '' || return 1
    if is_refusing secrets; then
      news=$(print_proven "$news")
    fi
    [[ ! $news ]] || change_to secrets "$news"
  elif [[ $fresh ]]; then
    # The new value may work by itself, as a password does, or only with the refused one, as a key with its certificate.
    change_to secrets "$fresh" "$news"
  elif [[ ${FLEET[${RECORDS[$SERVER]}.secrets]} == *': validate exited'* ]]; then
    # This costs the service nothing, and what validate asks may have changed.
    change_to secrets "$news"
  fi
}

# Files that change in place. Terraform stores each version in SSM documents, and names it in the parameter "files".
# Then it opens a gate, which is a wait condition of CloudFormation, and waits until every server has answered.
# The parameter "gate" has the version and the address to answer at. If one server refuses, it gets its old value back.

# The value of that parameter, the one that has been answered, and an answer that has yet to be delivered.
GATE='' ANSWERED='' OWED_ANSWER=()
# How many servers were to change before this one, when it last looked.
AHEAD=0

read_parameter() {
  local name=$1
  call_aws ssm GetParameter "Name=/berth/$DEPLOYMENT/$name" && ask_client text Parameter/Value
}

# A version is an id and the number of its documents. Together they hold a line for each file: a row of PLACES, and the
# file in base64.
fetch_files() {
  local version=$1
  local folder=$STATE_DIR/files.$version number encoded='' name path owner mode action content

  if [[ -e $folder/places ]]; then
    return 0
  fi
  for ((number = 1; number <= ${version%%-*}; number++)); do
    call_aws ssm GetDocument "Name=berth.$GROUP.${DEPLOYMENT:0:8}.files-${version#*-}-$number" DocumentVersion=1 &&
      ask_client text Content && [[ $REPLY =~ \"#\ ([A-Za-z0-9+/=]*) ]] || return 1
    encoded+=${BASH_REMATCH[1]}
  done
  (
    umask 077
    mkdir -p "$folder" && echo "$encoded" | base64 --decode | gzip --decompress >"$folder/.all" || exit 1
    while read -r name path owner mode action content; do
      echo "$content" | base64 --decode >"$folder/$name" && echo "files.$version/$name $path $owner $mode $action" || exit 1
    done <"$folder/.all" >"$folder/.places" && rm "$folder/.all" && sync "$folder"/* && mv "$folder"/{.,}places
  )
}

drop_other_files() {
  local folder

  read_version "$ACCEPTED" files
  for folder in "$STATE_DIR"/files.*/; do
    [[ $folder == *".$REPLY/" ]] || rm -r "$folder"
  done
}

put_answer() {
  local address=$1 body=$2
  curl --silent --max-time 10 --output /dev/null --write-out '%{http_code}' --request PUT --header Content-Type: \
    --data-binary @- "$address" <<<"$body"
}

# A gate that has long been closed refuses the answer, which is as good as taking it.
deliver_answer() {
  local address=$1 status=$2 reason=${3//[^ -~]/ }
  local body

  reason=${reason:0:600}
  reason=${reason//\\/\\\\}
  printf -v body '{"Status":"%s","UniqueId":"%s","Data":"","Reason":"%s"}' "$status" "$SERVER" "${reason//\"/\\\"}"
  if [[ $(put_answer "$address" "$body") != [24]* ]]; then
    blocked S3 'it does not take the answer to Terraform' 'give this instance a route to S3'
    return 1
  fi
}

answer() {
  local status=$1 reason=$2

  ANSWERED=$GATE
  OWED_ANSWER=("${GATE#* }" "$status" "$(echo "Server $SERVER $reason" | mask)")
  drop_other_files || true
}

# The servers change in the order of their names, except that one which is sick or has refused these files goes first.
count_ahead() {
  local word=$1
  local server eni

  AHEAD=0
  if is_sick || [[ ! $(print_unrefused "$SERVER" files "$word") ]]; then
    return 0
  fi
  for server in "${!RECORDS[@]}"; do
    eni=${RECORDS[$server]}
    if [[ $server < $SERVER && ${FLEET[$eni.accepted]} == files=* && "${FLEET[$eni.accepted]} " != "$word "* ]] &&
      ! has_turn "$eni"; then
      obstacle "server $server" 'it has not taken its turn' 'run berth status'
      AHEAD=$((AHEAD + 1))
    fi
  done
}

pass_gate() {
  local word=files=${GATE%% *} was_ahead=$AHEAD status=0

  fetch_version "$word" && look_around || return 1
  compare_content "$(print_with "$ACCEPTED" "$word")"
  if [[ $CHANGED ]] && "$MODE::read_maintenance" change && [[ $REPLY ]]; then
    answer FAILURE 'is in maintenance. Run berth maintain --end, and apply again.'
    return 0
  fi
  # The apply that launched this instance has had its try.
  if [[ $word == "${SHUNNED[0]-}" ]]; then
    answer FAILURE "keeps its old files: ${SHUNNED[1]}"
    SHUNNED=()
    return 0
  fi
  count_ahead "$word"
  if find_changing_peer || ((AHEAD < was_ahead)); then
    LAST[progress]=$SECONDS
  fi
  if [[ $CHANGED ]] && ((AHEAD > 0)); then
    return 0
  fi
  change_to files "$word" || status=$?
  if ((status == 0)); then
    [[ ! ${FLEET[${RECORDS[$SERVER]}.files]} ]] || check_refusal || true
    answer SUCCESS 'has the files'
  elif ((status == REFUSED)); then
    answer FAILURE "keeps its old $CHANGED: $VERDICT"
  fi
}

# A refusal stands for as long as Terraform wants those files, and the server does without them.
check_refusal() {
  read_parameter files || return 1
  if [[ $(print_unrefused "$SERVER" files "files=$REPLY") || "$ACCEPTED " == "files=$REPLY "* ]]; then
    set_notice files ''
  fi
}

read_gate() {
  read_parameter gate || return 1
  if [[ $REPLY != "$GATE" ]]; then
    GATE=$REPLY AHEAD=0
    LAST[progress]=$SECONDS
  fi
}

follow_gate() {
  routinely 10 read_gate
  # An instance that Terraform has launched with new files waits for the gate that follows.
  if [[ -e $STATE_DIR/old-gate && $GATE && $GATE != "$(<"$STATE_DIR/old-gate")" ]]; then
    rm "$STATE_DIR/old-gate"
  fi
  if [[ $GATE != "$ANSWERED" && ! -e $STATE_DIR/old-gate ]]; then
    routinely $((1 + AHEAD * 4)) pass_gate
    if [[ $GATE != "$ANSWERED" ]] && ((SECONDS - LAST[progress] > HEALTH_TIMEOUT)); then
      answer FAILURE "cannot change its files: ${OBSTACLE[0]-}: ${OBSTACLE[1]-}. Fix: ${OBSTACLE[2]-}."
    fi
  fi
  if ((${#OWED_ANSWER[@]})) && deliver_answer "${OWED_ANSWER[@]}"; then
    OWED_ANSWER=()
  fi
  if [[ ${FLEET[${RECORDS[$SERVER]}.files]} ]]; then
    routinely 30 check_refusal
  fi
}

# The content that a service starts with. The newest secrets come first, since the old ones may have been revoked, and
# the content that was last accepted stands behind them.

# The content to try first, if it is not the accepted one.
FAVOURED=
# Why this instance does without the files that Terraform wants, as their version and a phrase about a server.
SHUNNED=()

# Repeats a command for a while if AWS refuses it, as it does when it throttles. Silence costs only one try.
insist() {
  "$@" || { [[ $API_ERROR ]] && wait_for 15 "$@"; }
}

# A server that has never accepted a part goes by another that has.
print_recorded() {
  local eni all=

  for eni in "${RECORDS[@]}" ${RECORDS[$SERVER]-}; do
    all+=" ${FLEET[$eni.accepted]}"
  done
  print_with "$all"
}

# Terraform launches the instances of an ASG on trial, and all of instance mode. Any other gets the accepted files.
wants_new_files() {
  [[ $MODE == instance ]] || is_on_trial "$ASG"
}

# Puts in REPLY the files that Terraform wants. On a first launch there is no gate yet.
read_wanted_files() {
  local word

  if read_parameter gate; then
    echo "$REPLY" >"$STATE_DIR/old-gate"
  elif [[ $API_ERROR != *NotFound* ]]; then
    return 1
  fi
  read_parameter files && word=files=$REPLY && fetch_version "$word" || return 1
  if [[ -e $STATE_DIR/old-gate && $(<"$STATE_DIR/old-gate") == "${word#*=} "* ]]; then
    rm "$STATE_DIR/old-gate"
  fi
  REPLY=$word
}

# A server goes by those before it in the order, so the first may always try again, as it should on another image.
is_refused_earlier() {
  local word=$1
  local server

  for server in "${!RECORDS[@]}"; do
    if [[ $server < $SERVER && ! $(print_unrefused "$server" files "$word")$(print_proven "$word") ]]; then
      SHUNNED=("$word" "server $server has refused ${FLEET[${RECORDS[$server]}.files]#* }")
      return 0
    fi
  done
  return 1
}

# Puts in REPLY the versions that may take the place of these. An instance must have some version of each part.
read_news() {
  local known=$1
  local patience=$((LAUNCH_TIMEOUT / 10)) part news

  read_newest
  news=$NEWEST
  if is_refusing secrets || find_changing_peer; then
    news="$(print_with "$NEWEST" "$known") $(print_proven "$NEWEST")"
  fi
  for part in "${!SOURCES[@]}"; do
    if ! read_version "$known $news" "$part"; then
      # This is long enough for a new policy to take effect.
      await $patience read_secret "$part"
      news+=" $part=$REPLY"
    fi
  done
  if [[ $LIVE_FILES ]] && ! read_version "$known" files; then
    await $patience read_wanted_files
    news+=" $REPLY"
  elif [[ $LIVE_FILES ]] && wants_new_files && wait_for $patience read_wanted_files && ! is_refused_earlier "$REPLY"; then
    news+=" $REPLY"
  fi
  REPLY=$news
}

# New files are the likelier cause, and new secrets get a trial of their own later.
blame() {
  local words

  words=$(print_new_in "$FAVOURED" "$ACCEPTED")
  if read_version "${words//$'\n'/ }" files; then
    OWED_REFUSAL=(files "files=$REPLY" "$CHANGED: $VERDICT")
    SHUNNED=("files=$REPLY" "$CHANGED: $VERDICT")
  else
    OWED_REFUSAL=(secrets "$words" "$CHANGED: $VERDICT")
  fi
  log "refused $CHANGED: $VERDICT"
  FAVOURED=
  use_content "$ACCEPTED"
  rm -f "$STATE_DIR/old-gate"
}

choose_content() {
  local known='' before=$ACCEPTED word news

  step secrets
  insist read_records || index_records || true
  if [[ -e $STATE_DIR/has-served ]]; then
    known=$ACCEPTED
  else
    for word in $(print_recorded); do
      ! insist fetch_version "$word" || known+=" $word"
    done
  fi
  read_news "$known"
  news=$REPLY
  keep_content "$(print_with "$news" "$known")" || fail "$STATE_DIR" 'it cannot be written' 'make room on the root disk'
  [[ $ACCEPTED == "$before" ]] || rm -f "$STATE_DIR/validated"
  FAVOURED=$(print_with "$known" "$news")
  compare_content "$FAVOURED"
  if [[ ! $CHANGED ]]; then
    keep_content "$FAVOURED" && FAVOURED=
    return 0
  fi
  use_content "$FAVOURED"
  if is_valid; then
    : >"$STATE_DIR/validated"
  else
    blame
  fi
}

start_steadily() {
  local seconds=$1
  start_service "$seconds" && await_health "$seconds" && await_steady_health
}

# If the favoured content fails, the launch goes on with the accepted one. The refusal is recorded only once that works.
try_favoured() {
  local seconds=$1

  if [[ ! $FAVOURED ]]; then
    return 0
  fi
  echo restart >"$RUN_DIR/trying"
  if attempt start_steadily "$seconds"; then
    keep_content "$FAVOURED" || true
  else
    stop_service
    blame
  fi
  rm "$RUN_DIR/trying"
}

# The old files are better than no server, but no reason to take down one that serves.
require_wanted_files() {
  ((${#SHUNNED[@]} == 0)) || fail 'the new files' "${SHUNNED[1]}" 'correct them'
}

# This comes before the server counts as up, so that no roll goes on past a refusal.
record_first_content() {
  if [[ ! -e $STATE_DIR/has-served ]] && insist look_around && [[ ${FLEET[${RECORDS[$SERVER]}.files]} ]]; then
    insist check_refusal || true
  fi
}

# What a successor or a command asks of a running server. A request is a tag: "INSTANCE NUMBER VERB [PEERS]", whose
# number is the second at which it lapses. The answer is "NUMBER done", or "NUMBER failed" and the reason.

# Whether metadata has shown the tag that Terraform removes before it takes this instance down.
WAS_WANTED=false

print_requests() {
  if has_script step-down; then echo restart,step-down; else echo restart; fi
}

# step_down PEERS: runs the script, which learns of those that are new already.
step_down() {
  local peers=$1
  local status=0 output

  BERTH_NEW_PEERS=${peers//,/ } run_script step-down 60 &>"$RUN_DIR/step-down" || status=$?
  cat "$RUN_DIR/step-down" >&2
  output=$(tail -n 3 "$RUN_DIR/step-down")
  ((status == 0)) || fail stepDown "it $(describe_exit "$status" 60)${output:+ ($output)}"
}

# A plain apply ends a destroy-first or retired server whatever the script says.
step_down_unasked() {
  if has_script step-down && [[ $REPORTED == @(ready|healthy) ]] && is_due step_down "$LAUNCH_TIMEOUT"; then
    contain step_down '' || log "$(<"$RUN_DIR/verdict")"
  fi
}

serve_step-down() {
  attempt step_down "$1" && LAST[step_down]=$SECONDS
}

# The watchdog reports on the service's health from here on.
serve_restart() {
  # shellcheck disable=SC2034 # Running a script reads it.
  local GIVEN_REASON=restart unclean=

  rm -f "$RUN_DIR/stop.status"
  [[ $REPORTED != @(ready|healthy) ]] || unclean=unknown
  report starting || true
  attempt stop_service || true
  unclean=${unclean:+$(print_stop_fault)}
  if changes_in_place; then
    choose_content
    try_favoured "$HEALTH_TIMEOUT"
    FAVOURED='' OWES_RECORDS=true
  fi
  if ! try_start; then
    VERDICT='the start script has failed'
    ! read_note failure || VERDICT=$REPLY
    return 1
  fi
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  VERDICT="it was not stopped cleanly, since $unclean"
  [[ ! $unclean ]]
}

instance::read_request() {
  if has_script step-down; then
    if metadata "tags/instance/berth:wanted" --write-out '%{http_code}'; then
      WAS_WANTED=true
    elif [[ $REPLY == 404 && $WAS_WANTED == true ]]; then
      WAS_WANTED=false
      step_down_unasked
    fi
  fi
  metadata "tags/instance/berth:state:request" && identify
}

# Any server reads its ASG once a minute. One that may well be asked does so more often.
autoscaling::read_request() {
  if has_script step-down || [[ $REPORTED != ready ]]; then
    routinely 10 read_own_asg
  fi
  REPLY=${FLEET[$ASG.request]-}
}

instance::answer() {
  ! is_due "answer.${1%% *}" "150" || log "answer=$1"
}

autoscaling::answer() {
  local number=${1%% *} text=${1#* }

  set_tags "berth:state:request" "$INSTANCE $number ${text%% *}$(print_for_tag "${text#"${text%% *}"}")" &&
    FLEET[$ASG.request]=
}

follow_requests() {
  local id number verb peers outcome='done'

  "$MODE::read_request" || return 0
  read -r id number verb peers <<<"$REPLY"
  if [[ $id != "$INSTANCE" || ",$(print_requests)," != *",$verb,"* || ! $number =~ ^[0-9]+$ ]]; then
    return 0
  elif [[ ! -e $RUN_DIR/answer.$number ]]; then
    is_future "$number" || return 0
    step change
    "serve_$verb" "$peers" || outcome="failed ${VERDICT//$'\n'/ }"
    step watch
    echo "$number $outcome" >"$RUN_DIR/answer.$number"
    watch_once
  fi
  "$MODE::answer" "$(<"$RUN_DIR/answer.$number")"
}

# Finding this instance's ASG, and writing its tags.

# The tags that Terraform writes, by their fields in FLEET. It cannot put one back, since it has to ignore the agents'.
declare -A KEPT_TAGS=(
  [deployment]=berth:deployment [group]=berth:group [server]=berth:server
  [revision]=berth:revision [budget]=berth:max-unavailable [rollback]=berth:rollback
  [standby]=berth:standby
)
# Their values, as this instance last saw them.
declare -A KEPT_VALUES=()

# set_tags KEY VALUE [KEY VALUE...]
set_tags() {
  local tag count=0 fields=()

  while (($#)); do
    tag=Tags.member.$((++count))
    fields+=("$tag.ResourceId=$ASG" "$tag.ResourceType=auto-scaling-group" "$tag.PropagateAtLaunch=false")
    fields+=("$tag.Key=$1" "$tag.Value=$2")
    shift 2
  done
  call_aws autoscaling CreateOrUpdateTags "${fields[@]}"
}

# Puts back the tags that the last read lacked, and then returns 1, since that read is not to be relied on.
keep_tags() {
  local field lost=()

  KEPT_VALUES+=([deployment]=$DEPLOYMENT [group]=$GROUP [server]=$SERVER)
  for field in "${!KEPT_TAGS[@]}"; do
    if [[ ${FLEET[$ASG.$field]} ]]; then
      KEPT_VALUES[$field]=${FLEET[$ASG.$field]}
    elif [[ ${KEPT_VALUES[$field]-} ]]; then
      lost+=("${KEPT_TAGS[$field]}" "${KEPT_VALUES[$field]}")
    fi
  done
  if ((${#lost[@]})); then
    is_due tags 2 && set_tags "${lost[@]}" && log "put back the tags of $ASG"
    return 1
  fi
}

# Reads one instance's ASG, its state, and the address of its eth0.
locate() {
  local id=$1

  call_aws ec2 DescribeInstances "InstanceId.1=$id" &&
    load located instancesSet/item instanceId \
      "asg=@aws:autoscaling:groupName" power=instanceState/name address=privateIpAddress &&
    [[ ${FLEET[$id.asg]-} ]]
}

# This takes one page, however large the group is. After a reboot the ASG has to be found first.
read_own_asg() {
  if [[ $ASG ]]; then
    describe_asgs own_asg "AutoScalingGroupNames.member.1=$ASG" && { [[ ! ${FLEET[own_asg]} ]] || keep_tags; }
  else
    read_asgs
  fi
}

# An ASG that has lost the deployment's id is found by way of its instance.
read_asgs() {
  local status=0

  read_tagged_asgs || status=$?
  if ((status == 2)) && locate "$INSTANCE"; then
    ASG=${FLEET[$INSTANCE.asg]}
    read_own_asg || true
  fi
  ((status == 0)) && keep_tags
}

# Reading the deployment's instances, ENIs and volumes. Nothing here changes anything.

# The ids of this server's own parts, each of which is the second word of its row.
OWN_ENIS=("${INTERFACES[@]#* }") OWN_VOLUMES=("${VOLUMES[@]#* }")
OWN_ENIS=("${OWN_ENIS[@]%% *}") OWN_VOLUMES=("${OWN_VOLUMES[@]%% *}")

# describe_by_id ACTION PARAMETER ID...: asks for those of the resources that exist. EC2 refuses the whole call for
# one that does not, so the call is repeated without it.
describe_by_id() {
  local action=$1 parameter=$2
  shift 2
  local id fields=() existing=()

  for id; do
    fields+=("$parameter.$((${#fields[@]} + 1))=$id")
  done
  call_aws ec2 "$action" "${fields[@]}" && return 0
  for id; do
    if [[ $API_ERROR == *NotFound*"$id"* ]]; then
      FLEET+=([$id.server]='' [$id.holder]='')
    else
      existing+=("$id")
    fi
  done
  ((${#existing[@]} > 0 && ${#existing[@]} < $#)) && describe_by_id "$action" "$parameter" "${existing[@]}"
}

load_enis() {
  local list=$1
  local field records=()

  if changes_in_place; then
    for field in {1..4}; do
      records+=("accepted$field=@berth:state:accepted:$field")
    done
    for field in files secrets reads; do
      records+=("$field=@berth:state:notice:$field")
    done
  fi
  load "$list" networkInterfaceSet/item networkInterfaceId \
    holder=attachment/instanceId doomed=attachment/deleteOnTermination attachment=attachment/attachmentId \
    status=attachment/status mac=macAddress private_ip=privateIpAddress public_ip=association/publicIp \
    ipv4=privateIpAddressesSet/item/privateIpAddress ipv6=ipv6AddressesSet/item/ipv6Address \
    tag_values=tagSet/item/value "server=@berth:server" "peer=@berth:peer" \
    "retired=@berth:retired" "has_launched=@berth:launched" "wants_public_ip=@berth:public" \
    "turn=@berth:state:turn" "ports=@berth:ports" "listening=@berth:state:listening" "${records[@]}" \
    "timeouts=@berth:timeouts" "unclean=@berth:state:unclean" || return 1
  if [[ $MODE == autoscaling && ${FLEET[${OWN_ENIS[0]}.timeouts]-} != @(|$HEALTH_TIMEOUT $STOP_TIMEOUT) ]]; then
    take_timeouts "${FLEET[${OWN_ENIS[0]}.timeouts]}"
  fi
}

# A handover asks by id, which takes one page however large the account is.
read_own_enis() {
  describe_by_id DescribeNetworkInterfaces NetworkInterfaceId "${OWN_ENIS[@]}" && load_enis own_enis
}

# Reads the ENIs of every server. EC2 may cut its pages before it looks at tags, so the VPC narrows the search first.
read_enis() {
  local id vpc fields=()

  for id in ${FLEET[instances]}; do
    vpc=${FLEET[$id.vpc]}
    if [[ $vpc && "${fields[*]} " != *"=$vpc "* ]]; then
      fields+=("Filter.2.Value.$((${#fields[@]} + 1))=$vpc")
    fi
  done
  ((${#fields[@]} > 0)) && call_aws ec2 DescribeNetworkInterfaces MaxResults=1000 \
    "Filter.1.Name=tag:berth:deployment" "Filter.1.Value.1=$DEPLOYMENT" Filter.2.Name=vpc-id "${fields[@]}" ||
    return 1
  FLEET[eni_pages]=$REPLY
  load_enis enis
}

read_own_volumes() {
  if ((${#VOLUMES[@]} == 0)); then
    return 0
  fi
  describe_by_id DescribeVolumes VolumeId "${OWN_VOLUMES[@]}" &&
    load volumes volumeSet/item volumeId \
      holder=attachmentSet/item/instanceId doomed=attachmentSet/item/deleteOnTermination \
      status=attachmentSet/item/status snapshot=snapshotId "server=@berth:server" "used=@berth:state:used"
}

# Auto Scaling takes minutes to notice that an instance has stopped, and does not say when one was launched.
read_instances() {
  call_aws ec2 DescribeInstances MaxResults=1000 "Filter.1.Name=tag:berth:deployment" "Filter.1.Value.1=$DEPLOYMENT" &&
    load instances instancesSet/item instanceId \
      power=instanceState/name launched=launchTime vpc=vpcId "server=@berth:server" \
      "budget=@berth:max-unavailable" "maintenance=@berth:state:maintenance" "recycle=@berth:state:recycle"
}

survey() {
  read_asgs && read_instances && read_enis && read_own_volumes
}

# Who holds this server's identity, and whether it may be taken from them.

# Such an instance may have clients, even if it is leaving. One that the agent cannot see is taken to answer.
is_answering() {
  local id=$1
  [[ ${FLEET[$id.power]-running} == running && ${FLEET[$id.health]-Healthy} == Healthy &&
    ${FLEET[$id.lifecycle]-InService} =~ InService|Terminating:Wait ]]
}

is_serving() {
  local id=$1
  is_answering "$id" && ! is_leaving "$id"
}

# An instance is older than this one if its ASG is, or if it was launched earlier in the same ASG. Ids break a tie.
# An ASG that has lost its tags since an earlier read does not count, because the fence would not reach it.
is_older() {
  local id=$1
  local asg=${FLEET[$id.asg]-} launched=${FLEET[$id.launched]-}

  if [[ $asg == "$ASG" ]]; then
    [[ $launched && $launched$id < ${FLEET[$INSTANCE.launched]}$INSTANCE ]]
  else
    [[ "${FLEET[generations]} " == *" $asg "* ]] && is_older_asg "$asg" "$ASG"
  fi
}

is_predecessor() {
  local id=$1
  [[ ${FLEET[$id.server]-} == "$SERVER" ]] && { is_leaving "$id" || is_older "$id"; }
}

# Prints the instance that has what this one lacks, or "none". check_holders says whether it may be taken.
print_holder() {
  local id holder found=none

  for id in "${OWN_VOLUMES[@]}" "${OWN_ENIS[@]}"; do
    holder=${FLEET[$id.holder]-}
    if [[ $holder && $holder != "$INSTANCE" ]]; then
      found=$holder
    fi
  done
  echo "$found"
}

# Nothing is taken from a stranger or a successor.
check_holders() {
  local id holder

  for id in "${OWN_VOLUMES[@]}" "${OWN_ENIS[@]}"; do
    holder=${FLEET[$id.holder]-}
    if [[ ! ${FLEET[$id.server]-} ]]; then
      blocked "$id" 'it is gone, or has lost its tags' 'apply again'
    elif [[ ! $holder || $holder == "$INSTANCE" ]]; then
      continue
    elif ! is_predecessor "$holder"; then
      blocked "$id" "it is held by $holder, which is not a predecessor" 'detach it, or name its group in takeOverFrom'
    elif [[ ${FLEET[$id.doomed]} == true ]]; then
      blocked "$id" "it would be deleted with $holder" 'clear DeleteOnTermination'
    else
      continue
    fi
    return 1
  done
}

# Telling the others how this instance is.
#
# AWS Config bills each change of a tag. So a tag of the ASG holds the state, and is written only when that changes.
# For as long as the tag is right, the agent gives a sign of life every minute: on its console, and also as a metric
# if it cannot read its console back, as on Xen.

# The state that the tag holds, as far as the agent knows.
TAGGED_STATE=
TAGGED_NEWS=
IS_CONSOLE_READABLE=true

# Prints text as a tag can hold it.
print_for_tag() {
  local text=${1//[^ -~]/ }

  if has_secrets; then
    text=$(echo "$text" | mask)
  fi
  echo "${text:0:200}"
}

write_report() {
  local key=$1 state=$2 remarks=${3-}

  TAGGED_STATE='' TAGGED_NEWS=$NEWS
  { [[ $ASG ]] || read_asgs; } && set_tags "$key" "$INSTANCE $state $EPOCHSECONDS$remarks" && TAGGED_STATE=$state
}

# check_report report|spare_report: has the report written again if someone has removed or changed it.
check_report() {
  local field=$1

  read_own_asg || return 1
  if [[ ${FLEET[$ASG.$field]} != "$INSTANCE $TAGGED_STATE "* ]]; then
    TAGGED_STATE='' REPORTED=''
  fi
  if [[ $field == report && ! ${FLEET[$ASG.proven]} ]]; then
    set_tags "berth:state:proven" true
  fi
}

give_sign_of_life() {
  local state=$1
  announce "$state" "every=60"
}

# Being throttled says nothing of the console.
check_console() {
  if identify && read_console_time "$INSTANCE" && is_recent "$REPLY"; then
    IS_CONSOLE_READABLE=true
  elif was_throttled; then
    return 1
  else
    IS_CONSOLE_READABLE=false
  fi
} 2>/dev/null

# Publishes the state of an instance that is in service.
report_health() {
  local state=$1

  if [[ $state != "$TAGGED_STATE" || $NEWS != "$TAGGED_NEWS" ]]; then
    write_report "berth:state:health" "$state" "$(print_for_tag "$REMARKS")" || return 1
  elif [[ $IS_CONSOLE_READABLE == false && $state == unhealthy ]]; then
    send_metric 0
  # With an alarm, the watchdog sends this one anyway.
  elif [[ $IS_CONSOLE_READABLE == false && ! $ALARM ]]; then
    send_metric 1
  fi
  give_sign_of_life "$state"
}

# Reading what another instance's agent has reported, and whether it still lives.

# is_recent TIME: succeeds if that time, in a form that date reads, is not too long ago to speak for the present.
is_recent() {
  local time=$1 second=${1#@}

  if [[ $time && $time != @* ]]; then
    second=$(date --date "$time" +%s 2>/dev/null)
  fi
  [[ $second =~ ^[0-9]+$ ]] && ((EPOCHSECONDS - second <= 150))
}

# Puts in REPLY the time of the last sign of life on an instance's console, or nothing, and its state in
# CONSOLE_STATE. Only Nitro has a live console.
read_console_time() {
  local id=$1
  local sign="[0-9T:-]{19}Z berth: state=[a-z]+ every="

  if call_aws ec2 GetConsoleOutput "InstanceId=$id" Latest=true && ask_client text output; then
    REPLY=$(base64 --decode --ignore-garbage <<<"$REPLY" | grep -aoE "$sign" | tail -n 1 || true)
    CONSOLE_STATE=${REPLY#*"state="}
    CONSOLE_STATE=${CONSOLE_STATE%% *} REPLY=${REPLY%% *}
  elif [[ $API_ERROR == Unsupported* ]]; then
    REPLY=
  else
    return 1
  fi
}

# Looks for a sign of life, and notes in FLEET when it was, and whether every place could be read.
look_for_life() {
  local id=$1
  local is_sure=true

  read_console_time "$id" || { is_sure=false REPLY=; }
  if ! is_recent "$REPLY"; then
    read_metric_time "${FLEET[$id.server]}" || { is_sure=false REPLY=; }
  fi
  FLEET+=([$id.last_sign]=$REPLY [$id.is_sure]=$is_sure)
} 2>/dev/null

# Reads the instance's own report, if its ASG holds one, into REPORT_STATE, REPORT_SECOND and REPORT_OFFERS.
read_report() {
  local id=$1
  local asg=${FLEET[$id.asg]-} reporter

  read -r reporter REPORT_STATE REPORT_SECOND REPORT_OFFERS _ <<<"${FLEET[$asg.report]-}"
  [[ $reporter == "$id" ]]
}

# A report is itself a sign of life. AWS is asked for another only once the last that is known has grown old.
is_alive() {
  local id=$1

  if ! read_report "$id"; then
    return 1
  elif is_recent "@$REPORT_SECOND" || is_recent "${FLEET[$id.last_sign]-}"; then
    return 0
  fi
  is_due "$id.life" 5 || return 1
  look_for_life "$id"
  if is_recent "${FLEET[$id.last_sign]}"; then
    return 0
  elif [[ ${FLEET[$id.is_sure]} == false ]] && is_due "$id.doubt" 60; then
    log "cannot tell whether the agent of $id lives: ${OBSTACLE[0]-}: ${OBSTACLE[1]-}"
  fi
  return 1
}

# has_reported INSTANCE 'STATE|STATE': succeeds if its agent said so, and lives.
has_reported() {
  local id=$1 states=$2
  read_report "$id" && [[ $REPORT_STATE =~ ^($states)$ ]] && is_alive "$id"
}

# A place that could not be read does not count as silence.
is_known_silent() {
  local id=$1
  read_report "$id" && ! is_alive "$id" && [[ ${FLEET[$id.is_sure]-} == true ]]
}

# Which of the other servers are up.

# The names of the servers that last counted against the budget.
DOWN_PEERS=()

is_future() {
  local second=$1
  [[ $second =~ ^[0-9]+$ ]] && ((second > EPOCHSECONDS))
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. A lock runs out by itself.
is_leased() {
  local asg=$1
  local claimant

  if is_future "${FLEET[$asg.lock]-}"; then
    return 0
  fi
  read -r claimant _ <<<"${FLEET[$asg.claim]-}"
  [[ ${FLEET[$claimant.lifecycle]-} == Pending* && ${FLEET[$asg.members]} == *"$claimant"* ]] && ! is_leaving "$claimant"
}

# A turn to change in place lasts no longer than its instance has the ENI.
has_turn() {
  local eni=$1
  [[ ${FLEET[$eni.turn]} && ${FLEET[$eni.turn]} == "${FLEET[$eni.holder]}" ]]
}

is_in_maintenance() {
  local id=$1
  local asg=${FLEET[$id.asg]-}
  [[ ${FLEET[$asg.maintenance]-} == "$id" ]]
}

# A server is up if one instance holds all of its ENIs that are attached, with their Elastic IPs, serves, and says that
# it is well. A free ENI may be new, and wait for the server's turn in this very roll. A retired server is not missed.
is_up() {
  local server=$1
  local eni holder=none

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.server]} != "$server" ]]; then
      continue
    elif [[ ${FLEET[$eni.retired]} ]]; then
      return 0
    elif has_turn "$eni" || [[ ${FLEET[$eni.holder]} && ${FLEET[$eni.wants_public_ip]} && ! ${FLEET[$eni.public_ip]} ]]; then
      return 1
    elif [[ $holder == none ]]; then
      holder=${FLEET[$eni.holder]:-none}
    elif [[ ${FLEET[$eni.holder]:-$holder} != "$holder" ]]; then
      return 1
    fi
  done
  if ! is_serving "$holder"; then
    return 1
  elif [[ ${FLEET[$holder.server]-} == "$server" ]]; then
    ! is_in_maintenance "$holder" && has_reported "$holder" 'ready|healthy'
  else
    may_be_foreign "$server"
  fi
}

# In a cut-over, a server still runs in an ASG that the agent cannot see.
may_be_foreign() {
  local server=$1
  local asg

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.server]} == "$server" && ! ${FLEET[$asg.take_over_from]} ]]; then
      return 1
    fi
  done
}

# Puts in DOWN_PEERS the other servers that do not serve, or soon will not.
find_down_peers() {
  local predecessor=$1
  local -A down=()
  local id server known=${FLEET[asgs]}

  # A server with no ASG that has never launched is not missed, since its turn comes later. But in a cut-over, it runs
  # in an ASG that the agent cannot see.
  for id in ${FLEET[enis]}; do
    if [[ ${FLEET[$id.has_launched]} || ! ${FLEET[$predecessor.launched]-} ]]; then
      known+=" $id"
    fi
  done
  for id in $known; do
    server=${FLEET[$id.server]:-$SERVER}
    if [[ $server == "$SERVER" ]]; then
      continue
    elif is_leased "$id" || ! is_up "$server"; then
      down[$server]=true
    fi
  done
  DOWN_PEERS=("${!down[@]}")
}

print_peers() {
  local eni

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.peer]} && ! ${FLEET[$eni.retired]} ]]; then
      echo "${FLEET[$eni.server]}=${FLEET[$eni.private_ip]}"
    fi
  done | sort | xargs
}

# The list is kept on disk, so that a reboot needs no answer from AWS.
save_peers() {
  PEERS=$(print_peers)
  update_file "$STATE_DIR/peers" "$PEERS"
}

refresh_peers() {
  { [[ ${FLEET[instances]-} ]] || read_instances; } && read_enis && save_peers
}

# A server of a large group or VPC asks less often, so that the calls and bytes of all grow only in line with their number.
follow_peers() {
  local entries seconds=$((60 * ${FLEET[eni_pages]-1}))

  read -ra entries <<<"$PEERS"
  routinely $((${#entries[@]} > seconds ? ${#entries[@]} : seconds)) refresh_peers
}

# A place in the budget, which a successor takes by a claim and a spare by a lock.
#
# Tags have no compare-and-swap. So an instance declares its lease in a tag of its ASG, reads that back, and only then
# trusts its count of the others'. Of two that declare at once, at least the later sees the earlier, withdraws, and
# tries again after a random pause.

declare -A LEASE_TAGS=([claim]=berth:state:claim [lock]=berth:state:lock)
# The value that this instance has declared and not withdrawn, and whether its tag may still hold one.
declare -A LEASE=([value]='' [is_written]=false)

# take_lease claim|lock VALUE COMMAND...: plays one round on what read_asgs last read, and succeeds once the lease holds.
# The command counts, and succeeds if there is room. The caller lets a second pass before it reads again, in which a
# lease that another declared a moment earlier reaches every copy of the tags.
take_lease() {
  local kind=$1 value=$2
  shift 2

  if ! "$@"; then
    withdraw_lease "$kind"
    nap_at_least $((RANDOM % 3))
    return 1
  elif [[ ${LEASE[value]} == "$value" && ${FLEET[$ASG.$kind]} == "$value" ]]; then
    return 0
  fi
  LEASE=([value]=$value [is_written]=true)
  set_tags "${LEASE_TAGS[$kind]}" "$value"
  return 1
}

# Also withdraws a claim from before the agent was restarted.
withdraw_lease() {
  local kind=$1

  LEASE[value]=
  if [[ ${LEASE[is_written]} == true || ${FLEET[$ASG.$kind]} == "$INSTANCE "* ]] && set_tags "${LEASE_TAGS[$kind]}" none; then
    LEASE[is_written]=false
  fi
}

# rollout.maxUnavailable and the ready check, which the successors enforce themselves.

# Succeeds if this server may be down too. A budget that was lifted for a roll says nothing of failures, and counts as one.
has_room() {
  local predecessor=$1
  local budget=${FLEET[$ASG.budget]:-1}

  find_down_peers "$predecessor"
  [ ${#DOWN_PEERS[@]} -lt "${budget/all/1}" ]
}

# `berth roll --ignore-ready` says so on any of the group's ASGs.
is_cluster_ignored() {
  local asg

  for asg in ${FLEET[asgs]}; do
    if is_future "${FLEET[$asg.ignore_ready]}"; then
      return 0
    fi
  done
  return 1
}

is_ready_check_enforced() {
  has_script ready-check && ! is_cluster_ignored
}

# A peer that runs but is not ready may be no part of the quorum, so it is no use counting it.
check_peers_ready() {
  local eni holder

  for eni in ${FLEET[enis]}; do
    holder=${FLEET[$eni.holder]}
    if [[ ${FLEET[$eni.server]} != "$SERVER" && ! ${FLEET[$eni.retired]} ]] &&
      is_serving "$holder" && has_reported "$holder" healthy && is_ready_check_enforced; then
      blocked readyCheck "it fails on ${FLEET[$eni.server]}" 'repair that server, or run berth roll --ignore-ready'
      return 1
    fi
  done
}

# Terraform replaces servers in order, so when the old values are applied after a roll halted on a later server,
# the first waits for a peer whose turn comes after its own. It knows the old values by its revision, which an
# earlier ASG proved.
is_reverting() {
  local predecessor=$1
  local asg

  for asg in ${FLEET[generations]}; do
    if ! is_on_trial "$asg" &&
      [[ ${FLEET[$asg.revision]} == "${FLEET[$ASG.revision]}" && $asg != "${FLEET[$predecessor.asg]}" ]]; then
      return 0
    fi
  done
  return 1
}

# A fence ends every older instance, also one that holds none of this one's interfaces.
check_maintenance() {
  local asg id

  for asg in ${FLEET[generations]}; do
    for id in ${FLEET[$asg.members]}; do
      if is_serving "$id" && is_in_maintenance "$id"; then
        blocked "$id" 'it is in maintenance' 'run berth maintain --end'
        return 1
      fi
    done
  done
}

# Succeeds if the predecessor may be taken down. One that is down may always be, but one that is only silent may be serving.
check_budget() {
  local predecessor=$1
  local server

  if ! check_maintenance; then
    return 1
  elif ! is_serving "$predecessor"; then
    return 0
  elif has_reported "$predecessor" unhealthy || [[ ${FLEET[$ASG.budget]} == "all" ]]; then
    return 0
  elif has_room "$predecessor"; then
    check_peers_ready
    return $?
  fi
  if is_reverting "$predecessor"; then
    for server in "${DOWN_PEERS[@]}"; do
      restart_last_proven "$server"
    done
  fi
  blocked rollout.maxUnavailable "down or being replaced: ${DOWN_PEERS[*]}" 'run berth roll, which replaces those first'
  return 1
}

# Succeeds once this instance holds a claim that the budget has room for. An unhealthy predecessor needs one too,
# since it may recover before it is fenced.
claim() {
  local predecessor=$1

  if take_lease claim "${LEASE[value]:-$INSTANCE $RANDOM}" check_budget "$predecessor"; then
    return 0
  fi
  nap 1
  return 1
}

# Registering an instance in its target groups.

# each_target INSTANCE COMMAND...: runs the command for each target, with "ARN ID PORT ENI" after its own arguments.
# The ENI of a target by instance is "-".
each_target() {
  local instance=$1
  shift
  local target arn port eni

  for target in "${TARGETS[@]}"; do
    read -r arn port eni <<<"$target"
    "$@" "$arn" "${FLEET[$eni.private_ip]-$instance}" "$port" "$eni" || is_obsolete "$arn" || return 1
  done
}

# An old generation does without a target group that its ENIs' tags no longer name, if it is gone or out of reach.
is_obsolete() {
  local arn=$1
  local eni tags=

  for eni in "${OWN_ENIS[@]}"; do
    tags+=${FLEET[$eni.tag_values]-}
  done
  [[ $API_ERROR =~ NotFound|Denied && $tags != *"$arn"* ]]
}

elb() {
  local action=$1 arn=$2 id=$3 port=$4
  call_aws elasticloadbalancing "$action" \
    "TargetGroupArn=$arn" "Targets.member.1.Id=$id" "Targets.member.1.Port=$port"
}

register() {
  elb RegisterTargets "$@"
}

# An instance that has just been terminated is no valid target any more.
deregister() {
  elb DeregisterTargets "$@" || [[ $API_ERROR == InvalidTarget* ]]
}

# target_is 'STATE|STATE' ARN ID PORT: succeeds if the load balancer gives the target one of these states.
target_is() {
  local wanted=$1 arn=$2 id=$3 port=$4

  FLEET[target]=
  elb DescribeTargetHealth "$arn" "$id" "$port" || return 1
  ask_client text TargetHealth/State || return 1
  FLEET[target]=$REPLY
  [[ "|$wanted|" == *"|${FLEET[target]}|"* ]]
}

# Asks the same, and says what it waits for.
target_becomes() {
  local arn=$2 id=$3 port=$4

  if target_is "$@"; then
    return 0
  elif [[ ${FLEET[target]} ]]; then
    nap 1
    blocked "target $id:$port" "it is ${FLEET[target]}" "check the security groups and the health check of $arn"
  fi
  return 1
}

# A Network Load Balancer takes minutes over a registration before its first check, so that can overlap the ENI's move.
# An Application Load Balancer checks at once, and is slow to forgive. A ready check has to pass first with either.
register_if_slow() {
  local arn=$1 port=$3 eni=$4

  if [[ $eni != - && ${FLEET[$eni.status]} != attached ]] && ! has_script ready-check && is_due "$arn.$port" 3600 &&
    call_aws elasticloadbalancing DescribeTargetGroups "TargetGroupArns.member.1=$arn" &&
    ask_client text TargetGroups/member/Protocol && [[ $REPLY != HTTP* ]]; then
    register "$@" || true
  fi
}

register_early() {
  each_target "$INSTANCE" register_if_slow
}

join_targets() {
  : >"$STATE_DIR/joining"
  await "$(time_left)" each_target "$INSTANCE" register
}

# A load balancer that has yet to look at a healthy server is no reason to give that server up.
await_approval() {
  if [[ -e $STATE_DIR/balanced ]] && ! wait_for "$(time_left)" each_target "$INSTANCE" target_becomes healthy; then
    await 0 each_target "$INSTANCE" target_becomes 'healthy|initial'
  fi
}

# Until the load balancer has made up its mind, this server gets no clients, and the group cannot spare another.
is_joining() {
  local verdicts=healthy

  if [[ ! -e $STATE_DIR/joining ]]; then
    return 1
  elif [[ ! -e $STATE_DIR/balanced ]]; then
    verdicts+='|unhealthy|unused|unavailable|draining'
  fi
  read_own_enis && each_target "$INSTANCE" target_is "$verdicts" || return 0
  # A disk that refuses this does not undo the verdict.
  rm "$STATE_DIR/joining" 2>/dev/null
  return 1
}

# Taking an instance out of its target groups. An address outlives its instance, so a registration by address is handed on.

# The ENI has moved on, and its tags say that the successor registers the same target.
# The kernel is asked rather than the API, because it is never out of date.
is_handed_on() {
  local arn=$1 port=$3 eni=$4
  [[ ${FLEET[$eni.tag_values]-} == *"$arn $port "* ]] && ! find_link "${FLEET[$eni.mac]}" >/dev/null
}

withdraw() {
  local status=0

  if is_handed_on "$@"; then
    return 0
  fi
  deregister "$@" || status=1
  # If the ENI moved while the call was under way, the call may have undone the successor's registration.
  if is_handed_on "$@"; then
    wait_for 60 register "$@"
  fi
  return $status
}

is_drained() {
  is_handed_on "$@" || target_becomes unused "$@"
}

# Takes this instance out of its target groups, and waits so long for its connections to end.
# A successor that has begun the drain has also waited for it.
drain_self() {
  local seconds=$1

  if ((${#TARGETS[@]} == 0)); then
    return 0
  fi
  wait_for 30 read_own_enis || return 1
  if ! each_target "$INSTANCE" target_is 'draining|unused'; then
    wait_for 30 each_target "$INSTANCE" withdraw && wait_for "$seconds" each_target "$INSTANCE" is_drained
  fi
}

# Also succeeds if there is no use in waiting, since a peer has gone down.
drain_is_over() {
  local predecessor=$1

  read_asgs && fail_if_leaving || return 1
  ! check_budget "$predecessor" || each_target "$predecessor" target_becomes unused
}

drain_predecessor() {
  local predecessor=$1

  if ((${#TARGETS[@]} == 0)) || ! is_answering "$predecessor"; then
    return 0
  fi
  step drain
  # The successor must win the load balancer's approval only if the predecessor had it.
  if each_target "$predecessor" target_is healthy; then
    : >"$STATE_DIR/balanced"
  fi
  await "$(time_left)" each_target "$predecessor" deregister
  wait_for "$(time_left "$DRAIN_SECONDS")" drain_is_over "$predecessor" || true
}

# Registers a predecessor again, for a launch that drained it and got no further.
undo_drain() {
  local predecessor=$1
  if ((${#TARGETS[@]})) && [[ ${FLEET[$ASG.claim]} == i-* ]] && check_holders && is_serving "$predecessor"; then
    wait_for 20 each_target "$predecessor" register
  fi
}

# hardFence: a hung instance never finishes its shutdown, and EC2 waits minutes before it frees the volumes.

# What the instance has not flushed is lost.
cut_power() {
  local id=$1

  if [[ $HARD_FENCE ]] && is_due "$id.power" 30 &&
    call_aws ec2 TerminateInstances "InstanceId.1=$id" SkipOsShutdown=true Force=true; then
    log "terminated $id without a shutdown"
  fi
}

# Cuts the power of a predecessor that is leaving. One whose agent may still live gets its time to stop and unmount.
cut_power_if_hung() {
  local holder=$1 patience_ends=$2

  if [[ $HARD_FENCE ]] && { ((SECONDS >= patience_ends)) || is_known_silent "$holder"; }; then
    cut_power "$holder"
  fi
}

# Handing volumes over. One is never detached from another instance: the predecessor unmounts and detaches it, or it
# comes free when that one is terminated.

take_volumes() {
  local patience_ends=$1
  local volume volume_id attachment holder

  read_own_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r _ volume_id attachment _ <<<"$volume"
    holder=${FLEET[$volume_id.holder]}
    if [[ ! $holder ]]; then
      fence_round || return 1
      attach Volume "$volume_id" "Device=$attachment" || ROUND[pending]+=" $volume_id"
    elif [[ $holder == "$INSTANCE" ]]; then
      continue
    elif [[ ${FLEET[$volume_id.status]} == detaching ]]; then
      note_pending "$volume_id" "it is being detached from $holder"
    else
      speed_up_termination "$holder" "$patience_ends" || true
      note_pending "$volume_id" "$holder may still write to it"
    fi
  done
}

# A predecessor that does not let go need not sit out its hook, nor wait for Auto Scaling to act on a size of zero.
speed_up_termination() {
  local holder=$1 patience_ends=$2
  local asg=${FLEET[$holder.asg]-}

  if [[ ${FLEET[$holder.lifecycle]-} == InService && ${FLEET[$asg.proven]} != foreign ]]; then
    is_due terminate 2 && fence_round && terminate "$holder"
  elif ! is_answering "$holder" || ((SECONDS >= patience_ends)); then
    fence_round && cut_power_if_hung "$@" && complete_hook "$holder" ABANDON
  fi
}

# Returns 1 while one is on its way out. The kernel lists a filesystem until its last mount is gone, a container's
# included. Of a volume that the agent did not mount, nothing is known.
detach_volumes() {
  local volume name volume_id filesystem directory device status=0

  read_own_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id _ filesystem directory _ <<<"$volume"
    device=${DISK[$name.device]-}
    if [[ ${FLEET[$volume_id.holder]-} == "$INSTANCE" && $device && $directory != - &&
      ! -e /sys/fs/$filesystem/${device##*/} ]]; then
      [[ ${FLEET[$volume_id.status]} == detaching ]] || call_aws ec2 DetachVolume "VolumeId=$volume_id" "InstanceId=$INSTANCE"
      status=1
    fi
  done
  return $status
}

# Moving the identity: a successor takes it, and a predecessor lets go. EC2 needs seconds for each detach and attach,
# so both sides work in rounds, in which every ENI and volume gets its turn.

# Of the successor's current round: whether it has fenced, and the ids of the parts that it does not have yet.
declare -A ROUND=()

# take_identity SECOND: plays one round. Until that second, a predecessor that has the volumes may go on serving, and
# keeps its ENIs.
take_identity() {
  local patience_ends=$1

  ROUND=([is_fenced]=false [pending]='')
  take_volumes "$patience_ends" && take_enis && [[ ! ${ROUND[pending]} ]]
}

# Comes before the changes of a round, since anything may have happened since the last.
fence_round() {
  if [[ ${ROUND[is_fenced]} == false ]]; then
    fence_again || return 1
    ROUND[is_fenced]=true
  fi
}

# Only a round's first obstacle is told, or they would take turns in the log.
note_pending() {
  local id=$1 cause=$2

  if [[ ! ${ROUND[pending]} ]]; then
    blocked "$id" "$cause" 'stop that instance by force'
  fi
  ROUND[pending]+=" $id"
}

# attach NetworkInterface|Volume ID KEY=VALUE...
attach() {
  local type=$1 id=$2
  shift 2

  if call_aws ec2 "Attach$type" "${type}Id=$id" "InstanceId=$INSTANCE" "$@"; then
    log "attached $id"
  elif [[ $API_ERROR =~ AttachmentLimit|Combination|Zone|Key ]]; then
    fail "$id" "$API_ERROR" 'read docs/troubleshooting.md'
  else
    return 1
  fi
}

attach_eni() {
  local eni=$1 device_index=$2
  attach NetworkInterface "$eni" "DeviceIndex=$device_index" NetworkCardIndex=0
}

# Asks once for each attachment.
detach_eni() {
  local eni=$1
  local attachment=${FLEET[$eni.attachment]}

  if [[ ! ${FLEET[$attachment.ended]-} ]] && call_aws ec2 DetachNetworkInterface "AttachmentId=$attachment" Force=true; then
    FLEET[$attachment.ended]=true
  fi
}

take_enis() {
  local interface eni device_index holder

  read_own_enis || return 1
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni device_index _ <<<"$interface"
    holder=${FLEET[$eni.holder]}
    if [[ ! $holder ]]; then
      fence_round || return 1
      attach_eni "$eni" "$device_index" || ROUND[pending]+=" $eni"
    elif [[ $holder == "$INSTANCE" ]]; then
      continue
    elif [[ ${ROUND[pending]} == *vol-* || ${FLEET[${FLEET[$eni.attachment]}.ended]-} ]]; then
      note_pending "$eni" "$holder has not released it"
    else
      fence_round || return 1
      detach_eni "$eni"
      ROUND[pending]+=" $eni"
    fi
  done
  register_early
}

# Plays one round of a predecessor's. A termination holds up any detach that it overtakes, so its hook waits for this.
detach_own_parts() {
  local eni status=0

  detach_volumes || status=1
  read_own_enis || return 1
  for eni in "${OWN_ENIS[@]}"; do
    if [[ ${FLEET[$eni.holder]-} == "$INSTANCE" ]]; then
      detach_eni "$eni"
      status=1
    fi
  done
  return $status
}

# A pinned eth0 comes free only with the termination, which also takes about a minute.
hand_back_identity() {
  if [[ ${INTERFACES[*]} != *' 0 '* ]]; then
    # Without this, the calls would leave by the ENI that they detach.
    ip rule delete pref 1003 2>/dev/null
    wait_for 60 detach_own_parts
  fi
}

# What a successor can find out after prepare and before the fence, while its predecessor still serves.

is_on_volume() {
  local path=$1
  local directory

  for directory in $(print_mount_points); do
    [[ $path != "$directory"/* ]] || return 0
  done
  return 1
}

# Bash reads no further than an exit, after which a script may carry other data.
check_script() {
  local name=$1
  local script=$STATE_DIR/$name first interpreter=bash faults

  IFS= read -r first <"$script" || true
  if [[ $first =~ ^#!\ *(/usr/bin/env\ +)?([^ ]+) ]]; then
    interpreter=${BASH_REMATCH[2]}
  fi
  # Until the first start, the volumes and the files are not there.
  if [[ $name == start && $interpreter != -* && "${PLACES[*]}" != *"/${interpreter##*/} "* ]] &&
    ! is_on_volume "$interpreter" && ! (
    # shellcheck source=/dev/null
    . /etc/berth/environment && command -v "$interpreter" >/dev/null
  ); then
    fail 'the start script' "there is no $interpreter to run it" 'install that in the prepare script'
  elif [[ ${interpreter##*/} == bash ]] && ! faults=$(bash -O extglob -n "$script" 2>&1) &&
    ! sed '/^exit\b/q' "$script" | bash -O extglob -n 2>/dev/null; then
    fail "the $name script" "${faults//"$script: "/}" 'correct its syntax'
  fi
}

check_place() {
  local path=$1 owner=$2 mode=$3
  local parent=${path%/*}

  make_model "$path" "$owner" "$mode"
  while [[ $parent && ! -e $parent ]]; do
    parent=${parent%/*}
  done
  if ! is_on_volume "$path" && [[ -d $path || ! -d $parent/ || ! -w $parent/ ]]; then
    fail "$path" 'it is a folder, or its folder cannot be written' 'use another path'
  fi
}

# The kernel reads a mount's options before it looks for the device. So a device that does not exist is refused in the
# same words with sound options as with none.
try_mount() {
  local filesystem=$1 directory=$2 options=$3
  mount --types "$filesystem" --options "$options" /dev/berth-none "$directory" 2>&1 || true
}

check_mount() {
  local name=$1 volume_id=$2 filesystem=$3 directory=$4 owner=$5 options=$6
  local subject="$name ($volume_id)" plain with_options

  make_model "$subject" "$owner" 700
  mkdir -p "$directory" || fail "$subject" "$directory cannot be a folder" 'use another mountPoint'
  plain=$(try_mount "$filesystem" "$directory" defaults)
  with_options=$(try_mount "$filesystem" "$directory" "$options")
  if [[ $plain == *'unknown filesystem'* ]]; then
    fail "$subject" "this kernel cannot mount $filesystem" 'use another image'
  elif [[ $with_options && $with_options != "$plain" ]]; then
    fail "$subject" "$filesystem refuses the options $options" 'correct mountOptions'
  elif ! autoscaling::is_used "$volume_id" && ! command -v "mkfs.$filesystem" >/dev/null; then
    fail "$subject" "there is no mkfs.$filesystem" 'install it in the prepare script'
  fi
}

check_target_group() {
  local arn=$1 id=$2

  call_aws elasticloadbalancing DescribeTargetGroups "TargetGroupArns.member.1=$arn" &&
    ask_client text TargetGroups/member/TargetType || return 1
  if [[ ($id == i-* && $REPLY != instance) || ($id != i-* && $REPLY != ip) ]]; then
    fail "$arn" "it takes targets of the type $REPLY" 'give the target that type, or use another target group'
  fi
}

rehearse() {
  local name place path owner mode volume volume_id filesystem directory options

  # A spare has done this while it waited.
  if [[ -e $STATE_DIR/rehearsed ]]; then
    require_valid
    return 0
  fi
  step rehearse
  for name in start stop step-down reload validate health-check ready-check; do
    if has_script "$name"; then
      check_script "$name"
    fi
  done
  for place in "${PLACES[@]}"; do
    read -r _ path owner mode _ <<<"$place"
    check_place "$path" "$owner" "$mode"
  done
  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id _ filesystem directory owner options <<<"$volume"
    if [[ $directory != - ]]; then
      check_mount "$name" "$volume_id" "$filesystem" "$directory" "$owner" "$options"
    fi
  done
  await $((LAUNCH_TIMEOUT / 10)) each_target "$INSTANCE" check_target_group
  require_valid
  : >"$STATE_DIR/rehearsed"
}

# Without a health check, a successor has to listen where its predecessor did. Terraform lists the ports of the spec in a
# tag of the first ENI, and the instance in service notes in another on which of them it listens.

# is_listening PROTOCOL/PORT[-PORT]
is_listening() {
  local protocol=${1%/*} range=${1#*/}
  local port

  for port in $(print_listening); do
    if [[ ${port%/*} == "$protocol" ]] && ((${range%-*} <= ${port#*/} && ${port#*/} <= ${range#*-})); then
      return 0
    fi
  done
  return 1
}

# Prints those of the ports on which something listens.
print_open_ports() {
  local ports=$1
  local port open=()

  for port in $ports; do
    [[ $port != */* ]] || ! is_listening "$port" || open+=("$port")
  done
  echo "${open[*]}"
}

# The list only grows, so that a service which has died does not lower the bar for the next.
record_ports() {
  local eni=${OWN_ENIS[0]} port listening=

  if [[ ${FLEET[$eni.ports]-} != */* ]]; then
    return 0
  fi
  for port in ${FLEET[$eni.ports]}; do
    if [[ " ${FLEET[$eni.listening]} " == *" $port "* ]] || is_listening "$port"; then
      listening+=${listening:+ }$port
    fi
  done
  if [[ $listening != "${FLEET[$eni.listening]}" ]]; then
    call_aws ec2 CreateTags "ResourceId.1=$eni" "Tag.1.Key=berth:state:listening" "Tag.1.Value=$listening" &&
      FLEET[$eni.listening]=$listening
  fi
}

check_ports() {
  local eni=${OWN_ENIS[0]} port

  for port in ${FLEET[$eni.listening]-}; do
    if [[ " ${FLEET[$eni.ports]} " == *" $port "* ]] && ! is_listening "$port"; then
      obstacle "port $port" 'nothing listens on it, and the last instance did' \
        'repair the service, take the port out of ingress and targets, or add a healthCheck'
      return 1
    fi
  done
}

await_ports() {
  local seconds=$1
  await "$seconds" check_ports
}

# A successor has its predecessor step down before it takes anything from that.

# Prints the peers that already run what this instance does, and await no recycling, between commas.
print_new_peers() {
  local eni holder asg peers=

  for eni in ${FLEET[enis]}; do
    holder=${FLEET[$eni.holder]:-none}
    asg=${FLEET[$holder.asg]-none}
    if [[ ${FLEET[$eni.peer]} && ${FLEET[$eni.server]} != "$SERVER" && ! ${FLEET[$holder.recycle]-} &&
      ${FLEET[$asg.build]-} == "${FLEET[$ASG.build]:-none}" ]]; then
      peers+=,${FLEET[$eni.server]}
    fi
  done
  echo "${peers#,}"
}

can_step_down() {
  local id=$1
  is_serving "$id" && read_report "$id" && [[ $REPORT_STATE != unhealthy && $REPORT_OFFERS == *step-down* ]]
}

# Plays one round, and succeeds once there is an answer, or nobody is left to give one. VERDICT has the reason of a no.
ask_to_step_down() {
  local predecessor=$1 number=$2
  local asg=${FLEET[$predecessor.asg]} id shown word text

  read_asgs && fail_if_leaving || return 1
  read -r id shown word text <<<"${FLEET[$asg.request]}"
  if [[ "$id $shown" == "$predecessor $number" && $word != step-down ]]; then
    VERDICT=$text
    return 0
  elif ! can_step_down "$predecessor"; then
    VERDICT=
    return 0
  elif [[ "$id $shown" != "$predecessor $number" ]] && is_due request 5; then
    ASG=$asg set_tags "berth:state:request" "$predecessor $number step-down $(print_new_peers)"
  fi
  nap 1
  return 1
}

await_step_down() {
  local predecessor=$1 seconds=150

  if ! can_step_down "$predecessor"; then
    return 0
  fi
  step stepdown
  VERDICT='its agent does not answer'
  wait_for "$(time_left "$seconds")" ask_to_step_down "$predecessor" $((EPOCHSECONDS + seconds)) || true
  if [[ $VERDICT && ${FLEET[$ASG.budget]} != "all" ]] && ! is_cluster_ignored; then
    fail "$predecessor" "it has not stepped down, and is left as it is: $VERDICT" \
      'repair the cluster, or run berth roll --ignore-ready'
  fi
}

# A service that was not stopped cleanly halts the roll, once. Its agent notes that on the first ENI, and whoever would
# take down the next server removes the note and fails.

# describe_exit STATUS SECONDS: completes a sentence about a script that had so long.
describe_exit() {
  local status=$1 seconds=$2
  if ((status == 124 || status == 137)); then echo "did not end in $seconds s"; else echo "exited with $status"; fi
}

# Prints nothing if the last stop script succeeded.
print_stop_fault() {
  if [[ -e $RUN_DIR/stop.status && $(<"$RUN_DIR/stop.status") != 0 ]]; then
    echo "the stop script $(describe_exit "$(<"$RUN_DIR/stop.status")" "$STOP_TIMEOUT")"
  fi
}

# record_stop UNMOUNT-STATUS: only a service that worked can be expected to stop well.
record_stop() {
  local unmount_status=$1
  local cause

  cause=$(print_stop_fault)
  ((unmount_status == 0)) || cause=${cause:-a volume could not be unmounted}
  if [[ $cause && ! $FAILURE && $REPORTED == @(ready|healthy) ]]; then
    set_unclean "${OWN_ENIS[0]}" "$INSTANCE $EPOCHSECONDS $cause"
  fi
}

set_unclean() {
  local eni=$1 text=$2
  call_aws ec2 CreateTags "ResourceId.1=$eni" "Tag.1.Key=berth:state:unclean" "Tag.1.Value=$text"
}

# A stop belongs to this roll if it came during the launch before this one.
require_clean_stops() {
  local eni second cause

  for eni in ${FLEET[enis]}; do
    read -r _ second cause <<<"${FLEET[$eni.unclean]}"
    if [[ $second =~ ^[0-9]+$ ]] && is_on_trial "$ASG" &&
      ((second > $(date --date "${FLEET[$ASG.born]}" +%s) - LAUNCH_TIMEOUT - $(print_extra_seconds))); then
      set_unclean "$eni" '' || true
      fail "server ${FLEET[$eni.server]}" "it was not stopped cleanly, since $cause" \
        'check that server, raise rollout.stopTimeoutSeconds if it needs longer, and apply again'
    fi
  done
}

# Giving a service more time than the lifecycle hooks were made for.

# Extends whichever hook holds the instance. Terraform sets the maximum to zero when it wants the group gone.
extend_hook() {
  local hook=berth-terminate

  read_own_asg || return 0
  if [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    hook=berth-launch
  fi
  call_aws autoscaling RecordLifecycleActionHeartbeat "AutoScalingGroupName=$ASG" "InstanceId=$INSTANCE" \
    "LifecycleHookName=$hook"
  [[ ${FLEET[$ASG.maximum]} != 0 ]]
}

# rollout.launchTimeoutSeconds allows for the default timeouts. What is above them comes on top.
print_extra_seconds() {
  local health=$((HEALTH_TIMEOUT - 300)) stop=$((STOP_TIMEOUT - 60))
  echo $(((health > 0 ? health : 0) + (stop > 0 ? stop : 0)))
}

keep_hook_open() {
  ! is_due hook $((LAUNCH_TIMEOUT < 600 ? LAUNCH_TIMEOUT / 10 : 60)) || extend_hook || true
}

# Whether the data may be as a crash or a snapshot has left it. It has to be asked before the volumes are mounted.
expects_recovery() {
  local id

  for id in "${OWN_VOLUMES[@]}"; do
    [[ ! ${FLEET[$id.snapshot]} || ${FLEET[$id.used]} ]] || return 0
  done
  [[ ${FLEET[${OWN_ENIS[0]}.unclean]} ||
    (! -e $STATE_DIR/relieving && (${FLEET[$ASG.revived]} || ${FLEET[generations]} != " $ASG")) ]]
}

# Where there is nothing to recover, a new version that does not come up is at fault.
has_to_prove_itself() {
  [[ $ASG ]] && is_on_trial "$ASG" && [[ ${FLEET[$ASG.rollback]} == true || ! -e $STATE_DIR/may-recover ]]
}

autoscaling::bear_with_service() {
  if is_terminating || has_to_prove_itself; then
    return 1
  elif [[ ! -e $STATE_DIR/launched ]]; then
    MEANWHILE=keep_hook_open DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT / 2 + MIN_HEALTHY_SECONDS))
    : >"$RUN_DIR/overdue"
    keep_hook_open
  fi
}

# The steps of a launch: prepare, rehearse, decide, fence, take and prove.
# Each function that await repeats looks before it acts, so a launch can be cut off anywhere and run again.

# When the launch has to be over, by the clock of EPOCHSECONDS.
DEADLINE=

# Prints the seconds until the deadline: at least one, and at most the limit if one is given.
time_left() {
  local left=$((DEADLINE - EPOCHSECONDS))
  local limit=${1-$left}
  echo $((left < 1 ? 1 : left < limit ? left : limit))
}

require_time() {
  local seconds=$1
  if ((EPOCHSECONDS + seconds >= DEADLINE)); then
    fail "$ASG" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
  fi
}

# An ASG on trial has only as long as Terraform waits for it, however often it launches.
# The deadline comes a little before the hook's, which leaves time to say what went wrong.
set_deadline() {
  local start extra

  if ! survey || [[ ! ${FLEET[$INSTANCE.launched]-} ]]; then
    return 1
  elif is_on_trial "$ASG"; then
    start=${FLEET[$ASG.born]}
  else
    start=${DRAWN:-${FLEET[$INSTANCE.launched]}}
  fi
  extra=$(print_extra_seconds)
  DEADLINE=$(($(date --date "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20 + extra))
  ((extra == 0)) || MEANWHILE=keep_hook_open
  [[ ! -e $RUN_DIR/overdue ]] || autoscaling::bear_with_service || true
}

fail_if_leaving() {
  if is_leaving "$INSTANCE"; then
    fail "$INSTANCE" "$ASG has let it go" 'none if the replacement works'
  fi
}

# Succeeds if this instance may take over.
decide() {
  local interface eni kind asg predecessor

  survey && fail_if_leaving && check_holders || return 1
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni _ kind <<<"$interface"
    if [[ $kind == public && ! ${FLEET[$eni.public_ip]} ]]; then
      blocked "$eni" 'it has no Elastic IP' 'apply again'
      return 1
    fi
  done
  for asg in ${FLEET[$ASG.take_over_from]}; do
    if ((${FLEET[$asg.desired]-0} > 1)); then
      fail "$asg" 'it has several servers' 'name only groups of one in takeOverFrom'
    fi
  done
  # A server that is down may always be replaced. But another generation may be bringing it back, and the peers must
  # not count on that.
  predecessor=$(print_holder)
  if is_serving "$predecessor" && ! has_reported "$predecessor" unhealthy; then
    require_wanted_files
    require_clean_stops
  fi
  if is_serving "$predecessor" || [[ ${FLEET[generations]} != " $ASG" ]]; then
    claim "$predecessor"
  fi
}

terminate() {
  local id=$1
  call_aws autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false
}

# Makes every older instance go and stay gone.
fence() {
  local asg id

  fail_if_leaving
  if ! check_holders || ! check_budget "$(print_holder)"; then
    survey
    return 1
  fi
  for asg in ${FLEET[generations]}; do
    if [[ ${FLEET[$asg.desired]} != 0 ]] && is_older_asg "$asg" "$ASG"; then
      is_on_trial "$asg" || : >"$STATE_DIR/untouched"
      scale "$asg" 0 || return 1
      drop_spares "$asg"
    fi
  done
  for id in ${FLEET[$ASG.members]}; do
    if is_older "$id" && ! is_leaving "$id"; then
      terminate "$id" || return 1
    fi
  done
}

fence_again() {
  read_asgs && fence
}

# What the API knows of an ENI spares a search for its link, and tells when metadata has all of its addresses.
expect_links() {
  local eni
  for eni in "${OWN_ENIS[@]}"; do
    LINK+=([$eni.mac]=${FLEET[$eni.mac]} [$eni.expected]="${FLEET[$eni.ipv4]} ${FLEET[$eni.ipv6]}")
  done
}

# An IPv6 address has several spellings, so only its last group is compared.
has_expected_addresses() {
  local eni=$1
  local address

  for address in ${LINK[$eni.expected]-}; do
    if [[ "${LINK[$eni.ipv4]-} ${LINK[$eni.ipv6]-} " != *"${address##*:} "* ]]; then
      return 1
    fi
  done
  LINK[$eni.expected]=
}

# Only the successor of a server that was ready waits for the cluster. If every launch did, a quorum could never form:
# b is created after a.
await_readiness() {
  if [[ -e $STATE_DIR/replacing ]] && ! wait_for "$(time_left "$HEALTH_TIMEOUT")" check ready; then
    fail 'the ready check' "it did not pass${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}" 'repair the cluster'
  fi
}

# Looks a last time that the instance is wanted, whole and healthy. A reply may be lost, so InService counts as success too.
enter_service() {
  read_own_asg && fail_if_leaving || return 1
  if [[ ${FLEET[$INSTANCE.lifecycle]} =~ InService|Proceed ]]; then
    return 0
  elif ! repair_links || ! check_volumes || ! check health; then
    blocked "server $SERVER" 'it lost an ENI, a volume or its health' 'read the output above'
    return 1
  fi
  set_tags "berth:state:proven" true && report_up && complete_hook "$INSTANCE" CONTINUE
}

# A drain takes minutes. If a peer goes down meanwhile, the predecessor gets its clients back and the wait starts again.
await_turn() {
  local predecessor

  while :; do
    step decide
    await "$(time_left)" decide
    predecessor=$(print_holder)
    await_step_down "$predecessor"
    drain_predecessor "$predecessor"
    if check_budget "$predecessor"; then
      return 0
    fi
    undo_drain "$predecessor" || true
  done
}

launch() {
  local predecessor

  require_time 0
  # This is done now, to keep it out of the handover.
  configure_boot_link || true
  prepare "$(time_left)"
  rehearse
  await_turn
  save_peers

  step fence
  predecessor=$(print_holder)
  if is_serving "$predecessor"; then
    # Better to leave the predecessor in peace than to run out of time with the server down.
    require_time $((LAUNCH_TIMEOUT / 10 + MIN_HEALTHY_SECONDS))
    if is_ready_check_enforced && ! has_reported "$predecessor" 'healthy|unhealthy'; then
      : >"$STATE_DIR/replacing"
    fi
    ! has_reported "$predecessor" 'ready|healthy' || : >"$STATE_DIR/relieving"
  fi
  # What has just been read will do for a first try.
  fence || await "$(time_left)" fence_again

  step take
  # The predecessor may take 5 s to notice, 5 s to kill its stop script and 30 s to unmount.
  await "$(time_left)" take_identity $((SECONDS + STOP_TIMEOUT + 40))
  ! expects_recovery || : >"$STATE_DIR/may-recover"
  expect_links
  configure_links "$(time_left 120)"
  mount_volumes "$(time_left 120)"

  rm -f "$STATE_DIR/untouched"
  try_favoured "$(time_left "$HEALTH_TIMEOUT")"
  start_service "$(time_left "$HEALTH_TIMEOUT")"
  await_health "$(time_left "$HEALTH_TIMEOUT")"
  await_ports "$(time_left "$HEALTH_TIMEOUT")"
  step prove
  await_readiness
  join_targets
  await_steady_health
  await_ports 0
  await_approval
  if changes_in_place; then
    record_first_content
  fi
  await "$(time_left)" enter_service
  MEANWHILE=
}

# rollout.keepFailedSeconds: the first instance of a new generation fails, and stays for inspection.

# It first gives back all that it has, so that it stands in nobody's way. The marker is for an agent that is restarted.
# In an ASG that has served, it would take the place of the next attempt.
keep_failed() {
  local marker=$STATE_DIR/kept-until

  if [[ ! $KEEP_SECONDS ]] || ! survey || ! is_on_trial "$ASG" || [[ ${FLEET[$ASG.revived]} ]] ||
    { is_leaving "$INSTANCE" && [[ ! -e $marker ]]; }; then
    return 0
  fi
  [[ -e $marker ]] || echo $((EPOCHSECONDS + KEEP_SECONDS)) >"$marker"
  undo_drain "$(print_holder)"
  wait_for 60 resign || return 0
  drain_self 0
  stop_and_unmount && hand_back_identity
  step kept
  while ((EPOCHSECONDS < $(<"$marker"))) && extend_hook; do
    pause_after_failure
  done
  return 0
}

# Leaving: after a failure, or because Auto Scaling ends the instance.

mark_unhealthy() {
  local id=$1
  call_aws autoscaling SetInstanceHealth "InstanceId=$id" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
}

# Hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local drain_seconds=$1
  local status

  set +e
  trap - ERR EXIT
  # Calls leave by the egress interface, whose Elastic IP a destroy releases first.
  read_own_asg || [[ $API_ERROR ]] || ip rule delete pref 1003 2>/dev/null
  step leave
  [[ $FAILURE ]] || step_down_unasked
  drain_self "$drain_seconds"
  ((STOP_TIMEOUT <= 60)) || MEANWHILE=keep_hook_open
  rm -f "$RUN_DIR/stop.status"
  stop_and_unmount
  status=$?
  record_stop $status
  ((status != 0)) || hand_back_identity
  # Auto Scaling is slow to act on a size of zero, and a rollback may take that back.
  is_terminating || mark_unhealthy "$INSTANCE"
  exit_for_good
}

# Tells Auto Scaling that this instance will not serve, unless it is in maintenance.
request_replacement() {
  survey || return 1
  if is_in_maintenance "$INSTANCE"; then
    return 0
  elif [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    undo_drain "$(print_holder)"
    abandon_launch
  elif ! is_leaving "$INSTANCE"; then
    mark_unhealthy "$INSTANCE"
  fi
}

# The instance and its console will soon be gone, so the first ENI keeps the evidence. Its tags have little room, and
# what comes last is cut off: the journal's oldest lines.
record_failure() {
  local journal=$1
  local text part fields=()

  text=$({ echo -n "$INSTANCE $EPOCHSECONDS " && { echo "$FAILURE" && echo "$journal" | tac; } | mask; } | gzip | base64 -w 0)
  for part in {1..4}; do
    fields+=("Tag.$part.Key=berth:state:failure:$part" "Tag.$part.Value=${text:part * 256 - 256:256}")
  done
  call_aws ec2 CreateTags "ResourceId.1=${OWN_ENIS[0]}" "${fields[@]}"
}

# After a fault of the watchdog's own, in maintenance, or if AWS cannot be told, systemd starts the agent again.
autoscaling::after_failure() {
  local journal=$1

  if [[ $INSTANCE ]]; then
    record_failure "$journal"
  fi
  announce failed
  if [[ $INSTANCE && $STEP != watch ]] && keep_failed && wait_for 60 request_replacement && ! is_in_maintenance "$INSTANCE"; then
    leave 0
  fi
}

# In autoscaling mode the instance takes its identity itself, and Auto Scaling replaces it when it gives up.

# What the console last said of the service.
ANNOUNCED=
# Whether, since then, it was last restarted while its trouble may have been everybody's.
SHARED_TROUBLE=false

autoscaling::boot() {
  # Until AWS says when the launch began, this guess is early enough to report that AWS is out of reach.
  DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))

  step survey
  await "$(time_left)" identify
  if [[ $STANDBY ]]; then
    stand_by
  fi
  if [[ ! -e $STATE_DIR/launched ]]; then
    await "$(time_left)" set_deadline
    save_peers || true
  fi
  if [[ -e $STATE_DIR/launched || ${FLEET[$INSTANCE.lifecycle]} == InService ]]; then
    resume
  else
    launch
  fi
  # The server works. If the disk refuses this, the next boot only has to ask AWS.
  touch "$STATE_DIR/launched" || true
}

# Brings the server back after a reboot, or a restart of the agent. It needs no API.
resume() {
  step resume
  PEERS=$(<"$STATE_DIR/peers")
  leave_if_terminating
  # The tag may still say that the server is up, and the waits below take minutes over a part that is gone.
  if [[ -e $RUN_DIR/started ]] && ! { repair_links && check_volumes; }; then
    report unhealthy || true
  fi
  configure_links 120
  mount_volumes 120
  try_start || handle_trouble health
}

try_start() {
  start_service "$HEALTH_TIMEOUT" &
  wait $!
}

leave_if_terminating() {
  if is_terminating; then
    leave "$DRAIN_SECONDS"
  fi
}

autoscaling::follow_changes() {
  leave_if_terminating
  follow_peers
  routinely 30 record_ports
  if [[ $TAGGED_STATE ]]; then
    routinely "60" check_report report
    routinely "60" check_console
  fi
}

# A change goes to the console for people to read, even if AWS cannot be told. The ready check is no news to them.
autoscaling::publish() {
  local state=$1

  if [[ ${state/ready/healthy} != "$ANNOUNCED" ]]; then
    ANNOUNCED=${state/ready/healthy}
    announce "$ANNOUNCED"
    SHARED_TROUBLE=false
  fi
  # By now the tag may be a successor's.
  is_terminating || report_health "$state"
}

# Leaves REPLY empty outside maintenance, and fails if it cannot tell. A restart is all that can help a service while AWS
# is out of reach, so for that the last answer stands.
autoscaling::read_maintenance() {
  local trouble=$1

  read_own_asg || [[ $trouble == health && ! $API_ERROR ]] || return 1
  REPLY=
  if is_in_maintenance "$INSTANCE"; then
    REPLY=true
  fi
}

# At a shutdown the agent does not wait for AWS.
autoscaling::is_retired() {
  [[ $STEP == leave ]] && read_own_enis && [[ ${FLEET[${OWN_ENIS[0]}.retired]-} ]]
}

# A volume has held data if an agent has tagged it, or if it came from a snapshot. After a reboot AWS is not asked, but
# then this instance has mounted it before.
autoscaling::is_used() {
  local volume_id=$1
  [[ ${FLEET[$volume_id.used]-true}${FLEET[$volume_id.snapshot]-} ]]
}

autoscaling::record_use() {
  local volume_id=$1
  call_aws ec2 CreateTags "ResourceId.1=$volume_id" "Tag.1.Key=berth:state:used" Tag.1.Value=true
}

autoscaling::treat() {
  local trouble=$1

  case $trouble in
    volume) stop_for_replacement ;;
    health) treat_failing_check ;;
    interface) recover_interfaces || true ;;
  esac
}

fail_for_replacement() {
  local cause=$1

  step replace
  fail "server $SERVER" "$cause" 'none if the replacement works' "${FUNCNAME[1]}"
}

stop_for_replacement() {
  stop_and_unmount || true
  fail_for_replacement 'it lost a volume, or its health check keeps failing'
}

# Servers that are sick together have a cause in common, which new instances would not cure. When it has passed,
# a service gets one more start before its instance is blamed.
treat_failing_check() {
  if is_recovering; then
    return 0
  elif ! wait_for 3 survey || ! has_room "$INSTANCE"; then
    SHARED_TROUBLE=true
  elif is_in_maintenance "$INSTANCE"; then
    return 0
  elif [[ $SHARED_TROUBLE == true ]]; then
    SHARED_TROUBLE=false
  else
    stop_for_replacement
  fi
  log 'restarting the service in place, since other servers are or were down too, or AWS cannot say'
  stop_service
  try_start || true
  LAST[healthy]=$SECONDS
}

# Attaches an ENI that has come loose. A successor fences before it takes, so one that was taken is not taken back.
recover_interfaces() {
  local interface eni device_index

  if ((SECONDS - LAST[linked] >= HEALTH_TIMEOUT)); then
    fail_for_replacement 'it lost an ENI'
  fi
  survey || return 1
  if is_leaving "$INSTANCE"; then
    leave 0
  fi
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni device_index _ <<<"$interface"
    if [[ ! ${FLEET[$eni.holder]-} ]]; then
      attach_eni "$eni" "$device_index"
    fi
  done
}

# The holder's side of a running spare's watch. A hung host's kernel may still accept a connection, so the answers
# come from a process, which systemd starts for each connection. It does not depend on the agent running.

open_pulse() {
  local unit=/run/systemd/system/attach-eni-pulse

  if [[ ! -e $STATE_DIR/asg ]]; then
    await "$(time_left)" locate "$INSTANCE"
    update_file "$STATE_DIR/asg" "${FLEET[$INSTANCE.asg]}"
  fi
  mkdir -p "${unit%/*}"
  cat >"$unit.socket" <<UNIT
[Socket]
ListenStream=7468
Accept=yes
UNIT
  # A shutdown ends it before the network, so that the spare sees the connection close and not fall silent.
  cat >"$unit@.service" <<'UNIT'
[Unit]
After=network-online.target
CollectMode=inactive-or-failed

[Service]
ExecStart=/bin/bash -c '. /run/attach-eni; answer_pings'
StandardInput=socket
StandardError=journal
UNIT
  { systemctl daemon-reload && systemctl start "${unit##*/}.socket"; } || log 'no spare can watch this instance'
}

# Tries until AWS has heard it, however long AWS is away. Tries overlap, since one that hangs would outlast the
# spare's patience.
say_alive() {
  trap 'exit 0' USR1
  while :; do
    if identify; then
      { set_tags "berth:state:alive" "$INSTANCE $EPOCHSECONDS" && kill -USR1 $$; } 2>/dev/null &
    fi
    nap 1
  done
}

# The spare pings again only when it has heard the answer. If the pings stop, it may be cut off from this instance
# and taking that for a hang, so it is told otherwise by way of AWS.
answer_pings() {
  # A spare that hangs up is no error.
  trap '' PIPE
  while read -rt 3 _ && echo "$EPOCHSECONDS"; do :; done 2>/dev/null
  exec </dev/null >/dev/null
  import_environment
  STEP=watch
  ASG=$(<"$STATE_DIR/asg")
  # Only one connection's process speaks at a time.
  exec 9<"$STATE_DIR/asg"
  flock 9
  say_alive
}

# The spare's end of the connection to its holder. The answers come on descriptor 3.

# The process that keeps the connection.
PINGER=

# Prints each answer, which is the second by the holder's clock.
ping_holder() {
  local address=$1
  local second

  trap - ERR
  exec 4<>"/dev/tcp/$address/7468" || exit 0
  while echo >&4 && read -ru 4 second && [[ $second =~ ^[0-9]+$ ]] && echo "$second"; do
    sleep 1
  done
} 2>/dev/null

start_pinging() {
  local address=$1

  exec 3< <(ping_holder "$address")
  PINGER=$!
}

stop_pinging() {
  kill "$PINGER" 2>/dev/null || true
  exec 3<&-
}

# Puts the next answer in REPLY. Returns 1 if the connection has closed, and more if the seconds run out.
await_answer() {
  local seconds=$1
  read -rt "$seconds" -u 3
}

# After a partition, TCP may wait minutes before it tries the old connection again.
answers_afresh() {
  local address=$1 status=0

  read -rt 1 _ < <(ping_holder "$address") || status=1
  kill $! 2>/dev/null || true
  return $status
}

# A running spare's watch. It ends the holder only if that answered once, has since fallen silent both on the wire
# and at AWS, and the budget has room. Whenever it cannot tell, it leaves the holder to EC2's status checks.

# Rounds of about a second, in each of which AWS must answer promptly. A holder that lives speaks up in the second.
QUIET_ROUNDS=10
# A server that hangs again so soon is not cured by another instance.
HOLD_OFF_SECONDS=600
# The locks that this spare has declared since it last ended a holder. A write may fail, so the tag may show any of them.
declare -A OWN_LOCKS=()

# Tells `berth status` whether the spare hears its holder. The tag is written only on a change.
report_watch() {
  local state=$1

  if [[ $state != "$TAGGED_STATE" ]]; then
    routinely 5 write_report "berth:state:spare" "$state"
  fi
  if [[ $state == "$TAGGED_STATE" ]] && is_due sign "60"; then
    give_sign_of_life "$state"
  fi
}

# Fails unless AWS answers at once. If it is slow for the spare, it may be as slow for the holder.
read_promptly() {
  local began=$SECONDS
  read_own_asg && ((SECONDS - began <= 2))
}

# is_accounted_for HOLDER SECOND: succeeds if it has told AWS since then that it lives, or is leaving anyway.
is_accounted_for() {
  local holder=$1 since=$2
  local speaker second

  read -r speaker second <<<"${FLEET[$ASG.alive]}"
  is_leaving "$holder" || { [[ $speaker == "$holder" && $second =~ ^[0-9]+$ ]] && ((second > since)); }
}

check_room() {
  local holder=$1

  if ! has_room "$holder"; then
    blocked rollout.maxUnavailable "down or being replaced: ${DOWN_PEERS[*]}" 'none'
    return 1
  fi
}

# Succeeds once the spare holds a lock with at least half of its minute left. Reading the lock back also shows that
# the tags are fresh enough to hold the holder's word. The lock stays, as the time of the last failover.
hold_lock() {
  local holder=$1
  local lock=${FLEET[$ASG.lock]} expiry=${LEASE[value]:-0}

  if [[ $lock =~ ^[0-9]+$ && ! ${OWN_LOCKS[$lock]-} ]] && is_future $((lock + HOLD_OFF_SECONDS)); then
    blocked "$holder" 'it is silent, but this server was replaced only minutes ago' 'none'
    return 1
  elif ! is_future $((expiry - 30)); then
    expiry=$((EPOCHSECONDS + 60))
    OWN_LOCKS[$expiry]=true
  fi
  take_lease lock "$expiry" check_room "$holder"
}

# The mark fences the holder and spares it a drain. Auto Scaling is quicker to act on a termination than on the mark,
# but still takes seconds, in which the identity can come free.
end_holder() {
  local holder=$1
  local eni

  mark_unhealthy "$holder" || return 1
  log "ended $holder, which is silent"
  LEASE=([value]='' [is_written]=false) OWN_LOCKS=()
  wait_for 2 terminate "$holder" || true
  if ((${#VOLUMES[@]})); then
    cut_power "$holder"
    return 0
  fi
  for eni in "${OWN_ENIS[@]}"; do
    if [[ ${FLEET[$eni.holder]-} == "$holder" ]]; then
      detach_eni "$eni"
    fi
  done
}

# fail_over HOLDER SECOND: plays one round, and succeeds once the holder is ended. This takes several calls in a row,
# which a throttled account would seldom allow, so in this step each is tried again.
fail_over() {
  local holder=$1 since=$2
  local began=$SECONDS status=0

  STEP=failover
  survey && ((SECONDS - began <= QUIET_ROUNDS)) && ! is_accounted_for "$holder" "$since" &&
    hold_lock "$holder" && end_holder "$holder" || status=1
  STEP=standby
  return $status
}

# Reads the holder's answers, a round a second. A connection that closes is no hang, and ends the watch.
# Rounds are counted rather than seconds, since the spare itself may have been frozen.
follow_pulse() {
  local holder=$1
  local heard='' quiet=0 status

  while stays_in_pool; do
    status=0
    await_answer $((quiet ? 1 : 2)) || status=$?
    if ((status == 0)); then
      heard=$REPLY quiet=0
      withdraw_lease lock
      report_watch ready
      routinely 60 check_pool
    elif ((status == 1)) || [[ ! $heard ]]; then
      break
    elif ((quiet >= QUIET_ROUNDS - 1)) && answers_afresh "${FLEET[$holder.address]}"; then
      log "$holder answers again"
      break
    elif ! read_promptly; then
      # A throttled round does not count. But AWS has answered, so the rounds before it still do.
      was_throttled || quiet=0
    elif is_accounted_for "$holder" "$heard"; then
      log "$holder is out of reach, but alive or leaving"
      break
    elif ((++quiet >= QUIET_ROUNDS)) && fail_over "$holder" "$heard"; then
      break
    fi
  done
  withdraw_lease lock
  [[ $heard ]] || report_watch unhealthy
}

# Finds the holder by asking only about this server, and follows it for as long as it answers.
watch_holder() {
  local holder

  read_own_asg && read_own_enis && read_own_volumes || return 1
  holder=$(print_holder)
  if [[ ${FLEET[$holder.asg]-} != "$ASG" ]]; then
    return 0
  fi
  locate "$holder" || return 1
  if is_serving "$holder"; then
    start_pinging "${FLEET[$holder.address]}"
    follow_pulse "$holder"
    stop_pinging
  fi
}

# A spare is an instance in its ASG's warm pool. It prepares and waits there, and once Auto Scaling draws it, it
# launches as any successor does.

# When it left the pool. Its launch is timed from then.
DRAWN=
# Where Auto Scaling wants this instance: InService, Terminated, or Warmed: and Running, Stopped or Terminated.
DESTINATION=

read_destination() {
  if ! metadata autoscaling/target-lifecycle-state; then
    obstacle metadata 'it has no lifecycle state' 'let root reach it'
    return 1
  fi
  DESTINATION=$REPLY
}

# Silence from metadata changes nothing.
stays_in_pool() {
  read_destination || true
  [[ $DESTINATION == Warmed:* && $DESTINATION != Warmed:Terminated ]]
}

# The pool of an ASG that is scaled to zero would not shrink, but grow.
drop_spares() {
  local asg=$1

  if [[ ${FLEET[$asg.pool]} ]] && call_aws autoscaling DeleteWarmPool "AutoScalingGroupName=$asg" ForceDelete=true; then
    log "deleted the spares of $asg"
  fi
}

# Deletes the pool of an ASG that something other than a successor has scaled to zero. That pool launches one more
# spare, so this happens even if the first is stopped.
check_pool() {
  check_report spare_report || return 1
  if [[ ${FLEET[$ASG.desired]} == 0 ]]; then
    drop_spares "$ASG"
  fi
}

# end_pool_hook launch|terminate RESULT: ends a spare's hook. A reply may be lost, so running out of time is no failure.
end_pool_hook() {
  local hook=$1 result=$2
  local -A names=([launch]=berth-launch [terminate]=berth-terminate)

  wait_for 60 call_aws autoscaling CompleteLifecycleAction "AutoScalingGroupName=$ASG" "InstanceId=$INSTANCE" \
    "LifecycleHookName=${names[$hook]}" "LifecycleActionResult=$result" || true
}

# A spare's failure says nothing against its generation, and it has nothing to hand back.
abandon_warming() {
  announce failed
  end_pool_hook launch ABANDON
  exit 1
}

warm_up() {
  trap abandon_warming EXIT
  routinely 60 check_pool
  save_peers
  prepare "$(time_left)"
  rehearse
  end_pool_hook launch CONTINUE
  : >"$STATE_DIR/warmed"
}

wait_in_pool() {
  # systemd starts the agent again after a fault of its own.
  trap - EXIT
  await "$(time_left)" locate "$INSTANCE"
  SPARE_OF=${FLEET[$INSTANCE.asg]}
  await "$(time_left)" survey
  if stays_in_pool && [[ ! -e $STATE_DIR/warmed ]]; then
    warm_up
    trap - EXIT
  fi

  step standby
  while stays_in_pool; do
    routinely 60 check_pool
    if [[ $STANDBY == running ]]; then
      routinely 10 watch_holder
    fi
    nap 0.5
  done
  if [[ $DESTINATION == Warmed:Terminated ]]; then
    end_pool_hook terminate CONTINUE
    exit 78
  fi
  SPARE_OF='' TAGGED_STATE=''
  trap on_exit EXIT
  echo "@$EPOCHSECONDS" >"$STATE_DIR/drawn"
  DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))
}

# Returns once this instance is no spare, or no longer.
stand_by() {
  if [[ ! -e $STATE_DIR/launched ]]; then
    await "$(time_left)" read_destination
    if [[ $DESTINATION == Warmed:* ]]; then
      wait_in_pool
    fi
  fi
  if [[ -e $STATE_DIR/drawn ]]; then
    DRAWN=$(<"$STATE_DIR/drawn")
  fi
  if [[ $STANDBY == running ]]; then
    open_pulse
  fi
}

# The verbs.

# Says that the server is down, or it would count as up for as long as it takes to reboot.
shut_down() {
  local status=0

  step stop
  "$MODE::publish" unhealthy &
  stop_and_unmount || status=1
  # It does not wait for every child, since the mask is one.
  wait $! || true
  return $status
}

main() {
  local verb=${1-install}

  set_shell_options
  take_timeouts
  if has_secrets && [[ $verb != install ]]; then
    mask_output
  fi
  case $verb in
    install) install_units ;;
    status) print_status || exit 1 ;;
    stop)
      import_environment
      shut_down
      ;;
    run)
      start_up
      if changes_in_place; then
        load_content
      fi
      "$MODE::boot"
      watch
      ;;
    *) print_usage ;;
  esac
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  main "$@"
fi
