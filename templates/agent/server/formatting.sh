# shellcheck shell=bash
# Telling a new volume from a damaged one, and formatting only the first.

# Prints the first MiB, and the places where a filesystem keeps spare superblocks: some 2,400 small reads at most.
# ext4 has them at multiples of 128 MiB, or of 8 if it is small. xfs has one in each allocation group, and so at half of
# the size that it was made with, which is a whole number of GiB. From 4 TiB, a group is one block short of 1 TiB.
print_samples() {
  local device=$1 sectors=$2
  local mib

  head -c 1M "$device" && dd if="$device" bs=1M skip=$((sectors / 4096 - 1)) count=2 status=none || return 1
  for ((mib = 8; mib < sectors / 2048 && mib <= 1048576; mib += mib < 1024 ? 8 : mib < 32768 ? 128 : 512)); do
    dd if="$device" bs=4K skip=$((mib * 256 - 1)) count=2 status=none || return 1
  done
}

# blkid exits with 2 both when it finds nothing and when it cannot read, so a second tool must agree and every sample
# must be readable. A new volume reads as zeros, or as noise if it is encrypted. A line of 64 bytes is neither if it has
# a run of zeros among other bytes, as any superblock does, or no byte with its top bit set, like text.
is_blank() {
  local device=$1 sectors=$2
  local found

  found=$(blkid -p "$device" 2>&1)
  [[ $? == 2 && ! $found ]] && found=$(wipefs "$device" 2>&1) && [[ ! $found ]] &&
    print_samples "$device" "$sectors" | od -An -v -tx8 -w64 | awk '
      !/[1-9a-f]/ { next }
      /000000000000/ { sparse++ }
      !/ ([0-9a-f][0-9a-f])*[89a-f]/ { text++ }
      END { exit (sparse > 1 || text > 32) }'
}

# An unfinished filesystem looks like a damaged one. So while mkfs runs, the volume's id stands in free space near its
# end. The mark counts only on a volume that does not mount, and is gone before anything is stored.
format_if_new() {
  local name=$1 volume_id=$2 filesystem=$3 directory=$4
  local device=${DISK[$name.device]}
  local sectors mark
  # Overwrite the unfinished one, and do not discard the mark.
  local -A flags=([xfs]=-qfK [ext4]=-qFEnodiscard)

  read -r sectors <"/sys/block/${device##*/}/size"
  mark=$(dd if="$device" skip=$((sectors - 2048)) count=1 status=none | tr -d '\0' || true)
  if is_blank "$device" "$sectors" ||
    { [[ $mark == "$volume_id"* ]] && ! { mount -r "$device" "$directory" && umount "$directory"; }; }; then
    log "$name ($volume_id) is blank; formatting it as $filesystem"
    mark=$volume_id
    echo "$mark" | dd of="$device" seek=$((sectors - 2048)) conv=fsync status=none
    "mkfs.$filesystem" "${flags[$filesystem]}" "$device" ||
      fail "$name ($volume_id)" "mkfs.$filesystem failed" 'install it in the prepare script'
  fi
  if [[ $mark == "$volume_id"* ]]; then
    echo | dd of="$device" seek=$((sectors - 2048)) conv=fsync status=none
  fi
}
