# shellcheck shell=bash
# The watchdog. Only what the instance sees for itself makes it act: never a silent API, nor the state of its peers.

# The state that was last published, or nothing if that failed.
REPORTED=
# That state and the kind of its trouble, since when that holds, and the words that follow the state in a report.
NEWS='' SINCE='' REMARKS=''

# report STATE [TROUBLE]: publishes a state when it changes, and again every minute, since the others take silence for
# trouble. What comes after a colon in the trouble is no change.
report() {
  local state=$1 trouble=${2-}

  if [[ $state${trouble%%:*} != "$NEWS" ]]; then
    NEWS=$state${trouble%%:*} SINCE=$EPOCHSECONDS REPORTED=''
  fi
  if is_due report "${PROTOCOL[seconds.report]}" || [[ ! $REPORTED ]]; then
    REPORTED='' REMARKS=${trouble:+ ${PROTOCOL[console.since]}$SINCE $trouble}
    if [[ $DEPLOYMENT ]]; then
      REMARKS=" ${PROTOCOL[console.takes]}$(print_requests)$REMARKS"
    fi
    "$MODE::publish" "$state" || return 1
    REPORTED=$state
  fi
}

report_up() {
  local file growth=

  if [[ $MODE == autoscaling ]] && ((${#TARGETS[@]})) && is_joining; then
    report starting || return 1
    return 0
  fi
  for file in "$RUN_DIR"/*.growth; do
    growth=$(<"$file")
  done
  if check ready; then
    report ready "$growth"
  else
    report healthy "$TROUBLE"
  fi
}

# handle_trouble volume|health|interface: reports it, and has the mode treat it once that knows of no maintenance.
# After maintenance, the timeouts start again.
handle_trouble() {
  local trouble=$1

  report unhealthy "$TROUBLE" || true
  "$MODE::read_maintenance" "$trouble" || return 0
  if [[ $REPLY ]]; then
    LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  else
    "$MODE::treat" "$trouble"
  fi
}

watch_once() {
  local is_linked=false is_healthy=false

  note waiting ''
  "$MODE::follow_changes"
  if repair_links; then
    is_linked=true
    LAST[linked]=$SECONDS
  fi
  # On a full disk the old file stays, which is no reason to end a server.
  write_environment || true
  # A service may recover by itself after its start has failed, which only a health check can tell.
  if { [[ -e $RUN_DIR/started ]] || has_script health-check; } && check health; then
    : >>"$RUN_DIR/started" || true
    if [[ $MODE == autoscaling ]]; then
      : >>"$RUN_DIR/is-whole" || true
    fi
    is_healthy=true
    LAST[healthy]=$SECONDS
  fi

  if ! check_volumes; then
    handle_trouble volume
  elif ((SECONDS - LAST[healthy] > HEALTH_TIMEOUT)); then
    handle_trouble health
  elif [[ $is_linked == false ]]; then
    handle_trouble interface
  elif [[ $is_healthy == true ]]; then
    report_up || true
    if [[ $ALARM ]] && is_due metric "${PROTOCOL[seconds.report]}"; then
      send_metric 1
    fi
  # One check that fails at once may be a blip. A second is not, nor is one that hangs.
  elif ((SECONDS - LAST[healthy] >= 10)); then
    report unhealthy "$TROUBLE" || true
  fi
}

watch() {
  step watch
  : >"$RUN_DIR/watching.$$"
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  while :; do
    watch_once
    if changes_in_place; then
      follow_content || true
    fi
    if [[ $DEPLOYMENT ]]; then
      follow_requests || true
    fi
    pause
  done
}
