# shellcheck shell=bash
# Taking an instance out of its target groups. An address outlives its instance, so a registration by address is handed on.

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

  if ((${#TARGETS[@]} == 0)); then
    return 0
  fi
  wait_for 30 read_own_enis || return 1
  if ! each_target "$INSTANCE" target_is 'draining|unused'; then
    wait_for 30 each_target "$INSTANCE" withdraw && wait_for "$seconds" each_target "$INSTANCE" is_drained
  fi
}

# Also succeeds if there is no use in waiting, since a peer has gone down.
drain_is_over() {
  local predecessor=$1

  read_asgs && fail_if_leaving || return 1
  ! check_budget "$predecessor" || each_target "$predecessor" target_becomes unused
}

drain_predecessor() {
  local predecessor=$1

  if ((${#TARGETS[@]} == 0)) || ! is_answering "$predecessor"; then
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

# Registers a predecessor again, for a launch that drained it and got no further.
undo_drain() {
  local predecessor=$1
  if ((${#TARGETS[@]})) && [[ ${FLEET[$ASG.claim]} == i-* ]] && check_holders && is_serving "$predecessor"; then
    wait_for 20 each_target "$predecessor" register
  fi
}
