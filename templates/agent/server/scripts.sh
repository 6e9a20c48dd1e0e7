# shellcheck shell=bash
# Running the user's scripts.

has_script() {
  local name=$1
  [[ ${FILES[$name]+set}${BASE64_FILES[$name]+set} ]]
}

has_ended() {
  ! kill -0 "$1" 2>/dev/null
}

# run_script NAME SECONDS [COMMAND...]: succeeds if the script does, or if the user gave none of that name.
# The command runs every few seconds meanwhile, and ends the script if it fails.
# The lock waits for a copy that a killed agent left running. Through NOTIFY_SOCKET, a daemon would speak for the agent.
run_script() {
  local name=$1 seconds=$2
  shift 2
  local script=$STATE_DIR/$name
  local command=(bash -e "$script") start process reason=

  if ! has_script "$name"; then
    return 0
  elif [[ ! -e $script ]]; then
    log "$script is missing"
    return 127
  fi
  if read -rn 2 start <"$script" && [[ $start == '#!' ]]; then
    command=("$script")
  fi
  if [[ $name == @(start|stop) ]]; then
    reason=${GIVEN_REASON-$("print_${name}_reason")}
  fi
  BERTH_REASON=$reason flock --close "$script" timeout -k 5 "$seconds" \
    bash -a -c 'unset NOTIFY_SOCKET; . /etc/berth/environment; exec "$@"' "$name" "${command[@]}" &
  process=$!
  while (($#)) && ! wait_for 1 has_ended $process; do
    # shellcheck disable=SC2046 # These are numbers.
    "$@" || { kill $(print_started) 2>/dev/null; return 124; }
  done
  wait $process
}

# Runs a script unless its marker says that it has succeeded before. All the tries share the seconds.
run_once() {
  local name=$1 seconds=$2 marker=$3 tries=$4
  local deadline=$((SECONDS + seconds)) status supervision=()

  if [[ -e $marker ]]; then
    return 0
  fi
  step "$name"
  write_environment || fail /etc/berth/environment 'it cannot be written' 'make room on the root disk'
  [[ $name != start ]] || supervision=(0 has_time "$deadline")
  until run_script "$name" "${supervision[@]-$seconds}"; do
    status=$?
    tries=$((tries - 1))
    if ((tries > 0 && SECONDS < deadline)); then
      log "the $name script exited with $status; trying again"
      pause_after_failure
    fi
    seconds=$((deadline - SECONDS))
    if ((status == 124 && seconds <= 0)); then
      fail "the $name script" 'it did not return in time' 'have it end, and run a service in the background'
    elif ((tries == 0 || seconds <= 0)); then
      fail "the $name script" "it exited with $status" 'read the output above'
    fi
  done
  : >"$marker"
}
