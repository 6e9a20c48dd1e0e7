# shellcheck shell=bash
# What comes before any work.

set_shell_options() {
  set -Eeuo pipefail
  shopt -s nullglob
  mkdir -p "$RUN_DIR"
  # This is where bash puts here-strings, which must not depend on room on the root disk.
  TMPDIR=$RUN_DIR
}

# Writes the user's scripts and environment, each whole or not at all.
unpack_files() {
  local name draft=$STATE_DIR/draft

  for name in "${!FILES[@]}" "${!BASE64_FILES[@]}"; do
    if [[ -e $STATE_DIR/$name ]]; then
      continue
    elif [[ ${FILES[$name]+set} ]]; then
      printf %s "${FILES[$name]}" >"$draft"
    else
      printf %s "${BASE64_FILES[$name]}" | base64 -d >"$draft"
    fi
    chmod 700 "$draft"
    mv "$draft" "$STATE_DIR/$name"
  done
}

# Takes the endpoints and the proxy from the user's environment. The rest could collide with the agent's variables.
import_environment() {
  eval "$(
    # shellcheck source=/dev/null
    . "$STATE_DIR/environment"
    for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@} {HTTP,HTTPS,NO}_PROXY {http,https,no}_proxy; do
      [[ ! -v $name ]] || echo "export $name=${!name@Q}"
    done
  )"
}

on_error() {
  local status=$1 line=$2

  if ((BASH_SUBSHELL == 0)); then
    fail attach-eni "the command \`$line\` exited with $status" 'read the output above' "${FUNCNAME[1]}"
  fi
}

# From here on, any exit but a stop by systemd is a failure, which on_exit deals with.
# Inside a trap, a bare "return" gives the status from before the trap. So every return here states its own.
start_up() {
  # This copy is for the shutdown, by when a volume at /usr/local may hide the original.
  cp "$0" /run/attach-eni.new
  mv /run/attach-eni.new /run/attach-eni
  unpack_files
  import_environment
  trap 'trap - EXIT; exit 0' TERM
  trap 'on_error $? "$BASH_COMMAND"' ERR
  trap on_exit EXIT
  note process $$
  announce starting
}
