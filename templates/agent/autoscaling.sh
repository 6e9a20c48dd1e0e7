# shellcheck shell=bash
# autoscaling mode: what the frame calls, and the ways out.

VOLUME_IDS='' NEXT_REFRESH=0
declare -A ENI_ID

# The list is kept on disk, so that a reboot needs no answer from AWS.
save_peers() {
  local id
  for id in $ENIS; do
    [[ ! ${PEER[$id]} || ${RETIRED[$id]} ]] || echo "${SERVER_OF[$id]}=${PRIVATE_IP[$id]}"
  done | sort | xargs >"$STATE_DIR/peers"
  PEERS=$(<"$STATE_DIR/peers")
}

boot() {
  local entry name id
  for entry in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
    read -r name id _ <<<"$entry"
    if [[ $id == vol-* ]]; then VOLUME_IDS+=" $id"; else ENI_ID[$name]=$id; fi
  done

  step survey
  await identify
  [[ -e $STATE_DIR/launched ]] || { await set_deadline && save_peers; }
  if [[ -e $STATE_DIR/launched || ${LIFECYCLE[$INSTANCE]} == InService ]]; then resume; else launch; fi
  : >"$STATE_DIR/launched"
  LAST_WHOLE=$SECONDS
}

# After a reboot, or a restart of the agent. It needs no API.
resume() {
  step resume
  PEERS=$(<"$STATE_DIR/peers")
  leave_if_terminating
  configure_links
  mount_volumes
  start_service
  await_health
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

leave_if_terminating() {
  ! is_terminating || leave "$DRAIN_SECONDS"
}

end_termination() {
  is_terminating && read_asgs && complete_hook "$INSTANCE" CONTINUE
}

# leave DRAIN-SECONDS: hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local entry name id filesystem directory
  set +e
  trap - ERR EXIT
  step leave
  [[ ${TARGETS[*]} ]] && wait_for 30 read_enis && wait_for 30 each_target "$INSTANCE" withdraw &&
    wait_for "$1" each_target "$INSTANCE" is_drained
  # Detaching now spares the successor the wait for a shutdown. The kernel lists a filesystem until its last mount
  # is gone, a container's included; of a volume that the agent did not mount, nothing is known.
  release && for entry in "${VOLUMES[@]}"; do
    read -r name id _ filesystem directory _ <<<"$entry"
    [[ ${DEVICE[$name]:-} && $directory != - && ! -e /sys/fs/$filesystem/${DEVICE[$name]##*/} ]] &&
      ec2 DetachVolume "VolumeId=$id" "InstanceId=$INSTANCE"
  done
  wait_for 300 end_termination
  exit 78
}

# Attaches an ENI that has come loose. A successor fences before it takes, so one that was taken is not taken back.
recover_enis() {
  local entry id slot
  survey || return
  ! is_leaving "$INSTANCE" || leave 0
  for entry in "${INTERFACES[@]}"; do
    read -r _ id slot _ <<<"$entry"
    [[ ${HOLDER[$id]:-} ]] || attach NetworkInterface "$id" "DeviceIndex=$slot" NetworkCardIndex=0
  done
}

condemn() {
  step replace
  fail "server $SERVER" "$1" 'none if the replacement works'
}

# Only what the instance sees for itself can condemn it: never a silent API, nor the state of its peers.
tick() {
  leave_if_terminating
  if ! watch_volumes || service_stays_down; then
    release || true
    condemn 'it lost a volume, or its health check keeps failing'
  elif repair_links; then
    LAST_WHOLE=$SECONDS
    announce healthy
    ! $METRIC || report_metric
    if ((SECONDS > NEXT_REFRESH)); then
      NEXT_REFRESH=$((SECONDS + 60))
      ! read_enis || save_peers
      write_environment
    fi
  else
    announce unhealthy
    ((SECONDS - LAST_WHOLE < HEALTH_TIMEOUT)) || condemn 'it lost an ENI'
    recover_enis || true
  fi
}

# restore SERVER: starts its last proven ASG again, unless it has another that runs (this instance's aside).
restore() {
  local asg last=
  for asg in $ASGS; do
    [[ ${SERVER_OF[$asg]} == "$1" && $asg != "$ASG" ]] || continue
    [[ ${DESIRED[$asg]} == 0 ]] || return 0
    [[ ! ${PROVEN[$asg]} ]] || is_older_asg "$asg" "${last:-$asg}" || last=$asg
  done
  [[ ! $last ]] || scale "$last" 1
}

# An ASG that never proved itself resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  [[ ${PROVEN[$ASG]} ]] || is_leaving "$INSTANCE" ||
    { { [[ ${ROLLBACK[$ASG]} != true ]] || restore "$SERVER"; } && scale "$ASG" 0; }
}

give_up() {
  survey || return
  if [[ ${LIFECYCLE[$INSTANCE]} == Pending* ]]; then
    # It may have drained the predecessor and got no further.
    [[ ${CLAIM[$ASG]} != i-* ]] || ! check_holders || ! is_serving "$PREDECESSOR" ||
      wait_for 20 each_target "$PREDECESSOR" elb RegisterTargets
    resign && complete_hook "$INSTANCE" ABANDON
  else
    is_leaving "$INSTANCE" ||
      autoscaling SetInstanceHealth "InstanceId=$INSTANCE" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
  fi
}

# Unless leave ends it, systemd starts the agent again: after a fault of the watchdog's own, or if AWS cannot be told.
# This runs in a trap, where a bare "return" gives the status from before the trap; in a subshell it works as usual.
on_failure() {
  (
    [[ $DOMAIN && $STEP != watch ]] && wait_for 60 give_up && leave 0
  ) &
  wait $! || exit $?
}
