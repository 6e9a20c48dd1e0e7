# shellcheck shell=bash
# Scaling this server's ASGs, and ending their lifecycle hooks.

scale() {
  local asg=$1 capacity=$2
  local call=(SetDesiredCapacity)

  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    call=(UpdateAutoScalingGroup MinSize=0)
  fi
  call_aws autoscaling "${call[@]}" "AutoScalingGroupName=$asg" "DesiredCapacity=$capacity" || return 1
  FLEET[$asg.desired]=$capacity
  log "scaled $asg to $capacity"
}

# Starts a server's last proven ASG again, unless it has another that runs (this instance's aside).
restart_last_proven() {
  local server=$1
  local asg last=

  for asg in ${FLEET[asgs]}; do
    # AWS would refuse for ever to start one whose maximum is 0, as it is while the ASG is being deleted.
    if [[ ${FLEET[$asg.server]} != "$server" || $asg == "$ASG" || ${FLEET[$asg.maximum]} == 0 ]]; then
      continue
    elif [[ ${FLEET[$asg.desired]} != 0 ]]; then
      return 0
    elif ! is_on_trial "$asg" && ! is_older_asg "$asg" "${last:-$asg}"; then
      last=$asg
    fi
  done
  if [[ $last ]]; then
    scale "$last" 1
  fi
}

# Ends whichever hook of Berth's holds the instance. Fails if none does (yet).
complete_hook() {
  local id=$1 result=$2
  local asg=${FLEET[$id.asg]-}
  local hook

  case ${FLEET[$id.lifecycle]-} in
    Pending:Wait) hook=${PROTOCOL[hook.launch]} ;;
    Terminating:Wait) hook=${PROTOCOL[hook.terminate]} ;;
    *) return 1 ;;
  esac
  if [[ ${FLEET[$asg.proven]} == foreign ]]; then
    return 1
  fi
  call_aws autoscaling CompleteLifecycleAction "AutoScalingGroupName=$asg" "InstanceId=$id" \
    "LifecycleHookName=$hook" "LifecycleActionResult=$result"
}

# The old values have been applied since this instance's ASG was made.
is_superseded() {
  local asg

  for asg in ${FLEET[generations]}; do
    if ! is_on_trial "$asg" && is_older_asg "$ASG" "$asg"; then
      return 0
    fi
  done
  return 1
}

# With volumes, the previous version comes back only if nothing else has run on them: between this instance's own fence
# and its first start. An earlier successor may have got further.
goes_back() {
  [[ ${FLEET[$ASG.rollback]} == true || (${FLEET[$ASG.rollback]} == "${PROTOCOL[rollback.unstarted]}" && -e $STATE_DIR/untouched) ]]
}

# An ASG that fails its trial resigns, or it would go on launching, and take over long after the apply failed.
resign() {
  if goes_back || is_superseded; then
    restart_last_proven "$SERVER" || return 1
  fi
  scale "$ASG" 0
}

abandon_launch() {
  if is_on_trial "$ASG" && ! is_leaving "$INSTANCE"; then
    resign || return 1
    # Terraform stops waiting for capacity only when the ASG is gone. One that `berth roll` revived is older, and stays.
    if [[ ! ${FLEET[$ASG.revived]} ]] &&
      call_aws autoscaling DeleteAutoScalingGroup "AutoScalingGroupName=$ASG" ForceDelete=true; then
      return 0
    fi
  fi
  complete_hook "$INSTANCE" ABANDON
}

is_terminating() {
  metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}

end_termination() {
  is_terminating && read_tagged_asgs && complete_hook "$INSTANCE" CONTINUE
}

# The unit tells systemd not to start the agent again after this status.
exit_for_good() {
  wait_for 300 end_termination
  exit 78
}
