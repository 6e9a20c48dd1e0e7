# shellcheck shell=bash
# In autoscaling mode the instance takes its identity itself, and Auto Scaling replaces it when it gives up.

# What the console last said of the service.
ANNOUNCED=
# Whether, since then, it was last restarted while its trouble may have been everybody's.
SHARED_TROUBLE=false

autoscaling::boot() {
  # Until AWS says when the launch began, this guess is early enough to report that AWS is out of reach.
  DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))

  step survey
  await "$(time_left)" identify
  if [[ $STANDBY ]]; then
    stand_by
  fi
  if [[ ! -e $STATE_DIR/launched ]]; then
    await "$(time_left)" set_deadline
    save_peers || true
  fi
  if [[ -e $STATE_DIR/launched || ${FLEET[$INSTANCE.lifecycle]} == InService ]]; then
    resume
  else
    launch
  fi
  # The server works. If the disk refuses this, the next boot only has to ask AWS.
  touch "$STATE_DIR/launched" || true
}

# Brings the server back after a reboot, or a restart of the agent. It needs no API.
resume() {
  step resume
  PEERS=$(<"$STATE_DIR/peers")
  leave_if_terminating
  # The tag may still say that the server is up, and the waits below take minutes over a part that is gone.
  if [[ -e $RUN_DIR/started ]] && ! { repair_links && check_volumes; }; then
    report unhealthy || true
  fi
  configure_links 120
  mount_volumes 120
  try_start || handle_trouble health
}

try_start() {
  start_service "$HEALTH_TIMEOUT" &
  wait $!
}

leave_if_terminating() {
  if is_terminating; then
    leave "$DRAIN_SECONDS"
  fi
}

autoscaling::follow_changes() {
  leave_if_terminating
  follow_peers
  routinely 30 record_ports
  if [[ $TAGGED_STATE ]]; then
    routinely "${PROTOCOL[seconds.report]}" check_report report
    routinely "${PROTOCOL[seconds.report]}" check_console
  fi
}

# A change goes to the console for people to read, even if AWS cannot be told. The ready check is no news to them.
autoscaling::publish() {
  local state=$1

  if [[ ${state/ready/healthy} != "$ANNOUNCED" ]]; then
    ANNOUNCED=${state/ready/healthy}
    announce "$ANNOUNCED"
    SHARED_TROUBLE=false
  fi
  # By now the tag may be a successor's.
  is_terminating || report_health "$state"
}

# Leaves REPLY empty outside maintenance, and fails if it cannot tell. A restart is all that can help a service while AWS
# is out of reach, so for that the last answer stands.
autoscaling::read_maintenance() {
  local trouble=$1

  read_own_asg || [[ $trouble == health && ! $API_ERROR ]] || return 1
  REPLY=
  if is_in_maintenance "$INSTANCE"; then
    REPLY=true
  fi
}

# At a shutdown the agent does not wait for AWS.
autoscaling::is_retired() {
  [[ $STEP == leave ]] && read_own_enis && [[ ${FLEET[${OWN_ENIS[0]}.retired]-} ]]
}

# A volume has held data if an agent has tagged it, or if it came from a snapshot. After a reboot AWS is not asked, but
# then this instance has mounted it before.
autoscaling::is_used() {
  local volume_id=$1
  [[ ${FLEET[$volume_id.used]-true}${FLEET[$volume_id.snapshot]-} ]]
}

autoscaling::record_use() {
  local volume_id=$1
  call_aws ec2 CreateTags "ResourceId.1=$volume_id" "Tag.1.Key=${PROTOCOL[tag.used]}" Tag.1.Value=true
}

autoscaling::treat() {
  local trouble=$1

  case $trouble in
    volume) stop_for_replacement ;;
    health) treat_failing_check ;;
    interface) recover_interfaces || true ;;
  esac
}

fail_for_replacement() {
  local cause=$1

  step replace
  fail "server $SERVER" "$cause" 'none if the replacement works' "${FUNCNAME[1]}"
}

stop_for_replacement() {
  stop_and_unmount || true
  fail_for_replacement 'it lost a volume, or its health check keeps failing'
}

# Servers that are sick together have a cause in common, which new instances would not cure. When it has passed,
# a service gets one more start before its instance is blamed.
treat_failing_check() {
  if is_recovering; then
    return 0
  elif ! wait_for 3 survey || ! has_room "$INSTANCE"; then
    SHARED_TROUBLE=true
  elif is_in_maintenance "$INSTANCE"; then
    return 0
  elif [[ $SHARED_TROUBLE == true ]]; then
    SHARED_TROUBLE=false
  else
    stop_for_replacement
  fi
  log 'restarting the service in place, since other servers are or were down too, or AWS cannot say'
  stop_service
  try_start || true
  LAST[healthy]=$SECONDS
}

# Attaches an ENI that has come loose. A successor fences before it takes, so one that was taken is not taken back.
recover_interfaces() {
  local interface eni device_index

  if ((SECONDS - LAST[linked] >= HEALTH_TIMEOUT)); then
    fail_for_replacement 'it lost an ENI'
  fi
  survey || return 1
  if is_leaving "$INSTANCE"; then
    leave 0
  fi
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni device_index _ <<<"$interface"
    if [[ ! ${FLEET[$eni.holder]-} ]]; then
      attach_eni "$eni" "$device_index"
    fi
  done
}
