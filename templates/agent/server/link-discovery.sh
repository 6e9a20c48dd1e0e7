# shellcheck shell=bash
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
