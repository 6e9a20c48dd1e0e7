# shellcheck shell=bash
# The watchdog. The mode supplies boot, look_around, report_up, recover_interfaces and condemn.

# A network manager that adopts a new link wipes it, often while the service is still starting.
# So this runs in the background until the watchdog takes over, or the agent ends.
guard_links() {
  while pause && [[ -e /proc/$$ && ! -e $RUN_DIR/watching.$$ ]]; do
    repair_links || true
  done
}

# Only what the instance sees for itself can condemn it: never a silent API, nor the state of its peers.
watch_once() {
  local linked=true

  look_around
  if repair_links; then
    LAST[linked]=$SECONDS
  else
    linked=false
  fi
  # On a full disk the old file stays, which is no reason to end a server.
  write_environment || true
  if check health; then
    LAST[healthy]=$SECONDS
  fi

  if ! check_volumes || ((SECONDS - LAST[healthy] > HEALTH_TIMEOUT)); then
    release || true
    condemn 'it lost a volume, or its health check keeps failing'
  elif [[ $linked == false ]]; then
    announce unhealthy
    recover_interfaces || true
  elif ((SECONDS - LAST[healthy] >= 30)); then
    announce unhealthy
  else
    report_up
    report_metric
  fi
}

run() {
  boot
  step watch
  : >"$RUN_DIR/watching.$$"
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  while pause; do
    watch_once
  done
}

shut_down() {
  step stop
  release
}
