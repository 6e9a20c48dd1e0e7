# shellcheck shell=bash
# Links: every address of every ENI, and routes that send a reply out by the ENI that owns its source address.
# The VPC drops a packet that leaves by any other.
#
# The image's network manager may configure the same links. Everything here only adds, in routing tables of its own,
# and is marked "proto kernel", which is the one kind of foreign route or rule that systemd-networkd leaves alone.

# By interface name. A mode may fill EXPECTED_ADDRESSES, so that metadata which still lacks one is not believed.
declare -A LINK=() ADDRESS=() EXPECTED_ADDRESSES=()
# By ENI id. A mode that knows a MAC may fill it in, which saves asking metadata about other links.
declare -A MAC=()
PRIMARY_ENI=
LINK_PROBLEM=

# find_link ENI-ID: sets the caller's link and mac, and leaves in REPLY what metadata says of the ENI:
# "id|IPv4 addresses|IPv6 addresses|IPv6 subnet|IPv4 subnet|". After an attachment, these keys appear one by one.
find_link() {
  local path index keys=interface-id,local-ipv4s,ipv6s,subnet-ipv6-cidr-blocks,subnet-ipv4-cidr-block
  for path in /sys/class/net/*/address; do
    link=${path:15:-8}
    { read -r mac <"$path" && read -r index <"${path%/*}/ifindex"; } || continue
    [[ $mac == "${MAC[$1]:-}" || (! ${MAC[$1]:-} && "${MAC[*]} 00:00:00:00:00:00" != *"$mac"*) ]] || continue
    # Until udev has seen a link, its name may still change.
    [[ -e /run/udev/data/n$index ]] || continue
    metadata "network/interfaces/macs/$mac/{$keys}" -w '|' || continue
    [[ $REPLY != eni-* ]] || MAC[${REPLY%%|*}]=$mac
    [[ $REPLY == "$1|"[1-9]* ]] && return
  done
  return 1
}

# route_family -4|-6 SUBNET GATEWAY ADDRESS...: sets up one address family on the caller's link and table.
route_family() {
  local family=$1 subnet=$2 gateway=$3 address flags=noprefixroute elsewhere=192.0.2.1 link_local=169.254.0.0/16
  shift 3
  (($#)) || return 0
  [[ $family == -4 ]] || flags+=' nodad' elsewhere=2001:db8::1 link_local=fd00:ec2::/32
  local rule='rule add protocol kernel pref' route="dev $link table $table proto kernel" probes=
  local commands="link set $link up mtu $MTU group 1000"$'\n'
  for address; do
    commands+="address add $address/${subnet#*/} dev $link $flags"$'\n'"$rule 1001 from $address table $table"$'\n'
    probes+="route get $elsewhere from $address"$'\n'
  done
  # Routes of the main table that lead to no ENI (containers, tunnels) come first; the ENIs are in link group 1000.
  # "add" fails on what is there already, so the outcome is judged by asking the kernel, below.
  ip "$family" -force -batch - 2>"$RUN_DIR/ip-errors" <<<"$commands
route replace $subnet $route
route replace default via $gateway $route onlink
$rule 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000
${egress:+$rule 1002 to $link_local table main
$rule 1003 table $table}" || true
  REPLY=$(ip "$family" -oneline -batch - <<<"$probes" | grep -c "dev $link table $table ") && ((REPLY == $#))
}

# configure_link NAME ENI-ID DEVICE-INDEX
configure_link() {
  local name=$1 table=$((1000 + $3)) link mac ipv4s ipv6s subnet4 subnet6 address egress=
  LINK_PROBLEM='its link or its metadata did not appear'
  find_link "$2" || return
  IFS='|' read -r _ ipv4s ipv6s subnet6 subnet4 _ <<<"${REPLY//$'\n'/ }"
  for address in ${EXPECTED_ADDRESSES[$name]:-}; do
    [[ " $ipv4s $ipv6s " == *" $address "* ]] || return
  done
  [[ $subnet6 || ! $ipv6s ]] || return
  [[ $name != - ]] || read -r MTU <"/sys/class/net/$link/mtu"
  [[ $name != "$EGRESS_INTERFACE" ]] || egress=true

  LINK_PROBLEM="$link did not take its addresses and routes (see $RUN_DIR/ip-errors)"
  # Strict reverse-path filtering would drop what a forwarding host receives here.
  echo 2 >"/proc/sys/net/ipv4/conf/$link/rp_filter"
  # The VPC router is the first host of an IPv4 subnet, and has one fixed IPv6 address.
  address=${subnet4%/*}
  # shellcheck disable=SC2086
  route_family -4 "$subnet4" "${address%.*}.$((${address##*.} + 1))" $ipv4s &&
    route_family -6 "${subnet6%% *}" fe80:ec2::1 $ipv6s || return
  LINK[$name]=$link
  ADDRESS[$name]=${ipv4s%% *}
}

# The link that the instance booted with supplies the MTU, and gets routes too, so that it still answers when another
# link carries the outbound traffic. A mode may call this early, to keep it out of the handover.
configure_primary_link() {
  if [[ ! $PRIMARY_ENI ]]; then
    metadata mac && metadata "network/interfaces/macs/$REPLY/interface-id" || return
    PRIMARY_ENI=$REPLY
  fi
  configure_link - "$PRIMARY_ENI" 0
}

# configure_links [SECONDS]: waits for each interface and sets it up. Safe to repeat.
configure_links() {
  local entry name id index
  [[ ${LINK[-]:-} ]] || wait_for 120 configure_primary_link ||
    fail eth0 'instance metadata did not answer' 'enable the metadata endpoint, and let root reach it'
  for entry in "${INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    wait_for "${1:-120}" configure_link "$name" "$id" "$index" ||
      fail "$name ($id)" "$LINK_PROBLEM" 'check that it is attached to this instance, and read dmesg'
  done
}

# Puts back whatever a network manager or an operator removed, and picks up new addresses.
# Returns 1 if an interface is gone or cannot be set up. Metadata that does not answer is no reason to.
repair_links() {
  local entry name id index status=0
  configure_primary_link || return 0
  for entry in "${INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    configure_link "$name" "$id" "$index" && continue
    log "$name ($id): $LINK_PROBLEM"
    status=1
  done
  return $status
}
