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
    # The instance may be gone soon after.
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
    "$MODE::publish" "$state" || return 1
    REPORTED=$state
  fi
}

report_up() {
  local file growth=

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
  start_service "$HEALTH_TIMEOUT"
  await_health "$HEALTH_TIMEOUT"
  await_steady_health
  touch "$STATE_DIR/has-tried" || true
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
  case $verb in
    install) install_units ;;
    status) print_status || exit 1 ;;
    stop)
      import_environment
      shut_down
      ;;
    run)
      start_up
      "$MODE::boot"
      watch
      ;;
    *) print_usage ;;
  esac
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  main "$@"
fi
