# shellcheck shell=bash
# Finding volumes by their ids, mounting them, and growing their filesystems with the disk.

# NAME.device once a volume is found, and NAME.sectors once its filesystem has been grown to that size.
declare -A DISK=()

# NVMe disks are numbered in no fixed order, but their serial is the volume's id. Xen keeps the attachment's letter.
find_disk() {
  local name=$1 volume_id=$2 attachment=$3
  local disk=xvd${attachment: -1}
  local path serial

  for path in /sys/block/nvme*; do
    if read -r serial 2>/dev/null <"$path/device/serial" && [[ $serial == "${volume_id/-/}" ]]; then
      disk=${path##*/}
    fi
  done
  # The kernel's own list tells a Xen disk from the link of that name that some images make to an NVMe disk.
  if [[ ! -e /sys/block/$disk || ! -b /dev/$disk ]]; then
    obstacle "$name ($volume_id)" 'its device did not appear' 'check that it is attached, and read dmesg'
    return 1
  fi
  DISK[$name.device]=/dev/$disk
}

# Succeeds only if that very volume is mounted there.
is_mounted() {
  local name=$1 directory=$2
  findmnt --source "${DISK[$name.device]}" --mountpoint "$directory" >/dev/null
}

mount_volume() {
  local name=$1 volume_id=$2 filesystem=$3 directory=$4 options=$5
  local device=${DISK[$name.device]}
  local found

  # An immutable mount point stops a service that starts too early from writing to the root disk instead.
  mkdir -p "$directory"
  chattr +i "$directory" 2>/dev/null || true
  if ! "$MODE::is_used" "$volume_id"; then
    format_if_new "$name" "$volume_id" "$filesystem" "$directory"
  fi
  found=$(blkid -p -o value -s TYPE -s PTTYPE "$device" || true)
  if [[ $found && $found != "$filesystem" ]]; then
    fail "$name ($volume_id)" "it holds $found, and not $filesystem" 'correct filesystem in the spec'
  elif [[ ! $found ]]; then
    fail "$name ($volume_id)" "it is neither blank nor $filesystem (found: nothing readable)" \
      "take a snapshot and repair $device with xfs_repair or e2fsck, or empty it with mkfs"
  fi
  mount -t "$filesystem" -o "$options" "$device" "$directory" ||
    fail "$name ($volume_id)" 'mount failed' 'check mountOptions, and read dmesg'
  # Under SELinux, a new filesystem has no label.
  restorecon "$directory" 2>/dev/null || true
}

# Succeeds once for each size that a volume's disk is seen to have.
has_new_size() {
  local name=$1
  local sectors

  read -r sectors 2>/dev/null <"/sys/block/${DISK[$name.device]##*/}/size" || return 1
  if [[ $sectors == "${DISK[$name.sectors]-}" ]]; then
    return 1
  fi
  DISK[$name.sectors]=$sectors
}

grow_volume() {
  local name=$1 filesystem=$2 directory=$3
  local device=${DISK[$name.device]}
  local command output

  if [[ $filesystem == xfs ]]; then
    command=(xfs_growfs "$directory")
  else
    command=(resize2fs "$device")
  fi
  if output=$("${command[@]}" 2>&1); then
    rm -f "$RUN_DIR/$name.growth"
  else
    log "could not grow $name: $output"
    echo "could not grow $name: ${output//$'\n'/ }" >"$RUN_DIR/$name.growth"
  fi
}

# A user may have another number on this image than on the last, which the top directory still has. That is changed
# last, so that the work can be cut off and done again.
give_volume() {
  local directory=$1 owner=$2
  local before after

  before=$(stat -c %u:%g "$directory")
  make_model "$directory" "$before" 700
  chown "$owner" "$RUN_DIR/model" && after=$(stat -c %u:%g "$RUN_DIR/model") || return 1
  if [[ $before != @(0:*|$after) ]]; then
    [[ $before == *:0 ]] || chown -R --from ":${before#*:}" ":${after#*:}" "$directory" || return 1
    chown -R --from "${before%:*}" "${after%:*}" "$directory" || return 1
  fi
  chown "$owner" "$directory"
}

# Waits so long for each disk, and mounts it. Safe to repeat.
mount_volumes() {
  local seconds=$1
  local volume name volume_id attachment filesystem directory owner options

  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id attachment filesystem directory owner options <<<"$volume"
    await "$seconds" find_disk "$name" "$volume_id" "$attachment"
    if [[ $directory == - ]]; then
      continue
    fi
    if ! is_mounted "$name" "$directory"; then
      mount_volume "$name" "$volume_id" "$filesystem" "$directory" "$options"
    fi
    # A server is worth more than its record, which the next launch tries again.
    "$MODE::is_used" "$volume_id" || "$MODE::record_use" "$volume_id" || true
    # The default owner is that of a new filesystem, so it leaves one that came with data as it is.
    if [[ $owner != root:root && ,$options, != *,ro,* ]]; then
      give_volume "$directory" "$owner" ||
        fail "$name ($volume_id)" "cannot give it to $owner" 'create the user in the prepare script'
    fi
    if has_new_size "$name"; then
      grow_volume "$name" "$filesystem" "$directory"
    fi
  done
}

# Returns 1 if a volume is gone or no longer mounted. It is not mounted again under a running service.
check_volumes() {
  local volume name volume_id attachment filesystem directory

  for volume in "${VOLUMES[@]}"; do
    read -r name volume_id attachment filesystem directory _ <<<"$volume"
    if find_disk "$name" "$volume_id" "$attachment"; then
      if [[ $directory == - ]]; then
        continue
      elif is_mounted "$name" "$directory"; then
        # In the background: it can take minutes, and on a failing disk for ever.
        if has_new_size "$name" || { [[ -e $RUN_DIR/$name.growth ]] && is_due "$name.growth" 60; }; then
          grow_volume "$name" "$filesystem" "$directory" &
        fi
        continue
      fi
    fi
    TROUBLE="$name ($volume_id) is gone or not mounted"
    log "$TROUBLE"
    return 1
  done
}

# On a disk that has stopped answering, umount never returns. With KILL, timeout ends itself too.
try_unmount() {
  timeout -s KILL 30 umount "$1" 2>"$RUN_DIR/umount"
} 2>/dev/null

# Returns 1 unless every volume ends up unmounted. Last first, since one may be mounted inside another.
unmount_volumes() {
  local index directory status=0

  for ((index = ${#VOLUMES[@]} - 1; index >= 0; index--)); do
    read -r _ _ _ _ directory _ <<<"${VOLUMES[index]}"
    if [[ $directory == - ]] || ! findmnt --mountpoint "$directory" >/dev/null; then
      continue
    fi
    if ! wait_for 29 try_unmount "$directory"; then
      log "${PROTOCOL[console.busy]} $directory in 30 s. $(<"$RUN_DIR/umount")"
      status=1
    fi
  done
  return $status
}
