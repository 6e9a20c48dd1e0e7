# shellcheck shell=bash
# Registering an instance in its target groups.

# each_target INSTANCE COMMAND...: runs the command for each target, with "ARN ID PORT ENI" after its own arguments.
# The ENI of a target by instance is "-".
each_target() {
  local instance=$1
  shift
  local target arn port eni

  for target in "${TARGETS[@]}"; do
    read -r arn port eni <<<"$target"
    "$@" "$arn" "${FLEET[$eni.private_ip]-$instance}" "$port" "$eni" || is_obsolete "$arn" || return 1
  done
}

# An old generation does without a target group that its ENIs' tags no longer name, if it is gone or out of reach.
is_obsolete() {
  local arn=$1
  local eni tags=

  for eni in "${OWN_ENIS[@]}"; do
    tags+=${FLEET[$eni.tag_values]-}
  done
  [[ $API_ERROR =~ NotFound|Denied && $tags != *"$arn"* ]]
}

elb() {
  local action=$1 arn=$2 id=$3 port=$4
  call_aws elasticloadbalancing "$action" \
    "TargetGroupArn=$arn" "Targets.member.1.Id=$id" "Targets.member.1.Port=$port"
}

register() {
  elb RegisterTargets "$@"
}

# An instance that has just been terminated is no valid target any more.
deregister() {
  elb DeregisterTargets "$@" || [[ $API_ERROR == InvalidTarget* ]]
}

# target_is 'STATE|STATE' ARN ID PORT: succeeds if the load balancer gives the target one of these states.
target_is() {
  local wanted=$1 arn=$2 id=$3 port=$4

  FLEET[target]=
  elb DescribeTargetHealth "$arn" "$id" "$port" || return 1
  ask_client text TargetHealth/State || return 1
  FLEET[target]=$REPLY
  [[ "|$wanted|" == *"|${FLEET[target]}|"* ]]
}

# Asks the same, and says what it waits for.
target_becomes() {
  local arn=$2 id=$3 port=$4

  if target_is "$@"; then
    return 0
  elif [[ ${FLEET[target]} ]]; then
    nap 1
    blocked "target $id:$port" "it is ${FLEET[target]}" "check the security groups and the health check of $arn"
  fi
  return 1
}

# A Network Load Balancer takes minutes over a registration before its first check, so that can overlap the ENI's move.
# An Application Load Balancer checks at once, and is slow to forgive. A ready check has to pass first with either.
register_if_slow() {
  local arn=$1 port=$3 eni=$4

  if [[ $eni != - && ${FLEET[$eni.status]} != attached ]] && ! has_script ready-check && is_due "$arn.$port" 3600 &&
    call_aws elasticloadbalancing DescribeTargetGroups "TargetGroupArns.member.1=$arn" &&
    ask_client text TargetGroups/member/Protocol && [[ $REPLY != HTTP* ]]; then
    register "$@" || true
  fi
}

register_early() {
  each_target "$INSTANCE" register_if_slow
}

join_targets() {
  : >"$STATE_DIR/joining"
  await "$(time_left)" each_target "$INSTANCE" register
}

# A load balancer that has yet to look at a healthy server is no reason to give that server up.
await_approval() {
  if [[ -e $STATE_DIR/balanced ]] && ! wait_for "$(time_left)" each_target "$INSTANCE" target_becomes healthy; then
    await 0 each_target "$INSTANCE" target_becomes 'healthy|initial'
  fi
}

# Until the load balancer has made up its mind, this server gets no clients, and the group cannot spare another.
is_joining() {
  local verdicts=healthy

  if [[ ! -e $STATE_DIR/joining ]]; then
    return 1
  elif [[ ! -e $STATE_DIR/balanced ]]; then
    verdicts+='|unhealthy|unused|unavailable|draining'
  fi
  read_own_enis && each_target "$INSTANCE" target_is "$verdicts" || return 0
  # A disk that refuses this does not undo the verdict.
  rm "$STATE_DIR/joining" 2>/dev/null
  return 1
}
