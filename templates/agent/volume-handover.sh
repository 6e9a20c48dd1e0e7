# shellcheck shell=bash
# Handing volumes over. One is never detached from another instance: the predecessor unmounts and detaches it, or it
# comes free when that one is terminated. Until then the predecessor keeps its ENIs, and goes on serving.

# One round, in which each volume gets its turn, so that their waits overlap.
take_free_volumes() {
  local patience_ends=$1
  local volume volume_id attachment holder fenced=false status=0

  read_volumes || return 1
  for volume in "${VOLUMES[@]}"; do
    read -r _ volume_id attachment _ <<<"$volume"
    holder=${FLEET[$volume_id.holder]}
    if [[ ! $holder ]]; then
      if [[ $fenced == false ]]; then
        fence_again || return 1
        fenced=true
      fi
      attach Volume "$volume_id" "Device=$attachment" || status=1
    elif [[ $holder != "$INSTANCE" ]]; then
      # A predecessor that does not let go need not sit out its hook.
      if ! is_answering "$holder" || ((SECONDS >= patience_ends)); then
        fence_again && complete_hook "$holder" ABANDON
      fi
      blocked "$volume_id" "$holder may still write to it" 'stop that instance by force'
      status=1
    fi
  done
  return $status
}

# Auto Scaling may take 25 s to end the predecessor, its agent 5 s to notice, and its stop script 65 s.
take_volumes() {
  await "$(time_left)" take_free_volumes $((SECONDS + 100))
}

# Spares the successor the wait for a shutdown. The kernel lists a filesystem until its last mount is gone,
# a container's included. Of a volume that the agent did not mount, nothing is known.
detach_volumes() {
  local volume name volume_id filesystem directory device

  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id _ filesystem directory _ <<<"$volume"
    device=${DISK[$name.device]-}
    if [[ $device && $directory != - && ! -e /sys/fs/$filesystem/${device##*/} ]]; then
      ec2 DetachVolume "VolumeId=$volume_id" "InstanceId=$INSTANCE"
    fi
  done
}
