# shellcheck shell=bash
# rollout.keepFailedSeconds: the first instance of a new generation fails, and stays for inspection.

# Whichever hook holds the instance. Terraform sets the maximum to zero when it wants the group gone.
hold_hook() {
  local hook=${PROTOCOL[hook.terminate]}

  briefly read_asgs || return 0
  if [[ ${FLEET[$INSTANCE.lifecycle]} == Pending* ]]; then
    hook=${PROTOCOL[hook.launch]}
  fi
  briefly autoscaling RecordLifecycleActionHeartbeat "AutoScalingGroupName=$ASG" "InstanceId=$INSTANCE" \
    "LifecycleHookName=$hook"
  [[ ${FLEET[$ASG.maximum]} != 0 ]]
}

# It first gives back all that it has, so that it stands in nobody's way. The marker is for an agent that is restarted.
# In an ASG that has served, it would take the place of the next attempt.
keep_failed() {
  local marker=$STATE_DIR/kept-until

  if ! survey || [[ ${FLEET[$ASG.proven]}${FLEET[$ASG.revived]} ]] || { is_leaving "$INSTANCE" && [[ ! -e $marker ]]; }; then
    return 0
  fi
  [[ -e $marker ]] || echo $((EPOCHSECONDS + KEEP_SECONDS)) >"$marker"
  undo_drain "$(print_holder)"
  wait_for 60 resign || return 0
  drain_self 0
  release && hand_back
  step kept
  while ((EPOCHSECONDS < $(<"$marker"))) && hold_hook; do
    linger
  done
  return 0
}
