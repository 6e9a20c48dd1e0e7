# shellcheck shell=bash
# Registrations in target groups. An address outlives its instance, so a registration by address is handed on.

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

# An old generation does without a target group that the ENIs' tags no longer name, if it is gone or out of reach.
is_obsolete() {
  local arn=$1
  [[ $API_ERROR =~ NotFound|Denied && ${FLEET[*]} != *"$arn"* ]]
}

elb() {
  local action=$1 arn=$2 id=$3 port=$4
  query elasticloadbalancing 2015-12-01 "$action" \
    "TargetGroupArn=$arn" "Targets.member.1.Id=$id" "Targets.member.1.Port=$port"
}

register() {
  elb RegisterTargets "$@"
}

# An instance that has just been terminated is no valid target any more.
deregister() {
  elb DeregisterTargets "$@" || [[ $API_ERROR == InvalidTarget* ]]
}

# target_is 'STATE|STATE' ARN ID PORT
target_is() {
  local wanted=$1 arn=$2 id=$3 port=$4

  FLEET[target]=
  elb DescribeTargetHealth "$arn" "$id" "$port" || return 1
  read -r _ _ 'FLEET[target]' < <(print_fields TargetHealthDescriptions/member Target/Id state=TargetHealth/State <<<"$REPLY")
  [[ "|$wanted|" == *"|${FLEET[target]}|"* ]]
}

# The same, as something to wait for.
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

# The ENI has moved on, and its tags say that the successor registers the same target.
# The kernel is asked rather than the API, because it is never out of date.
is_handed_on() {
  local arn=$1 port=$3 eni=$4
  [[ ${FLEET[$eni.tag_values]-} == *"$arn $port "* ]] && ! find_link "${FLEET[$eni.mac]}" >/dev/null
}

withdraw() {
  local status=0

  if is_handed_on "$@"; then
    return 0
  fi
  deregister "$@" || status=1
  # If the ENI moved while the call was under way, the call may have undone the successor's registration.
  if is_handed_on "$@"; then
    wait_for 60 register "$@"
  fi
  return $status
}

is_drained() {
  is_handed_on "$@" || target_becomes unused "$@"
}

# Takes this instance out of its target groups, and waits so long for its connections to end.
# A successor that has begun the drain has also waited for it.
drain_self() {
  local seconds=$1

  wait_for 30 read_enis || return 1
  if ! each_target "$INSTANCE" target_is 'draining|unused'; then
    wait_for 30 each_target "$INSTANCE" withdraw && wait_for "$seconds" each_target "$INSTANCE" is_drained
  fi
}

# Or there is no use in waiting, since a peer has gone down.
drain_is_over() {
  local predecessor=$1

  read_asgs && check_standing || return 1
  ! check_budget "$predecessor" || each_target "$predecessor" target_becomes unused
}

drain_predecessor() {
  local predecessor=$1

  if ! is_answering "$predecessor"; then
    return 0
  fi
  step drain
  # The successor must win the load balancer's approval only if the predecessor had it.
  if each_target "$predecessor" target_is healthy; then
    : >"$STATE_DIR/balanced"
  fi
  await "$(time_left)" each_target "$predecessor" deregister
  wait_for "$(time_left "$DRAIN_SECONDS")" drain_is_over "$predecessor" || true
}

# For a launch that drained its predecessor and got no further.
undo_drain() {
  local predecessor=$1
  if [[ ${FLEET[$ASG.claim]} == i-* ]] && check_holders && is_serving "$predecessor"; then
    wait_for 20 each_target "$predecessor" register
  fi
}

# A Network Load Balancer takes minutes over a registration before its first check, so that can overlap the ENI's move.
# An Application Load Balancer checks at once, and is slow to forgive. A ready check has to pass first with either.
register_if_slow() {
  local arn=$1 port=$3 eni=$4

  if [[ $eni != - && ${FLEET[$eni.status]} != attached ]] && ! has_script ready-check && is_due "$arn.$port" 3600 &&
    query elasticloadbalancing 2015-12-01 DescribeTargetGroups "TargetGroupArns.member.1=$arn" &&
    [[ $REPLY != *'<Protocol>HTTP'* ]]; then
    register "$@" || true
  fi
}

register_early() {
  each_target "$INSTANCE" briefly register_if_slow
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
  briefly read_enis && each_target "$INSTANCE" briefly target_is "$verdicts" || return 0
  # A disk that refuses this does not undo the verdict.
  rm "$STATE_DIR/joining" 2>/dev/null
  return 1
}
