# shellcheck shell=bash
# autoscaling mode: what the frame calls, and the ways out.

ENI_IDS='' VOLUME_IDS='' BROKEN_SINCE='' NEXT_REFRESH=0
declare -A ENI_ID

# The list is kept on disk, so that a reboot needs no answer from AWS.
save_peers() {
  local id
  for id in $ENIS; do
    [[ ! ${IS_PEER[$id]} || ${RETIRED[$id]} ]] || echo "${SERVER_OF[$id]}=${PRIVATE_IP[$id]}"
  done | sort | xargs >"$STATE_DIR/peers"
  PEERS=$(<"$STATE_DIR/peers")
}

boot() {
  local entry name id
  for entry in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
    read -r name id _ <<<"$entry"
    if [[ $id == vol-* ]]; then VOLUME_IDS+=" $id"; else ENI_IDS+=" $id" ENI_ID[$name]=$id; fi
  done

  step survey
  await identify
  if [[ ! -e $STATE_DIR/in-service ]]; then
    await set_deadline
    save_peers
    [[ ${LIFECYCLE[$INSTANCE]} == InService ]] || launch
    : >"$STATE_DIR/in-service"
  fi
  [[ $STEP != prove ]] || return 0

  step resume
  PEERS=$(<"$STATE_DIR/peers")
  ! is_terminating || leave "$DRAIN_SECONDS"
  configure_links
  mount_volumes
  start_service
  await_health
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

# leave DRAIN-SECONDS: hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local entry name id filesystem directory
  set +e
  trap - ERR EXIT
  step leave
  [[ ! ${TARGETS[*]} ]] || { wait_for 30 read_enis && wait_for 30 each_target "$INSTANCE" withdraw; }
  wait_for "$1" each_target "$INSTANCE" is_drained
  # Detaching now spares the successor the wait for a shutdown. The kernel lists a filesystem until its last mount
  # is gone, a container's included; of a volume that the agent did not mount, nothing is known.
  release && for entry in "${VOLUMES[@]}"; do
    read -r name id _ filesystem directory _ <<<"$entry"
    [[ ${DEVICE[$name]:-} && $directory != - && ! -e /sys/fs/$filesystem/${DEVICE[$name]##*/} ]] &&
      ec2 DetachVolume "VolumeId=$id" "InstanceId=$INSTANCE"
  done
  [[ ${TARGETS[*]}$VOLUME_IDS ]] && wait_for 300 is_terminating && wait_for 30 read_asgs &&
    wait_for 30 complete_hook terminate CONTINUE
  exit 78
}

# Attaches an ENI that has come loose, unless it was taken on purpose.
recover_enis() {
  local entry id index
  survey || return 0
  ! is_leaving "$INSTANCE" || leave 0
  for id in $GENERATIONS; do
    ! is_claimed "$id" || return 0
  done
  for entry in "${INTERFACES[@]}"; do
    read -r _ id index _ <<<"$entry"
    [[ ${HOLDER[$id]:-} ]] || attach NetworkInterface "$id" "DeviceIndex=$index" NetworkCardIndex=0 || true
  done
}

condemn() {
  step replace
  fail "server $SERVER" "$1" 'none if the replacement works'
}

# Only what the instance sees for itself can condemn it: never a silent API, nor the state of its peers.
tick() {
  ! is_terminating || leave "$DRAIN_SECONDS"
  if ! watch_volumes || service_stays_down; then
    release || true
    condemn 'it lost a volume, or its health check keeps failing'
  fi
  if ! repair_links; then
    # The first tick only takes note: a successor that detached the ENI is about to attach it.
    [[ ! $BROKEN_SINCE ]] || recover_enis
    ((SECONDS - ${BROKEN_SINCE:=$SECONDS} <= HEALTH_TIMEOUT)) || condemn 'it lost an ENI for good'
    return
  fi
  BROKEN_SINCE=
  announce healthy
  ! $METRIC || report_metric
  if ((SECONDS > NEXT_REFRESH)); then
    NEXT_REFRESH=$((SECONDS + 60))
    ! read_enis || save_peers
    write_environment
  fi
}

# restore SERVER: starts its last proven ASG again, unless it has another that runs (this instance's aside).
restore() {
  local asg last=
  for asg in $ASGS; do
    [[ ${SERVER_OF[$asg]} == "$1" && $asg != "$ASG" ]] || continue
    [[ ${DESIRED[$asg]} == 0 ]] || return 0
    [[ ! ${PROVEN[$asg]} ]] || last=$asg
  done
  [[ ! $last ]] || scale "$last" 1
}

# An ASG that never proved itself resigns, or it would go on launching, and take over long after the apply failed.
# So does one that a proven ASG has succeeded.
give_up() {
  local id resign=false
  survey || return
  [[ ${PROVEN[$ASG]} ]] || resign=true
  for id in ${GENERATIONS#* "$ASG" }; do
    [[ ! ${PROVEN[$id]} || ${DESIRED[$id]} == 0 ]] || resign=true
  done
  for id in ${MEMBERS[$ASG]}; do
    [[ $id == "$INSTANCE" ]] || is_leaving "$id" || resign=false
  done
  # An instance of this ASG may have drained the predecessor and got no further.
  [[ ${CLAIM[$ASG]} != i-* ]] || ! predecessor_serves || each_target "$PREDECESSOR" elb RegisterTargets || return
  if $resign && ! is_leaving "$INSTANCE"; then
    { [[ ${ROLLBACK[$ASG]} != true ]] || restore "$SERVER"; } && scale "$ASG" 0 || return
  fi
  [[ ${LIFECYCLE[$INSTANCE]} != Pending* ]] || complete_hook launch ABANDON
}

# When this returns, systemd starts the agent again.
on_failure() {
  [[ ${DOMAIN:-} ]] || return
  if [[ ! -e $STATE_DIR/in-service ]]; then
    stop_service
    wait_for 60 give_up
    leave 0
  elif [[ $STEP != watch ]]; then
    autoscaling SetInstanceHealth "InstanceId=$INSTANCE" HealthStatus=Unhealthy ShouldRespectGracePeriod=false && leave 0
  fi
}
