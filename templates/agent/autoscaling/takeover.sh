# shellcheck shell=bash
# The steps of a launch: prepare, rehearse, decide, fence, take and prove.
# Each function that await repeats looks before it acts, so a launch can be cut off anywhere and run again.

# When the launch has to be over, by the clock of EPOCHSECONDS.
DEADLINE=

# Prints the seconds until the deadline: at least one, and at most the limit if one is given.
time_left() {
  local left=$((DEADLINE - EPOCHSECONDS))
  local limit=${1-$left}
  echo $((left < 1 ? 1 : left < limit ? left : limit))
}

require_time() {
  local seconds=$1
  if ((EPOCHSECONDS + seconds >= DEADLINE)); then
    fail "$ASG" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
  fi
}

# An ASG on trial has only as long as Terraform waits for it, however often it launches.
# The deadline comes a little before the hook's, which leaves time to say what went wrong.
set_deadline() {
  local start extra

  if ! survey || [[ ! ${FLEET[$INSTANCE.launched]-} ]]; then
    return 1
  elif is_on_trial "$ASG"; then
    start=${FLEET[$ASG.born]}
  else
    start=${DRAWN:-${FLEET[$INSTANCE.launched]}}
  fi
  extra=$(print_extra_seconds)
  DEADLINE=$(($(date --date "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20 + extra))
  ((extra == 0)) || MEANWHILE=keep_hook_open
  [[ ! -e $RUN_DIR/overdue ]] || autoscaling::bear_with_service || true
}

fail_if_leaving() {
  if is_leaving "$INSTANCE"; then
    fail "$INSTANCE" "$ASG has let it go" 'none if the replacement works'
  fi
}

# Succeeds if this instance may take over.
decide() {
  local interface eni kind asg predecessor

  survey && fail_if_leaving && check_holders || return 1
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni _ kind <<<"$interface"
    if [[ $kind == public && ! ${FLEET[$eni.public_ip]} ]]; then
      blocked "$eni" 'it has no Elastic IP' 'apply again'
      return 1
    fi
  done
  for asg in ${FLEET[$ASG.take_over_from]}; do
    if ((${FLEET[$asg.desired]-0} > 1)); then
      fail "$asg" 'it has several servers' 'name only groups of one in takeOverFrom'
    fi
  done
  # A server that is down may always be replaced. But another generation may be bringing it back, and the peers must
  # not count on that.
  predecessor=$(print_holder)
  if is_serving "$predecessor" && ! has_reported "$predecessor" unhealthy; then
    require_wanted_files
    require_clean_stops
  fi
  if is_serving "$predecessor" || [[ ${FLEET[generations]} != " $ASG" ]]; then
    claim "$predecessor"
  fi
}

terminate() {
  local id=$1
  call_aws autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false
}

# Makes every older instance go and stay gone.
fence() {
  local asg id

  fail_if_leaving
  if ! check_holders || ! check_budget "$(print_holder)"; then
    survey
    return 1
  fi
  for asg in ${FLEET[generations]}; do
    if [[ ${FLEET[$asg.desired]} != 0 ]] && is_older_asg "$asg" "$ASG"; then
      is_on_trial "$asg" || : >"$STATE_DIR/untouched"
      scale "$asg" 0 || return 1
      drop_spares "$asg"
    fi
  done
  for id in ${FLEET[$ASG.members]}; do
    if is_older "$id" && ! is_leaving "$id"; then
      terminate "$id" || return 1
    fi
  done
}

fence_again() {
  read_asgs && fence
}

# What the API knows of an ENI spares a search for its link, and tells when metadata has all of its addresses.
expect_links() {
  local eni
  for eni in "${OWN_ENIS[@]}"; do
    LINK+=([$eni.mac]=${FLEET[$eni.mac]} [$eni.expected]="${FLEET[$eni.ipv4]} ${FLEET[$eni.ipv6]}")
  done
}

# An IPv6 address has several spellings, so only its last group is compared.
has_expected_addresses() {
  local eni=$1
  local address

  for address in ${LINK[$eni.expected]-}; do
    if [[ "${LINK[$eni.ipv4]-} ${LINK[$eni.ipv6]-} " != *"${address##*:} "* ]]; then
      return 1
    fi
  done
  LINK[$eni.expected]=
}

# Only the successor of a server that was ready waits for the cluster. If every launch did, a quorum could never form:
# b is created after a.
await_readiness() {
  if [[ -e $STATE_DIR/replacing ]] && ! wait_for "$(time_left "$HEALTH_TIMEOUT")" check ready; then
    fail 'the ready check' "it did not pass${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}" 'repair the cluster'
  fi
}

# Looks a last time that the instance is wanted, whole and healthy. A reply may be lost, so InService counts as success too.
enter_service() {
  read_own_asg && fail_if_leaving || return 1
  if [[ ${FLEET[$INSTANCE.lifecycle]} =~ InService|Proceed ]]; then
    return 0
  elif ! repair_links || ! check_volumes || ! check health; then
    blocked "server $SERVER" 'it lost an ENI, a volume or its health' 'read the output above'
    return 1
  fi
  set_tags "${PROTOCOL[tag.proven]}" true && report_up && complete_hook "$INSTANCE" CONTINUE
}

# A drain takes minutes. If a peer goes down meanwhile, the predecessor gets its clients back and the wait starts again.
await_turn() {
  local predecessor

  while :; do
    step decide
    await "$(time_left)" decide
    predecessor=$(print_holder)
    await_step_down "$predecessor"
    drain_predecessor "$predecessor"
    if check_budget "$predecessor"; then
      return 0
    fi
    undo_drain "$predecessor" || true
  done
}

launch() {
  local predecessor

  require_time 0
  # This is done now, to keep it out of the handover.
  configure_boot_link || true
  prepare "$(time_left)"
  rehearse
  await_turn
  save_peers

  step fence
  predecessor=$(print_holder)
  if is_serving "$predecessor"; then
    # Better to leave the predecessor in peace than to run out of time with the server down.
    require_time $((LAUNCH_TIMEOUT / 10 + MIN_HEALTHY_SECONDS))
    if is_ready_check_enforced && ! has_reported "$predecessor" 'healthy|unhealthy'; then
      : >"$STATE_DIR/replacing"
    fi
    ! has_reported "$predecessor" 'ready|healthy' || : >"$STATE_DIR/relieving"
  fi
  # What has just been read will do for a first try.
  fence || await "$(time_left)" fence_again

  step take
  # The predecessor may take 5 s to notice, 5 s to kill its stop script and 30 s to unmount.
  await "$(time_left)" take_identity $((SECONDS + STOP_TIMEOUT + 40))
  ! expects_recovery || : >"$STATE_DIR/may-recover"
  expect_links
  configure_links "$(time_left 120)"
  mount_volumes "$(time_left 120)"

  rm -f "$STATE_DIR/untouched"
  try_favoured "$(time_left "$HEALTH_TIMEOUT")"
  start_service "$(time_left "$HEALTH_TIMEOUT")"
  await_health "$(time_left "$HEALTH_TIMEOUT")"
  await_ports "$(time_left "$HEALTH_TIMEOUT")"
  step prove
  await_readiness
  join_targets
  await_steady_health
  await_ports 0
  await_approval
  if changes_in_place; then
    record_first_content
  fi
  await "$(time_left)" enter_service
  MEANWHILE=
}
