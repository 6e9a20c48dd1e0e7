# shellcheck shell=bash
# Giving a service more time than the lifecycle hooks were made for.

# Extends whichever hook holds the instance. Terraform sets the maximum to zero when it wants the group gone.
extend_hook() {
  local hook=${PROTOCOL[hook.terminate]}

  read_own_asg || return 0
  if [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    hook=${PROTOCOL[hook.launch]}
  fi
  call_aws autoscaling RecordLifecycleActionHeartbeat "AutoScalingGroupName=$ASG" "InstanceId=$INSTANCE" \
    "LifecycleHookName=$hook"
  [[ ${FLEET[$ASG.maximum]} != 0 ]]
}

# rollout.launchTimeoutSeconds allows for the default timeouts. What is above them comes on top.
print_extra_seconds() {
  local health=$((HEALTH_TIMEOUT - ${PROTOCOL[seconds.health]})) stop=$((STOP_TIMEOUT - ${PROTOCOL[seconds.stop]}))
  echo $(((health > 0 ? health : 0) + (stop > 0 ? stop : 0)))
}

keep_hook_open() {
  ! is_due hook $((LAUNCH_TIMEOUT < 600 ? LAUNCH_TIMEOUT / 10 : 60)) || extend_hook || true
}

# Whether the data may be as a crash or a snapshot has left it. It has to be asked before the volumes are mounted.
expects_recovery() {
  local id

  for id in "${OWN_VOLUMES[@]}"; do
    [[ ! ${FLEET[$id.snapshot]} || ${FLEET[$id.used]} ]] || return 0
  done
  [[ ${FLEET[${OWN_ENIS[0]}.unclean]} ||
    (! -e $STATE_DIR/relieving && (${FLEET[$ASG.revived]} || ${FLEET[generations]} != " $ASG")) ]]
}

# Where there is nothing to recover, a new version that does not come up is at fault.
has_to_prove_itself() {
  [[ $ASG ]] && is_on_trial "$ASG" && [[ ${FLEET[$ASG.rollback]} == true || ! -e $STATE_DIR/may-recover ]]
}

autoscaling::bear_with_service() {
  if is_terminating || has_to_prove_itself; then
    return 1
  elif [[ ! -e $STATE_DIR/launched ]]; then
    MEANWHILE=keep_hook_open DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT / 2 + MIN_HEALTHY_SECONDS))
    : >"$RUN_DIR/overdue"
    keep_hook_open
  fi
}
