# shellcheck shell=bash
# Registrations in target groups. An address outlives its instance, so a registration by address is handed on.

# each_target INSTANCE COMMAND...: runs the command with arn, port, eni (none for an instance target) and id set.
each_target() {
  local entry arn port name eni id
  for entry in "${TARGETS[@]}"; do
    read -r arn port name <<<"$entry"
    eni=${ENI_ID[$name]:-none}
    id=${PRIVATE_IP[$eni]:-$1}
    "${@:2}" || return
  done
}

elb() {
  aws elasticloadbalancing AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2 2015-12-01 "$1" \
    "TargetGroupArn=$arn" Targets.member.1.{Id="$id",Port="$port"}
}

deregister() {
  elb DeregisterTargets || [[ $ERROR =~ InvalidTarget|NotFound ]]
}

# target_is PATTERN
target_is() {
  elb DescribeTargetHealth && [[ $REPLY =~ \<State\>([^<]*) ]] || return
  [[ ${BASH_REMATCH[1]} =~ ^$1 ]] || {
    nap 1
    blocked "target $id:$port" "it is ${BASH_REMATCH[1]}" "check the security groups and the health check of $arn"
  }
}

# The ENI has moved on, and its tags say that the successor registers the same target.
# The link is asked rather than the API, because it is never out of date.
is_handed_on() {
  [[ " ${TAG_VALUES[$eni]:-} " == *" $arn $port "* ]] && ! grep -qs "${MAC[$eni]}" /sys/class/net/*/address
}

# If the ENI moves while the call is under way, the call may have undone the successor's registration.
withdraw() {
  ! is_handed_on || return 0
  deregister
  local status=$?
  if is_handed_on; then wait_for 60 elb RegisterTargets; else return $status; fi
}

is_drained() {
  is_handed_on || target_is unused
}
