# shellcheck shell=bash
# A successor has its predecessor step down before it takes anything from that.

# Prints the peers that already run what this instance does, and await no recycling, between commas.
print_new_peers() {
  local eni holder asg peers=

  for eni in ${FLEET[enis]}; do
    holder=${FLEET[$eni.holder]:-none}
    asg=${FLEET[$holder.asg]-none}
    if [[ ${FLEET[$eni.peer]} && ${FLEET[$eni.server]} != "$SERVER" && ! ${FLEET[$holder.recycle]-} &&
      ${FLEET[$asg.build]-} == "${FLEET[$ASG.build]:-none}" ]]; then
      peers+=,${FLEET[$eni.server]}
    fi
  done
  echo "${peers#,}"
}

can_step_down() {
  local id=$1
  is_serving "$id" && read_report "$id" && [[ $REPORT_STATE != unhealthy && $REPORT_OFFERS == *step-down* ]]
}

# Plays one round, and succeeds once there is an answer, or nobody is left to give one. VERDICT has the reason of a no.
ask_to_step_down() {
  local predecessor=$1 number=$2
  local asg=${FLEET[$predecessor.asg]} id shown word text

  read_asgs && fail_if_leaving || return 1
  read -r id shown word text <<<"${FLEET[$asg.request]}"
  if [[ "$id $shown" == "$predecessor $number" && $word != step-down ]]; then
    VERDICT=$text
    return 0
  elif ! can_step_down "$predecessor"; then
    VERDICT=
    return 0
  elif [[ "$id $shown" != "$predecessor $number" ]] && is_due request 5; then
    ASG=$asg set_tags "${PROTOCOL[tag.request]}" "$predecessor $number step-down $(print_new_peers)"
  fi
  nap 1
  return 1
}

await_step_down() {
  local predecessor=$1 seconds=${PROTOCOL[seconds.request]}

  if ! can_step_down "$predecessor"; then
    return 0
  fi
  step stepdown
  VERDICT='its agent does not answer'
  wait_for "$(time_left "$seconds")" ask_to_step_down "$predecessor" $((EPOCHSECONDS + seconds)) || true
  if [[ $VERDICT && ${FLEET[$ASG.budget]} != "${PROTOCOL[budget.all]}" ]] && ! is_cluster_ignored; then
    fail "$predecessor" "it has not stepped down, and is left as it is: $VERDICT" \
      'repair the cluster, or run berth roll --ignore-ready'
  fi
}
