# shellcheck shell=bash
# hardFence: a hung instance never finishes its shutdown, and EC2 waits minutes before it frees the volumes.

# What the instance has not flushed is lost.
cut_power() {
  local id=$1

  if [[ $HARD_FENCE ]] && is_due "$id.power" 30 &&
    call_aws ec2 TerminateInstances "InstanceId.1=$id" SkipOsShutdown=true Force=true; then
    log "terminated $id without a shutdown"
  fi
}

# Cuts the power of a predecessor that is leaving. One whose agent may still live gets its time to stop and unmount.
cut_power_if_hung() {
  local holder=$1 patience_ends=$2

  if [[ $HARD_FENCE ]] && { ((SECONDS >= patience_ends)) || is_known_silent "$holder"; }; then
    cut_power "$holder"
  fi
}
