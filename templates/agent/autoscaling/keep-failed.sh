# shellcheck shell=bash
# rollout.keepFailedSeconds: the first instance of a new generation fails, and stays for inspection.

# It first gives back all that it has, so that it stands in nobody's way. The marker is for an agent that is restarted.
# In an ASG that has served, it would take the place of the next attempt.
keep_failed() {
  local marker=$STATE_DIR/kept-until

  if [[ ! $KEEP_SECONDS ]] || ! survey || ! is_on_trial "$ASG" || [[ ${FLEET[$ASG.revived]} ]] ||
    { is_leaving "$INSTANCE" && [[ ! -e $marker ]]; }; then
    return 0
  fi
  [[ -e $marker ]] || echo $((EPOCHSECONDS + KEEP_SECONDS)) >"$marker"
  undo_drain "$(print_holder)"
  wait_for 60 resign || return 0
  drain_self 0
  stop_and_unmount && hand_back_identity
  step kept
  while ((EPOCHSECONDS < $(<"$marker"))) && extend_hook; do
    pause_after_failure
  done
  return 0
}
