# shellcheck shell=bash
# Registrations in target groups. An address outlives its instance, so a registration by address is handed on.

# each_target INSTANCE COMMAND...: runs the command with arn, port, eni (none for an instance target) and id set.
# An old generation does without a target group that the ENIs' tags no longer name, if it is gone or out of reach.
each_target() {
  local entry arn port name eni id
  for entry in "${TARGETS[@]}"; do
    read -r arn port name <<<"$entry"
    eni=${ENI_ID[$name]:-none}
    id=${PRIVATE_IP[$eni]:-$1}
    "${@:2}" || [[ $ERROR =~ NotFound|Denied && ${TAGS[*]} != *$arn* ]] || return
  done
}

elb() {
  aws elasticloadbalancing ELASTIC_LOAD_BALANCING_V2 2015-12-01 "$1" \
    "TargetGroupArn=$arn" Targets.member.1.{Id="$id",Port="$port"}
}

# An instance that has just been terminated is no valid target any more.
deregister() {
  elb DeregisterTargets || [[ $ERROR == InvalidTarget* ]]
}

# target_is STATE
target_is() {
  elb DescribeTargetHealth && [[ $REPLY =~ State\>([^<]*) ]] || return
  [[ ${BASH_REMATCH[1]} == "$1" ]] && return
  nap 1
  blocked "target $id:$port" "it is ${BASH_REMATCH[1]}" "check the security groups and the health check of $arn"
}

# The ENI has moved on, and its tags say that the successor registers the same target.
# The link is asked rather than the API, because it is never out of date.
is_handed_on() {
  [[ ${TAGS[$eni]:-} == *"$arn $port "* ]] && ! grep -qs "${MAC[$eni]}" /sys/class/net/*/address
}

# If the ENI moves while the call is under way, the call may have undone the successor's registration.
withdraw() {
  is_handed_on && return
  deregister
  local status=$?
  ! is_handed_on || wait_for 60 elb RegisterTargets
  return $status
}

is_drained() {
  is_handed_on || target_is unused
}

predecessor_drained() {
  read_asgs && check_standing && each_target "$PREDECESSOR" target_is unused
}

drain() {
  is_answering "$PREDECESSOR" || return 0
  step drain
  # The successor must win the load balancer's approval only if the predecessor had it.
  ! each_target "$PREDECESSOR" target_is healthy || : >"$STATE_DIR/balanced"
  await each_target "$PREDECESSOR" deregister
  wait_for "$(time_left "$DRAIN_SECONDS")" predecessor_drained || true
}
