# shellcheck shell=bash
# rollout.maxUnavailable, kept by the successors themselves.
#
# Tags have no compare-and-swap, so a successor first writes a claim, and counts the others' only once it can read its
# own. Of two that claim at once, at least the later sees the earlier, withdraws, and tries again after a random pause.

# The claim that this instance has written, if it has not withdrawn it.
OWN_CLAIM=

# Tags this instance's ASG.
set_tag() {
  local key=$1 value=$2
  autoscaling CreateOrUpdateTags "Tags.member.1.ResourceId=$ASG" Tags.member.1.ResourceType=auto-scaling-group \
    "Tags.member.1.Key=$key" "Tags.member.1.Value=$value" Tags.member.1.PropagateAtLaunch=false
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. `berth roll` sets the lock.
is_claimed() {
  local asg=$1
  local lock=${FLEET[$asg.lock]-} claim=${FLEET[$asg.claim]-}
  local id=${claim% *}

  if [[ $lock =~ ^[0-9]+$ ]] && ((lock > EPOCHSECONDS)); then
    return 0
  fi
  [[ ${FLEET[$id.lifecycle]-} == Pending* && ${FLEET[$asg.members]} == *"$id"* ]] && ! is_leaving "$id"
}

# One serving instance holds all of the server's ENIs that are attached. A free one may be new, and wait for the
# server's turn in this very roll.
is_up() {
  local server=$1
  local eni holder=none

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.server]} != "$server" ]]; then
      continue
    elif [[ ${FLEET[$eni.retired]} ]]; then
      return 0
    elif [[ $holder == none ]]; then
      holder=${FLEET[$eni.holder]:-none}
    elif [[ ${FLEET[$eni.holder]:-$holder} != "$holder" ]]; then
      return 1
    fi
  done
  is_serving "$holder" && { [[ ${FLEET[$holder.server]-} == "$server" ]] || may_be_foreign "$server"; }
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

# Prints the other servers that do not serve, or soon will not.
print_down_peers() {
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
  echo "${!down[*]}"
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

# Succeeds once this instance holds a claim that the budget has room for.
claim() {
  local predecessor=$1
  local budget=${FLEET[$ASG.budget]:-1}
  local names down server

  names=$(print_down_peers "$predecessor") || return 1
  read -ra down <<<"$names"
  if [[ $budget == "${PROTOCOL[budget.all]}" ]] || [ ${#down[@]} -lt "$budget" ]; then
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
  if is_reverting "$predecessor"; then
    for server in "${down[@]}"; do
      restore "$server"
    done
  fi
  nap_at_least $((RANDOM % 3))
  blocked rollout.maxUnavailable "down or being replaced: ${down[*]}" 'run berth roll, which mends those first'
  return 1
}
