# shellcheck shell=bash
# The user's files and secrets. Each waits in STATE_DIR, for root alone, and is copied to its place before every start.

has_secrets() {
  ((${#SECRETS[@]} > 0))
}

# Runs after prepare, which makes the users, and while a predecessor still serves.
check_owners() {
  local place path owner

  : >"$RUN_DIR/owner"
  for place in "${PLACES[@]}"; do
    read -r _ path owner _ <<<"$place"
    chown "$owner" "$RUN_DIR/owner" || fail "$path" "cannot give it to $owner" 'create the user in the prepare script'
  done
}

# Nobody else can read the draft before it has its owner and mode, and nobody reads half a file.
place_file() {
  local name=$1 path=$2 owner=$3 mode=$4
  local draft=${path%/*}/.berth-draft

  install -DTm 600 "$STATE_DIR/$name" "$draft" && chown -h "$owner" "$draft" && chmod "$mode" "$draft" &&
    mv -T "$draft" "$path"
}

place_files() {
  local place name path owner mode

  if [[ -e $RUN_DIR/started ]]; then
    return 0
  fi
  rm -f "$RUN_DIR/rotated"
  for place in "${PLACES[@]}"; do
    read -r name path owner mode <<<"$place"
    place_file "$name" "$path" "$owner" "$mode" || fail "$path" 'it cannot be written' 'read the output above'
  done
}
