# shellcheck shell=bash
# `attach-eni status`, for the person on the server. It changes nothing, and asks nobody but the kernel.

print_row() {
  printf '%-10s %s\n' "$@"
}

# Reads a note into REPLY, and its age in seconds into NOTE_AGE. An empty note is none.
read_note() {
  local subject=$1 second

  read -r second REPLY 2>/dev/null <"$RUN_DIR/$subject.note" && [[ $REPLY ]] && NOTE_AGE=$((EPOCHSECONDS - second))
}

# Prints what the environment file says of an interface or a volume, such as its LINK.
print_variable() {
  local name=${1//-/_} suffix=$2
  sed -n "s/^BERTH_${name^^}_$suffix='\(.*\)'/\1/p" /etc/berth/environment 2>/dev/null
}

# Returns 1 unless the agent runs, and has lately found the server up.
print_status() {
  local subject part name id directory status=1

  print_row Server "$SERVER of $GROUP"
  if read_note process && [[ -e /proc/$REPLY ]]; then
    print_row Agent "version $VERSION, running"
    read_note state && [[ $REPLY == @(ready|healthy) ]] && ((NOTE_AGE <= ${PROTOCOL[seconds.silence]})) && status=0
  else
    print_row Agent "version $VERSION, not running. Run systemctl start attach-eni."
  fi
  for subject in state step waiting failure files secrets reads; do
    read_note "$subject" && print_row "${subject^}" "${REPLY/#healthy/unready} ($NOTE_AGE s ago)"
  done
  if [[ $MODE == autoscaling ]] && read_note step && [[ $REPLY == standby ]]; then
    print_row Spare 'It gets the interfaces and volumes when it takes over.'
    return $status
  fi
  for part in "${INTERFACES[@]}"; do
    read -r name id _ <<<"$part"
    print_row Interface "$name ($id): $(ip -brief address show dev "$(print_variable "$name" LINK)" 2>/dev/null ||
      echo 'no link')"
  done
  for part in "${VOLUMES[@]}"; do
    read -r name id _ _ directory _ <<<"$part"
    print_row Volume "$name ($id): $(findmnt -no SOURCE,TARGET,USE% --mountpoint "$directory" ||
      echo "$(print_variable "$name" DEVICE), not mounted")"
  done
  for name in health ready; do
    read_note "$name" && print_row Check "$REPLY" && break
  done
  return $status
}
