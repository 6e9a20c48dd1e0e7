# shellcheck shell=bash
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
