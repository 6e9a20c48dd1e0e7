# shellcheck shell=bash
# instance mode: Terraform attaches everything, so the agent only waits for it and needs no AWS permissions.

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
    metadata "network/interfaces/macs/$mac{interface-id,device-number}" --write-out ' ' || return 1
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

boot() {
  LAUNCH_INTERFACES=("${INTERFACES[@]}")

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
}

look_around() {
  discover_interfaces || true
}

publish() {
  local state=$1
  announce "$state" "${PROTOCOL[console.repeats]}${PROTOCOL[seconds.report]}"
}

# `berth maintain` shows this tag in metadata.
is_maintained() {
  metadata "tags/instance/${PROTOCOL[tag.maintenance]}"
}

# The instance stays, and so does its console.
record_failure() { :; }

# Terraform registers the targets.
is_joining() { false; }

treat_sickness() {
  give_in
}

# Only Terraform can attach one again.
recover_interfaces() { :; }

# Nothing replaces an instance in this mode, so the cure for a lost volume or a dead service is to start over.
condemn() {
  local cause=$1
  fail "server $SERVER" "$cause" 'none if the restart that follows works' "${FUNCNAME[1]}"
}

# systemd starts the agent again, and that starts a service that never came up afresh.
on_failure() {
  if [[ $STEP == start || $STEP == health ]]; then
    stop_service
  fi
  if [[ $STEP != watch ]]; then
    linger
  fi
}
