# shellcheck shell=bash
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
