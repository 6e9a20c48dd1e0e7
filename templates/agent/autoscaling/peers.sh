# shellcheck shell=bash
# Which of the other servers are up.

# The names of the servers that last counted against the budget.
DOWN_PEERS=()

is_future() {
  local second=$1
  [[ $second =~ ^[0-9]+$ ]] && ((second > EPOCHSECONDS))
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. A lock runs out by itself.
is_leased() {
  local asg=$1
  local claimant

  if is_future "${FLEET[$asg.lock]-}"; then
    return 0
  fi
  read -r claimant _ <<<"${FLEET[$asg.claim]-}"
  [[ ${FLEET[$claimant.lifecycle]-} == Pending* && ${FLEET[$asg.members]} == *"$claimant"* ]] && ! is_leaving "$claimant"
}

# A turn to change in place lasts no longer than its instance has the ENI.
has_turn() {
  local eni=$1
  [[ ${FLEET[$eni.turn]} && ${FLEET[$eni.turn]} == "${FLEET[$eni.holder]}" ]]
}

is_in_maintenance() {
  local id=$1
  local asg=${FLEET[$id.asg]-}
  [[ ${FLEET[$asg.maintenance]-} == "$id" ]]
}

# A server is up if one instance holds all of its ENIs that are attached, with their Elastic IPs, serves, and says that
# it is well. A free ENI may be new, and wait for the server's turn in this very roll. A retired server is not missed.
is_up() {
  local server=$1
  local eni holder=none

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.server]} != "$server" ]]; then
      continue
    elif [[ ${FLEET[$eni.retired]} ]]; then
      return 0
    elif has_turn "$eni" || [[ ${FLEET[$eni.holder]} && ${FLEET[$eni.wants_public_ip]} && ! ${FLEET[$eni.public_ip]} ]]; then
      return 1
    elif [[ $holder == none ]]; then
      holder=${FLEET[$eni.holder]:-none}
    elif [[ ${FLEET[$eni.holder]:-$holder} != "$holder" ]]; then
      return 1
    fi
  done
  if ! is_serving "$holder"; then
    return 1
  elif [[ ${FLEET[$holder.server]-} == "$server" ]]; then
    ! is_in_maintenance "$holder" && has_reported "$holder" 'ready|healthy'
  else
    may_be_foreign "$server"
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

  # A server with no ASG that has never launched is not missed, since its turn comes later. But in a cut-over, it runs
  # in an ASG that the agent cannot see.
  for id in ${FLEET[enis]}; do
    if [[ ${FLEET[$id.has_launched]} || ! ${FLEET[$predecessor.launched]-} ]]; then
      known+=" $id"
    fi
  done
  for id in $known; do
    server=${FLEET[$id.server]:-$SERVER}
    if [[ $server == "$SERVER" ]]; then
      continue
    elif is_leased "$id" || ! is_up "$server"; then
      down[$server]=true
    fi
  done
  DOWN_PEERS=("${!down[@]}")
}

print_peers() {
  local eni

  for eni in ${FLEET[enis]}; do
    if [[ ${FLEET[$eni.peer]} && ! ${FLEET[$eni.retired]} ]]; then
      echo "${FLEET[$eni.server]}=${FLEET[$eni.private_ip]}"
    fi
  done | sort | xargs
}

# The list is kept on disk, so that a reboot needs no answer from AWS.
save_peers() {
  PEERS=$(print_peers)
  update_file "$STATE_DIR/peers" "$PEERS"
}

refresh_peers() {
  { [[ ${FLEET[instances]-} ]] || read_instances; } && read_enis && save_peers
}

# A server of a large group or VPC asks less often, so that the calls and bytes of all grow only in line with their number.
follow_peers() {
  local entries seconds=$((60 * ${FLEET[eni_pages]-1}))

  read -ra entries <<<"$PEERS"
  routinely $((${#entries[@]} > seconds ? ${#entries[@]} : seconds)) refresh_peers
}
