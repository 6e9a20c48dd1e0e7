# shellcheck shell=bash
# Volumes: found by id, formatted only when blank, and grown with the disk.

# By volume name.
declare -A DEVICE SECTORS

# find_device NAME VOLUME-ID ATTACHMENT-DEVICE
# NVMe devices are numbered in no fixed order, but their serial is the volume id. Xen keeps the attachment's letter.
find_device() {
  local path serial device=xvd${3: -1}
  for path in /sys/block/nvme*/device/serial; do
    read -r serial <"$path" && [[ $serial == "${2/-/}" ]] && device=${path:11:-14}
  done
  # The kernel's own list tells a Xen disk from the link of that name that some images make to an NVMe disk.
  [[ -e /sys/block/$device && -b /dev/$device ]] && DEVICE[$1]=/dev/$device
}

# blkid exits with 2 both when it finds nothing and when it cannot read, so a second tool must agree
# and the start of the disk must be readable. Its content proves nothing: a new encrypted volume reads as noise.
# The second offset finds ext4's first spare superblock, on a volume whose start was overwritten.
is_blank() {
  local offset
  for offset in 0 131071K; do
    REPLY=$(blkid -pO $offset "$1" 2>&1)
    [[ $? == 2 && ! $REPLY ]] || return
  done
  [[ $(wipefs "$1" 2>&1 && head -c 1M "$1" | wc -c) == 1048576 ]]
}

# is_mounted NAME MOUNT-POINT: that volume, and not just anything.
is_mounted() {
  findmnt -S "${DEVICE[$1]}" -M "$2" >/dev/null
}

# mount_volume NAME VOLUME-ID ATTACHMENT-DEVICE FILESYSTEM MOUNT-POINT OWNER OPTIONS
# Called as a condition, so a command that fails does not end the agent unless it says so.
mount_volume() {
  local volume="$1 ($2)" device=${DEVICE[$1]} filesystem=$4 directory=$5 owner=$6 options=$7 found
  if ! is_mounted "$1" "$directory"; then
    if is_blank "$device"; then
      log "$volume is blank; formatting it as $filesystem"
      "mkfs.$filesystem" -q "$device" || fail "$volume" "mkfs.$filesystem failed" 'install it in the prepare script'
    fi
    found=$(blkid -p -o value -s TYPE -s PTTYPE "$device")
    [[ $found == "$filesystem" ]] ||
      fail "$volume" "it is neither blank nor $filesystem (found: ${found:-nothing readable})" \
        'check filesystem in the spec, or repair it'
    # An immutable mount point stops a service that starts too early from writing to the root disk instead.
    mkdir -p "$directory"
    chattr +i "$directory" 2>/dev/null
    mount -t "$filesystem" -o "$options" "$device" "$directory" ||
      fail "$volume" 'mount failed' 'check mountOptions, and read dmesg'
    # Under SELinux, a new filesystem has no label.
    restorecon "$directory" 2>/dev/null
  fi
  # The default owner is that of a new filesystem, so it leaves one that came with data as it is.
  [[ $owner == root:root || ,$options, == *,ro,* ]] || chown "$owner" "$directory" ||
    fail "$volume" "cannot give it to $owner" 'create the user in the prepare script'
}

# Grows a filesystem once for each size that its disk is seen to have.
grow_volume() {
  local name=$1 device=${DEVICE[$1]} filesystem=$4 directory=$5 sectors
  read -r sectors <"/sys/block/${device##*/}/size" || return
  [[ $sectors != "${SECTORS[$name]:-}" ]] || return 0
  SECTORS[$name]=$sectors
  REPLY=$(if [[ $filesystem == xfs ]]; then xfs_growfs "$directory"; else resize2fs "$device"; fi 2>&1) ||
    log "could not grow $name: $REPLY"
}

# mount_volumes [SECONDS]: waits for each device and mounts it. Safe to repeat.
mount_volumes() {
  local entry volume
  for entry in "${VOLUMES[@]}"; do
    read -ra volume <<<"$entry"
    wait_for "${1:-120}" find_device "${volume[@]}" ||
      fail "${volume[0]} (${volume[1]})" 'its device did not appear' 'check that it is attached, and read dmesg'
    [[ ${volume[4]} == - ]] || { mount_volume "${volume[@]}" && grow_volume "${volume[@]}"; }
  done
}

# Returns 1 if a volume is gone or no longer mounted. It is not mounted again under a running service.
watch_volumes() {
  local entry volume
  for entry in "${VOLUMES[@]}"; do
    read -ra volume <<<"$entry"
    find_device "${volume[@]}" &&
      { [[ ${volume[4]} == - ]] || { is_mounted "${volume[0]}" "${volume[4]}" && grow_volume "${volume[@]}"; }; } &&
      continue
    log "${volume[0]} (${volume[1]}) is gone or not mounted"
    return 1
  done
}

# Returns 1 unless every volume ends up unmounted. Last first, since one may be mounted inside another.
unmount_volumes() {
  local index directory status=0
  for ((index = ${#VOLUMES[@]}; index--; )); do
    read -r _ _ _ _ directory _ <<<"${VOLUMES[index]}"
    [[ $directory == - ]] || ! mountpoint -q "$directory" || umount "$directory" || status=1
  done
  return $status
}
