# shellcheck shell=bash
# The user's files and secrets. Each waits in STATE_DIR, for root alone, and is copied to its place before every start.

# In the root of a volume, and in STATE_DIR, this lists what has been placed there.
PLACED=.berth-placed

print_mount_points() {
  local volume directory

  for volume in "${VOLUMES[@]}"; do
    read -r _ _ _ _ directory _ <<<"$volume"
    [[ $directory == - ]] || echo "$directory"
  done
}

# Makes an empty file with this owner and mode, to compare others with.
make_model() {
  local path=$1 owner=$2 mode=$3

  install -m 600 /dev/null "$RUN_DIR/model"
  chown "$owner" "$RUN_DIR/model" || fail "$path" "cannot give it to $owner" 'create the user in the prepare script'
  chmod "$mode" "$RUN_DIR/model"
}

# Nobody else can read the draft before it has its owner and mode, and nobody reads half a file.
place_file() {
  local name=$1 path=$2 owner=$3 mode=$4
  local draft=${path%/*}/.berth-draft

  if [[ -f $path ]] && make_model "$path" "$owner" "$mode" && [[ $(stat -c %u:%g:%f "$path") == "$(stat -c %u:%g:%f "$RUN_DIR/model")" &&
    $(sha256sum <"$path") == "$(sha256sum <"$STATE_DIR/$name")" ]]; then
    return 0
  fi
  install -DTm 600 "$STATE_DIR/$name" "$draft" && chown -h "$owner" "$draft" && chmod "$mode" "$draft" &&
    mv -T "$draft" "$path"
}

# Removes what was placed under a mount point, or anywhere if that is empty, and is no longer wanted.
# The service may be able to edit a volume's list, so no line of it leads off the volume.
sweep_places() {
  local root=$1
  local list=${root:-$STATE_DIR}/$PLACED place path wanted=

  for place in "${PLACES[@]}"; do
    read -r _ path _ <<<"$place"
    [[ $path != "$root"/* ]] || wanted+=${wanted:+$'\n'}${path#"$root"}
  done
  if [[ -f $list ]]; then
    grep -vxF "$wanted" "$list" | while read -r path; do
      [[ $root && $(realpath -m "$root${path%/*}")/ != "$(realpath "$root")"/* ]] || rm -f "$root$path"
    done || true
    [[ $wanted ]] || rm "$list"
  fi
  [[ ! $wanted ]] || update_file "$list" "$wanted"
}

place_files() {
  local root place name path owner mode

  for root in '' $(print_mount_points); do
    sweep_places "$root" || true
  done
  for place in "${PLACES[@]}"; do
    read -r name path owner mode _ <<<"$place"
    place_file "$name" "$path" "$owner" "$mode" || fail "$path" "it cannot be written for $owner" 'read the output above'
  done
}
