# shellcheck shell=bash
# What a successor or a command asks of a running server. A request is a tag: "INSTANCE NUMBER VERB [PEERS]", whose
# number is the second at which it lapses. The answer is "NUMBER done", or "NUMBER failed" and the reason.

# Whether metadata has shown the tag that Terraform removes before it takes this instance down.
WAS_WANTED=false

print_requests() {
  if has_script step-down; then echo restart,step-down; else echo restart; fi
}

# step_down PEERS: runs the script, which learns of those that are new already.
step_down() {
  local peers=$1
  local status=0 output

  BERTH_NEW_PEERS=${peers//,/ } run_script step-down ${PROTOCOL[seconds.stepDown]} &>"$RUN_DIR/step-down" || status=$?
  cat "$RUN_DIR/step-down" >&2
  output=$(tail -n 3 "$RUN_DIR/step-down")
  ((status == 0)) || fail stepDown "it $(describe_exit "$status" ${PROTOCOL[seconds.stepDown]})${output:+ ($output)}"
}

# A plain apply ends a destroy-first or retired server whatever the script says.
step_down_unasked() {
  if has_script step-down && [[ $REPORTED == @(ready|healthy) ]] && is_due step_down "$LAUNCH_TIMEOUT"; then
    contain step_down '' || log "$(<"$RUN_DIR/verdict")"
  fi
}

serve_step-down() {
  attempt step_down "$1" && LAST[step_down]=$SECONDS
}

# The watchdog reports on the service's health from here on.
serve_restart() {
  # shellcheck disable=SC2034 # Running a script reads it.
  local GIVEN_REASON=restart unclean=

  rm -f "$RUN_DIR/stop.status"
  [[ $REPORTED != @(ready|healthy) ]] || unclean=unknown
  report starting || true
  attempt stop_service || true
  unclean=${unclean:+$(print_stop_fault)}
  if changes_in_place; then
    choose_content
    try_favoured "$HEALTH_TIMEOUT"
    FAVOURED='' OWES_RECORDS=true
  fi
  if ! try_start; then
    VERDICT='the start script has failed'
    ! read_note failure || VERDICT=$REPLY
    return 1
  fi
  LAST+=([healthy]=$SECONDS [linked]=$SECONDS)
  VERDICT="${PROTOCOL[console.unclean]}, since $unclean"
  [[ ! $unclean ]]
}

instance::read_request() {
  if has_script step-down; then
    if metadata "tags/instance/${PROTOCOL[tag.wanted]}" --write-out '%{http_code}'; then
      WAS_WANTED=true
    elif [[ $REPLY == 404 && $WAS_WANTED == true ]]; then
      WAS_WANTED=false
      step_down_unasked
    fi
  fi
  metadata "tags/instance/${PROTOCOL[tag.request]}" && identify
}

# Any server reads its ASG once a minute. One that may well be asked does so more often.
autoscaling::read_request() {
  if has_script step-down || [[ $REPORTED != ready ]]; then
    routinely 10 read_own_asg
  fi
  REPLY=${FLEET[$ASG.request]-}
}

instance::answer() {
  ! is_due "answer.${1%% *}" "${PROTOCOL[seconds.request]}" || log "${PROTOCOL[console.answer]}$1"
}

autoscaling::answer() {
  local number=${1%% *} text=${1#* }

  set_tags "${PROTOCOL[tag.request]}" "$INSTANCE $number ${text%% *}$(print_for_tag "${text#"${text%% *}"}")" &&
    FLEET[$ASG.request]=
}

follow_requests() {
  local id number verb peers outcome='done'

  "$MODE::read_request" || return 0
  read -r id number verb peers <<<"$REPLY"
  if [[ $id != "$INSTANCE" || ",$(print_requests)," != *",$verb,"* || ! $number =~ ^[0-9]+$ ]]; then
    return 0
  elif [[ ! -e $RUN_DIR/answer.$number ]]; then
    is_future "$number" || return 0
    step change
    "serve_$verb" "$peers" || outcome="failed ${VERDICT//$'\n'/ }"
    step watch
    echo "$number $outcome" >"$RUN_DIR/answer.$number"
    watch_once
  fi
  "$MODE::answer" "$(<"$RUN_DIR/answer.$number")"
}
