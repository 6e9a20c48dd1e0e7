# shellcheck shell=bash
# Reading what another instance's agent has reported, and whether it still lives.

# is_recent TIME: succeeds if that time, in a form that date reads, is not too long ago to speak for the present.
is_recent() {
  local time=$1 second=${1#@}

  if [[ $time && $time != @* ]]; then
    second=$(date --date "$time" +%s 2>/dev/null)
  fi
  [[ $second =~ ^[0-9]+$ ]] && ((EPOCHSECONDS - second <= ${PROTOCOL[seconds.silence]}))
}

# Puts in REPLY the time of the last sign of life on an instance's console, or nothing, and its state in
# CONSOLE_STATE. Only Nitro has a live console.
read_console_time() {
  local id=$1
  local sign="[0-9T:-]{19}Z ${PROTOCOL[console.prefix]} ${PROTOCOL[console.state]}[a-z]+ ${PROTOCOL[console.repeats]}"

  if call_aws ec2 GetConsoleOutput "InstanceId=$id" Latest=true && ask_client text output; then
    REPLY=$(base64 --decode --ignore-garbage <<<"$REPLY" | grep -aoE "$sign" | tail -n 1 || true)
    CONSOLE_STATE=${REPLY#*"${PROTOCOL[console.state]}"}
    CONSOLE_STATE=${CONSOLE_STATE%% *} REPLY=${REPLY%% *}
  elif [[ $API_ERROR == Unsupported* ]]; then
    REPLY=
  else
    return 1
  fi
}

# Looks for a sign of life, and notes in FLEET when it was, and whether every place could be read.
look_for_life() {
  local id=$1
  local is_sure=true

  read_console_time "$id" || { is_sure=false REPLY=; }
  if ! is_recent "$REPLY"; then
    read_metric_time "${FLEET[$id.server]}" || { is_sure=false REPLY=; }
  fi
  FLEET+=([$id.last_sign]=$REPLY [$id.is_sure]=$is_sure)
} 2>/dev/null

# Reads the instance's own report, if its ASG holds one, into REPORT_STATE, REPORT_SECOND and REPORT_OFFERS.
read_report() {
  local id=$1
  local asg=${FLEET[$id.asg]-} reporter

  read -r reporter REPORT_STATE REPORT_SECOND REPORT_OFFERS _ <<<"${FLEET[$asg.report]-}"
  [[ $reporter == "$id" ]]
}

# A report is itself a sign of life. AWS is asked for another only once the last that is known has grown old.
is_alive() {
  local id=$1

  if ! read_report "$id"; then
    return 1
  elif is_recent "@$REPORT_SECOND" || is_recent "${FLEET[$id.last_sign]-}"; then
    return 0
  fi
  is_due "$id.life" 5 || return 1
  look_for_life "$id"
  if is_recent "${FLEET[$id.last_sign]}"; then
    return 0
  elif [[ ${FLEET[$id.is_sure]} == false ]] && is_due "$id.doubt" 60; then
    log "cannot tell whether the agent of $id lives: ${OBSTACLE[0]-}: ${OBSTACLE[1]-}"
  fi
  return 1
}

# has_reported INSTANCE 'STATE|STATE': succeeds if its agent said so, and lives.
has_reported() {
  local id=$1 states=$2
  read_report "$id" && [[ $REPORT_STATE =~ ^($states)$ ]] && is_alive "$id"
}

# A place that could not be read does not count as silence.
is_known_silent() {
  local id=$1
  read_report "$id" && ! is_alive "$id" && [[ ${FLEET[$id.is_sure]-} == true ]]
}
