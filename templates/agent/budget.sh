# shellcheck shell=bash
# rollout.maxUnavailable, kept by the successors themselves.
#
# Tags have no compare-and-swap, so a successor first writes a claim, and counts the others' only once it can read its
# own. Of two that claim at once, at least the later sees the earlier, withdraws, and tries again after a random pause.

OWN_CLAIM=

set_state() {
  autoscaling CreateOrUpdateTags \
    Tags.member.1.{ResourceId="$ASG",ResourceType=auto-scaling-group,Key="berth:state:$1",Value="$2",PropagateAtLaunch=false}
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. `berth roll` sets the lock.
is_claimed() {
  local id=${CLAIM[$1]:-none}
  id=${id% *}
  [ "${LOCK[$1]:-0}" -gt "$EPOCHSECONDS" ] ||
    { [[ ${LIFECYCLE[$id]:-} == Pending* && ${MEMBERS[$1]} == *$id* ]] && ! is_leaving "$id"; }
}

# Sets the keys of the caller's down to the other servers that do not serve, or soon will not.
find_down_peers() {
  local id up='' known=$ASGS
  for id in $ENIS; do
    [[ ${RETIRED[$id]} ]] || is_serving "${HOLDER[$id]:-none}" && up+=" ${SERVER_OF[$id]} "
  done
  # A server with no ASG has yet to be created, except in a cut-over, where its ASG is one that the agent cannot see.
  [[ ${LAUNCHED[$PREDECESSOR]:-} ]] || known+=$ENIS
  for id in $known; do
    [[ $up == *" ${SERVER_OF[$id]} "* ]] && ! is_claimed "$id" || down[${SERVER_OF[$id]:-$SERVER}]=true
  done
  unset 'down[$SERVER]'
}

# Terraform replaces servers in order, so when the old values are applied after a roll halted on a later server,
# the first waits for a peer whose turn comes after its own. It recognises the old values by its revision, which an
# earlier ASG proved, and brings back the last proven ASG of each peer that is left without one.
revert_peers() {
  local asg name
  for asg in $GENERATIONS; do
    [[ ${PROVEN[$asg]} && ${REVISION[$asg]} == "${REVISION[$ASG]}" && $asg != "${ASG_OF[$PREDECESSOR]}" ]] || continue
    for name in "${!down[@]}"; do
      restore "$name"
    done
  done
}

# Succeeds once this instance holds a claim that the budget has room for.
claim() {
  local -A down=()
  find_down_peers
  if [[ ${BUDGET[$ASG]} != all ]] && [ ${#down[@]} -ge "${BUDGET[$ASG]:-1}" ]; then
    [[ ! $OWN_CLAIM && ${CLAIM[$ASG]} != "$INSTANCE"* ]] || set_state claim none
    OWN_CLAIM=
    revert_peers
    nap "$((RANDOM % 3)).$RANDOM"
    blocked rollout.maxUnavailable "down or being replaced: ${!down[*]}" 'run berth roll, which mends those first'
  elif [[ ${CLAIM[$ASG]} != "${OWN_CLAIM:=$INSTANCE $RANDOM}" ]]; then
    # The pause lets a claim that another wrote a moment earlier reach every copy of the tags.
    set_state claim "$OWN_CLAIM" && nap 1
    return 1
  fi
}
