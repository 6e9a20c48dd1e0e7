# shellcheck shell=bash
# The watchdog. The mode supplies boot, look_around, is_joining, is_maintained, publish, recover_interfaces,
# treat_sickness and condemn.

# The state that was last published, or nothing if that failed.
REPORTED=

# A network manager that adopts a new link wipes it, often while the service is still starting.
# So this runs in the background until the watchdog takes over, or the agent ends.
guard_links() {
  while pause && [[ -e /proc/$$ && ! -e $RUN_DIR/watching.$$ ]]; do
    repair_links || true
  done
}

# Publishes a state when it changes, and again every minute, since the others take silence for trouble.
report() {
  local state=$1

  if is_due report "${PROTOCOL[seconds.report]}" || [[ $state != "$REPORTED" ]]; then
    REPORTED=
    publish "$state" || return 1
    REPORTED=$state
  fi
}

report_up() {
  if is_joining; then
    report starting
  elif check ready; then
    report ready
  else
    report healthy
  fi
}

# Only what the instance sees for itself can condemn it: never a silent API, nor the state of its peers.
watch_once() {
  local linked=false healthy=false

  look_around
  renew_secrets
  if repair_links; then
    linked=true
    LAST[linked]=$SECONDS
  fi
  # On a full disk the old file stays, which is no reason to end a server.
  write_environment || true
  if [[ -e $RUN_DIR/started ]] && check health; then
    healthy=true
    LAST[healthy]=$SECONDS
  fi

  if ! check_volumes; then
    is_held || give_in
  elif ((SECONDS - LAST[healthy] > HEALTH_TIMEOUT)); then
    is_held || treat_sickness
  elif [[ $linked == false ]]; then
    is_held || recover_interfaces || true
  elif [[ $healthy == true ]]; then
    report_up || true
    report_metric
  # One check that fails at once may be a blip. A second is not, nor is one that hangs.
  elif ((SECONDS - LAST[healthy] >= 10)); then
    report unhealthy || true
  fi
}

# Reports trouble, and succeeds if that is all to do about it. After maintenance, the timeouts start again.
is_held() {
  report unhealthy || true
  is_maintained && LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
}

give_in() {
  release || true
  condemn 'it lost a volume, or its health check keeps failing'
}

run() {
  boot
  step watch
  : >"$RUN_DIR/watching.$$"
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  while :; do
    watch_once
    pause
  done
}

# Without a word, the server would count as up for as long as it takes to reboot.
shut_down() {
  local status=0

  step stop
  publish unhealthy &
  release || status=1
  # Not for every child, since the mask is one.
  wait $! || true
  return $status
}
