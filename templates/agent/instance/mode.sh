# shellcheck shell=bash
# In instance mode Terraform attaches everything, so the agent only waits for it and needs no AWS permissions.

read_timeouts() {
  ! metadata "tags/instance/${PROTOCOL[tag.timeouts]}" || take_timeouts "$REPLY"
}

instance::boot() {
  LAUNCH_INTERFACES=("${INTERFACES[@]}")

  read_timeouts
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
  if changes_in_place; then
    try_favoured "$HEALTH_TIMEOUT"
  fi
  start_service "$HEALTH_TIMEOUT"
  await_health "$HEALTH_TIMEOUT"
  await_steady_health
  touch "$STATE_DIR/has-tried" || true
  if changes_in_place; then
    record_first_content
  fi
}

instance::follow_changes() {
  discover_interfaces || true
}

# Without a health check, `berth roll` holds a successor to the ports that it reads here.
instance::publish() {
  local state=$1
  local ports=

  has_script health-check || ports=" ${PROTOCOL[console.ports]}$(print_listening | paste -sd ,)"
  announce "$state" "${PROTOCOL[console.repeats]}${PROTOCOL[seconds.report]}$ports$REMARKS"
  read_timeouts
}

# A new instance's first try fails in time, so that a roll halts at a bad image.
instance::bear_with_service() {
  [[ -e $STATE_DIR/has-tried ]]
}

# Leaves REPLY empty outside maintenance, and fails if it cannot tell. `berth maintain` shows this tag in metadata.
instance::read_maintenance() {
  REPLY=
  metadata "tags/instance/${PROTOCOL[tag.maintenance]}" -w '%{http_code}' || { [[ $REPLY == 404 ]] && REPLY=; }
}

# `berth roll` shows this tag in metadata before it retires a server.
instance::is_retired() {
  metadata "tags/instance/${PROTOCOL[tag.retired]}"
}

# Without AWS permissions, an instance knows of a volume's use only if it has mounted it itself.
instance::is_used() {
  local volume_id=$1
  [[ -e $STATE_DIR/$volume_id ]]
}

instance::record_use() {
  local volume_id=$1
  touch "$STATE_DIR/$volume_id"
}

# Nothing replaces an instance in this mode, so the cure is to start over. Only Terraform can attach an interface again.
instance::treat() {
  local trouble=$1

  if [[ $trouble != interface ]]; then
    stop_and_unmount || true
    fail "server $SERVER" 'it lost a volume, or its health check keeps failing' 'none if the restart that follows works'
  fi
}

# systemd starts the agent again, and that starts a service that never came up afresh.
instance::after_failure() {
  announce failed
  if [[ $STEP == start || $STEP == health ]]; then
    touch "$STATE_DIR/has-tried"
    stop_service
  fi
  if [[ $STEP != watch ]]; then
    pause_after_failure
  fi
}
