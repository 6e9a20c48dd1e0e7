# shellcheck shell=bash
# The user's health check and ready check.

# What was last found wrong with the server, as a phrase for people.
TROUBLE=

# check health|ready: runs the check once. If it fails, CHECK_OUTPUT has its last words.
check() {
  local name=$1

  if has_script "$name-check" && ! (run_script "$name-check" 10) &>"$RUN_DIR/$name"; then
    CHECK_OUTPUT=$(tail -n 3 "$RUN_DIR/$name")
    TROUBLE="the $name check fails${CHECK_OUTPUT:+: }${CHECK_OUTPUT//$'\n'/ }"
    note "$name" "$TROUBLE"
    return 1
  fi
  note "$name" ''
}

# Prints a word such as tcp/80 for each port that a client elsewhere could reach.
print_listening() {
  ss -Hlntu | awk '$5 !~ /^(127\.|\[::1])/ { sub(/.*:/, "", $5); print $1 "/" $5 }' | sort -u
}

await_health() {
  local seconds=$1
  local deadline=$((SECONDS + seconds)) wait=$seconds

  step health
  until wait_for "$wait" check health; do
    has_time $deadline || check health ||
      fail 'the health check' "it did not pass in $seconds s${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}" \
        'repair the service, or raise rollout.healthTimeoutSeconds'
    wait=5
  done
}

# An image may pass its check and crash moments later. A failed check starts the count again, which allows for a
# service that restarts once; but only within the first period, since the server is down meanwhile.
await_steady_health() {
  local began=$SECONDS passing_since=$SECONDS

  if ((MIN_HEALTHY_SECONDS == 0)) || [[ -e $RUN_DIR/steady ]]; then
    return 0
  fi
  while ((SECONDS - passing_since <= MIN_HEALTHY_SECONDS)); do
    nap 1
    if check health; then
      continue
    elif ((SECONDS - began >= MIN_HEALTHY_SECONDS)); then
      fail 'the health check' "it passed, but not for $MIN_HEALTHY_SECONDS s on end${CHECK_OUTPUT:+ ($CHECK_OUTPUT)}" \
        'find out why the service stops after it has started'
    fi
    passing_since=$SECONDS
  done
  : >"$RUN_DIR/steady"
}
