# shellcheck shell=bash
# autoscaling mode: the instance takes its identity itself, and Auto Scaling replaces it when it gives up.

# What the console last said of the service.
ANNOUNCED=
# Whether, since then, it was last restarted while its trouble may have been everybody's.
SHARED_TROUBLE=false

print_peers() {
  local eni

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.peer]} && ! ${FLEET[$eni.retired]} ]]; then
      echo "${FLEET[$eni.server]}=${FLEET[$eni.private_ip]}"
    fi
  done | sort | xargs
}

# The list is kept on disk, so that a reboot needs no answer from AWS.
save_peers() {
  PEERS=$(print_peers)
  update_file "$STATE_DIR/peers" "$PEERS"
}

boot() {
  # Until AWS says when the launch began, a guess that is early enough to report that AWS is out of reach.
  DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))

  step survey
  await "$(time_left)" identify
  stand_by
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

# After a reboot, or a restart of the agent. It needs no API.
resume() {
  step resume
  PEERS=$(<"$STATE_DIR/peers")
  look_around
  configure_links 120
  mount_volumes 120
  try_start || is_held || treat_sickness
}

try_start() {
  start_service "$HEALTH_TIMEOUT" &
  wait $!
}

look_around() {
  if is_terminating; then
    leave "$DRAIN_SECONDS"
  fi
  if [[ $STEP == watch ]] && is_due peers 60 && briefly read_enis; then
    save_peers || true
  fi
}

# The ready check is no news for the console, which only people read in this mode.
publish() {
  local state=$1

  if [[ ${state/ready/healthy} != "$ANNOUNCED" ]]; then
    ANNOUNCED=${state/ready/healthy}
    announce "$ANNOUNCED"
    SHARED_TROUBLE=false
  fi
  # By now the tag may be a successor's.
  if is_terminating; then
    return 0
  fi
  if [[ ! $ASG ]]; then
    identify && briefly read_asgs || return 1
  fi
  briefly set_tag "${PROTOCOL[tag.health]}" "$INSTANCE $state $EPOCHSECONDS"
}

is_maintained() {
  briefly read_asgs
  in_maintenance "$INSTANCE"
}

# Servers that are sick together have a cause in common, which new instances would not cure. When it has passed,
# a service gets one more start before its instance is blamed.
treat_sickness() {
  if ! survey || ! has_room "$INSTANCE"; then
    SHARED_TROUBLE=true
  elif [[ $SHARED_TROUBLE == true ]]; then
    SHARED_TROUBLE=false
  else
    give_in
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
    condemn 'it lost an ENI'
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

condemn() {
  local cause=$1
  step replace
  fail "server $SERVER" "$cause" 'none if the replacement works' "${FUNCNAME[1]}"
}

mark_unhealthy() {
  autoscaling SetInstanceHealth "InstanceId=$INSTANCE" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
}

# Hands back what it can, and ends the termination hook. Nothing here may stop it half-way.
leave() {
  local drain_seconds=$1

  set +e
  trap - ERR EXIT
  step leave
  drain_self "$drain_seconds"
  if release; then
    hand_back
  fi
  # Auto Scaling is slow to act on a size of zero, and a rollback may take that back.
  is_terminating || mark_unhealthy
  exit_for_good
}

give_up() {
  survey || return 1
  if [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    undo_drain "$(print_holder)"
    abandon_launch
  elif ! is_leaving "$INSTANCE"; then
    mark_unhealthy
  fi
}

# The instance and its console will soon be gone, so the first ENI keeps the evidence. Its tags have little room, and
# what comes last is cut off: the journal's oldest lines.
record_failure() {
  local journal=$1
  local eni text part fields=()

  read -r _ eni _ <<<"${INTERFACES[0]}"
  text=$({ echo "$INSTANCE $EPOCHSECONDS $(echo "$FAILURE" | mask)" && echo "$journal" | tac; } | gzip | base64 -w 0)
  for part in {1..${PROTOCOL[failure.parts]}}; do
    fields+=("Tag.$part.Key=${PROTOCOL[failure.prefix]}$part" "Tag.$part.Value=${text:part * 256 - 256:256}")
  done
  [[ ! $INSTANCE ]] || briefly ec2 CreateTags "ResourceId.1=$eni" "${fields[@]}"
}

# After a fault of the watchdog's own, in maintenance, or if AWS cannot be told, systemd starts the agent again.
on_failure() {
  if [[ $INSTANCE && $STEP != watch ]] && ! is_maintained && keep_failed && wait_for 60 give_up; then
    leave 0
  fi
}
