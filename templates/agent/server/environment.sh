# shellcheck shell=bash
# The file /etc/berth/environment, which tells the user's scripts of this server.

print_environment() {
  local first=${INTERFACES[0]%% *}
  local addresses=${LINK[$first.addresses]-}
  local part name key

  printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "$PEERS" ADDRESS "${addresses%% *}"
  for part in "${INTERFACES[@]}"; do
    name=${part%% *}
    key=${name//-/_}
    addresses=${LINK[$name.addresses]-}
    printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${LINK[$name.device]-}"
  done
  for part in "${VOLUMES[@]}"; do
    name=${part%% *}
    key=${name//-/_}
    printf "BERTH_${key^^}_%s='%s'\n" DEVICE "${DISK[$name.device]-}"
  done
  printf '%s\n' "$(<"$STATE_DIR/environment")"
}

# Writes beside the file and moves, so that nobody reads half of it and a full disk leaves the old one.
# It writes only on a change, so that the file can be watched.
update_file() {
  local file=$1 text=$2
  local draft=${file%/*}/.${file##*/}

  if [[ -e $file && $text == "$(<"$file")" ]]; then
    return 0
  elif ! { printf '%s\n' "$text" >"$draft" && mv "$draft" "$file"; } 2>/dev/null; then
    log "could not write $file; is the root disk full?"
    return 1
  fi
}

write_environment() {
  update_file /etc/berth/environment "$(print_environment)"
}
