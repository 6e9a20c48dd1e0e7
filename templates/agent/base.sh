# shellcheck shell=bash
# Logging, failing and waiting.

# What survives a reboot, and what does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

# The step under way, which a failure names.
STEP=install
# Why the current wait makes no progress, as the arguments of fail.
OBSTACLE=()
# The line that says why the agent gave up.
FAILURE=
# When something last happened, by the clock of SECONDS.
declare -A LAST=([obstacle]=0)

# Standard error passes the mask, and systemd copies it to the journal and to the EC2 console.
log() {
  local message=$1
  TZ=UTC printf '%(%FT%TZ)T %s %s\n' -1 "${PROTOCOL[console.prefix]}" "${message//$'\n'/ }" >&2
}

# is_due EVENT SECONDS: succeeds the first time, and then at most once in so many seconds.
is_due() {
  local event=$1 seconds=$2
  if [[ ${LAST[$event]-} ]] && ((SECONDS - ${LAST[$event]} < seconds)); then
    return 1
  fi
  LAST[$event]=$SECONDS
}

# announce STATE [NOTE]: a line of the console that `berth status` and `berth roll` read.
announce() {
  log "${PROTOCOL[console.state]}$*"
}

step() {
  STEP=$1
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3 function=${4-${FUNCNAME[1]}}
  FAILURE="${PROTOCOL[console.failure]} at step $STEP: $resource: $cause. Fix: $fix. Function: $function."
  log "$FAILURE"
  exit 1
}

# bash handles a signal during "wait", but not during a command.
nap() {
  local seconds=$1
  sleep "$seconds" &
  wait $! || true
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
    printf -v seconds 0.%03d "$milliseconds"
    nap "$seconds"
    if ((milliseconds < 500)); then
      milliseconds=$((milliseconds + 10))
    fi
  done
}

# await SECONDS COMMAND...: as wait_for, but when time runs out the agent fails with the command's last obstacle.
await() {
  local function=$2
  OBSTACLE=(AWS 'it does not answer' 'apply again' "$function")
  wait_for "$@" || fail "${OBSTACLE[@]}"
}

# Notes why there is no progress, and the functions between here and the wait.
obstacle() {
  local resource=$1 cause=$2 fix=$3
  local callers=${FUNCNAME[*]:1}

  callers=${callers#blocked }
  callers=${callers%% wait_for *}
  OBSTACLE=("$resource" "$cause" "$fix" "${callers// /, from }")
}

# The time between two rounds of the watchdog.
pause() {
  nap "${BERTH_WATCHDOG_SECONDS:-5}"
}

# Leaves a failure as the console's last word for long enough to be read, and gives its cause time to pass.
linger() {
  for _ in {1..5}; do
    pause
  done
}
