# shellcheck shell=bash
# Telling the others how this instance is.
#
# AWS Config bills each change of a tag. So a tag of the ASG holds the state, and is written only when that changes.
# For as long as the tag is right, the agent gives a sign of life every minute: on its console, and also as a metric
# if it cannot read its console back, as on Xen.

# The state that the tag holds, as far as the agent knows.
TAGGED_STATE=
TAGGED_NEWS=
IS_CONSOLE_READABLE=true

# Prints text as a tag can hold it.
print_for_tag() {
  local text=${1//[^ -~]/ }

  if has_secrets; then
    text=$(echo "$text" | mask)
  fi
  echo "${text:0:200}"
}

write_report() {
  local key=$1 state=$2 remarks=${3-}

  TAGGED_STATE='' TAGGED_NEWS=$NEWS
  { [[ $ASG ]] || read_asgs; } && set_tags "$key" "$INSTANCE $state $EPOCHSECONDS$remarks" && TAGGED_STATE=$state
}

# check_report report|spare_report: has the report written again if someone has removed or changed it.
check_report() {
  local field=$1

  read_own_asg || return 1
  if [[ ${FLEET[$ASG.$field]} != "$INSTANCE $TAGGED_STATE "* ]]; then
    TAGGED_STATE='' REPORTED=''
  fi
  if [[ $field == report && ! ${FLEET[$ASG.proven]} ]]; then
    set_tags "${PROTOCOL[tag.proven]}" true
  fi
}

give_sign_of_life() {
  local state=$1
  announce "$state" "${PROTOCOL[console.repeats]}${PROTOCOL[seconds.report]}"
}

# Being throttled says nothing of the console.
check_console() {
  if identify && read_console_time "$INSTANCE" && is_recent "$REPLY"; then
    IS_CONSOLE_READABLE=true
  elif was_throttled; then
    return 1
  else
    IS_CONSOLE_READABLE=false
  fi
} 2>/dev/null

# Publishes the state of an instance that is in service.
report_health() {
  local state=$1

  if [[ $state != "$TAGGED_STATE" || $NEWS != "$TAGGED_NEWS" ]]; then
    write_report "${PROTOCOL[tag.health]}" "$state" "$(print_for_tag "$REMARKS")" || return 1
  elif [[ $IS_CONSOLE_READABLE == false && $state == unhealthy ]]; then
    send_metric 0
  # With an alarm, the watchdog sends this one anyway.
  elif [[ $IS_CONSOLE_READABLE == false && ! $ALARM ]]; then
    send_metric 1
  fi
  give_sign_of_life "$state"
}
