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

# Sets DOWN to the other servers that do not serve, or soon will not.
# A server with no ASG has yet to be created, unless this is a cut-over, where its ASG is one that Berth cannot see.
find_down_peers() {
  local id server
  local -A verdict=()
  for id in $ENIS; do
    server=${SERVER_OF[$id]:-$SERVER}
    if [[ ${RETIRED[$id]} ]] || is_serving "${HOLDER[$id]:-none}"; then
      verdict[$server]=up
    else
      : "${verdict[$server]:=unborn}"
    fi
  done
  for id in $ASGS; do
    server=${SERVER_OF[$id]:-$SERVER}
    if [[ ${verdict[$server]:-} == unborn ]] || is_claimed "$id"; then verdict[$server]=down; fi
  done
  verdict[$SERVER]=up
  DOWN=()
  for server in "${!verdict[@]}"; do
    [[ ${verdict[$server]} == up || (${verdict[$server]} == unborn && ${GROUP_OF[$PREDECESSOR]}) ]] || DOWN+=("$server")
  done
}

# Terraform replaces servers in order, so when the old values are applied after a roll halted on a later server,
# the first waits for a peer whose turn comes after its own. It recognises the old values by its revision, which an
# earlier ASG proved, and brings back the last proven ASG of each peer that is left without one.
revert_peers() {
  local asg server reverting=false
  for asg in $GENERATIONS; do
    [[ ${PROVEN[$asg]} && ${REVISION[$asg]} == "${REVISION[$ASG]}" ]] && reverting=true
  done
  $reverting && [[ ${REVISION[${ASG_OF[$PREDECESSOR]}]} != "${REVISION[$ASG]}" ]] || return 0
  for server in "${DOWN[@]}"; do
    restore "$server"
  done
}

# Succeeds once this instance holds a claim that the budget has room for. A server that is down needs no room.
claim() {
  if predecessor_serves && find_down_peers && [[ ${BUDGET[$ASG]} != all ]] && [ ${#DOWN[@]} -ge "${BUDGET[$ASG]:-1}" ]; then
    [[ ! $OWN_CLAIM && ${CLAIM[$ASG]} != "$INSTANCE"* ]] || set_state claim none
    OWN_CLAIM=
    revert_peers
    nap "$((RANDOM % 3)).$RANDOM"
    blocked rollout.maxUnavailable "down or being replaced: ${DOWN[*]}" 'run berth roll, which mends those first'
  elif [[ ${CLAIM[$ASG]} != "${OWN_CLAIM:=$INSTANCE $RANDOM}" ]]; then
    # The pause lets a claim that another wrote a moment earlier reach every copy of the tags.
    set_state claim "$OWN_CLAIM" && nap 1 && blocked "$ASG" 'the claim is not visible yet' 'try again'
  fi
}
