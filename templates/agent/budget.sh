# shellcheck shell=bash
# rollout.maxUnavailable, kept by the successors themselves.
#
# Tags have no compare-and-swap, so a successor first writes a claim, and counts the others' only once it can read its
# own. Of two that claim at once, at least the later sees the earlier, withdraws, and tries again after a random pause.

# The claim that this instance has written, if it has not withdrawn it.
OWN_CLAIM=
# The names of the servers that last counted against the budget.
DOWN_PEERS=()

# Tags this instance's ASG.
set_tag() {
  local key=$1 value=$2
  autoscaling CreateOrUpdateTags "Tags.member.1.ResourceId=$ASG" Tags.member.1.ResourceType=auto-scaling-group \
    "Tags.member.1.Key=$key" "Tags.member.1.Value=$value" Tags.member.1.PropagateAtLaunch=false
}

is_future() {
  local second=$1
  [[ $second =~ ^[0-9]+$ ]] && ((second > EPOCHSECONDS))
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. `berth roll` sets the lock.
is_claimed() {
  local asg=$1
  local claim=${FLEET[$asg.claim]-}
  local id=${claim% *}

  if is_future "${FLEET[$asg.lock]-}"; then
    return 0
  fi
  [[ ${FLEET[$id.lifecycle]-} == Pending* && ${FLEET[$asg.members]} == *"$id"* ]] && ! is_leaving "$id"
}

# has_reported INSTANCE 'STATE|STATE': its agent said so, and not long ago.
has_reported() {
  local id=$1 states=$2
  [[ ${FLEET[${FLEET[$id.asg]-}.report]-} =~ ^$id\ ($states)\ ([0-9]+)$ ]] &&
    ((EPOCHSECONDS - BASH_REMATCH[2] <= ${PROTOCOL[seconds.silence]}))
}

in_maintenance() {
  local id=$1
  [[ ${FLEET[${FLEET[$id.asg]-}.maintenance]-} == "$id" ]]
}

# The agent of Berth 0.1.0 reports nothing, and is taken to be well.
is_well() {
  local id=$1
  is_serving "$id" && ! in_maintenance "$id" &&
    { [[ ! ${FLEET[${FLEET[$id.asg]-}.report]-} ]] || has_reported "$id" 'ready|healthy'; }
}

# One instance that is well holds all of the server's ENIs that are attached. A free one may be new, and wait for the
# server's turn in this very roll. A server without any is not of this deployment.
is_up() {
  local server=$1
  local eni holder=

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.server]} != "$server" ]]; then
      continue
    elif [[ ${FLEET[$eni.retired]} ]]; then
      return 0
    elif [[ ${holder:-none} == none ]]; then
      holder=${FLEET[$eni.holder]:-none}
    elif [[ ${FLEET[$eni.holder]:-$holder} != "$holder" ]]; then
      return 1
    fi
  done
  if [[ $holder ]]; then
    is_well "$holder" && { [[ ${FLEET[$holder.server]-} == "$server" ]] || may_be_foreign "$server"; }
  fi
}

# In a cut-over, a server still runs in an ASG that the agent cannot see.
may_be_foreign() {
  local server=$1
  local asg

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.server]} == "$server" && ! ${FLEET[$asg.take_over_from]} ]]; then
      return 1
    fi
  done
}

# Puts in DOWN_PEERS the other servers that do not serve, or soon will not.
find_down_peers() {
  local predecessor=$1
  local -A down=()
  local id server known=${FLEET[asgs]}

  # A server with no ASG has yet to be created, except in a cut-over, where its ASG is one that the agent cannot see.
  if [[ ! ${FLEET[$predecessor.launched]-} ]]; then
    known+=${FLEET[enis]}
  fi
  for id in $known; do
    server=${FLEET[$id.server]:-$SERVER}
    if [[ $server == "$SERVER" ]]; then
      continue
    elif is_claimed "$id" || ! is_up "$server"; then
      down[$server]=true
    fi
  done
  DOWN_PEERS=("${!down[@]}")
}

# Whether this server may be down too. A budget that was lifted for a roll says nothing of failures, and counts as one.
has_room() {
  local predecessor=$1
  local budget=${FLEET[$ASG.budget]:-1}

  find_down_peers "$predecessor"
  [ ${#DOWN_PEERS[@]} -lt "${budget/${PROTOCOL[budget.all]}/1}" ]
}

# `berth roll --ignore-ready` may say otherwise on any of the group's ASGs.
minds_ready_check() {
  local asg

  for asg in ${FLEET[asgs]}; do
    if [[ ${FLEET[$asg.born]-} ]] && is_future "${FLEET[$asg.ignore_ready]}"; then
      return 1
    fi
  done
  has_script ready-check
}

# A peer that runs but is not ready may be no part of the quorum, so it is no use counting it.
check_peers_ready() {
  local eni holder

  for eni in ${FLEET[enis]}; do
    holder=${FLEET[$eni.holder]}
    if [[ ${FLEET[$eni.server]} != "$SERVER" && ! ${FLEET[$eni.retired]} ]] &&
      is_serving "$holder" && has_reported "$holder" healthy && minds_ready_check; then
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
    if [[ ${FLEET[$asg.proven]} && ${FLEET[$asg.revision]} == "${FLEET[$ASG.revision]}" &&
      $asg != "${FLEET[$predecessor.asg]}" ]]; then
      return 0
    fi
  done
  return 1
}

# May the predecessor be taken down? One that is down may always be, but one that is only silent may be serving.
check_budget() {
  local predecessor=$1
  local server

  if ! is_serving "$predecessor"; then
    return 0
  elif in_maintenance "$predecessor"; then
    blocked "$predecessor" 'it is in maintenance' 'run berth maintain --end'
    return 1
  elif has_reported "$predecessor" unhealthy || [[ ${FLEET[$ASG.budget]} == "${PROTOCOL[budget.all]}" ]]; then
    return 0
  elif has_room "$predecessor"; then
    check_peers_ready
    return $?
  fi
  if is_reverting "$predecessor"; then
    for server in "${DOWN_PEERS[@]}"; do
      restore "$server"
    done
  fi
  blocked rollout.maxUnavailable "down or being replaced: ${DOWN_PEERS[*]}" 'run berth roll, which replaces those first'
  return 1
}

# Succeeds once this instance holds a claim that the budget has room for. An unhealthy predecessor needs one too,
# since it may recover before it is fenced.
claim() {
  local predecessor=$1

  if check_budget "$predecessor"; then
    OWN_CLAIM=${OWN_CLAIM:-$INSTANCE $RANDOM}
    if [[ ${FLEET[$ASG.claim]} == "$OWN_CLAIM" ]]; then
      return 0
    fi
    # The pause lets a claim that another wrote a moment earlier reach every copy of the tags.
    set_tag "${PROTOCOL[tag.claim]}" "$OWN_CLAIM" && nap 1
    return 1
  fi

  if [[ $OWN_CLAIM || ${FLEET[$ASG.claim]} == "$INSTANCE"* ]]; then
    set_tag "${PROTOCOL[tag.claim]}" none
  fi
  OWN_CLAIM=
  nap_at_least $((RANDOM % 3))
  return 1
}
