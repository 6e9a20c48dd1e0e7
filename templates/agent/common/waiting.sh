# shellcheck shell=bash
# Pausing, and repeating a command until it succeeds.

# Why the current wait makes no progress, as the arguments of fail.
OBSTACLE=()
# When something last happened, by the clock of SECONDS.
declare -A LAST=([obstacle]=0)
# The name of a function that every wait calls between its tries, if there is one.
MEANWHILE=

# is_due EVENT SECONDS: succeeds the first time, and then at most once in so many seconds.
is_due() {
  local event=$1 seconds=$2

  if [[ ${LAST[$event]-} ]] && ((SECONDS - ${LAST[$event]} < seconds)); then
    return 1
  fi
  LAST[$event]=$SECONDS
}

# Sleeps in the background, since bash handles a signal during "wait" but not during a command.
nap() {
  local seconds=$1
  sleep "$seconds" &
  wait $! || true
}

# Sleeps for the time between two rounds of the watchdog.
pause() {
  nap "${BERTH_WATCHDOG_SECONDS:-5}"
}

# Leaves a failure as the console's last word for long enough to be read, and gives its cause time to pass.
pause_after_failure() {
  for _ in {1..5}; do
    pause
  done
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, and returns 1 if time runs out.
# Most waits end within moments, so the pause starts at 20 ms and grows to half a second.
wait_for() {
  local deadline=$((SECONDS + $1)) milliseconds=20 seconds
  shift

  until "$@"; do
    if ((SECONDS > deadline)); then
      return 1
    fi
    $MEANWHILE
    printf -v seconds 0.%03d "$milliseconds"
    nap "$seconds"
    if ((milliseconds < 500)); then
      milliseconds=$((milliseconds + 10))
    fi
  done
}

# await SECONDS COMMAND...: is like wait_for, but when time runs out the agent fails with the command's last obstacle.
await() {
  local function=$2

  OBSTACLE=(AWS 'it does not answer' 'apply again' "$function")
  wait_for "$@" || fail "${OBSTACLE[@]}"
}

# Records why there is no progress, with the functions between here and the wait.
obstacle() {
  local resource=$1 cause=$2 fix=$3
  local callers=${FUNCNAME[*]:1}

  callers=${callers#blocked }
  callers=${callers%% wait_for *}
  OBSTACLE=("$resource" "$cause" "$fix" "${callers// /, from }")
  note waiting "$resource: $cause"
}
