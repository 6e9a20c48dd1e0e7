# shellcheck shell=bash
# A running spare's watch. It ends the holder only if that answered once, has since fallen silent both on the wire
# and at AWS, and the budget has room. Whenever it cannot tell, it leaves the holder to EC2's status checks.

# Rounds of about a second, in each of which AWS must answer promptly. A holder that lives speaks up in the second.
QUIET_ROUNDS=10
# A server that hangs again so soon is not cured by another instance.
HOLD_OFF_SECONDS=600
# The locks that this spare has declared since it last ended a holder. A write may fail, so the tag may show any of them.
declare -A OWN_LOCKS=()

# Tells `berth status` whether the spare hears its holder. The tag is written only on a change.
report_watch() {
  local state=$1

  if [[ $state != "$TAGGED_STATE" ]]; then
    routinely 5 write_report "${PROTOCOL[tag.spare]}" "$state"
  fi
  if [[ $state == "$TAGGED_STATE" ]] && is_due sign "${PROTOCOL[seconds.report]}"; then
    give_sign_of_life "$state"
  fi
}

# Fails unless AWS answers at once. If it is slow for the spare, it may be as slow for the holder.
read_promptly() {
  local began=$SECONDS
  read_own_asg && ((SECONDS - began <= 2))
}

# is_accounted_for HOLDER SECOND: succeeds if it has told AWS since then that it lives, or is leaving anyway.
is_accounted_for() {
  local holder=$1 since=$2
  local speaker second

  read -r speaker second <<<"${FLEET[$ASG.alive]}"
  is_leaving "$holder" || { [[ $speaker == "$holder" && $second =~ ^[0-9]+$ ]] && ((second > since)); }
}

check_room() {
  local holder=$1

  if ! has_room "$holder"; then
    blocked rollout.maxUnavailable "down or being replaced: ${DOWN_PEERS[*]}" 'none'
    return 1
  fi
}

# Succeeds once the spare holds a lock with at least half of its minute left. Reading the lock back also shows that
# the tags are fresh enough to hold the holder's word. The lock stays, as the time of the last failover.
hold_lock() {
  local holder=$1
  local lock=${FLEET[$ASG.lock]} expiry=${LEASE[value]:-0}

  if [[ $lock =~ ^[0-9]+$ && ! ${OWN_LOCKS[$lock]-} ]] && is_future $((lock + HOLD_OFF_SECONDS)); then
    blocked "$holder" 'it is silent, but this server was replaced only minutes ago' 'none'
    return 1
  elif ! is_future $((expiry - 30)); then
    expiry=$((EPOCHSECONDS + 60))
    OWN_LOCKS[$expiry]=true
  fi
  take_lease lock "$expiry" check_room "$holder"
}

# The mark fences the holder and spares it a drain. Auto Scaling is quicker to act on a termination than on the mark,
# but still takes seconds, in which the identity can come free.
end_holder() {
  local holder=$1
  local eni

  mark_unhealthy "$holder" || return 1
  log "ended $holder, which is silent"
  LEASE=([value]='' [is_written]=false) OWN_LOCKS=()
  wait_for 2 terminate "$holder" || true
  if ((${#VOLUMES[@]})); then
    cut_power "$holder"
    return 0
  fi
  for eni in "${OWN_ENIS[@]}"; do
    if [[ ${FLEET[$eni.holder]-} == "$holder" ]]; then
      detach_eni "$eni"
    fi
  done
}

# fail_over HOLDER SECOND: plays one round, and succeeds once the holder is ended. This takes several calls in a row,
# which a throttled account would seldom allow, so in this step each is tried again.
fail_over() {
  local holder=$1 since=$2
  local began=$SECONDS status=0

  STEP=failover
  survey && ((SECONDS - began <= QUIET_ROUNDS)) && ! is_accounted_for "$holder" "$since" &&
    hold_lock "$holder" && end_holder "$holder" || status=1
  STEP=standby
  return $status
}

# Reads the holder's answers, a round a second. A connection that closes is no hang, and ends the watch.
# Rounds are counted rather than seconds, since the spare itself may have been frozen.
follow_pulse() {
  local holder=$1
  local heard='' quiet=0 status

  while stays_in_pool; do
    status=0
    await_answer $((quiet ? 1 : 2)) || status=$?
    if ((status == 0)); then
      heard=$REPLY quiet=0
      withdraw_lease lock
      report_watch ready
      routinely 60 check_pool
    elif ((status == 1)) || [[ ! $heard ]]; then
      break
    elif ((quiet >= QUIET_ROUNDS - 1)) && answers_afresh "${FLEET[$holder.address]}"; then
      log "$holder answers again"
      break
    elif ! read_promptly; then
      # A throttled round does not count. But AWS has answered, so the rounds before it still do.
      was_throttled || quiet=0
    elif is_accounted_for "$holder" "$heard"; then
      log "$holder is out of reach, but alive or leaving"
      break
    elif ((++quiet >= QUIET_ROUNDS)) && fail_over "$holder" "$heard"; then
      break
    fi
  done
  withdraw_lease lock
  [[ $heard ]] || report_watch unhealthy
}

# Finds the holder by asking only about this server, and follows it for as long as it answers.
watch_holder() {
  local holder

  read_own_asg && read_own_enis && read_own_volumes || return 1
  holder=$(print_holder)
  if [[ ${FLEET[$holder.asg]-} != "$ASG" ]]; then
    return 0
  fi
  locate "$holder" || return 1
  if is_serving "$holder"; then
    start_pinging "${FLEET[$holder.address]}"
    follow_pulse "$holder"
    stop_pinging
  fi
}
