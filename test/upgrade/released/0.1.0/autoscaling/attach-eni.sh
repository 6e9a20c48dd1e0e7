# shellcheck shell=bash
# To save room, user data holds attach-eni.min.sh: this script with shorter names. An edit here has no effect.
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

# The AWS API, through curl: a signed call takes 20 ms, where the AWS CLI takes 800 and is missing from most images.

DOMAIN='' ERROR='' CREDENTIALS_EXPIRES=0 BLOCKED_SINCE=0
# What the agent is waiting for, as the arguments of fail. It is reported if time runs out.
OBSTACLE=(AWS 'it does not answer' 'apply again')

# blocked RESOURCE CAUSE FIX: notes why there is no progress, and returns 1. A long wait goes easy on the API.
blocked() {
  if [[ ${OBSTACLE[*]} != "$*" ]]; then
    log "waiting for $1: $2"
    OBSTACLE=("$@") BLOCKED_SINCE=$SECONDS
  fi
  ((SECONDS - BLOCKED_SINCE < 30)) || nap 2
  return 1
}

# The domain tells the partitions apart.
identify() {
  metadata '{instance-id,placement/region,services/domain}' -w ' ' && read -r INSTANCE REGION DOMAIN <<<"$REPLY"
  [[ $DOMAIN ]] || blocked metadata 'it does not answer' 'let root reach it'
}

# Sets CREDENTIALS, as a curl configuration. Metadata has new ones five minutes before the old ones end.
read_credentials() {
  local value='[": ]+([^"]+)'
  ((SECONDS >= CREDENTIALS_EXPIRES)) || return 0
  metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&
    [[ $REPLY =~ KeyId$value.*AccessKey$value.*\"Token$value ]] ||
    blocked metadata 'it has no credentials' 'check the instance profile' || return
  printf -v CREDENTIALS 'user="%s:%s"\nheader="X-Amz-Security-Token: %s"' "${BASH_REMATCH[@]:1}"
  CREDENTIALS_EXPIRES=$((SECONDS + 240))
}

# aws SERVICE OVERRIDE VERSION ACTION [KEY=VALUE...]: puts every page of the reply in REPLY, or its error in ERROR.
# A form posted to / is what every curl since 7.75 signs correctly. The credentials never touch a command line.
aws() {
  local url=AWS_ENDPOINT_URL_$2 field form=() next=() pages='' failures=0
  url=${!url:-${AWS_ENDPOINT_URL:-https://$1.$REGION.$DOMAIN}}
  for field in "Version=$3" "Action=$4" "${@:5}"; do
    form+=(--data-urlencode "$field")
  done
  ERROR=
  while ((failures < 4)) && read_credentials; do
    REPLY=$(echo "$CREDENTIALS" | curl -qsSK - -m 15 --connect-timeout 3 -w '\n%{http_code}' \
      --aws-sigv4 "aws:amz:$REGION:$1" "${form[@]}" "${next[@]}" "${url%/}/" 2>&1) && [[ $REPLY == *200 ]] && {
      pages+=$REPLY
      [[ $REPLY =~ extToken\>([^<]+)\</ ]] || { REPLY=$pages && return; }
      next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
      continue
    }
    # Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
    if [[ $REPLY =~ Code\>([^<]*).*\<Message\>([^<$'\n']{0,200}) ]]; then
      ERROR="${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
      blocked "$4" "$ERROR" 'read docs/troubleshooting.md'
    else
      blocked "$url" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
    fi
    [[ $REPLY != *4?? || $ERROR =~ Throttl|Expired ]] || return
    CREDENTIALS_EXPIRES=0
    nap "$((failures++ / 2)).$RANDOM"
  done
  return 1
}

# What AWS says of the group, and what follows from it. Nothing here changes anything.

# Lists of ids: the group's ENIs and Auto Scaling groups ("ASGs"), this server's ASGs, and those of takeOverFrom.
ENIS='' ASGS='' GENERATIONS='' FOREIGN=''
# By the id of an ENI or volume.
# shellcheck disable=SC2034
declare -A HOLDER DOOMED ATTACHMENT IPV6_ADDRESSES PRIVATE_IP PUBLIC_IP PEER RETIRED TAGS
# By the name of an ASG.
declare -A DESIRED MEMBERS BORN REVIVED PROVEN CLAIM LOCK REVISION BUDGET ROLLBACK TAKE_OVER_FROM
# By instance id. "none" stands for the holder of what nobody holds.
declare -A ASG_OF LIFECYCLE HEALTH LAUNCHED POWER=([none]=terminated)
# By any of them.
declare -A SERVER_OF

ec2() {
  aws ec2 EC2 2016-11-15 "$@"
}

autoscaling() {
  aws autoscaling AUTO_SCALING 2011-01-01 "$@"
}

# load ELEMENT ID-PATH ARRAY=PATH...: for each such element of the XML in REPLY, sets ARRAY[id] to the text at PATH
# (several are joined by spaces), or to a tag if PATH is @key. IDS lists the ids.
# awk gets one record for each XML tag, with the tag's name in $1 and the text after it in $2.
load() {
  local name id value
  IDS=
  while read -r name id value; do
    local -n array=$name
    # shellcheck disable=SC2004,SC2034
    array[$id]=$value
    [[ $name != "${3%=*}" ]] || IDS+=" $id"
  done < <(awk -v RS='<' -F '>' -v name="/$1" -v id="/$2" -v fields="${*:3}" '
    { gsub(/\n/, " ") }
    /^\// {
      if (path == root) {
        for (i = split(fields, field, "[ =]"); i; i -= 2) print field[i - 1], text[id], text["/" field[i]]
        split(root = "", text)
      }
      if (key && $1 ~ /item|member/) { text["/@" key] = value; key = value = "" }
      sub("/[^/]*$", "", path)
      next
    }
    $1 !~ /[\/?]$/ {
      path = path "/" $1
      if (!root && path ~ name "$") root = path
      if ($1 ~ /^[kK]ey$/) key = $2
      if ($1 ~ /^[vV]alue$/) value = $2
      i = substr(path, length(root) + 1)
      if (root) text[i] = text[i] " " $2
    }' <<<"$REPLY")
}

# describe TYPE LOAD-ARGUMENT...: loads the group's resources of a type, whatever their status.
describe() {
  ec2 "Describe$1" Filter.1.{Name=tag:berth:group,Value.1="$GROUP"} && load "${@:2}" SERVER_OF=@berth:server
}

read_enis() {
  local id
  describe NetworkInterfaces networkInterfaceSet/item networkInterfaceId HOLDER=attachment/instanceId \
    DOOMED=attachment/deleteOnTermination ATTACHMENT=attachment/attachmentId MAC=macAddress \
    PRIVATE_IP=privateIpAddress ADDRESSES=privateIpAddressesSet/item/privateIpAddress PUBLIC_IP=association/publicIp \
    IPV6_ADDRESSES=ipv6AddressesSet/item/ipv6Address TAGS=tagSet/item/value PEER=@berth:peer RETIRED=@berth:retired || return
  ENIS=$IDS
  for id in $ENIS; do
    # shellcheck disable=SC2004
    ADDRESSES[$id]+=" ${IPV6_ADDRESSES[$id]}"
  done
}

read_volumes() {
  [[ ! ${VOLUMES[*]} ]] || describe Volumes volumeSet/item volumeId HOLDER=attachmentSet/item/instanceId \
    DOOMED=attachmentSet/item/deleteOnTermination
}

# Sets ASG to this instance's own. A foreign ASG counts as this server's oldest generation.
read_asgs() {
  local asg id pages=''
  for asg in $FOREIGN; do
    autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$asg" || return
    pages+=$REPLY
  done
  autoscaling DescribeAutoScalingGroups Filters.member.1.{Name=tag:berth:group,Values.member.1="$GROUP"} || return
  REPLY+=$pages
  load Instances/member InstanceId LIFECYCLE=LifecycleState HEALTH=HealthStatus
  load AutoScalingGroups/member AutoScalingGroupName DESIRED=DesiredCapacity BORN=CreatedTime \
    MEMBERS=Instances/member/InstanceId SERVER_OF=@berth:server REVISION=@berth:revision ROLLBACK=@berth:rollback \
    BUDGET=@berth:max-unavailable TAKE_OVER_FROM=@berth:take-over-from \
    PROVEN=@berth:state:proven CLAIM=@berth:state:claim LOCK=@berth:state:lock REVIVED=@berth:state:revived
  ASGS=$IDS GENERATIONS=''
  for asg in $ASGS; do
    BORN[$asg]=${REVIVED[$asg]:-${BORN[$asg]}}
    [[ " $FOREIGN " != *" $asg "* ]] || SERVER_OF[$asg]=$SERVER PROVEN[$asg]=foreign BORN[$asg]=0
    [[ ${SERVER_OF[$asg]} != "$SERVER" ]] || GENERATIONS+=" $asg"
    for id in ${MEMBERS[$asg]}; do
      ASG_OF[$id]=$asg SERVER_OF[$id]=${SERVER_OF[$asg]}
    done
  done
  ASG=${ASG_OF[$INSTANCE]:-}
  [[ $ASG ]] || blocked "$INSTANCE" "no Auto Scaling group of $GROUP has it" 'apply again' || return
  FOREIGN=${TAKE_OVER_FROM[$ASG]}
}

# Auto Scaling takes minutes to notice that an instance has stopped, and does not say when one was launched.
survey() {
  read_asgs && read_enis && read_volumes &&
    describe Instances instancesSet/item instanceId POWER=instanceState/name LAUNCHED=launchTime
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  [[ ${POWER[$1]:-} =~ shutting|terminated || ${DESIRED[${ASG_OF[$1]:-none}]:-} == 0 ||
    ${LIFECYCLE[$1]:-}${HEALTH[$1]:-} =~ Terminat|Unhealthy ]]
}

# It may have clients, even if it is leaving. An instance that the agent cannot see is taken to be well.
is_answering() {
  [[ ${POWER[$1]:-running}${LIFECYCLE[$1]:-InService}${HEALTH[$1]:-Healthy} =~ running(InService|Terminating:Wait)Healthy ]]
}

is_serving() {
  is_answering "$1" && ! is_leaving "$1"
}

# is_older_asg ASG OTHER
is_older_asg() {
  [[ ${BORN[$1]:-Z}$1 < ${BORN[$2]}$2 ]]
}

# From an older ASG than this instance, or from the same one and launched earlier. Ids break a tie.
is_older() {
  is_older_asg "${ASG_OF[$1]:-none}" "$ASG" ||
    [[ ${ASG_OF[$1]:-} == "$ASG" && ${LAUNCHED[$1]:-Z}$1 < ${LAUNCHED[$INSTANCE]}$INSTANCE ]]
}

is_predecessor() {
  [[ ${SERVER_OF[$1]:-} == "$SERVER" ]] && { is_leaving "$1" || is_older "$1"; }
}

# rollout.maxUnavailable, kept by the successors themselves.
#
# Tags have no compare-and-swap, so a successor first writes a claim, and counts the others' only once it can read its
# own. Of two that claim at once, at least the later sees the earlier, withdraws, and tries again after a random pause.

OWN_CLAIM=

set_state() {
  autoscaling CreateOrUpdateTags \
    Tags.member.1.{ResourceId="$ASG",ResourceType=auto-scaling-group,Key="berth:state:$1",Value="$2",PropagateAtLaunch=false}
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. `berth roll` sets the lock.
is_claimed() {
  local id=${CLAIM[$1]:-none}
  id=${id% *}
  [ "${LOCK[$1]:-0}" -gt "$EPOCHSECONDS" ] ||
    { [[ ${LIFECYCLE[$id]:-} == Pending* && ${MEMBERS[$1]} == *$id* ]] && ! is_leaving "$id"; }
}

# Sets the keys of the caller's down to the other servers that do not serve, or soon will not.
find_down_peers() {
  local id up='' known=$ASGS
  for id in $ENIS; do
    [[ ${RETIRED[$id]} ]] || is_serving "${HOLDER[$id]:-none}" && up+=" ${SERVER_OF[$id]} "
  done
  # A server with no ASG has yet to be created, except in a cut-over, where its ASG is one that the agent cannot see.
  [[ ${LAUNCHED[$PREDECESSOR]:-} ]] || known+=$ENIS
  for id in $known; do
    [[ $up == *" ${SERVER_OF[$id]} "* ]] && ! is_claimed "$id" || down[${SERVER_OF[$id]:-$SERVER}]=true
  done
  unset 'down[$SERVER]'
}

# Terraform replaces servers in order, so when the old values are applied after a roll halted on a later server,
# the first waits for a peer whose turn comes after its own. It recognises the old values by its revision, which an
# earlier ASG proved, and brings back the last proven ASG of each peer that is left without one.
revert_peers() {
  local asg name
  for asg in $GENERATIONS; do
    [[ ${PROVEN[$asg]} && ${REVISION[$asg]} == "${REVISION[$ASG]}" && $asg != "${ASG_OF[$PREDECESSOR]}" ]] || continue
    for name in "${!down[@]}"; do
      restore "$name"
    done
  done
}

# Succeeds once this instance holds a claim that the budget has room for.
claim() {
  local -A down=()
  find_down_peers
  if [[ ${BUDGET[$ASG]} != all ]] && [ ${#down[@]} -ge "${BUDGET[$ASG]:-1}" ]; then
    [[ ! $OWN_CLAIM && ${CLAIM[$ASG]} != "$INSTANCE"* ]] || set_state claim none
    OWN_CLAIM=
    revert_peers
    nap "$((RANDOM % 3)).$RANDOM"
    blocked rollout.maxUnavailable "down or being replaced: ${!down[*]}" 'run berth roll, which mends those first'
  elif [[ ${CLAIM[$ASG]} != "${OWN_CLAIM:=$INSTANCE $RANDOM}" ]]; then
    # The pause lets a claim that another wrote a moment earlier reach every copy of the tags.
    set_state claim "$OWN_CLAIM" && nap 1
    return 1
  fi
}

# Registrations in target groups. An address outlives its instance, so a registration by address is handed on.

# each_target INSTANCE COMMAND...: runs the command with arn, port, eni (none for an instance target) and id set.
# An old generation does without a target group that the ENIs' tags no longer name, if it is gone or out of reach.
each_target() {
  local entry arn port name eni id
  for entry in "${TARGETS[@]}"; do
    read -r arn port name <<<"$entry"
    eni=${ENI_ID[$name]:-none}
    id=${PRIVATE_IP[$eni]:-$1}
    "${@:2}" || [[ $ERROR =~ NotFound|Denied && ${TAGS[*]} != *$arn* ]] || return
  done
}

elb() {
  aws elasticloadbalancing ELASTIC_LOAD_BALANCING_V2 2015-12-01 "$1" \
    "TargetGroupArn=$arn" Targets.member.1.{Id="$id",Port="$port"}
}

# An instance that has just been terminated is no valid target any more.
deregister() {
  elb DeregisterTargets || [[ $ERROR == InvalidTarget* ]]
}

# target_is STATE
target_is() {
  elb DescribeTargetHealth && [[ $REPLY =~ State\>([^<]*) ]] || return
  [[ ${BASH_REMATCH[1]} == "$1" ]] && return
  nap 1
  blocked "target $id:$port" "it is ${BASH_REMATCH[1]}" "check the security groups and the health check of $arn"
}

# The ENI has moved on, and its tags say that the successor registers the same target.
# The link is asked rather than the API, because it is never out of date.
is_handed_on() {
  [[ ${TAGS[$eni]:-} == *"$arn $port "* ]] && ! grep -qs "${MAC[$eni]}" /sys/class/net/*/address
}

# If the ENI moves while the call is under way, the call may have undone the successor's registration.
withdraw() {
  is_handed_on && return
  deregister
  local status=$?
  ! is_handed_on || wait_for 60 elb RegisterTargets
  return $status
}

is_drained() {
  is_handed_on || target_is unused
}

predecessor_drained() {
  read_asgs && check_standing && each_target "$PREDECESSOR" target_is unused
}

drain() {
  is_answering "$PREDECESSOR" || return 0
  step drain
  # The successor must win the load balancer's approval only if the predecessor had it.
  ! each_target "$PREDECESSOR" target_is healthy || : >"$STATE_DIR/balanced"
  await each_target "$PREDECESSOR" deregister
  wait_for "$(time_left "$DRAIN_SECONDS")" predecessor_drained || true
}

# A launch: prepare, decide, fence, take, prove.
# Each function that await repeats looks before it acts, so a launch can be cut off anywhere and run again.

# Until AWS says when the launch began, a guess that is early enough to report that AWS is out of reach.
DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))
# The ids of the attachments that this instance has ended.
DETACHED=

# time_left LIMIT: prints the seconds until the deadline, within the limit, and at least one.
time_left() {
  local left=$((DEADLINE - EPOCHSECONDS))
  echo $((left < 1 ? 1 : left < $1 ? left : $1))
}

await() {
  wait_for $((DEADLINE - EPOCHSECONDS)) "$@" || fail "${OBSTACLE[@]}"
}

need_time() {
  ((EPOCHSECONDS + $1 < DEADLINE)) ||
    fail "$ASG" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
}

# An ASG that has yet to prove itself has only as long as Terraform waits for it, however often it launches.
# The deadline comes a little before the hook's, which leaves time to say what went wrong.
set_deadline() {
  survey && [[ ${LAUNCHED[$INSTANCE]:-} ]] || return
  local start=${BORN[$ASG]}
  [[ ! ${PROVEN[$ASG]} ]] || start=${LAUNCHED[$INSTANCE]}
  DEADLINE=$(($(date -d "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}

check_standing() {
  ! is_leaving "$INSTANCE" || fail "$INSTANCE" "$ASG has let it go" 'none if the replacement works'
}

# Nothing is taken from a stranger or a successor. Sets PREDECESSOR to the instance that has what this one lacks.
check_holders() {
  local id holder
  PREDECESSOR=none
  for id in $VOLUME_IDS "${ENI_ID[@]}"; do
    [[ ${SERVER_OF[$id]:-} ]] || blocked "$id" 'it is gone, or has lost its tags' 'apply again' || return
    holder=${HOLDER[$id]:-$INSTANCE}
    [[ $holder != "$INSTANCE" ]] || continue
    is_predecessor "$holder" ||
      blocked "$id" "it is held by $holder, which is not a predecessor" 'detach it, or name its group in takeOverFrom' ||
      return
    [[ ${DOOMED[$id]} != true ]] ||
      blocked "$id" "it would be deleted with $holder" 'clear DeleteOnTermination' || return
    PREDECESSOR=$holder
  done
}

decide() {
  local entry name id kind
  survey && check_standing && check_holders || return
  for entry in "${INTERFACES[@]}"; do
    read -r _ id _ kind <<<"$entry"
    [[ $kind != public || ${PUBLIC_IP[$id]} ]] || blocked "$id" 'it has no Elastic IP' 'apply again' || return
  done
  for name in $FOREIGN; do
    [[ ${DESIRED[$name]:-0} == [01] ]] || fail "$name" 'it has several servers' 'name only groups of one in takeOverFrom'
  done
  # A server that is down may always be replaced.
  ! is_serving "$PREDECESSOR" || { claim && : >"$STATE_DIR/replacing"; }
}

# scale ASG CAPACITY
scale() {
  local action=(SetDesiredCapacity)
  [[ ${PROVEN[$1]} != foreign ]] || action=(UpdateAutoScalingGroup MinSize=0)
  autoscaling "${action[@]}" "AutoScalingGroupName=$1" "DesiredCapacity=$2" && DESIRED[$1]=$2 && log "scaled $1 to $2"
}

# Makes every older instance go and stay gone.
fence() {
  local asg id
  check_standing
  check_holders || { survey; return 1; }
  for asg in $GENERATIONS; do
    [[ ${DESIRED[$asg]} == 0 ]] || ! is_older_asg "$asg" "$ASG" || scale "$asg" 0 || return
  done
  for id in ${MEMBERS[$ASG]}; do
    ! is_older "$id" || is_leaving "$id" ||
      autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false || return
  done
}

refence() {
  read_asgs && fence
}

# Comes before the first change in each round of take, since anything may have happened since the last.
may_take() {
  $fenced || { refence && fenced=true; }
}

# complete_hook INSTANCE RESULT: ends whichever hook of Berth's holds the instance. Fails if none does (yet).
complete_hook() {
  local name=terminate
  [[ ${LIFECYCLE[$1]:-} == *Wait && ${PROVEN[${ASG_OF[$1]}]} != foreign ]] || return
  [[ ${LIFECYCLE[$1]} != Pending* ]] || name=launch
  autoscaling CompleteLifecycleAction "AutoScalingGroupName=${ASG_OF[$1]}" "InstanceId=$1" \
    "LifecycleHookName=berth-$name" "LifecycleActionResult=$2"
}

# attach NetworkInterface|Volume ID [KEY=VALUE...]
attach() {
  ec2 "Attach$1" "$1Id=$2" "InstanceId=$INSTANCE" "${@:3}" && log "attached $2" && return
  [[ ! $ERROR =~ AttachmentLimit|Combination|Zone|Key ]] || fail "$2" "${OBSTACLE[@]:1}"
  return 1
}

# A volume is never detached from another instance. The predecessor unmounts and detaches it (see leave), or it comes
# free when that one is terminated. Until then the predecessor keeps its ENIs, and goes on serving.
take_volume() {
  local holder=${HOLDER[$1]}
  if [[ $holder ]]; then
    # A predecessor that does not let go need not sit out its hook.
    if ! is_answering "$holder" || ((SECONDS >= PATIENCE)); then
      may_take && complete_hook "$holder" ABANDON
    fi
    blocked "$1" "$holder may still write to it" 'stop that instance by force'
  else
    may_take && attach Volume "$1" "Device=$2"
  fi
}

take_eni() {
  local holder=${HOLDER[$1]} id=${ATTACHMENT[$1]}
  if [[ $holder ]]; then
    if [[ $DETACHED != *$id* ]]; then
      may_take && ec2 DetachNetworkInterface "AttachmentId=$id" Force=true && DETACHED+=$id || return
    fi
    blocked "$1" "$holder has not released it" 'stop that instance by force'
  else
    may_take && attach NetworkInterface "$1" "DeviceIndex=$2" NetworkCardIndex=0
  fi
}

# take READ TAKE-ONE ENTRY...: one round, in which each entry gets its turn, so that their waits overlap.
take() {
  local entry id slot fenced=false status=0
  "$1" || return
  for entry in "${@:3}"; do
    read -r _ id slot _ <<<"$entry"
    [[ ${HOLDER[$id]} == "$INSTANCE" ]] || "$2" "$id" "$slot" || status=1
  done
  return $status
}

# The last look: still wanted, and still whole. A reply may be lost, so InService counts as success too.
enter_service() {
  read_asgs && check_standing || return
  { repair_links && watch_volumes; } ||
    blocked "server $SERVER" 'it lost an ENI or a volume' 'read the output above' || return
  [[ ${LIFECYCLE[$INSTANCE]} =~ InService|Proceed ]] || { set_state proven true && complete_hook "$INSTANCE" CONTINUE; }
}

launch() {
  need_time 0
  configure_primary_link || true
  LAUNCH_TIMEOUT=$(time_left "$LAUNCH_TIMEOUT") prepare

  step decide
  await decide
  save_peers
  drain

  step fence
  # Better to leave the predecessor in peace than to run out of time with the server down.
  ! is_serving "$PREDECESSOR" || need_time $((LAUNCH_TIMEOUT / 10))
  # What decide or drain has just read will do for a first try.
  fence || await refence

  step take
  PATIENCE=$((SECONDS + 20))
  await take read_volumes take_volume "${VOLUMES[@]}"
  await take read_enis take_eni "${INTERFACES[@]}"
  configure_links "$(time_left 120)"
  mount_volumes "$(time_left 120)"

  local HEALTH_TIMEOUT=$HEALTH_TIMEOUT
  HEALTH_TIMEOUT=$(time_left "$HEALTH_TIMEOUT")
  start_service
  await_health
  step prove
  # Only a roll waits for the cluster. If every launch did, a quorum could never form: b is created after a.
  [[ ! -e $STATE_DIR/replacing ]] || wait_for "$(time_left "$HEALTH_TIMEOUT")" check ready ||
    fail 'the ready check' "it did not pass ($(tail -n 3 "$RUN_DIR/ready"))" 'repair the cluster'
  await each_target "$INSTANCE" elb RegisterTargets
  [[ ! -e $STATE_DIR/balanced ]] || await each_target "$INSTANCE" target_is healthy
  await enter_service
}

# autoscaling mode: what the frame calls, and the ways out.

VOLUME_IDS='' NEXT_REFRESH=0
declare -A ENI_ID

# The list is kept on disk, so that a reboot needs no answer from AWS.
save_peers() {
  local id
  for id in $ENIS; do
    [[ ! ${PEER[$id]} || ${RETIRED[$id]} ]] || echo "${SERVER_OF[$id]}=${PRIVATE_IP[$id]}"
  done | sort | xargs >"$STATE_DIR/peers"
  PEERS=$(<"$STATE_DIR/peers")
}

boot() {
  local entry name id
  for entry in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
    read -r name id _ <<<"$entry"
    if [[ $id == vol-* ]]; then VOLUME_IDS+=" $id"; else ENI_ID[$name]=$id; fi
  done

  step survey
  await identify
  [[ -e $STATE_DIR/launched ]] || { await set_deadline && save_peers; }
  if [[ -e $STATE_DIR/launched || ${LIFECYCLE[$INSTANCE]} == InService ]]; then resume; else launch; fi
  : >"$STATE_DIR/launched"
  LAST_WHOLE=$SECONDS
}

# After a reboot, or a restart of the agent. It needs no API.
resume() {
  step resume
  PEERS=$(<"$STATE_DIR/peers")
  leave_if_terminating
  configure_links
  mount_volumes
  start_service
  await_health
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

leave_if_terminating() {
  ! is_terminating || leave "$DRAIN_SECONDS"
}

end_termination() {
  is_terminating && read_asgs && complete_hook "$INSTANCE" CONTINUE
}

# leave DRAIN-SECONDS: hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local entry name id filesystem directory
  set +e
  trap - ERR EXIT
  step leave
  [[ ${TARGETS[*]} ]] && wait_for 30 read_enis && wait_for 30 each_target "$INSTANCE" withdraw &&
    wait_for "$1" each_target "$INSTANCE" is_drained
  # Detaching now spares the successor the wait for a shutdown. The kernel lists a filesystem until its last mount
  # is gone, a container's included; of a volume that the agent did not mount, nothing is known.
  release && for entry in "${VOLUMES[@]}"; do
    read -r name id _ filesystem directory _ <<<"$entry"
    [[ ${DEVICE[$name]:-} && $directory != - && ! -e /sys/fs/$filesystem/${DEVICE[$name]##*/} ]] &&
      ec2 DetachVolume "VolumeId=$id" "InstanceId=$INSTANCE"
  done
  wait_for 300 end_termination
  exit 78
}

# Attaches an ENI that has come loose. A successor fences before it takes, so one that was taken is not taken back.
recover_enis() {
  local entry id slot
  survey || return
  ! is_leaving "$INSTANCE" || leave 0
  for entry in "${INTERFACES[@]}"; do
    read -r _ id slot _ <<<"$entry"
    [[ ${HOLDER[$id]:-} ]] || attach NetworkInterface "$id" "DeviceIndex=$slot" NetworkCardIndex=0
  done
}

condemn() {
  step replace
  fail "server $SERVER" "$1" 'none if the replacement works'
}

# Only what the instance sees for itself can condemn it: never a silent API, nor the state of its peers.
tick() {
  leave_if_terminating
  if ! watch_volumes || service_stays_down; then
    release || true
    condemn 'it lost a volume, or its health check keeps failing'
  elif repair_links; then
    LAST_WHOLE=$SECONDS
    announce healthy
    ! $METRIC || report_metric
    if ((SECONDS > NEXT_REFRESH)); then
      NEXT_REFRESH=$((SECONDS + 60))
      ! read_enis || save_peers
      write_environment
    fi
  else
    announce unhealthy
    ((SECONDS - LAST_WHOLE < HEALTH_TIMEOUT)) || condemn 'it lost an ENI'
    recover_enis || true
  fi
}

# restore SERVER: starts its last proven ASG again, unless it has another that runs (this instance's aside).
restore() {
  local asg last=
  for asg in $ASGS; do
    [[ ${SERVER_OF[$asg]} == "$1" && $asg != "$ASG" ]] || continue
    [[ ${DESIRED[$asg]} == 0 ]] || return 0
    [[ ! ${PROVEN[$asg]} ]] || is_older_asg "$asg" "${last:-$asg}" || last=$asg
  done
  [[ ! $last ]] || scale "$last" 1
}

# An ASG that never proved itself resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  [[ ${PROVEN[$ASG]} ]] || is_leaving "$INSTANCE" ||
    { { [[ ${ROLLBACK[$ASG]} != true ]] || restore "$SERVER"; } && scale "$ASG" 0; }
}

give_up() {
  survey || return
  if [[ ${LIFECYCLE[$INSTANCE]} == Pending* ]]; then
    # It may have drained the predecessor and got no further.
    [[ ${CLAIM[$ASG]} != i-* ]] || ! check_holders || ! is_serving "$PREDECESSOR" ||
      wait_for 20 each_target "$PREDECESSOR" elb RegisterTargets
    resign && complete_hook "$INSTANCE" ABANDON
  else
    is_leaving "$INSTANCE" ||
      autoscaling SetInstanceHealth "InstanceId=$INSTANCE" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
  fi
}

# Unless leave ends it, systemd starts the agent again: after a fault of the watchdog's own, or if AWS cannot be told.
# This runs in a trap, where a bare "return" gives the status from before the trap; in a subshell it works as usual.
on_failure() {
  (
    [[ $DOMAIN && $STEP != watch ]] && wait_for 60 give_up && leave 0
  ) &
  wait $! || exit $?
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
