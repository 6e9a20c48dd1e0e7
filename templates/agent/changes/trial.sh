# shellcheck shell=bash
# Trying a content on the running service, and going back if it does not work.

# The statuses of change_to besides 0: the content does not work, or the server has yet to get its turn.
REFUSED=1 WAITING=2
# Why the last content did not work.
VERDICT=
# A refusal that AWS has yet to hear of, as the arguments of refuse. The turn ends only after that.
OWED_REFUSAL=()
OWES_RECORDS=true
# What a sick server has tried in vain. That says nothing against it, so it gets another try once the server is well.
TRIED_WHILE_SICK=
# Without a health check: the ports of the spec on which the service listened before the change.
KEPT_PORTS=

# Runs a command in which a failure ends only the command. The subshell's exit is no exit of the agent.
contain() (
  trap - EXIT ERR
  # shellcheck disable=SC2329 # The command calls it.
  fail() {
    echo "$1: $2" >"$RUN_DIR/verdict"
    exit 1
  }
  # shellcheck disable=SC2329 # There is something to go back to, so the service gets no more than its time.
  is_recovering() { false; }
  "$@"
)

# Keeps up the watchdog's duties until a process has ended.
attend() {
  local process=$1

  while kill -0 "$process" 2>/dev/null; do
    if [[ $STEP == change && $MODE == autoscaling ]] && is_terminating; then
      kill "$process"
      leave "$DRAIN_SECONDS"
    elif [[ $STEP == change ]]; then
      report "${REPORTED:-starting}" || true
    fi
    nap 0.5
  done
  wait "$process"
}

# attempt COMMAND...: succeeds if the command does. Otherwise VERDICT says why not.
attempt() {
  echo 'it failed' >"$RUN_DIR/verdict"
  contain "$@" &
  attend $! || { VERDICT=$(<"$RUN_DIR/verdict") && return 1; }
}

reload_service() {
  local status=0 output

  place_files
  run_script reload 30 &>"$RUN_DIR/reload" || status=$?
  cat "$RUN_DIR/reload" >&2
  output=$(tail -n 3 "$RUN_DIR/reload")
  ((status == 0)) || fail reload "it exited with $status${output:+ ($output)}"
  rm -f "$RUN_DIR/steady"
}

keeps_ports() {
  [[ $(print_open_ports "$KEPT_PORTS") == "$KEPT_PORTS" ]]
}

require_ports_kept() {
  local seconds=$1
  wait_for "$seconds" keeps_ports || fail 'the service' "it no longer listens on all of $KEPT_PORTS"
}

restart_service() {
  # shellcheck disable=SC2034 # Running a script reads it.
  local GIVEN_REASON=change

  stop_service
  start_service "$HEALTH_TIMEOUT"
  await_health "$HEALTH_TIMEOUT"
}

# A reload leaves the service running, so that gets only a moment to pass its check.
prove_change() {
  local action=$1 was_ready=$2

  "${action}_service"
  wait_for 10 check health || fail 'the health check' "it fails${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}"
  await_steady_health
  require_ports_kept "$HEALTH_TIMEOUT"
  if [[ $was_ready == true ]] && ! wait_for "$HEALTH_TIMEOUT" check ready; then
    fail 'the ready check' "it fails${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}"
  fi
}

# A reload may have ended the service, which then needs more than another.
restore_service() {
  local action=$1

  if [[ $action == restart ]] || ! (reload_service && require_ports_kept 5) || ! wait_for 5 check health; then
    restart_service
  fi
}

# Terraform registers the targets of instance mode, so only autoscaling mode has any here.
leave_targets() {
  report starting || true
  : >"$RUN_DIR/drained"
  drain_self "$DRAIN_SECONDS" || true
}

rejoin_targets() {
  if [[ -e $RUN_DIR/drained ]]; then
    each_target "$INSTANCE" register || return 1
    ((${#TARGETS[@]} == 0)) || : >"$STATE_DIR/joining"
    rm "$RUN_DIR/drained"
  fi
}

go_back() {
  local verdict=$VERDICT

  log 'going back to the files and secrets that worked'
  use_content "$ACCEPTED"
  attempt restore_service "$(<"$RUN_DIR/trying")" || log "that has not brought the service back: $VERDICT"
  VERDICT=$verdict
  rm "$RUN_DIR/trying"
}

# Makes the change that compare_content has described. If the agent is killed meanwhile, the next goes back.
try_content() {
  local content=$1
  local was_ready=false status=0

  [[ $REPORTED != ready ]] || was_ready=true
  # A service that is down may not be there to reload.
  ! is_sick || ACTION=restart
  KEPT_PORTS=$(print_open_ports "${FLEET[${RECORDS[$SERVER]}.ports]}")
  step change
  log "$CHANGED changed, which takes a $ACTION"
  if [[ $ACTION == restart ]] && ! is_sick && ! attempt step_down ''; then
    log "refused $CHANGED: $VERDICT"
    step watch
    return 1
  fi
  echo "$ACTION" >"$RUN_DIR/trying"
  [[ $ACTION == reload ]] || leave_targets
  use_content "$content"
  if attempt prove_change "$ACTION" "$was_ready" && VERDICT='the root disk is full' && keep_content "$content"; then
    log "accepted $CHANGED"
    rm "$RUN_DIR/trying"
  else
    log "refused $CHANGED: $VERDICT"
    go_back
    status=1
  fi
  if ((status == 0)) || ! is_sick; then
    LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  fi
  step watch
  return $status
}

# Succeeds if the content works, or differs in its versions alone.
change_to_one() {
  local subject=$1 words=$2
  local content status=0

  content=$(print_with "$ACCEPTED" "$words")
  compare_content "$content"
  if [[ ! $CHANGED ]]; then
    keep_content "$content" || return $WAITING
    return 0
  fi
  may_change "$subject" "$words" || return $WAITING
  use_content "$content"
  is_valid || status=$REFUSED
  use_content "$ACCEPTED"
  if ((status != 0)); then
    log "refused $CHANGED: $VERDICT"
    return $status
  fi
  has_turn "${RECORDS[$SERVER]}" || take_turn "$subject" "$words" || return $WAITING
  # A service that has only just begun to fail would have the change blamed for it.
  is_sick || check health || return $WAITING
  try_content "$content"
}

# change_to files|secrets WORDS...: tries each set of versions in turn until one works, and records the outcome.
change_to() {
  local subject=$1
  shift
  local words status

  if is_sick && [[ $subject$* == "$TRIED_WHILE_SICK" ]]; then
    return $REFUSED
  fi
  for words; do
    status=0
    change_to_one "$subject" "$words" || status=$?
    ((status == REFUSED)) || break
  done
  if ((status == REFUSED)) && is_sick && [[ $subject == secrets && $VERDICT != validate* ]]; then
    TRIED_WHILE_SICK=$subject$*
  elif ((status == REFUSED)); then
    OWED_REFUSAL=("$subject" "$words" "$CHANGED: $VERDICT")
  fi
  settle_records || OWES_RECORDS=true
  return $status
}

# Tells the others how things stand, and only then lets the next have its turn.
settle_records() {
  if ((${#OWED_REFUSAL[@]})); then
    refuse "${OWED_REFUSAL[@]}" || return 1
    OWED_REFUSAL=()
  fi
  publish_accepted && rejoin_targets || return 1
  if has_turn "${RECORDS[$SERVER]}"; then
    # The peers must not go by what this server reported before its change.
    if check health; then report_up; else report unhealthy "$TROUBLE"; fi && end_turn || return 1
  fi
  OWES_RECORDS=false
}

look_around() {
  read_records && settle_records
}

# Plays one round of the watchdog's.
follow_content() {
  IS_SICK=false
  [[ $REPORTED != unhealthy ]] || IS_SICK=true
  if [[ -e $RUN_DIR/trying ]]; then
    go_back
  fi
  touch "$STATE_DIR/has-served" 2>/dev/null || true
  if [[ $OWES_RECORDS == true ]]; then
    routinely 10 look_around
  fi
  if [[ $OWES_RECORDS == false && $LIVE_FILES ]]; then
    follow_gate
  fi
  if has_secrets; then
    follow_secrets
  fi
}
