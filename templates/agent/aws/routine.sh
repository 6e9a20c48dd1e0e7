# shellcheck shell=bash
# The calls of a server at rest. The whole account shares their limit, so they give way when AWS throttles them.

# For each routine, how often in a row its period has been doubled.
declare -A DOUBLINGS=()

was_throttled() {
  [[ ${API_ERROR%%:*} =~ Throttl|RequestLimitExceeded ]]
}

# routinely SECONDS COMMAND...: runs the command at most once in so many seconds, and never fails.
# Each run that is throttled doubles the period, up to eight times its length.
routinely() {
  local seconds=$1 routine=$2
  shift
  local doublings=${DOUBLINGS[$routine]-0}

  if ! is_due "$routine" $((seconds << doublings)); then
    return 0
  elif "$@" || ! was_throttled; then
    DOUBLINGS[$routine]=0
  elif ((doublings < 3)); then
    DOUBLINGS[$routine]=$((doublings + 1))
  fi
}
