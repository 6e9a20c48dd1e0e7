# shellcheck shell=bash
# The content that a service starts with. The newest secrets come first, since the old ones may have been revoked, and
# the content that was last accepted stands behind them.

# The content to try first, if it is not the accepted one.
FAVOURED=
# Why this instance does without the files that Terraform wants, as their version and a phrase about a server.
SHUNNED=()

# Repeats a command for a while if AWS refuses it, as it does when it throttles. Silence costs only one try.
insist() {
  "$@" || { [[ $API_ERROR ]] && wait_for 15 "$@"; }
}

# A server that has never accepted a part goes by another that has.
print_recorded() {
  local eni all=

  for eni in "${RECORDS[@]}" ${RECORDS[$SERVER]-}; do
    all+=" ${FLEET[$eni.accepted]}"
  done
  print_with "$all"
}

# Terraform launches the instances of an ASG on trial, and all of instance mode. Any other gets the accepted files.
wants_new_files() {
  [[ $MODE == instance ]] || is_on_trial "$ASG"
}

# Puts in REPLY the files that Terraform wants. On a first launch there is no gate yet.
read_wanted_files() {
  local word

  if read_parameter gate; then
    echo "$REPLY" >"$STATE_DIR/old-gate"
  elif [[ $API_ERROR != *NotFound* ]]; then
    return 1
  fi
  read_parameter files && word=files=$REPLY && fetch_version "$word" || return 1
  if [[ -e $STATE_DIR/old-gate && $(<"$STATE_DIR/old-gate") == "${word#*=} "* ]]; then
    rm "$STATE_DIR/old-gate"
  fi
  REPLY=$word
}

# A server goes by those before it in the order, so the first may always try again, as it should on another image.
is_refused_earlier() {
  local word=$1
  local server

  for server in "${!RECORDS[@]}"; do
    if [[ $server < $SERVER && ! $(print_unrefused "$server" files "$word")$(print_proven "$word") ]]; then
      SHUNNED=("$word" "server $server has refused ${FLEET[${RECORDS[$server]}.files]#* }")
      return 0
    fi
  done
  return 1
}

# Puts in REPLY the versions that may take the place of these. An instance must have some version of each part.
read_news() {
  local known=$1
  local patience=$((LAUNCH_TIMEOUT / 10)) part news

  read_newest
  news=$NEWEST
  if is_refusing secrets || find_changing_peer; then
    news="$(print_with "$NEWEST" "$known") $(print_proven "$NEWEST")"
  fi
  for part in "${!SOURCES[@]}"; do
    if ! read_version "$known $news" "$part"; then
      # This is long enough for a new policy to take effect.
      await $patience read_secret "$part"
      news+=" $part=$REPLY"
    fi
  done
  if [[ $LIVE_FILES ]] && ! read_version "$known" files; then
    await $patience read_wanted_files
    news+=" $REPLY"
  elif [[ $LIVE_FILES ]] && wants_new_files && wait_for $patience read_wanted_files && ! is_refused_earlier "$REPLY"; then
    news+=" $REPLY"
  fi
  REPLY=$news
}

# New files are the likelier cause, and new secrets get a trial of their own later.
blame() {
  local words

  words=$(print_new_in "$FAVOURED" "$ACCEPTED")
  if read_version "${words//$'\n'/ }" files; then
    OWED_REFUSAL=(files "files=$REPLY" "$CHANGED: $VERDICT")
    SHUNNED=("files=$REPLY" "$CHANGED: $VERDICT")
  else
    OWED_REFUSAL=(secrets "$words" "$CHANGED: $VERDICT")
  fi
  log "refused $CHANGED: $VERDICT"
  FAVOURED=
  use_content "$ACCEPTED"
  rm -f "$STATE_DIR/old-gate"
}

choose_content() {
  local known='' before=$ACCEPTED word news

  step secrets
  insist read_records || index_records || true
  if [[ -e $STATE_DIR/has-served ]]; then
    known=$ACCEPTED
  else
    for word in $(print_recorded); do
      ! insist fetch_version "$word" || known+=" $word"
    done
  fi
  read_news "$known"
  news=$REPLY
  keep_content "$(print_with "$news" "$known")" || fail "$STATE_DIR" 'it cannot be written' 'make room on the root disk'
  [[ $ACCEPTED == "$before" ]] || rm -f "$STATE_DIR/validated"
  FAVOURED=$(print_with "$known" "$news")
  compare_content "$FAVOURED"
  if [[ ! $CHANGED ]]; then
    keep_content "$FAVOURED" && FAVOURED=
    return 0
  fi
  use_content "$FAVOURED"
  if is_valid; then
    : >"$STATE_DIR/validated"
  else
    blame
  fi
}

start_steadily() {
  local seconds=$1
  start_service "$seconds" && await_health "$seconds" && await_steady_health
}

# If the favoured content fails, the launch goes on with the accepted one. The refusal is recorded only once that works.
try_favoured() {
  local seconds=$1

  if [[ ! $FAVOURED ]]; then
    return 0
  fi
  echo restart >"$RUN_DIR/trying"
  if attempt start_steadily "$seconds"; then
    keep_content "$FAVOURED" || true
  else
    stop_service
    blame
  fi
  rm "$RUN_DIR/trying"
}

# The old files are better than no server, but no reason to take down one that serves.
require_wanted_files() {
  ((${#SHUNNED[@]} == 0)) || fail 'the new files' "${SHUNNED[1]}" 'correct them'
}

# This comes before the server counts as up, so that no roll goes on past a refusal.
record_first_content() {
  if [[ ! -e $STATE_DIR/has-served ]] && insist look_around && [[ ${FLEET[${RECORDS[$SERVER]}.files]} ]]; then
    insist check_refusal || true
  fi
}
