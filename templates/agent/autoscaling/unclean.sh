# shellcheck shell=bash
# A service that was not stopped cleanly halts the roll, once. Its agent notes that on the first ENI, and whoever would
# take down the next server removes the note and fails.

# record_stop UNMOUNT-STATUS: only a service that worked can be expected to stop well.
record_stop() {
  local unmount_status=$1
  local status=0 cause='a volume could not be unmounted'

  [[ ! -e $RUN_DIR/stop.status ]] || status=$(<"$RUN_DIR/stop.status")
  if [[ $FAILURE || $REPORTED != @(ready|healthy) ]] || ((status + unmount_status == 0)); then
    return 0
  elif ((status == 124 || status == 137)); then
    cause="the stop script did not end in $STOP_TIMEOUT s"
  elif ((status != 0)); then
    cause="the stop script exited with $status"
  fi
  set_unclean "${OWN_ENIS[0]}" "$INSTANCE $EPOCHSECONDS $cause"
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
      fail "server ${FLEET[$eni.server]}" "it was not stopped cleanly, since $cause" \
        'check that server, raise rollout.stopTimeoutSeconds if it needs longer, and apply again'
    fi
  done
}
