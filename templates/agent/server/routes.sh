# shellcheck shell=bash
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
