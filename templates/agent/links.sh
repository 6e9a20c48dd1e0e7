# shellcheck shell=bash
# Links: every address of every ENI, and routes that send a reply out by the ENI that owns its source address.
# The VPC drops a packet that leaves by any other.
#
# The image's network manager may configure the same links. Everything here only adds, in routing tables of its own,
# and is marked "proto kernel", which is the one kind of foreign route or rule that systemd-networkd leaves alone.

# By interface name. A mode may fill EXPECTED_ADDRESSES, so that metadata which still lacks one is not believed.
declare -A LINK=() ADDRESS=() EXPECTED_ADDRESSES=()
# By ENI id. A mode that knows a MAC may fill it in, which saves asking metadata about other links.
# A record is what metadata last said: "id|IPv4 addresses|IPv6 addresses|IPv6 subnet|IPv4 subnet|".
declare -A MAC=() RECORD=()
PRIMARY_ENI=
LINK_PROBLEM=

# find_link ENI-ID: sets the caller's link, once the link is there and the ENI has a record.
# After an attachment, the keys of a record appear one by one. While metadata is silent, the last record stands.
find_link() {
  local path mac index keys=interface-id,local-ipv4s,ipv6s,subnet-ipv6-cidr-blocks,subnet-ipv4-cidr-block
  for path in /sys/class/net/*/address; do
    link=${path:15:-8}
    { read -r mac <"$path" && read -r index <"${path%/*}/ifindex"; } || continue
    # Only the ENI's own MAC is of interest; until that is known, any that belongs to no other.
    [[ $mac == "${MAC[$1]:-}" || (! ${MAC[$1]:-} && "${MAC[*]} 00:00:00:00:00:00" != *"$mac"*) ]] || continue
    # Until udev has seen a link, its name may still change.
    [[ -e /run/udev/data/n$index ]] || continue
    if metadata "network/interfaces/macs/$mac/{$keys}" -w '|' && [[ $REPLY =~ ^(eni-[^|]+)\|[1-9] ]]; then
      MAC[${BASH_REMATCH[1]}]=$mac RECORD[${BASH_REMATCH[1]}]=${REPLY//$'\n'/ }
    fi
    [[ $mac == "${MAC[$1]:-}" && ${RECORD[$1]:-} ]] && return
  done
  return 1
}

# routes_hold -4|-6 PROBES: whether the kernel answers each "route get" with the caller's link and table.
routes_hold() {
  local routes
  routes=$(ip "$1" -batch - 2>&1 <<<"$2") && [[ ${routes//"dev $link table $table "/} != *' dev '* ]]
}

# route_family -4|-6 SUBNET GATEWAY ADDRESS...: sets up one address family on the caller's link and table.
route_family() {
  local family=$1 subnet=$2 gateway=$3 address flags=noprefixroute elsewhere=192.0.2.1 link_local=169.254.0.0/16
  shift 3
  (($#)) || return 0
  [[ $family == -4 ]] || flags+=' nodad' elsewhere=2001:db8::1 link_local=fd00:ec2::/32
  local rule='rule add protocol kernel pref' route="dev $link table $table proto kernel"
  local commands="link set $link up mtu $MTU group 1000" probes=${egress:+route get $elsewhere}
  for address; do
    commands+=$'\n'"address add $address/${subnet#*/} dev $link $flags"$'\n'"$rule 1001 from $address table $table"
    probes+=$'\n'"route get $elsewhere from $address"
  done
  if [[ ${LINK[$name]:-} ]]; then
    routes_hold "$family" "$probes" && return
    log "restoring the addresses and routes of $link"
  fi
  # The rules, in order:
  #   1000  what the main table routes to a link that is no ENI (containers, tunnels); the ENIs are link group 1000
  #   1001  a packet from an ENI's address leaves by that ENI
  #   1002  instance metadata and Amazon's other link-local services stay on the primary ENI
  #   1003  everything else leaves by the egress ENI
  # "add" fails on what is there already, so the outcome is judged by asking the kernel.
  ip "$family" -force -batch - 2>"$RUN_DIR/ip-errors" <<<"$commands
    route replace $subnet $route
    route replace default via $gateway $route onlink
    $rule 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000
    ${egress:+$rule 1002 to $link_local table main
    $rule 1003 table $table}"
  routes_hold "$family" "$probes"
}

# configure_link NAME ENI-ID DEVICE-INDEX
configure_link() {
  local name=$1 table=$((1000 + $3)) link ipv4s ipv6s subnet4 subnet6 address egress=
  LINK_PROBLEM='its link or its metadata did not appear'
  find_link "$2" || return
  IFS='|' read -r _ ipv4s ipv6s subnet6 subnet4 _ <<<"${RECORD[$2]}"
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
    fail eth0 'instance metadata did not answer' 'enable it'
  for entry in "${INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    wait_for "${1:-120}" configure_link "$name" "$id" "$index" ||
      fail "$name ($id)" "$LINK_PROBLEM" 'check that it is attached to this instance, and read dmesg'
  done
}

# Puts back whatever a network manager or an operator removed, and picks up new addresses.
# Returns 1 if an interface is gone or cannot be set up.
repair_links() {
  local entry name id index status=0
  configure_primary_link || true
  for entry in "${INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    configure_link "$name" "$id" "$index" && continue
    log "$name ($id): $LINK_PROBLEM"
    status=1
  done
  return $status
}
