# shellcheck shell=bash
# rollout.maxUnavailable and the ready check, which the successors enforce themselves.

# Succeeds if this server may be down too. A budget that was lifted for a roll says nothing of failures, and counts as one.
has_room() {
  local predecessor=$1
  local budget=${FLEET[$ASG.budget]:-1}

  find_down_peers "$predecessor"
  [ ${#DOWN_PEERS[@]} -lt "${budget/${PROTOCOL[budget.all]}/1}" ]
}

# `berth roll --ignore-ready` says so on any of the group's ASGs.
is_cluster_ignored() {
  local asg

  for asg in ${FLEET[asgs]}; do
    if is_future "${FLEET[$asg.ignore_ready]}"; then
      return 0
    fi
  done
  return 1
}

is_ready_check_enforced() {
  has_script ready-check && ! is_cluster_ignored
}

# A peer that runs but is not ready may be no part of the quorum, so it is no use counting it.
check_peers_ready() {
  local eni holder

  for eni in ${FLEET[enis]}; do
    holder=${FLEET[$eni.holder]}
    if [[ ${FLEET[$eni.server]} != "$SERVER" && ! ${FLEET[$eni.retired]} ]] &&
      is_serving "$holder" && has_reported "$holder" healthy && is_ready_check_enforced; then
      blocked readyCheck "it fails on ${FLEET[$eni.server]}" 'repair that server, or run berth roll --ignore-ready'
      return 1
    fi
  done
}

# Terraform replaces servers in order, so when the old values are applied after a roll halted on a later server,
# the first waits for a peer whose turn comes after its own. It knows the old values by its revision, which an
# earlier ASG proved.
is_reverting() {
  local predecessor=$1
  local asg

  for asg in ${FLEET[generations]}; do
    if ! is_on_trial "$asg" &&
      [[ ${FLEET[$asg.revision]} == "${FLEET[$ASG.revision]}" && $asg != "${FLEET[$predecessor.asg]}" ]]; then
      return 0
    fi
  done
  return 1
}

# A fence ends every older instance, also one that holds none of this one's interfaces.
check_maintenance() {
  local asg id

  for asg in ${FLEET[generations]}; do
    for id in ${FLEET[$asg.members]}; do
      if is_serving "$id" && is_in_maintenance "$id"; then
        blocked "$id" 'it is in maintenance' 'run berth maintain --end'
        return 1
      fi
    done
  done
}

# Succeeds if the predecessor may be taken down. One that is down may always be, but one that is only silent may be serving.
check_budget() {
  local predecessor=$1
  local server

  if ! check_maintenance; then
    return 1
  elif ! is_serving "$predecessor"; then
    return 0
  elif has_reported "$predecessor" unhealthy || [[ ${FLEET[$ASG.budget]} == "${PROTOCOL[budget.all]}" ]]; then
    return 0
  elif has_room "$predecessor"; then
    check_peers_ready
    return $?
  fi
  if is_reverting "$predecessor"; then
    for server in "${DOWN_PEERS[@]}"; do
      restart_last_proven "$server"
    done
  fi
  blocked rollout.maxUnavailable "down or being replaced: ${DOWN_PEERS[*]}" 'run berth roll, which replaces those first'
  return 1
}

# Succeeds once this instance holds a claim that the budget has room for. An unhealthy predecessor needs one too,
# since it may recover before it is fenced.
claim() {
  local predecessor=$1

  if take_lease claim "${LEASE[value]:-$INSTANCE $RANDOM}" check_budget "$predecessor"; then
    return 0
  fi
  nap 1
  return 1
}
