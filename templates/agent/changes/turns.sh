# shellcheck shell=bash
# A server's turn to change in place, during which it counts as down. It is taken as a lease is: declared, read back, and
# only then trusted.

# Whether the watchdog had reported the service unhealthy when this round began.
IS_SICK=false

# A server that fails its check may always try, since the change may be its cure.
is_sick() {
  [[ $IS_SICK == true ]]
}

autoscaling::survey_peers() {
  read_asgs && read_instances && read_enis
}

instance::survey_peers() {
  read_instances && read_enis
}

# MODE::has_room_to_change STATES: a peer has to be in one of these states.
autoscaling::has_room_to_change() {
  local states=$1
  local asg

  for asg in ${FLEET[generations]}; do
    if is_leased "$asg" || is_leaving "$INSTANCE"; then
      blocked "server $SERVER" 'it is being replaced' 'apply again'
      return 1
    fi
  done
  is_sick || { has_room "$INSTANCE" && { [[ $states == *healthy* ]] || check_peers_ready; }; }
}

# Only a console says how such a server is. Where this instance cannot read its own, one that runs counts as up.
is_instance_up() {
  local id=$1 states=$2

  if [[ ${FLEET[$id.power]-} != running || ${FLEET[$id.maintenance]} ]]; then
    return 1
  fi
  [[ $IS_CONSOLE_READABLE == false ]] || { read_console_time "$id" && is_recent "$REPLY" && [[ $CONSOLE_STATE =~ ^($states)$ ]]; }
}

instance::has_room_to_change() {
  local states=$1
  local budget=${FLEET[$INSTANCE.budget]:-1} server eni

  DOWN_PEERS=()
  check_console || return 1
  for server in "${!RECORDS[@]}"; do
    eni=${RECORDS[$server]}
    if [[ $server != "$SERVER" ]] && { has_turn "$eni" || ! is_instance_up "${FLEET[$eni.holder]:-none}" "$states"; }; then
      DOWN_PEERS+=("$server")
    fi
  done
  is_sick || [ ${#DOWN_PEERS[@]} -lt "${budget/${PROTOCOL[budget.all]}/1}" ]
}

# may_change files|secrets WORDS: until some server runs on these, only one may try them.
may_change() {
  local subject=$1 words=$2
  local is_proven=false suspect='' states=ready

  "$MODE::read_maintenance" change || return 1
  if [[ $REPLY ]]; then
    blocked "server $SERVER" 'it is in maintenance' 'run berth maintain --end'
    return 1
  fi
  "$MODE::survey_peers" && index_records || return 1
  if [[ $(print_proven "$words") == "$words" ]]; then
    is_proven=true
    # A peer that runs on a new password may be unready until this server has it too.
    [[ $subject$ACTION != secretsreload ]] || states='ready|healthy'
  fi
  # A server that refuses any secret is the only one to try others.
  [[ $subject == secrets ]] || suspect=$words
  DOWN_PEERS=()
  if [[ $is_proven == false ]] && find_changing_peer; then
    blocked "server $REPLY" 'it has its turn' 'apply again'
  elif [[ $is_proven == false && ! ${FLEET[${RECORDS[$SERVER]}.$subject]} ]] && is_refusing "$subject" "$suspect"; then
    blocked 'another server' 'it has refused this' 'run berth status'
  elif "$MODE::has_room_to_change" "$states"; then
    return 0
  elif ((${#DOWN_PEERS[@]})); then
    blocked rollout.maxUnavailable "down or being changed: ${DOWN_PEERS[*]}" 'run berth roll'
  fi
  return 1
}

sees_own_turn() {
  read_records && has_turn "${RECORDS[$SERVER]}"
}

end_turn() {
  set_records "${PROTOCOL[tag.turn]}" '' && FLEET[${RECORDS[$SERVER]}.turn]=
}

# Of two servers that declare at once, at least the later sees the earlier, and withdraws.
take_turn() {
  may_change "$@" || return 1
  if set_records "${PROTOCOL[tag.turn]}" "$INSTANCE" && nap 1 && wait_for 5 sees_own_turn && may_change "$@" &&
    has_turn "${RECORDS[$SERVER]}"; then
    return 0
  fi
  end_turn || OWES_RECORDS=true
  nap_at_least $((RANDOM % 3))
  return 1
}
