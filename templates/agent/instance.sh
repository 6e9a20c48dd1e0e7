# shellcheck shell=bash
# instance mode: Terraform attaches everything, so the agent only waits for it and needs no AWS permissions.

# By device index: when metadata last listed an ENI there, and its id.
SEEN_AT=() SEEN_ID=()

# Terraform adds and removes ENIs without replacing the instance, so INTERFACES holds only for the first boot.
# After it, metadata says which ENIs there are, and the settings only lend their names, by device index.
discover_interfaces() {
  local entry name index mac id found=() before=${INTERFACES[*]%% *}
  metadata network/interfaces/macs/ || return
  for mac in $REPLY; do
    metadata "network/interfaces/macs/$mac{interface-id,device-number}" -w ' ' || return
    read -r id index <<<"$REPLY"
    # For a moment, a new ENI may claim to be device 0.
    [[ $index && ($index != 0 || $id == "$PRIMARY_ENI") ]] || return
    found[index]="eth$index $id $index" SEEN_AT[index]=$SECONDS SEEN_ID[index]=$id
  done
  INTERFACES=()
  for entry in "${FIRST_INTERFACES[@]}"; do
    read -r name id index _ <<<"$entry"
    # From here, an ENI that was removed on purpose looks like one that was lost. So it counts as missing for long
    # enough to raise an alarm, and is then let go; but not the egress ENI, which cannot go without a new instance.
    if [[ $name == "$EGRESS_INTERFACE" ]] ||
      { [[ ${SEEN_AT[index]:-} ]] && ((SECONDS - SEEN_AT[index] <= 2 * HEALTH_TIMEOUT)); }; then
      INTERFACES+=("$name ${SEEN_ID[index]:-$id} $index")
    fi
    unset 'found[index]'
  done
  unset 'found[0]'
  INTERFACES+=("${found[@]}")
  [[ ${INTERFACES[*]%% *} == "$before" ]] || log "the interfaces are now: ${INTERFACES[*]%% *}"
}

# `berth roll` waits for "ready" before it goes on to the next server.
announce_readiness() {
  if check ready; then announce ready; else announce healthy; fi
}

boot() {
  FIRST_INTERFACES=("${INTERFACES[@]}")
  step links
  # No predecessor is waiting, so the links come first: one of them may be the only way to the packages.
  [[ -e $STATE_DIR/linked ]] || configure_links "$LAUNCH_TIMEOUT"
  : >"$STATE_DIR/linked"
  # An ENI's addresses may still be arriving in metadata while its device number is.
  wait_for 120 configure_primary_link && wait_for 60 discover_interfaces || true
  configure_links "$LAUNCH_TIMEOUT"
  prepare
  step volumes
  mount_volumes "$LAUNCH_TIMEOUT"
  start_service
  await_health
  announce_readiness
}

# Nothing replaces an instance in this mode, so the cure for a lost volume or a dead service is to start over.
tick() {
  local whole=true
  discover_interfaces || true
  repair_links || whole=false
  write_environment
  if ! watch_volumes || service_stays_down; then
    release || true
    fail "server $SERVER" 'it lost a volume, or its health check keeps failing' 'none if the restart that follows works'
  fi
  if $whole && ((SECONDS - LAST_HEALTHY < 30)); then
    announce_readiness
    [[ $METRIC == false ]] || report_metric
  else
    announce unhealthy
  fi
}

# systemd starts the agent again, and that starts a service that never came up afresh.
# The pause leaves the failure as the console's last word for long enough to be read.
on_failure() {
  [[ $STEP != watch ]] || return 0
  [[ $STEP != start && $STEP != health ]] || stop_service
  for _ in {1..5}; do
    nap "${BERTH_WATCHDOG_SECONDS:-5}"
  done
}
