# shellcheck shell=bash
# Preparing, starting and stopping the user's service.

# Runs once for each instance. A mirror may fail for a moment, and the image may still hold the package lock.
prepare() {
  local seconds=$1

  run_once prepare "$seconds" "$STATE_DIR/prepared" 3
  # A reboot needs no answer from AWS, unless the service then fails.
  if changes_in_place && [[ ! -e $RUN_DIR/started && (! -e $STATE_DIR/has-served || -e $RUN_DIR/failure.note) ]]; then
    choose_content
  fi
}

# Runs once for each boot. Units ordered after the agent's are let go first, since the script may wait for one of them.
start_service() {
  local seconds=$1

  LAST[start]=$SECONDS
  write_environment || true
  if [[ ! -e $RUN_DIR/started ]]; then
    place_files
    ! { [[ $(print_mount_points) ]] && is_first_start; } || : >"$RUN_DIR/is-whole"
    ! has_script validate || run_once validate 60 "$STATE_DIR/validated" 1
  fi
  systemd-notify --ready || true
  guard_links &
  # A start script that fails half-way needs stopping too.
  : >"$RUN_DIR/needs-stop"
  run_once start "$seconds" "$RUN_DIR/started" 1
}

# The agent and a shutdown may both get here. The subshell outlives an agent that is ended meanwhile, so whoever
# gets the lock second finds the work done.
stop_service() (
  status=0
  flock 9
  if [[ -e $RUN_DIR/needs-stop ]]; then
    run_script stop "$STOP_TIMEOUT" ${MEANWHILE:+true} 9>&- || status=$?
    ((status == 0)) || log "${PROTOCOL[console.stopped]} $status"
    if [[ $DEPLOYMENT ]]; then
      echo "$status" >"$RUN_DIR/stop.status"
    fi
    # The instance may be gone soon after.
    if has_secrets; then
      flush_mask
    fi
    rm -f "$RUN_DIR"/{needs-stop,started,steady,is-whole}
  fi
) 9>"$RUN_DIR/stop.lock"

# Returns 1 if a volume is still in use afterwards.
stop_and_unmount() {
  stop_service
  unmount_volumes
}
