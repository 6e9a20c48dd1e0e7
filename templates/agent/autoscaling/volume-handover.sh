# shellcheck shell=bash
# Handing volumes over. One is never detached from another instance: the predecessor unmounts and detaches it, or it
# comes free when that one is terminated.

take_volumes() {
  local patience_ends=$1
  local volume volume_id attachment holder

  read_own_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r _ volume_id attachment _ <<<"$volume"
    holder=${FLEET[$volume_id.holder]}
    if [[ ! $holder ]]; then
      fence_round || return 1
      attach Volume "$volume_id" "Device=$attachment" || ROUND[pending]+=" $volume_id"
    elif [[ $holder == "$INSTANCE" ]]; then
      continue
    elif [[ ${FLEET[$volume_id.status]} == detaching ]]; then
      note_pending "$volume_id" "it is being detached from $holder"
    else
      speed_up_termination "$holder" "$patience_ends" || true
      note_pending "$volume_id" "$holder may still write to it"
    fi
  done
}

# A predecessor that does not let go need not sit out its hook, nor wait for Auto Scaling to act on a size of zero.
speed_up_termination() {
  local holder=$1 patience_ends=$2
  local asg=${FLEET[$holder.asg]-}

  if [[ ${FLEET[$holder.lifecycle]-} == InService && ${FLEET[$asg.proven]} != foreign ]]; then
    is_due terminate 2 && fence_round && terminate "$holder"
  elif ! is_answering "$holder" || ((SECONDS >= patience_ends)); then
    fence_round && cut_power_if_hung "$@" && complete_hook "$holder" ABANDON
  fi
}

# Returns 1 while one is on its way out. The kernel lists a filesystem until its last mount is gone, a container's
# included. Of a volume that the agent did not mount, nothing is known.
detach_volumes() {
  local volume name volume_id filesystem directory device status=0

  read_own_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id _ filesystem directory _ <<<"$volume"
    device=${DISK[$name.device]-}
    if [[ ${FLEET[$volume_id.holder]-} == "$INSTANCE" && $device && $directory != - &&
      ! -e /sys/fs/$filesystem/${device##*/} ]]; then
      [[ ${FLEET[$volume_id.status]} == detaching ]] || call_aws ec2 DetachVolume "VolumeId=$volume_id" "InstanceId=$INSTANCE"
      status=1
    fi
  done
  return $status
}
