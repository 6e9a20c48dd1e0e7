# shellcheck shell=bash
# A spare is an instance in its ASG's warm pool. It prepares and waits there, and once Auto Scaling draws it, it
# launches as any successor does.

# When it left the pool. Its launch is timed from then.
DRAWN=
# Where Auto Scaling wants this instance: InService, Terminated, or Warmed: and Running, Stopped or Terminated.
DESTINATION=

read_destination() {
  if ! metadata autoscaling/target-lifecycle-state; then
    obstacle metadata 'it has no lifecycle state' 'let root reach it'
    return 1
  fi
  DESTINATION=$REPLY
}

# Silence from metadata changes nothing.
stays_in_pool() {
  read_destination || true
  [[ $DESTINATION == Warmed:* && $DESTINATION != Warmed:Terminated ]]
}

# The pool of an ASG that is scaled to zero would not shrink, but grow.
drop_spares() {
  local asg=$1

  if [[ ${FLEET[$asg.pool]} ]] && call_aws autoscaling DeleteWarmPool "AutoScalingGroupName=$asg" ForceDelete=true; then
    log "deleted the spares of $asg"
  fi
}

# Deletes the pool of an ASG that something other than a successor has scaled to zero. That pool launches one more
# spare, so this happens even if the first is stopped.
check_pool() {
  check_report spare_report || return 1
  if [[ ${FLEET[$ASG.desired]} == 0 ]]; then
    drop_spares "$ASG"
  fi
}

# end_pool_hook launch|terminate RESULT: ends a spare's hook. A reply may be lost, so running out of time is no failure.
end_pool_hook() {
  local hook=$1 result=$2
  local -A names=([launch]=${PROTOCOL[hook.launch]} [terminate]=${PROTOCOL[hook.terminate]})

  wait_for 60 call_aws autoscaling CompleteLifecycleAction "AutoScalingGroupName=$ASG" "InstanceId=$INSTANCE" \
    "LifecycleHookName=${names[$hook]}" "LifecycleActionResult=$result" || true
}

# A spare's failure says nothing against its generation, and it has nothing to hand back.
abandon_warming() {
  announce failed
  end_pool_hook launch ABANDON
  exit 1
}

warm_up() {
  trap abandon_warming EXIT
  routinely 60 check_pool
  save_peers
  prepare "$(time_left)"
  rehearse
  end_pool_hook launch CONTINUE
  : >"$STATE_DIR/warmed"
}

wait_in_pool() {
  # systemd starts the agent again after a fault of its own.
  trap - EXIT
  await "$(time_left)" locate "$INSTANCE"
  SPARE_OF=${FLEET[$INSTANCE.asg]}
  await "$(time_left)" survey
  if stays_in_pool && [[ ! -e $STATE_DIR/warmed ]]; then
    warm_up
    trap - EXIT
  fi

  step standby
  while stays_in_pool; do
    routinely 60 check_pool
    if [[ $STANDBY == running ]]; then
      routinely 10 watch_holder
    fi
    nap 0.5
  done
  if [[ $DESTINATION == Warmed:Terminated ]]; then
    end_pool_hook terminate CONTINUE
    exit 78
  fi
  SPARE_OF='' TAGGED_STATE=''
  trap on_exit EXIT
  echo "@$EPOCHSECONDS" >"$STATE_DIR/drawn"
  DEADLINE=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))
}

# Returns once this instance is no spare, or no longer.
stand_by() {
  if [[ ! -e $STATE_DIR/launched ]]; then
    await "$(time_left)" read_destination
    if [[ $DESTINATION == Warmed:* ]]; then
      wait_in_pool
    fi
  fi
  if [[ -e $STATE_DIR/drawn ]]; then
    DRAWN=$(<"$STATE_DIR/drawn")
  fi
  if [[ $STANDBY == running ]]; then
    open_pulse
  fi
}
