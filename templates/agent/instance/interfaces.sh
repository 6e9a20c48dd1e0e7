# shellcheck shell=bash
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
