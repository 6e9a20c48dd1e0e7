# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# attach-eni gives this instance the identity of one server: its network interfaces, addresses and volumes.
# It needs bash, curl, iproute2, util-linux and systemd, and Python for secrets. It installs nothing.
# Start reading at main, the last function.
#
# A server runs this file less its comments, after the settings that user-data.tf writes:
#   GROUP, SERVER, EGRESS_INTERFACE                  names
#   LAUNCH_TIMEOUT, HEALTH_TIMEOUT, DRAIN_SECONDS    seconds
#   MIN_HEALTHY_SECONDS   how long a new service must pass its health check before it counts as up
#   INTERFACES            rows of "name eni-id device-index public|private"
#   VOLUMES               rows of "name volume-id attachment filesystem directory owner options"; "-" is no directory
#   TARGETS               rows of "target-group-arn port eni-id"; "-" is a target by instance
#   PEERS                 "a=10.0.1.10 b=10.0.2.10"; autoscaling mode finds them itself
#   FILES, BASE64_FILES   the user's scripts, files and environment, by name
#   PLACES                rows of "name path owner mode", for files and secrets
#   SECRETS               rows of "name secretsmanager|ssm id"
#   SECRETS_PHASE         at which hundredth of a period this server reads them again
#   KEEP_SECONDS          how long a failed successor stays
#
# Sourcing it defines its functions and runs nothing.

# Logging, failing and waiting.

# What survives a reboot, and what does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

# The step under way, which a failure names.
STEP=install
# Why the current wait makes no progress, as the arguments of fail.
OBSTACLE=()
# The line that says why the agent gave up.
FAILURE=
# When something last happened, by the clock of SECONDS.
declare -A LAST=([obstacle]=0)

# Standard error passes the mask, and systemd copies it to the journal and to the EC2 console.
log() {
  local message=$1
  TZ=UTC printf '%(%FT%TZ)T %s %s\n' -1 "berth:" "${message//$'\n'/ }" >&2
}

# is_due EVENT SECONDS: succeeds the first time, and then at most once in so many seconds.
is_due() {
  local event=$1 seconds=$2
  if [[ ${LAST[$event]-} ]] && ((SECONDS - ${LAST[$event]} < seconds)); then
    return 1
  fi
  LAST[$event]=$SECONDS
}

# announce STATE [NOTE]: a line of the console that `berth status` and `berth roll` read.
announce() {
  log "state=$*"
}

step() {
  STEP=$1
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3 function=${4-${FUNCNAME[1]}}
  FAILURE="FAILED at step $STEP: $resource: $cause. Fix: $fix. Function: $function."
  log "$FAILURE"
  exit 1
}

# bash handles a signal during "wait", but not during a command.
nap() {
  local seconds=$1
  sleep "$seconds" &
  wait $! || true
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
    printf -v seconds 0.%03d "$milliseconds"
    nap "$seconds"
    if ((milliseconds < 500)); then
      milliseconds=$((milliseconds + 10))
    fi
  done
}

# await SECONDS COMMAND...: as wait_for, but when time runs out the agent fails with the command's last obstacle.
await() {
  local function=$2
  OBSTACLE=(AWS 'it does not answer' 'apply again' "$function")
  wait_for "$@" || fail "${OBSTACLE[@]}"
}

# Notes why there is no progress, and the functions between here and the wait.
obstacle() {
  local resource=$1 cause=$2 fix=$3
  local callers=${FUNCNAME[*]:1}

  callers=${callers#blocked }
  callers=${callers%% wait_for *}
  OBSTACLE=("$resource" "$cause" "$fix" "${callers// /, from }")
}

# The time between two rounds of the watchdog.
pause() {
  nap "${BERTH_WATCHDOG_SECONDS:-5}"
}

# Leaves a failure as the console's last word for long enough to be read, and gives its cause time to pass.
linger() {
  for _ in {1..5}; do
    pause
  done
}

# Instance metadata. Like the calls to AWS, it answers in REPLY: a subshell would lose the token.

# Tokens, keys and the region. They stay in memory, and never touch a command line.
declare -A SESSION=([token_expires]=0 [keys_expire]=0)

ask_metadata() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  curl --silent --fail --max-time 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/, and fails if it is not there (yet).
# With braces in the path, curl reads several keys over one connection.
metadata() {
  local path=$1
  shift

  if ((SECONDS >= SESSION[token_expires])); then
    SESSION[token]=$(ask_metadata api/token --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return 1
    SESSION[token_expires]=$((SECONDS + 600))
  fi
  REPLY=$(ask_metadata "meta-data/$path" "$@" --header @- <<<"X-aws-ec2-metadata-token: ${SESSION[token]}")
}

# Links: every address of every ENI, and routes that send a reply out by the ENI that owns its source address.
# The VPC drops a packet that leaves by any other.
#
# The image's network manager keeps eth0. Everything here only adds, in routing tables of its own, and is marked
# "protocol kernel", which is the one kind of foreign route or rule that systemd-networkd leaves alone.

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

  metadata "network/interfaces/macs/$mac/{interface-id,local-ipv4s,ipv6s,subnet-ipv4-cidr-block}" --write-out '|' || return 0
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
  [[ ${LINK[$eni.ipv4]-} ]]
}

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

# A network manager wipes a link whenever it gets new settings for it, which may be seconds after the service has
# started. So it loses the link. It must keep eth0, for DNS; there, amazon-ec2-net-utils has its turn first.
# No image has all of these programs.
claim_link() {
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
  if [[ ! $link ]] || ! has_expected_addresses "$eni"; then
    obstacle "$name ($eni)" 'its link or its metadata did not appear' "$fix"
    return 1
  fi

  if [[ $name == _boot ]]; then
    read -r 'LINK[mtu]' 2>/dev/null <"/sys/class/net/$link/mtu"
  elif [[ ${LINK[$name.device]-} != "$link" ]]; then
    claim_link "$link" "$device_index" &>/dev/null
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
      log "${OBSTACLE[0]}: ${OBSTACLE[1]}"
      status=1
    fi
  done
  return $status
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

  found=$(blkid --probe "$device" 2>&1)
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
    { [[ $mark == "$volume_id"* ]] && ! { mount --read-only "$device" "$directory" && umount "$directory"; }; }; then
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

# Which volumes have held data: those that an agent has tagged, and those from a snapshot.

# After a reboot AWS is not asked, but then this instance has mounted the volume before.
is_used() {
  local volume_id=$1
  [[ ${FLEET[$volume_id.used]-true}${FLEET[$volume_id.snapshot]-} ]]
}

record_use() {
  local volume_id=$1
  ec2 CreateTags "ResourceId.1=$volume_id" "Tag.1.Key=berth:state:used" Tag.1.Value=true
}

# Volumes: found by id, mounted, and grown with the disk.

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

# That volume, and not just anything.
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
  if ! is_used "$volume_id"; then
    format_if_new "$name" "$volume_id" "$filesystem" "$directory"
  fi
  found=$(blkid --probe --output value --match-tag TYPE --match-tag PTTYPE "$device" || true)
  if [[ $found != "$filesystem" ]]; then
    fail "$name ($volume_id)" "it is neither blank nor $filesystem (found: ${found:-nothing readable})" \
      "check filesystem in the spec, or take a snapshot and repair $device with xfs_repair or e2fsck, or empty it with mkfs"
  fi
  mount --types "$filesystem" --options "$options" "$device" "$directory" ||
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
  output=$("${command[@]}" 2>&1) || log "could not grow $name: $output"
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
    is_used "$volume_id" || record_use "$volume_id" || true
    # The default owner is that of a new filesystem, so it leaves one that came with data as it is.
    if [[ $owner != root:root && ,$options, != *,ro,* ]]; then
      chown "$owner" "$directory" ||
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
        if has_new_size "$name"; then
          grow_volume "$name" "$filesystem" "$directory" &
        fi
        continue
      fi
    fi
    log "$name ($volume_id) is gone or not mounted"
    return 1
  done
}

# Returns 1 unless every volume ends up unmounted. Last first, since one may be mounted inside another.
unmount_volumes() {
  local index directory status=0

  for ((index = ${#VOLUMES[@]} - 1; index >= 0; index--)); do
    read -r _ _ _ _ directory _ <<<"${VOLUMES[index]}"
    if [[ $directory == - ]] || ! findmnt --mountpoint "$directory" >/dev/null; then
      continue
    fi
    # On a disk that has stopped answering, umount never returns. With KILL, timeout ends itself too.
    if ! { timeout --signal KILL 30 umount "$directory" 2>"$RUN_DIR/umount"; } 2>/dev/null; then
      log "could not unmount $directory in 30 s. $(<"$RUN_DIR/umount")"
      status=1
    fi
  done
  return $status
}

# The user's side: scripts, checks and the environment file.

print_environment() {
  local first=${INTERFACES[0]%% *}
  local addresses=${LINK[$first.addresses]-}
  local part name key

  printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS-}" ADDRESS "${addresses%% *}"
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

has_script() {
  local name=$1
  [[ ${FILES[$name]+set}${BASE64_FILES[$name]+set} ]]
}

# Succeeds if the user gave no such script. The lock waits for a copy that a killed agent left running.
# Through NOTIFY_SOCKET, a daemon would speak for the agent.
run_script() {
  local name=$1 seconds=$2
  local script=$STATE_DIR/$name
  local command=(bash -e "$script") start

  if ! has_script "$name"; then
    return 0
  elif [[ ! -e $script ]]; then
    log "$script is missing"
    return 127
  fi
  if read -rn 2 start <"$script" && [[ $start == '#!' ]]; then
    command=("$script")
  fi
  give_reason "$name"
  flock --close "$script" timeout --kill-after 5 "$seconds" \
    bash -a -c 'unset NOTIFY_SOCKET; . /etc/berth/environment; exec "$@"' "$name" "${command[@]}" &
  wait $!
}

# Runs a script unless its marker says that it has succeeded before. All the tries share the seconds.
run_once() {
  local name=$1 seconds=$2 marker=$3 tries=$4
  local deadline=$((SECONDS + seconds)) status

  if [[ -e $marker ]]; then
    return 0
  fi
  step "$name"
  write_environment || fail /etc/berth/environment 'it cannot be written' 'make room on the root disk'
  until run_script "$name" "$seconds"; do
    status=$?
    tries=$((tries - 1))
    if ((tries > 0 && SECONDS < deadline)); then
      log "the $name script exited with $status; trying again"
      linger
    fi
    seconds=$((deadline - SECONDS))
    if ((tries == 0 || seconds <= 0)); then
      fail "the $name script" "it exited with $status (124 is a timeout)" 'read the output above'
    fi
  done
  : >"$marker"
}

# Once for each instance. A mirror may fail for a moment, and the image may still hold the package lock.
prepare() {
  local seconds=$1
  run_once prepare "$seconds" "$STATE_DIR/prepared" 3
  gather_files
}

# Once for each boot. Units ordered after the agent's are let go first, since the script may wait for one of them.
start_service() {
  local seconds=$1

  LAST[start]=$SECONDS
  write_environment || true
  place_files
  systemd-notify --ready || true
  guard_links &
  # A start script that fails half-way needs stopping too.
  : >"$RUN_DIR/needs-stop"
  run_once start "$seconds" "$RUN_DIR/started" 1
}

# The agent and a shutdown may both get here. The subshell outlives an agent that is ended meanwhile, so whoever
# gets the lock second finds the work done.
stop_service() (
  flock 9
  if [[ -e $RUN_DIR/needs-stop ]]; then
    run_script stop 60 9>&- || log "the stop script exited with $?"
    # The instance may be gone soon after.
    flush_mask
    rm -f "$RUN_DIR"/{needs-stop,started,steady}
  fi
) 9>"$RUN_DIR/stop.lock"

# Stops the service and unmounts its volumes. Returns 1 if one is still in use.
release() {
  stop_service
  unmount_volumes
}

# check health|ready: runs the check once. Its output is kept for the message that reports a failure.
check() {
  local name=$1
  if has_script "$name-check"; then
    (run_script "$name-check" 10) &>"$RUN_DIR/$name"
  fi
}

await_health() {
  local seconds=$1

  step health
  if ! wait_for "$seconds" check health; then
    fail 'the health check' "it did not pass in $seconds s ($(tail -n 3 "$RUN_DIR/health"))" \
      'repair the service, or raise rollout.healthTimeoutSeconds'
  fi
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
      fail 'the health check' "it passed, but not for $MIN_HEALTHY_SECONDS s on end ($(tail -n 3 "$RUN_DIR/health"))" \
        'find out why the service stops after it has started'
    fi
    passing_since=$SECONDS
  done
  : >"$RUN_DIR/steady"
}

# The user's files and secrets. Each waits in STATE_DIR, for root alone, and is copied to its place before every start.

# After prepare, which makes the users, and while a predecessor still serves.
gather_files() {
  local place path owner

  : >"$RUN_DIR/owner"
  for place in "${PLACES[@]}"; do
    read -r _ path owner _ <<<"$place"
    chown "$owner" "$RUN_DIR/owner" || fail "$path" "cannot give it to $owner" 'create the user in the prepare script'
  done
  gather_secrets
}

# Nobody else can read the draft before it has its owner and mode, and nobody reads half a file.
place_file() {
  local name=$1 path=$2 owner=$3 mode=$4
  local draft=${path%/*}/.berth-draft

  install -DTm 600 "$STATE_DIR/$name" "$draft" && chown -h "$owner" "$draft" && chmod "$mode" "$draft" &&
    mv -T "$draft" "$path"
}

place_files() {
  local place name path owner mode

  if [[ -e $RUN_DIR/started ]]; then
    return 0
  fi
  rm -f "$RUN_DIR/rotated"
  for place in "${PLACES[@]}"; do
    read -r name path owner mode <<<"$place"
    place_file "$name" "$path" "$owner" "$mode" || fail "$path" 'it cannot be written' 'read the output above'
  done
}

# Secrets. A value passes through pipes and files that only root can read, and never a command line or a log.
# Python, which cloud-init needs too, reads the JSON.

# The period in which the secrets were last renewed.
SECRETS_PERIOD=

ask_for_secret() {
  local service=$1 id=$2
  local -A targets=([secretsmanager]=secretsmanager.GetSecretValue [ssm]=AmazonSSM.GetParameter)
  local -A keys=([secretsmanager]='"SecretId"' [ssm]='"WithDecryption": true, "Name"')
  # shellcheck disable=SC2034 # call_aws reads it.
  local AWS_ENDPOINT_URL_SECRETSMANAGER=${AWS_ENDPOINT_URL_SECRETS_MANAGER-}
  local own_region=${SESSION[region]} status=0

  if [[ $id == arn:* ]]; then
    IFS=: read -r _ _ _ 'SESSION[region]' _ <<<"$id"
  fi
  call_aws "$service" "secret $id" --header content-type:application/x-amz-json-1.1 \
    --header "x-amz-target:${targets[$service]}" --data "{${keys[$service]}: \"$id\"}" || status=1
  SESSION[region]=$own_region
  return $status
}

print_secret() {
  echo "${REPLY%???}" | python3 -Ic 'import base64, json, sys
reply = json.load(sys.stdin.buffer)
text = reply.get("Parameter", {}).get("Value", reply.get("SecretString"))
sys.stdout.buffer.write(base64.b64decode(reply["SecretBinary"]) if text is None else text.encode())' 2>/dev/null
}

# Keeps the old value unless it has all of a new one.
read_secret() {
  local name=$1 service=$2 id=$3
  local file=$STATE_DIR/$name

  { [[ $INSTANCE ]] || identify; } && ask_for_secret "$service" "$id" || return 1
  if ! (umask 077 && print_secret >"$file.new"); then
    blocked "secret $id" 'its value could not be saved' 'check that the image has python3, and room on its root disk'
    return 1
  elif [[ -e $file && $(sha256sum <"$file") == "$(sha256sum <"$file.new")" ]]; then
    rm "$file.new"
  else
    : >"$RUN_DIR/rotated"
    # The mask learns of a value before any script can, and keeps it for as long as the instance lasts.
    sync "$file.new" && ln "$file.new" "$file.$EPOCHREALTIME.held" && mv "$file.new" "$file"
  fi
}

# An instance must have read each secret once. From then on, it starts with what it has if AWS does not answer.
gather_secrets() {
  local secret name service id

  step secrets
  for secret in "${SECRETS[@]}"; do
    read -r name service id <<<"$secret"
    if [[ ! -e $STATE_DIR/$name ]]; then
      # Long enough for a new policy to take effect.
      await $((LAUNCH_TIMEOUT / 10)) read_secret "$name" "$service" "$id"
    elif ! briefly read_secret "$name" "$service" "$id" && [[ ! $API_ERROR ]]; then
      return 0
    fi
  done
}

# Each server's periods begin at a moment of its own, so that they do not all reload at once.
renew_secrets() {
  local seconds=${BERTH_SECRETS_SECONDS:-120}
  local period=$(((EPOCHSECONDS + seconds * SECRETS_PHASE / 100) / seconds))

  if [[ $period != "$SECRETS_PERIOD" ]]; then
    SECRETS_PERIOD=$period
    # In the background, since the watchdog must not wait for AWS.
    { flock --nonblock 8 && rotate_secrets 8>&- || true; } 8>"$RUN_DIR/secrets.lock" &
  fi
}

rotate_secrets() {
  local secret name service id

  for secret in "${SECRETS[@]}"; do
    read -r name service id <<<"$secret"
    read_secret "$name" "$service" "$id" || log "keeping the old value of secret $id"
  done
  # Never while the service is being stopped.
  {
    flock 9
    if [[ -e $RUN_DIR/rotated && -e $RUN_DIR/started ]]; then
      reload_service 9>&- || log "placing the secrets or reload failed with $?, and is tried again in the next period"
    fi
  } 9>"$RUN_DIR/stop.lock"
}

reload_service() {
  local place name path owner mode

  log 'a secret has changed'
  for place in "${PLACES[@]}"; do
    read -r name path owner mode <<<"$place"
    if [[ ! ${FILES[$name]+set}${BASE64_FILES[$name]+set} ]]; then
      place_file "$name" "$path" "$owner" "$mode" || return $?
    fi
  done
  run_script reload 30 && rm "$RUN_DIR/rotated"
}

# The mask, which all that the agent and its scripts print or record passes. It knows every value that this instance
# has held, from the files *.held in STATE_DIR.

# What the commands read on the console and in the tags. It is never masked, whatever words a secret has.
OWN_WORDS='[0-9T:-]{19}Z berth: (state=[a-z]+( every=[0-9]+)?|step [a-z]+)?'
OWN_WORDS+='|FAILED at step [a-z]+:|berth: [|] '

# Copies lines, with *** for any six characters in a row that a value has too. That one rule needs no knowledge of
# URLs, JSON or PEM, and holds for a value that was cut off. Shorter lines and words of it are looked for whole.
hide_values() {
  python3 -Ic 'import base64, codecs, collections, html, json, os, re, sys, urllib.parse
words, folder, receipt = sys.argv[1:]
names = None

# Every six characters in a row. A space may stand for a line break, and a plus sign for a space.
def runs_of(text):
  text = re.sub(rb"[\n+]", b" ", text)
  return (text[at:at + 6] for at in range(len(text) - 5))

# Undoes the escapes of JSON, a shell, Python, HTML and URLs, however they are nested, and drops colours.
def unescape(text):
  before = None
  while text != before:
    before = text
    text = re.sub(rb"(\\u[\da-fA-F]{4})+", lambda it: json.loads(b"\"%s\"" % it[0]).encode(errors="replace"), text)
    text = re.sub(rb"\\([0-3][0-7]{2}|x[\da-fA-F]{2}|[nrt])", lambda it: codecs.escape_decode(it[0])[0], text)
    text = re.sub(rb"\x27\\\x27(?=\x27)|\\(?=\W)|\0|\x1b\[[\d;]*[mK]", b"", urllib.parse.unquote_to_bytes(text))
    text = html.unescape(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
  return text

def learn():
  global names, index, short
  found = {name for name in os.listdir(folder) if name.endswith(".held")}
  if found != names:
    names = found
    values = [open(folder + "/" + name, "rb").read() for name in names]
    # Without indentation, which any text may have. A part of a value has one of three forms in base64.
    forms = {re.sub(rb"\s*\n\s*", b"\n", form.replace(b"\0", b"").strip())
      for value in values for form in (value, unescape(value), *(base64.b64encode(value[at:]) for at in range(3)))}
    held = b"\0".join(forms)
    # By their first two characters. A set would take ten times the memory, and years of rotations add up.
    index = collections.defaultdict(bytearray)
    for run in runs_of(held):
      index[run[:2]] += run + b"\0"
    parts = forms.union(*(re.findall(rb"[^\0\n%s]{4,}" % breaks, held)
      for breaks in (b"", rb"\s\x22\x27,:=", rb"\s\x22\x27,:=@/?&;")))
    # A whole value of under four characters counts only where it stands alone.
    short = b"|".join((b"%s" if len(part) > 3 else rb"(?<!\w)%s(?!\w)") % re.escape(part)
      for part in sorted(parts, reverse=True) if 0 < len(part) < 6)

def hide(text):
  spans = [(at, at + 6) for at, run in enumerate(runs_of(text)) if run in index[run[:2]]]
  spans += [it.span() for it in re.finditer(short, text)]
  text = bytearray(text)
  for start, end in spans:
    text[start:end] = bytes(end - start)
  return re.sub(rb"\0+", b"***", text)

# Text keeps its escapes, unless there is a value among them.
def mask(it):
  plain = unescape(it[1])
  hidden = hide(plain)
  return (hide(it[1]) if hidden == plain else hidden.replace(b"\n", b" ")) + it[2]

# Once before it reads, so that a mask that cannot work swallows no line.
learn()
while line := sys.stdin.buffer.readline(65536):
  learn()
  sys.stdout.buffer.write(re.sub(b"(.*?)(%s|$)" % words.encode(), mask, line.replace(b"\0", b"")))
  sys.stdout.flush()
  if line.endswith(b"\0\n"):
    open(receipt, "w")' "$OWN_WORDS" "$STATE_DIR" "$RUN_DIR/flushed.$$" 2>/dev/null
}

# Whenever Python fails, the shell takes one line and then tries it again. So the input is always read, and nothing but
# the agent's own words gets out once there is a value to hide.
mask() {
  local line

  until hide_values; do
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

# BERTH_REASON tells start and stop why they run.

# Whether there is nothing to carry on from: no file on a volume but those that the agent has placed there, or, without
# a mounted volume, no earlier start on this instance.
is_first_start() {
  local volume directory directories=() place path others=()

  for volume in "${VOLUMES[@]}"; do
    read -r _ _ _ _ directory _ <<<"$volume"
    [[ $directory == - ]] || directories+=("$directory")
  done
  for place in "${PLACES[@]}"; do
    read -r _ path _ <<<"$place"
    others+=(! -path "$path")
  done
  if ((${#directories[@]})); then
    [[ ! $(find "${directories[@]}" ! -type d "${others[@]}" -print -quit 2>&1) ]]
  else
    [[ ! -e $STATE_DIR/has-started ]]
  fi
}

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
}

print_stop_reason() {
  if [[ $FAILURE || ($STEP != leave && $STEP != stop) ]]; then
    echo failure
  elif is_retired; then
    echo retirement
  elif [[ $STEP == leave ]]; then
    echo replacement
  else
    echo shutdown
  fi
}

give_reason() {
  local script=$1

  export BERTH_REASON=
  if [[ $script == start ]]; then
    BERTH_REASON=$(print_start_reason)
    touch {"$RUN_DIR","$STATE_DIR"}/has-started
  elif [[ $script == stop ]]; then
    BERTH_REASON=$(print_stop_reason)
  fi
}


# At a shutdown, the agent that knows the fleet has gone, and AWS is not asked.
is_retired() {
  local eni

  read -r _ eni _ <<<"${INTERFACES[0]}"
  [[ $INSTANCE ]] && briefly read_enis && [[ ${FLEET[$eni.retired]-} ]]
}

# What a failure leaves for whoever is on call. The mode supplies record_failure.

# The journal since the start script began. If a unit or a script has failed, only its lines and the scripts' output.
print_journal() {
  local journal=(journalctl -q --no-hostname --since "-$((SECONDS - ${LAST[start]-0} + 1))s") unit

  unit=$("${journal[@]}" -o cat --output-fields UNIT MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c | tail -n 1)
  [[ $STEP != @(prepare|start) ]] || unit=${unit:-attach-eni}
  "${journal[@]}" ${unit:+-u "$unit" -u attach-eni} | grep -v " berth: " | tail -n 15
}

testify() {
  local journal

  flush_mask
  journal=$(print_journal 2>/dev/null | mask | sed "s/^/berth: | /")
  echo "$journal" >&2
  record_failure "$journal"
}

# The AWS API, through curl: a signed call takes 20 ms, where the AWS CLI takes 800 and is missing from most images.

# This instance's id.
INSTANCE=
# "Code: message", if AWS refused the last call.
API_ERROR=
# The seconds to pause after each try of a call.
BACKOFFS=(0 0 1 1)

# Adds a random fraction of a second, so that servers do not ask in step.
nap_at_least() {
  local seconds=$1 fraction=$RANDOM
  nap "$seconds.$fraction"
}

# blocked RESOURCE CAUSE FIX: an obstacle at AWS. A new one is logged, and one that lasts slows the calls down.
blocked() {
  local resource=$1 cause=$2

  if [[ $resource != "${OBSTACLE[0]-}" || $cause != "${OBSTACLE[1]-}" ]]; then
    log "waiting for $resource: $cause"
    obstacle "$@"
    LAST[obstacle]=$SECONDS
  elif ((SECONDS - LAST[obstacle] >= 30)); then
    nap 2
  fi
}

# Learns who and where this instance is. The domain tells the partitions apart.
identify() {
  local id region domain

  if metadata '{instance-id,placement/region,services/domain}' --write-out ' '; then
    read -r id region domain <<<"$REPLY"
  fi
  if [[ ! ${domain-} ]]; then
    blocked metadata 'it does not answer' 'let root reach it'
    return 1
  fi
  INSTANCE=$id
  SESSION[region]=$region
  SESSION[domain]=$domain
  log "this is $INSTANCE in $region"
}

# Keeps the role's keys as a configuration for curl. Metadata has new ones five minutes before the old ones end.
refresh_keys() {
  local value='" *: *"([^"]+)'

  if ((SECONDS < SESSION[keys_expire])); then
    return 0
  fi
  if metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&
    [[ $REPLY =~ AccessKeyId$value.*SecretAccessKey$value.*Token$value ]]; then
    printf -v 'SESSION[keys]' 'user="%s:%s"\nheader="x-amz-security-token:%s"' "${BASH_REMATCH[@]:1}"
    SESSION[keys_expire]=$((SECONDS + 240))
  else
    blocked metadata 'it has no credentials' 'check the instance profile'
    return 1
  fi
}

# post URL CURL OPTION...: prints the answer and its status. Secret options come on standard input.
post() {
  curl --disable --silent --show-error --config - --max-time 15 --connect-timeout 3 --write-out '\n%{http_code}' "$@"
}

# let_curl_sign SERVICE URL CURL OPTION...: a body posted to / is what every curl since 7.75 can sign.
let_curl_sign() {
  local service=$1
  shift
  # Not a here-string, which bash before 5.1 writes to a file.
  echo "${SESSION[keys]}" | post "$@" --aws-sigv4 "aws:amz:${SESSION[region]}:$service"
}

# call_aws SERVICE ACTION CURL OPTION...: posts a signed request, and tries again after passing trouble.
call_aws() {
  local service=$1 action=$2
  shift 2
  # The AWS SDKs' names for the variables that override an endpoint.
  local -A names=([autoscaling]=AUTO_SCALING [elasticloadbalancing]=ELASTIC_LOAD_BALANCING_V2 [monitoring]=CLOUDWATCH)
  local override=AWS_ENDPOINT_URL_${names[$service]-${service^^}}
  local url=${!override:-${AWS_ENDPOINT_URL:-https://$service.${SESSION[region]}.${SESSION[domain]}}}
  local backoff status

  API_ERROR=
  for backoff in "${BACKOFFS[@]}"; do
    refresh_keys || return 1
    if REPLY=$(post_signed "$service" "${url%/}/" "$@" 2>&1); then
      status=${REPLY: -3}
    else
      status=lost
      # A reply that broke off may hold a secret.
      REPLY=$(echo "$REPLY" | grep -ao 'curl: (.*' || true)
    fi
    if [[ $status == 200 ]]; then
      return 0
    fi
    note_refusal "$action" "$url"
    if [[ $status == 4* && ! $API_ERROR =~ Throttl|Expired ]]; then
      return 1
    fi
    SESSION[keys_expire]=0
    nap_at_least "$backoff"
  done
  return 1
}

# briefly COMMAND...: tries each call once, for the watchdog, which must not wait for AWS and comes round again anyway.
briefly() {
  local BACKOFFS=(0)
  "$@"
}

# Finds the error in a reply, which is XML or JSON.
# Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
note_refusal() {
  local action=$1 url=$2
  local code='(<Code>|"__type": ?")([^<"]*)' message=$'(<Message>|"[Mm]essage": ?")([^<"\\\n]{0,200})'

  if [[ $REPLY =~ $code ]]; then
    API_ERROR=${BASH_REMATCH[2]}
    if [[ $REPLY =~ $message ]]; then
      API_ERROR+=": ${BASH_REMATCH[2]}"
    fi
    blocked "$action" "$API_ERROR" 'read docs/troubleshooting.md'
  else
    blocked "$url" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
  fi
}

# Signature Version 4. AWS wants the session token signed, which curl does only since 7.86. Ubuntu 22.04 and RHEL 9
# have an older one, and get the signature from here. No key touches a command line.

# This option came in 7.87. "curl --version" would look up the host's name, and wait for DNS.
CURL=$(curl --url-query x --help &>/dev/null || echo old)

sha256() {
  sha256sum | head -c 64
}

# print_bytes HEX COUNT MASK: so many bytes, filled up with zeros, each XORed with the mask.
print_bytes() {
  local index byte

  for ((index = 0; index < $2; index++)); do
    printf -v byte '\\x%x' $((0x0${1:index * 2:2} ^ $3))
    printf %b "$byte"
  done
}

# hmac HEX-KEY TEXT
hmac() {
  local inner
  inner=$({ print_bytes "$1" 64 0x36 && printf %s "$2"; } | sha256)
  { print_bytes "$1" 64 0x5c && print_bytes "$inner" 32 0; } | sha256
}

# print_authorization SERVICE BODY HEADER...: prints the headers with those that sign them. Each is "name:value".
print_authorization() {
  local service=$1 body=$2
  shift 2
  local keys time scope headers names key part

  mapfile -td '"' keys <<<"${SESSION[keys]}"
  TZ=UTC printf -v time '%(%Y%m%dT%H%M%SZ)T' -1
  scope=${time::8}/${SESSION[region]}/$service/aws4_request
  mapfile -t headers < <(printf '%s\n' "$@" "x-amz-date:$time" "${keys[3]}" | sort)
  names=${headers[*]%%:*}
  names=${names// /;}
  key=$(printf %s "AWS4${keys[1]#*:}" | od -vAn -tx1 | tr -d ' \n')
  part=$({ printf '%s\n' POST / '' "${headers[@]}" '' "$names" && printf %s "$body" | sha256; } | sha256)
  for part in ${scope//\// } "$(printf '%s\n' AWS4-HMAC-SHA256 "$time" "$scope" "$part")"; do
    key=$(hmac "$key" "$part")
  done
  printf 'header="%s"\n' "${headers[@]}" \
    "authorization:AWS4-HMAC-SHA256 Credential=${keys[1]%:*}/$scope, SignedHeaders=$names, Signature=$key"
}

# As let_curl_sign. The signature covers the body, so that is put together here.
post_signed() {
  local service=$1 url=$2
  local host=${url#*//}
  local body='' headers=() value character code

  if [[ $CURL != old ]]; then
    let_curl_sign "$@"
    return $?
  fi
  while shift 2 && (($#)); do
    case $1 in
      --header) headers+=("$2") ;;
      --data) body=$2 ;;
      --data-urlencode)
        value=${2#*=}
        for character in % + '&' = / : ' '; do
          printf -v code %%%X "'$character"
          value=${value//"$character"/$code}
        done
        body+=${body:+&}${2%%=*}=$value
        headers=(content-type:application/x-www-form-urlencoded)
        ;;
    esac
  done
  print_authorization "$service" "$body" "host:${host%/}" "${headers[@]}" | post "$url" --data "$body"
}

# The protocol of forms and XML, which every service here but SSM speaks.

# query SERVICE VERSION ACTION [KEY=VALUE...]: puts every page of the answer in REPLY.
query() {
  local service=$1 version=$2 action=$3
  shift 3
  local field form=() next=() pages=

  for field in "Version=$version" "Action=$action" "$@"; do
    form+=(--data-urlencode "$field")
  done
  while call_aws "$service" "$action" "${form[@]}" "${next[@]}"; do
    pages+=$REPLY
    if [[ ! $REPLY =~ \<[Nn]extToken\>([^<]+) ]]; then
      REPLY=$pages
      return 0
    fi
    next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
  done
  return 1
}

# What AWS says of the group's Auto Scaling groups ("ASGs"). Nothing here changes anything.

# What AWS last said, as ID.FIELD for each ASG, instance, ENI and volume. Each call of load names its fields.
# Lists of ids stand under plain keys, such as "asgs" and "enis"; "generations" has this server's ASGs.
# The instance "none" stands for the holder of what nobody holds.
declare -A FLEET=([none.power]=terminated)
# This instance's own ASG.
ASG=

autoscaling() {
  query autoscaling 2011-01-01 "$@"
}

# print_fields ELEMENT ID-PATH FIELD=PATH...: prints "id field text" for each field of each such element of the XML on
# standard input. A path that starts with @ is the key of a tag. The texts of a repeated path are joined by spaces.
# The launch template of a mixed instances policy reads as a plain one.
print_fields() {
  local element=$1 id_path=$2
  shift 2

  # Each record is one XML tag: its name, and the text that follows it.
  awk -v RS='<' -F '>' -v element="/$element" -v id_path="/$id_path" -v fields="$*" '
    function open_tag(name, text) {
      path = path "/" name
      if (!root && path ~ element "$") root = path
      if (!root) return
      if (name ~ /^[Kk]ey$/) key = text
      if (name ~ /^[Vv]alue$/) value = text
      relative = substr(path, length(root) + 1)
      sub("Mixed.*Specification", "LaunchTemplate", relative)
      texts[relative] = texts[relative] " " text
    }
    function close_tag(name) {
      if (key && name ~ /item|member/) {
        texts["/@" key] = value
        key = value = ""
      }
      if (path == root) {
        count = split(fields, words, "[ =]")
        for (i = 1; i < count; i += 2) print texts[id_path], words[i], texts["/" words[i + 1]]
        split("", texts)
        root = ""
      }
      sub("/[^/]*$", "", path)
    }
    { gsub(/\n/, " ") }
    $1 ~ /^\// { close_tag($1) }
    $1 !~ /^\/|[\/?]$/ { open_tag($1, $2) }'
}

# load LIST ELEMENT ID-PATH FIELD=PATH...: puts those fields of REPLY in FLEET, and the elements' ids under LIST.
load() {
  local list=$1 first_field=${4%=*}
  shift
  local id field text

  FLEET[$list]=
  while read -r id field text; do
    FLEET[$id.$field]=$text
    if [[ $field == "$first_field" ]]; then
      FLEET[$list]+=" $id"
    fi
  done < <(print_fields "$@" <<<"$REPLY")
}

# The ASGs that takeOverFrom names are known from this instance's own, and so are read from the second time on.
read_asgs() {
  local foreign=${FLEET[$ASG.take_over_from]-}
  local asg id pages=

  for asg in $foreign; do
    autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$asg" || return 1
    pages+=$REPLY
  done
  autoscaling DescribeAutoScalingGroups \
    "Filters.member.1.Name=tag:berth:group" "Filters.member.1.Values.member.1=$GROUP" || return 1
  REPLY+=$pages
  load members Instances/member InstanceId lifecycle=LifecycleState health=HealthStatus
  load asgs AutoScalingGroups/member AutoScalingGroupName \
    desired=DesiredCapacity maximum=MaxSize created=CreatedTime members=Instances/member/InstanceId \
    template=LaunchTemplate/LaunchTemplateId "deployment=@berth:deployment" \
    "server=@berth:server" "revision=@berth:revision" "rollback=@berth:rollback" \
    "budget=@berth:max-unavailable" "take_over_from=@berth:take-over-from" \
    "proven=@berth:state:proven" "claim=@berth:state:claim" "lock=@berth:state:lock" \
    "revived=@berth:state:revived" "report=@berth:state:health" "ignore_ready=@berth:state:ignore-ready" \
    "maintenance=@berth:state:maintenance"

  for asg in ${FLEET[asgs]}; do
    for id in ${FLEET[$asg.members]}; do
      FLEET[$id.asg]=$asg
    done
  done
  if [[ "${FLEET[members]} ${SPARE-} " != *" $INSTANCE "* ]]; then
    blocked "$INSTANCE" "no Auto Scaling group of $GROUP has it" 'apply again'
    return 1
  fi
  ASG=${FLEET[$INSTANCE.asg]}
  sort_asgs "$foreign"
}

# Another deployment may have the same names. An ASG is this one's if it shares a launch template with one that has
# its id. Only those are "born", and only what is born is ever changed. An ASG of Berth 0.1.0 has no id, so one that
# may be a peer's stays in the list, where it can hold a takeover back.
sort_asgs() {
  local foreign=$1
  local deployment=${FLEET[$ASG.deployment]:-none} templates=${FLEET[$ASG.template]}
  local asg id kept=

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.deployment]} == "$deployment" ]]; then
      templates+=" ${FLEET[$asg.template]}"
    fi
  done
  FLEET[generations]=
  for asg in ${FLEET[asgs]}; do
    # One that takeOverFrom names counts as this server's oldest generation.
    if [[ " $foreign " == *" $asg "* ]]; then
      FLEET+=([$asg.server]=$SERVER [$asg.proven]=foreign [$asg.born]=0)
    elif [[ " $templates " == *" ${FLEET[$asg.template]:-none} "* ]]; then
      FLEET[$asg.born]=${FLEET[$asg.revived]:-${FLEET[$asg.created]}}
    elif [[ ${FLEET[$asg.deployment]} ]]; then
      continue
    fi
    kept+=" $asg"
    if [[ ${FLEET[$asg.server]} == "$SERVER" && ${FLEET[$asg.born]-} ]]; then
      FLEET[generations]+=" $asg"
    fi
    for id in ${FLEET[$asg.members]}; do
      FLEET[$id.server]=${FLEET[$asg.server]}
    done
  done
  FLEET[asgs]=$kept
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  local id=$1
  local asg=${FLEET[$id.asg]-}
  [[ ${FLEET[$id.power]-} =~ shutting-down|terminated || ${FLEET[$id.lifecycle]-} == Terminat* ||
    ${FLEET[$id.health]-} == Unhealthy || ${FLEET[$asg.desired]-} == 0 ]]
}

# Names break a tie. An ASG that AWS has not shown is not older.
is_older_asg() {
  local asg=$1 other=$2
  [[ ${FLEET[$asg.born]-} && ${FLEET[$asg.born]}$asg < ${FLEET[$other.born]}$other ]]
}

# What EC2 says of the group, and what follows from it. Nothing here changes anything.

ec2() {
  query ec2 2016-11-15 "$@"
}

# describe ACTION LOAD-ARGUMENT...: loads the group's resources of one type, whatever their status.
# In a large account, EC2 refuses a request that asks for no pages.
describe() {
  local action=$1
  shift
  ec2 "$action" MaxResults=500 "Filter.1.Name=tag:berth:group" "Filter.1.Value.1=$GROUP" || return 1
  load "$@" "server=@berth:server"
}

read_enis() {
  describe DescribeNetworkInterfaces enis networkInterfaceSet/item networkInterfaceId \
    holder=attachment/instanceId doomed=attachment/deleteOnTermination attachment=attachment/attachmentId \
    status=attachment/status mac=macAddress private_ip=privateIpAddress public_ip=association/publicIp \
    ipv4=privateIpAddressesSet/item/privateIpAddress ipv6=ipv6AddressesSet/item/ipv6Address \
    tag_values=tagSet/item/value "peer=@berth:peer" "retired=@berth:retired" \
    vpc=vpcId "deployment=@berth:deployment" && sort_enis
}

# Leaves out those of another deployment. A server that Berth 0.1.0 last applied has no id, and goes by its VPC.
sort_enis() {
  local -A has_id=()
  local own deployment eni kept=

  read -r _ own _ <<<"${INTERFACES[0]}"
  deployment=${FLEET[$own.deployment]:-${FLEET[$ASG.deployment]:-none}}
  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.deployment]} == "$deployment" ]]; then
      kept+=" $eni"
      has_id[.${FLEET[$eni.server]}]=true
    fi
  done
  for eni in ${FLEET[enis]}; do
    if [[ ! ${FLEET[$eni.deployment]}${has_id[.${FLEET[$eni.server]}]-} && ${FLEET[$eni.vpc]} == "${FLEET[$own.vpc]-}" ]]; then
      kept+=" $eni"
    fi
  done
  FLEET[enis]=$kept
}

read_volumes() {
  if ((${#VOLUMES[@]})); then
    describe DescribeVolumes volumes volumeSet/item volumeId \
      holder=attachmentSet/item/instanceId doomed=attachmentSet/item/deleteOnTermination \
      status=attachmentSet/item/status snapshot=snapshotId "used=@berth:state:used"
  fi
}

# Auto Scaling takes minutes to notice that an instance has stopped, and does not say when one was launched.
read_instances() {
  describe DescribeInstances instances instancesSet/item instanceId power=instanceState/name launched=launchTime
}

survey() {
  read_asgs && read_enis && read_volumes && read_instances
}

# It may have clients, even if it is leaving. An instance that the agent cannot see is taken to be well.
is_answering() {
  local id=$1
  [[ ${FLEET[$id.power]-running} == running && ${FLEET[$id.health]-Healthy} == Healthy &&
    ${FLEET[$id.lifecycle]-InService} =~ InService|Terminating:Wait ]]
}

is_serving() {
  local id=$1
  is_answering "$id" && ! is_leaving "$id"
}

# From an older ASG than this instance, or from the same one and launched earlier. Ids break a tie.
is_older() {
  local id=$1
  local asg=${FLEET[$id.asg]-} launched=${FLEET[$id.launched]-}

  if [[ $asg == "$ASG" ]]; then
    [[ $launched && $launched$id < ${FLEET[$INSTANCE.launched]}$INSTANCE ]]
  else
    is_older_asg "$asg" "$ASG"
  fi
}

is_predecessor() {
  local id=$1
  local asg=${FLEET[$id.asg]:-$ASG}

  if [[ ${FLEET[$id.server]-} != "$SERVER" || ! ${FLEET[$asg.born]-} ]]; then
    return 1
  fi
  is_leaving "$id" || is_older "$id"
}

# Prints the instance that has what this one lacks, or "none". check_holders says whether it may be taken.
print_holder() {
  local part id holder found=none

  for part in "${VOLUMES[@]}" "${INTERFACES[@]}"; do
    read -r _ id _ <<<"$part"
    holder=${FLEET[$id.holder]-}
    if [[ $holder && $holder != "$INSTANCE" ]]; then
      found=$holder
    fi
  done
  echo "$found"
}

# Nothing is taken from a stranger or a successor.
check_holders() {
  local part id holder

  for part in "${VOLUMES[@]}" "${INTERFACES[@]}"; do
    read -r _ id _ <<<"$part"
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

# Scaling this server's ASGs, and ending their lifecycle hooks.

scale() {
  local asg=$1 capacity=$2
  local call=(SetDesiredCapacity)

  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    call=(UpdateAutoScalingGroup MinSize=0)
  fi
  autoscaling "${call[@]}" "AutoScalingGroupName=$asg" "DesiredCapacity=$capacity" || return 1
  FLEET[$asg.desired]=$capacity
  log "scaled $asg to $capacity"
}

# Starts a server's last proven ASG again, unless it has another that runs (this instance's aside).
restore() {
  local server=$1
  local asg last=

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.server]} != "$server" || $asg == "$ASG" || ! ${FLEET[$asg.born]-} ]]; then
      continue
    elif [[ ${FLEET[$asg.desired]} != 0 ]]; then
      return 0
    elif [[ ${FLEET[$asg.proven]} ]] && ! is_older_asg "$asg" "${last:-$asg}"; then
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
  autoscaling CompleteLifecycleAction "AutoScalingGroupName=$asg" "InstanceId=$id" \
    "LifecycleHookName=$hook" "LifecycleActionResult=$result"
}

# An ASG that never proved itself resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  { [[ ${FLEET[$ASG.rollback]} != true ]] || restore "$SERVER"; } && scale "$ASG" 0
}

abandon_launch() {
  if [[ ! ${FLEET[$ASG.proven]} ]] && ! is_leaving "$INSTANCE"; then
    resign || return 1
    # Terraform stops waiting for capacity only when the ASG is gone. One that `berth roll` revived is older, and stays.
    if [[ ! ${FLEET[$ASG.revived]} ]] && autoscaling DeleteAutoScalingGroup "AutoScalingGroupName=$ASG" ForceDelete=true; then
      return 0
    fi
  fi
  complete_hook "$INSTANCE" ABANDON
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

end_termination() {
  is_terminating && read_asgs && complete_hook "$INSTANCE" CONTINUE
}

# The unit tells systemd not to start the agent again after this status.
exit_for_good() {
  wait_for 300 end_termination
  exit 78
}

# rollout.maxUnavailable, kept by the successors themselves.
#
# Tags have no compare-and-swap, so a successor first writes a claim, and counts the others' only once it can read its
# own. Of two that claim at once, at least the later sees the earlier, withdraws, and tries again after a random pause.

# The claim that this instance has written, if it has not withdrawn it.
OWN_CLAIM=
# The names of the servers that last counted against the budget.
DOWN_PEERS=()

# Tags this instance's ASG.
set_tag() {
  local key=$1 value=$2
  autoscaling CreateOrUpdateTags "Tags.member.1.ResourceId=$ASG" Tags.member.1.ResourceType=auto-scaling-group \
    "Tags.member.1.Key=$key" "Tags.member.1.Value=$value" Tags.member.1.PropagateAtLaunch=false
}

is_future() {
  local second=$1
  [[ $second =~ ^[0-9]+$ ]] && ((second > EPOCHSECONDS))
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. `berth roll` sets the lock.
is_claimed() {
  local asg=$1
  local claim=${FLEET[$asg.claim]-}
  local id=${claim% *}

  if is_future "${FLEET[$asg.lock]-}"; then
    return 0
  fi
  [[ ${FLEET[$id.lifecycle]-} == Pending* && ${FLEET[$asg.members]} == *"$id"* ]] && ! is_leaving "$id"
}

# has_reported INSTANCE 'STATE|STATE': its agent said so, and not long ago.
has_reported() {
  local id=$1 states=$2
  [[ ${FLEET[${FLEET[$id.asg]-}.report]-} =~ ^$id\ ($states)\ ([0-9]+)$ ]] &&
    ((EPOCHSECONDS - BASH_REMATCH[2] <= 150))
}

in_maintenance() {
  local id=$1
  [[ ${FLEET[${FLEET[$id.asg]-}.maintenance]-} == "$id" ]]
}

# The agent of Berth 0.1.0 reports nothing, and is taken to be well.
is_well() {
  local id=$1
  is_serving "$id" && ! in_maintenance "$id" &&
    { [[ ! ${FLEET[${FLEET[$id.asg]-}.report]-} ]] || has_reported "$id" 'ready|healthy'; }
}

# One instance that is well holds all of the server's ENIs that are attached. A free one may be new, and wait for the
# server's turn in this very roll. A server without any is not of this deployment.
is_up() {
  local server=$1
  local eni holder=

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.server]} != "$server" ]]; then
      continue
    elif [[ ${FLEET[$eni.retired]} ]]; then
      return 0
    elif [[ ${holder:-none} == none ]]; then
      holder=${FLEET[$eni.holder]:-none}
    elif [[ ${FLEET[$eni.holder]:-$holder} != "$holder" ]]; then
      return 1
    fi
  done
  if [[ $holder ]]; then
    is_well "$holder" && { [[ ${FLEET[$holder.server]-} == "$server" ]] || may_be_foreign "$server"; }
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

  # A server with no ASG has yet to be created, except in a cut-over, where its ASG is one that the agent cannot see.
  if [[ ! ${FLEET[$predecessor.launched]-} ]]; then
    known+=${FLEET[enis]}
  fi
  for id in $known; do
    server=${FLEET[$id.server]:-$SERVER}
    if [[ $server == "$SERVER" ]]; then
      continue
    elif is_claimed "$id" || ! is_up "$server"; then
      down[$server]=true
    fi
  done
  DOWN_PEERS=("${!down[@]}")
}

# Whether this server may be down too. A budget that was lifted for a roll says nothing of failures, and counts as one.
has_room() {
  local predecessor=$1
  local budget=${FLEET[$ASG.budget]:-1}

  find_down_peers "$predecessor"
  [ ${#DOWN_PEERS[@]} -lt "${budget/all/1}" ]
}

# `berth roll --ignore-ready` may say otherwise on any of the group's ASGs.
minds_ready_check() {
  local asg

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.born]-} ]] && is_future "${FLEET[$asg.ignore_ready]}"; then
      return 1
    fi
  done
  has_script ready-check
}

# A peer that runs but is not ready may be no part of the quorum, so it is no use counting it.
check_peers_ready() {
  local eni holder

  for eni in ${FLEET[enis]}; do
    holder=${FLEET[$eni.holder]}
    if [[ ${FLEET[$eni.server]} != "$SERVER" && ! ${FLEET[$eni.retired]} ]] &&
      is_serving "$holder" && has_reported "$holder" healthy && minds_ready_check; then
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
    if [[ ${FLEET[$asg.proven]} && ${FLEET[$asg.revision]} == "${FLEET[$ASG.revision]}" &&
      $asg != "${FLEET[$predecessor.asg]}" ]]; then
      return 0
    fi
  done
  return 1
}

# May the predecessor be taken down? One that is down may always be, but one that is only silent may be serving.
check_budget() {
  local predecessor=$1
  local server

  if ! is_serving "$predecessor"; then
    return 0
  elif in_maintenance "$predecessor"; then
    blocked "$predecessor" 'it is in maintenance' 'run berth maintain --end'
    return 1
  elif has_reported "$predecessor" unhealthy || [[ ${FLEET[$ASG.budget]} == "all" ]]; then
    return 0
  elif has_room "$predecessor"; then
    check_peers_ready
    return $?
  fi
  if is_reverting "$predecessor"; then
    for server in "${DOWN_PEERS[@]}"; do
      restore "$server"
    done
  fi
  blocked rollout.maxUnavailable "down or being replaced: ${DOWN_PEERS[*]}" 'run berth roll, which replaces those first'
  return 1
}

# Succeeds once this instance holds a claim that the budget has room for. An unhealthy predecessor needs one too,
# since it may recover before it is fenced.
claim() {
  local predecessor=$1

  if check_budget "$predecessor"; then
    OWN_CLAIM=${OWN_CLAIM:-$INSTANCE $RANDOM}
    if [[ ${FLEET[$ASG.claim]} == "$OWN_CLAIM" ]]; then
      return 0
    fi
    # The pause lets a claim that another wrote a moment earlier reach every copy of the tags.
    set_tag "berth:state:claim" "$OWN_CLAIM" && nap 1
    return 1
  fi

  if [[ $OWN_CLAIM || ${FLEET[$ASG.claim]} == "$INSTANCE"* ]]; then
    set_tag "berth:state:claim" none
  fi
  OWN_CLAIM=
  nap_at_least $((RANDOM % 3))
  return 1
}

# This group has no targets.

drain_self() { :; }
drain_predecessor() { :; }
undo_drain() { :; }
register_early() { :; }
join_targets() { :; }
await_approval() { :; }
is_joining() { false; }

# Handing volumes over. One is never detached from another instance: the predecessor unmounts and detaches it, or it
# comes free when that one is terminated.

take_volumes() {
  local patience_ends=$1
  local volume volume_id attachment holder

  read_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r _ volume_id attachment _ <<<"$volume"
    holder=${FLEET[$volume_id.holder]}
    if [[ ! $holder ]]; then
      fence_round || return 1
      attach Volume "$volume_id" "Device=$attachment" || pending+=" $volume_id"
    elif [[ $holder == "$INSTANCE" ]]; then
      continue
    elif [[ ${FLEET[$volume_id.status]} == detaching ]]; then
      held_up "$volume_id" "it is being detached from $holder"
    else
      hurry "$holder" "$patience_ends" || true
      held_up "$volume_id" "$holder may still write to it"
    fi
  done
}

# A predecessor that does not let go need not sit out its hook, nor wait for Auto Scaling to act on a size of zero.
hurry() {
  local holder=$1 patience_ends=$2

  if [[ ${FLEET[$holder.lifecycle]-} == InService && ${FLEET[${FLEET[$holder.asg]}.proven]} != foreign ]]; then
    is_due hurry 2 && fence_round && terminate "$holder"
  elif ! is_answering "$holder" || ((SECONDS >= patience_ends)); then
    fence_round && cut_power_if_hung "$@" && complete_hook "$holder" ABANDON
  fi
}

# Returns 1 while one is on its way out. The kernel lists a filesystem until its last mount is gone, a container's
# included. Of a volume that the agent did not mount, nothing is known.
detach_volumes() {
  local volume name volume_id filesystem directory device status=0

  read_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id _ filesystem directory _ <<<"$volume"
    device=${DISK[$name.device]-}
    if [[ ${FLEET[$volume_id.holder]-} == "$INSTANCE" && $device && $directory != - &&
      ! -e /sys/fs/$filesystem/${device##*/} ]]; then
      [[ ${FLEET[$volume_id.status]} == detaching ]] || ec2 DetachVolume "VolumeId=$volume_id" "InstanceId=$INSTANCE"
      status=1
    fi
  done
  return $status
}


cut_power() { :; }
cut_power_if_hung() { :; }

# Moving the identity: a successor takes it, and a predecessor lets go. EC2 needs seconds for each detach and attach,
# so both sides work in rounds, in which every ENI and volume gets its turn.

# take_identity SECOND: one round. Until then, a predecessor that has the volumes may go on serving, and keeps its ENIs.
take_identity() {
  local patience_ends=$1
  local fenced=false pending=

  take_volumes "$patience_ends" && take_enis && [[ ! $pending ]]
}

# Comes before the changes of a round, since anything may have happened since the last.
fence_round() {
  [[ $fenced == true ]] || { fence_again && fenced=true; }
}

# Only a round's first obstacle is told, or they would take turns in the log.
held_up() {
  local id=$1 cause=$2

  if [[ ! $pending ]]; then
    blocked "$id" "$cause" 'stop that instance by force'
  fi
  pending+=" $id"
}

# attach NetworkInterface|Volume ID KEY=VALUE...
attach() {
  local type=$1 id=$2
  shift 2

  if ec2 "Attach$type" "${type}Id=$id" "InstanceId=$INSTANCE" "$@"; then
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

# Once for each attachment.
detach_eni() {
  local eni=$1
  local attachment=${FLEET[$eni.attachment]}

  if [[ ! ${FLEET[$attachment.ended]-} ]] && ec2 DetachNetworkInterface "AttachmentId=$attachment" Force=true; then
    FLEET[$attachment.ended]=true
  fi
}

take_enis() {
  local interface eni device_index holder

  read_enis || return 1
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni device_index _ <<<"$interface"
    holder=${FLEET[$eni.holder]}
    if [[ ! $holder ]]; then
      fence_round || return 1
      attach_eni "$eni" "$device_index" || pending+=" $eni"
    elif [[ $holder == "$INSTANCE" ]]; then
      continue
    elif [[ $pending == *vol-* || ${FLEET[${FLEET[$eni.attachment]}.ended]-} ]]; then
      held_up "$eni" "$holder has not released it"
    else
      fence_round || return 1
      detach_eni "$eni"
      pending+=" $eni"
    fi
  done
  register_early
}

# One round of a predecessor's. A termination holds up any detach that it overtakes, so its hook waits for this.
let_go() {
  local interface eni status=0

  detach_volumes || status=1
  read_enis || return 1
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni _ <<<"$interface"
    if [[ ${FLEET[$eni.holder]-} == "$INSTANCE" ]]; then
      detach_eni "$eni"
      status=1
    fi
  done
  return $status
}

# A pinned eth0 comes free only with the termination, which also takes about a minute.
hand_back() {
  if [[ ${INTERFACES[*]} != *' 0 '* ]]; then
    # Or the calls would leave by the ENI that they detach.
    ip rule delete pref 1003 2>/dev/null
    wait_for 60 let_go
  fi
}

# A launch: prepare, decide, fence, take, prove.
# Each function that await repeats looks before it acts, so a launch can be cut off anywhere and run again.

# When the launch has to be over, by the clock of EPOCHSECONDS.
DEADLINE=

# Prints the seconds until the deadline: at least one, and at most the limit if one is given.
time_left() {
  local left=$((DEADLINE - EPOCHSECONDS))
  local limit=${1-$left}
  echo $((left < 1 ? 1 : left < limit ? left : limit))
}

need_time() {
  local seconds=$1
  if ((EPOCHSECONDS + seconds >= DEADLINE)); then
    fail "$ASG" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
  fi
}

# An ASG that has yet to prove itself has only as long as Terraform waits for it, however often it launches.
# The deadline comes a little before the hook's, which leaves time to say what went wrong.
set_deadline() {
  local start

  if ! survey || [[ ! ${FLEET[$INSTANCE.launched]-} ]]; then
    return 1
  elif [[ ${FLEET[$ASG.proven]} ]]; then
    start=${DRAWN:-${FLEET[$INSTANCE.launched]}}
  else
    start=${FLEET[$ASG.born]}
  fi
  DEADLINE=$(($(date --date "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}

check_standing() {
  if is_leaving "$INSTANCE"; then
    fail "$INSTANCE" "$ASG has let it go" 'none if the replacement works'
  fi
}

# May this instance take over?
decide() {
  local interface eni kind asg predecessor

  survey && check_standing && check_holders || return 1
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
  if is_serving "$predecessor" || [[ ${FLEET[generations]} != " $ASG" ]]; then
    claim "$predecessor"
  fi
}

terminate() {
  local id=$1
  autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false
}

# Makes every older instance go and stay gone.
fence() {
  local asg id

  check_standing
  if ! check_holders || ! check_budget "$(print_holder)"; then
    survey
    return 1
  fi
  for asg in ${FLEET[generations]}; do
    if [[ ${FLEET[$asg.desired]} != 0 ]] && is_older_asg "$asg" "$ASG"; then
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
  local interface eni
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni _ <<<"$interface"
    LINK+=([$eni.mac]=${FLEET[$eni.mac]} [$eni.expected]="${FLEET[$eni.ipv4]} ${FLEET[$eni.ipv6]}")
  done
}

# Only the successor of a server that was ready waits for the cluster. If every launch did, a quorum could never form:
# b is created after a.
await_readiness() {
  if [[ -e $STATE_DIR/replacing ]] && ! wait_for "$(time_left "$HEALTH_TIMEOUT")" check ready; then
    fail 'the ready check' "it did not pass ($(tail -n 3 "$RUN_DIR/ready"))" 'repair the cluster'
  fi
}

# The last look: still wanted, whole and healthy. A reply may be lost, so InService counts as success too.
enter_service() {
  read_asgs && check_standing || return 1
  if [[ ${FLEET[$INSTANCE.lifecycle]} =~ InService|Proceed ]]; then
    return 0
  elif ! repair_links || ! check_volumes || ! check health; then
    blocked "server $SERVER" 'it lost an ENI, a volume or its health' 'read the output above'
    return 1
  fi
  set_tag "berth:state:proven" true && report_up && complete_hook "$INSTANCE" CONTINUE
}

# A drain takes minutes. If a peer goes down meanwhile, the predecessor gets its clients back and the wait starts again.
await_turn() {
  local predecessor

  while :; do
    step decide
    await "$(time_left)" decide
    predecessor=$(print_holder)
    drain_predecessor "$predecessor"
    if check_budget "$predecessor"; then
      return 0
    fi
    undo_drain "$predecessor" || true
  done
}

launch() {
  local predecessor

  need_time 0
  # Now, to keep it out of the handover.
  configure_boot_link || true
  prepare "$(time_left)"
  await_turn
  save_peers

  step fence
  predecessor=$(print_holder)
  if is_serving "$predecessor"; then
    # Better to leave the predecessor in peace than to run out of time with the server down.
    need_time $((LAUNCH_TIMEOUT / 10 + MIN_HEALTHY_SECONDS))
    if minds_ready_check && ! has_reported "$predecessor" 'healthy|unhealthy'; then
      : >"$STATE_DIR/replacing"
    fi
  fi
  # What has just been read will do for a first try.
  fence || await "$(time_left)" fence_again

  step take
  # The predecessor may take 5 s to notice, 65 s to stop and 30 s to unmount.
  await "$(time_left)" take_identity $((SECONDS + 100))
  expect_links
  configure_links "$(time_left 120)"
  mount_volumes "$(time_left 120)"

  start_service "$(time_left "$HEALTH_TIMEOUT")"
  await_health "$(time_left "$HEALTH_TIMEOUT")"
  step prove
  await_readiness
  join_targets
  await_steady_health
  await_approval
  await "$(time_left)" enter_service
}


stand_by() { :; }
drop_spares() { :; }


keep_failed() { :; }

# autoscaling mode: the instance takes its identity itself, and Auto Scaling replaces it when it gives up.

# What the console last said of the service.
ANNOUNCED=
# Whether, since then, it was last restarted while its trouble may have been everybody's.
SHARED_TROUBLE=false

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

boot() {
  # Until AWS says when the launch began, a guess that is early enough to report that AWS is out of reach.
  DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))

  step survey
  await "$(time_left)" identify
  stand_by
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

# After a reboot, or a restart of the agent. It needs no API.
resume() {
  step resume
  PEERS=$(<"$STATE_DIR/peers")
  look_around
  configure_links 120
  mount_volumes 120
  try_start || is_held || treat_sickness
}

try_start() {
  start_service "$HEALTH_TIMEOUT" &
  wait $!
}

look_around() {
  if is_terminating; then
    leave "$DRAIN_SECONDS"
  fi
  if [[ $STEP == watch ]] && is_due peers 60 && briefly read_enis; then
    save_peers || true
  fi
}

# The ready check is no news for the console, which only people read in this mode.
publish() {
  local state=$1

  if [[ ${state/ready/healthy} != "$ANNOUNCED" ]]; then
    ANNOUNCED=${state/ready/healthy}
    announce "$ANNOUNCED"
    SHARED_TROUBLE=false
  fi
  # By now the tag may be a successor's.
  if is_terminating; then
    return 0
  fi
  if [[ ! $ASG ]]; then
    identify && briefly read_asgs || return 1
  fi
  briefly set_tag "berth:state:health" "$INSTANCE $state $EPOCHSECONDS"
}

is_maintained() {
  briefly read_asgs
  in_maintenance "$INSTANCE"
}

# Servers that are sick together have a cause in common, which new instances would not cure. When it has passed,
# a service gets one more start before its instance is blamed.
treat_sickness() {
  if ! survey || ! has_room "$INSTANCE"; then
    SHARED_TROUBLE=true
  elif [[ $SHARED_TROUBLE == true ]]; then
    SHARED_TROUBLE=false
  else
    give_in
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
    condemn 'it lost an ENI'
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

condemn() {
  local cause=$1
  step replace
  fail "server $SERVER" "$cause" 'none if the replacement works' "${FUNCNAME[1]}"
}

mark_unhealthy() {
  autoscaling SetInstanceHealth "InstanceId=$INSTANCE" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
}

# Hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local drain_seconds=$1

  set +e
  trap - ERR EXIT
  step leave
  drain_self "$drain_seconds"
  if release; then
    hand_back
  fi
  # Auto Scaling is slow to act on a size of zero, and a rollback may take that back.
  is_terminating || mark_unhealthy
  exit_for_good
}

give_up() {
  survey || return 1
  if [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    undo_drain "$(print_holder)"
    abandon_launch
  elif ! is_leaving "$INSTANCE"; then
    mark_unhealthy
  fi
}

# The instance and its console will soon be gone, so the first ENI keeps the evidence. Its tags have little room, and
# what comes last is cut off: the journal's oldest lines.
record_failure() {
  local journal=$1
  local eni text part fields=()

  read -r _ eni _ <<<"${INTERFACES[0]}"
  text=$({ echo "$INSTANCE $EPOCHSECONDS $(echo "$FAILURE" | mask)" && echo "$journal" | tac; } | gzip | base64 -w 0)
  for part in {1..4}; do
    fields+=("Tag.$part.Key=berth:state:failure:$part" "Tag.$part.Value=${text:part * 256 - 256:256}")
  done
  [[ ! $INSTANCE ]] || briefly ec2 CreateTags "ResourceId.1=$eni" "${fields[@]}"
}

# After a fault of the watchdog's own, in maintenance, or if AWS cannot be told, systemd starts the agent again.
on_failure() {
  if [[ $INSTANCE && $STEP != watch ]] && ! is_maintained && keep_failed && wait_for 60 give_up; then
    leave 0
  fi
}

# This group has no alarm.

report_metric() { :; }

# The watchdog. The mode supplies boot, look_around, is_joining, is_maintained, publish, recover_interfaces,
# treat_sickness and condemn.

# The state that was last published, or nothing if that failed.
REPORTED=

# A network manager that adopts a new link wipes it, often while the service is still starting.
# So this runs in the background until the watchdog takes over, or the agent ends.
guard_links() {
  while pause && [[ -e /proc/$$ && ! -e $RUN_DIR/watching.$$ ]]; do
    repair_links || true
  done
}

# Publishes a state when it changes, and again every minute, since the others take silence for trouble.
report() {
  local state=$1

  if is_due report "60" || [[ $state != "$REPORTED" ]]; then
    REPORTED=
    publish "$state" || return 1
    REPORTED=$state
  fi
}

report_up() {
  if is_joining; then
    report starting
  elif check ready; then
    report ready
  else
    report healthy
  fi
}

# Only what the instance sees for itself can condemn it: never a silent API, nor the state of its peers.
watch_once() {
  local linked=false healthy=false

  look_around
  renew_secrets
  if repair_links; then
    linked=true
    LAST[linked]=$SECONDS
  fi
  # On a full disk the old file stays, which is no reason to end a server.
  write_environment || true
  if [[ -e $RUN_DIR/started ]] && check health; then
    healthy=true
    LAST[healthy]=$SECONDS
  fi

  if ! check_volumes; then
    is_held || give_in
  elif ((SECONDS - LAST[healthy] > HEALTH_TIMEOUT)); then
    is_held || treat_sickness
  elif [[ $linked == false ]]; then
    is_held || recover_interfaces || true
  elif [[ $healthy == true ]]; then
    report_up || true
    report_metric
  # One check that fails at once may be a blip. A second is not, nor is one that hangs.
  elif ((SECONDS - LAST[healthy] >= 10)); then
    report unhealthy || true
  fi
}

# Reports trouble, and succeeds if that is all to do about it. After maintenance, the timeouts start again.
is_held() {
  report unhealthy || true
  is_maintained && LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
}

give_in() {
  release || true
  condemn 'it lost a volume, or its health check keeps failing'
}

run() {
  boot
  step watch
  : >"$RUN_DIR/watching.$$"
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  while :; do
    watch_once
    pause
  done
}

# Without a word, the server would count as up for as long as it takes to reboot.
shut_down() {
  local status=0

  step stop
  publish unhealthy &
  release || status=1
  # Not for every child, since the mask is one.
  wait $! || true
  return $status
}

# The frame. The pieces above supply run, shut_down, mask_output, testify and on_failure.

# cloud-init runs user data once, so the script makes itself a service that runs at every boot.
install_units() {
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
TimeoutStopSec=120
StandardOutput=journal+console
UNIT
  systemctl enable attach-eni
  systemctl restart --no-block attach-eni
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
      printf %s "${BASE64_FILES[$name]}" | base64 --decode >"$draft"
    fi
    chmod 700 "$draft"
    mv "$draft" "$STATE_DIR/$name"
  done
}

# Of the user's environment, only what is meant for the agent reaches it; the rest could collide with its variables.
print_overrides() (
  # shellcheck source=/dev/null
  . "$STATE_DIR/environment"
  for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do
    echo "export $name=${!name@Q}"
  done
)

on_error() {
  local status=$1 line=$2
  if ((BASH_SUBSHELL == 0)); then
    fail attach-eni "the command \`$line\` exited with $status" 'read the output above' "${FUNCNAME[1]}"
  fi
}

# Inside a trap, a bare "return" gives the status from before the trap. So every return here states its own.
on_exit() {
  set +e
  trap - ERR
  testify
  announce failed
  on_failure
}

main() {
  local verb=${1-install}
  set -Eeuo pipefail
  shopt -s nullglob
  mkdir -p "$RUN_DIR"
  # Where bash puts here-strings, which must not depend on room on the root disk.
  TMPDIR=$RUN_DIR

  case $verb in
    install) install_units ;;
    stop)
      mask_output
      eval "$(print_overrides)"
      shut_down
      ;;
    run)
      mask_output
      # For the shutdown, by when a volume at /usr/local may hide this file.
      cp "$0" /run/attach-eni.new
      mv /run/attach-eni.new /run/attach-eni
      unpack_files
      eval "$(print_overrides)"
      # Being stopped is no failure.
      trap 'trap - EXIT; exit 0' TERM
      trap 'on_error $? "$BASH_COMMAND"' ERR
      trap on_exit EXIT
      announce starting
      run
      ;;
    *) fail attach-eni "it cannot $verb" 'use systemctl' ;;
  esac
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  main "$@"
fi
