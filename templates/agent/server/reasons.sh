# shellcheck shell=bash
# BERTH_REASON tells start and stop why they run.

# Whether there is nothing to carry on from: no file on a volume but those that the agent has placed there, or, without
# a mounted volume, no earlier start on this instance.
is_first_start() {
  local directories place path others=(! -name "$PLACED")

  mapfile -t directories <<<"$(print_mount_points)"
  for place in "${PLACES[@]}"; do
    read -r _ path _ <<<"$place"
    others+=(! -path "$path")
  done
  if [[ ${directories[0]} ]]; then
    [[ ! $(find "${directories[@]}" ! -type d "${others[@]}" -print -quit 2>&1) ]]
  else
    [[ ! -e $STATE_DIR/has-started ]]
  fi
}

# Also records that there has now been a start.
print_start_reason() {
  if is_first_start; then
    echo first
  elif [[ -e $RUN_DIR/has-started ]]; then
    echo failure
  elif [[ -e $STATE_DIR/has-started ]]; then
    echo reboot
  else
    echo replacement
  fi
  touch {"$RUN_DIR","$STATE_DIR"}/has-started || true
}

print_stop_reason() {
  if [[ $FAILURE || ($STEP != leave && $STEP != stop) ]]; then
    echo failure
  elif "$MODE::is_retired"; then
    echo retirement
  elif [[ $STEP == leave ]]; then
    echo replacement
  else
    echo shutdown
  fi
}
