# shellcheck shell=bash
# Leaving: after a failure, or because Auto Scaling ends the instance.

mark_unhealthy() {
  local id=$1
  call_aws autoscaling SetInstanceHealth "InstanceId=$id" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
}

# Hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local drain_seconds=$1
  local status

  set +e
  trap - ERR EXIT
  # Calls leave by the egress interface, whose Elastic IP a destroy releases first.
  read_own_asg || [[ $API_ERROR ]] || ip rule delete pref 1003 2>/dev/null
  step leave
  [[ $FAILURE ]] || step_down_unasked
  drain_self "$drain_seconds"
  ((STOP_TIMEOUT <= ${PROTOCOL[seconds.stop]})) || MEANWHILE=keep_hook_open
  rm -f "$RUN_DIR/stop.status"
  stop_and_unmount
  status=$?
  record_stop $status
  ((status != 0)) || hand_back_identity
  # Auto Scaling is slow to act on a size of zero, and a rollback may take that back.
  is_terminating || mark_unhealthy "$INSTANCE"
  exit_for_good
}

# Tells Auto Scaling that this instance will not serve, unless it is in maintenance.
request_replacement() {
  survey || return 1
  if is_in_maintenance "$INSTANCE"; then
    return 0
  elif [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    undo_drain "$(print_holder)"
    abandon_launch
  elif ! is_leaving "$INSTANCE"; then
    mark_unhealthy "$INSTANCE"
  fi
}

# The instance and its console will soon be gone, so the first ENI keeps the evidence. Its tags have little room, and
# what comes last is cut off: the journal's oldest lines.
record_failure() {
  local journal=$1
  local text part fields=()

  text=$({ echo -n "$INSTANCE $EPOCHSECONDS " && { echo "$FAILURE" && echo "$journal" | tac; } | mask; } | gzip | base64 -w 0)
  for part in {1..${PROTOCOL[failure.parts]}}; do
    fields+=("Tag.$part.Key=${PROTOCOL[failure.prefix]}$part" "Tag.$part.Value=${text:part * 256 - 256:256}")
  done
  call_aws ec2 CreateTags "ResourceId.1=${OWN_ENIS[0]}" "${fields[@]}"
}

# After a fault of the watchdog's own, in maintenance, or if AWS cannot be told, systemd starts the agent again.
autoscaling::after_failure() {
  local journal=$1

  if [[ $INSTANCE ]]; then
    record_failure "$journal"
  fi
  announce failed
  if [[ $INSTANCE && $STEP != watch ]] && keep_failed && wait_for 60 request_replacement && ! is_in_maintenance "$INSTANCE"; then
    leave 0
  fi
}
