# shellcheck shell=bash
# A service that was not stopped cleanly halts the roll, once. Its agent notes that on the first ENI, and whoever would
# take down the next server removes the note and fails.

# describe_exit STATUS SECONDS: completes a sentence about a script that had so long.
describe_exit() {
  local status=$1 seconds=$2
  if ((status == 124 || status == 137)); then echo "did not end in $seconds s"; else echo "exited with $status"; fi
}

# Prints nothing if the last stop script succeeded.
print_stop_fault() {
  if [[ -e $RUN_DIR/stop.status && $(<"$RUN_DIR/stop.status") != 0 ]]; then
    echo "the stop script $(describe_exit "$(<"$RUN_DIR/stop.status")" "$STOP_TIMEOUT")"
  fi
}

# record_stop UNMOUNT-STATUS: only a service that worked can be expected to stop well.
record_stop() {
  local unmount_status=$1
  local cause

  cause=$(print_stop_fault)
  ((unmount_status == 0)) || cause=${cause:-a volume could not be unmounted}
  if [[ $cause && ! $FAILURE && $REPORTED == @(ready|healthy) ]]; then
    set_unclean "${OWN_ENIS[0]}" "$INSTANCE $EPOCHSECONDS $cause"
  fi
}

set_unclean() {
  local eni=$1 text=$2
  call_aws ec2 CreateTags "ResourceId.1=$eni" "Tag.1.Key=${PROTOCOL[tag.unclean]}" "Tag.1.Value=$text"
}

# A stop belongs to this roll if it came during the launch before this one.
require_clean_stops() {
  local eni second cause

  for eni in ${FLEET[enis]}; do
    read -r _ second cause <<<"${FLEET[$eni.unclean]}"
    if [[ $second =~ ^[0-9]+$ ]] && is_on_trial "$ASG" &&
      ((second > $(date --date "${FLEET[$ASG.born]}" +%s) - LAUNCH_TIMEOUT - $(print_extra_seconds))); then
      set_unclean "$eni" '' || true
      fail "server ${FLEET[$eni.server]}" "${PROTOCOL[console.unclean]}, since $cause" \
        'check that server, raise rollout.stopTimeoutSeconds if it needs longer, and apply again'
    fi
  done
}
