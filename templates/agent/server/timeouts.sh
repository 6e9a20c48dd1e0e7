# shellcheck shell=bash
# How long the service may take to start and to stop. Terraform writes that in a tag, so it changes on a running server.

: "${HEALTH_TIMEOUT:=${PROTOCOL[seconds.health]}}" "${STOP_TIMEOUT:=${PROTOCOL[seconds.stop]}}"

# take_timeouts [TEXT]: the last text is kept on disk, for a reboot and for the shutdown.
take_timeouts() {
  [[ ! ${1-} =~ ^[0-9]+\ [0-9]+$ ]] || update_file "$STATE_DIR/timeouts" "$1" || true
  [[ ! -e $STATE_DIR/timeouts ]] || read -r HEALTH_TIMEOUT STOP_TIMEOUT <"$STATE_DIR/timeouts"
}

# Prints the start script's process, and all that have come from it.
print_started() {
  grep -lsz '^BERTH_REASON=.' /proc/[0-9]*/environ | cut -d / -f 3
}

uses_volumes() {
  # shellcheck disable=SC2046 # A mount point has no spaces.
  [[ $(print_started)$(stat -Lc %d /proc/[0-9]*/{cwd,fd/*} | grep -xF "$(stat -c %d $(print_mount_points))") ]]
} 2>/dev/null

# A service that has data and still runs may be recovering that. Another start would only begin it again.
# The marker is for one that began on empty volumes, or has been healthy since its start.
is_recovering() {
  ((${#VOLUMES[@]})) && [[ ! -e $RUN_DIR/is-whole ]] && uses_volumes
}

# has_time SECOND: succeeds until then, and afterwards for as long as the service is best left to finish.
has_time() {
  ((SECONDS <= $1)) && return 0
  is_recovering && ! check health && "$MODE::bear_with_service" && { report starting "$TROUBLE" || true; }
}
