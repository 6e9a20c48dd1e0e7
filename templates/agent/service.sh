# shellcheck shell=bash
# The user's side: scripts, checks and the environment file.

ENVIRONMENT=
LAST_HEALTHY=0

unpack_files() {
  local entry file
  : >"$STATE_DIR/environment"
  for entry in "${FILES[@]}"; do
    file=$STATE_DIR/${entry% *}
    base64 -d <<<"${entry#* }" >"$file"
    chmod 700 "$file"
  done
}

print_environment() {
  local entry name key addresses=${LINK_ADDRESSES[${INTERFACES%% *}]:-}
  printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS:-}" ADDRESS "${addresses%% *}"
  for entry in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
    name=${entry%% *}
    key=${name//-/_}
    if [[ $entry == "$name vol-"* ]]; then
      echo "BERTH_${key^^}_DEVICE='${DEVICE[$name]:-}'"
    else
      addresses=${LINK_ADDRESSES[$name]:-}
      printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${LINK_NAME[$name]:-}"
    fi
  done
  echo "$(<"$STATE_DIR/environment")"
}

# Written beside its place and moved, so that nobody reads half of it; and only on a change, so that it can be watched.
write_environment() {
  local text
  text=$(print_environment)
  [[ $text != "$ENVIRONMENT" ]] || return 0
  echo "$text" >/etc/berth/.environment
  mv /etc/berth/{.,}environment
  ENVIRONMENT=$text
}

# run_script NAME SECONDS: succeeds if the user gave no such script.
# It runs in the background because bash handles a shutdown signal during "wait", but not during a command.
# The lock waits for a copy that a killed agent left running. Through NOTIFY_SOCKET, a daemon would speak for the agent.
run_script() {
  local script=$STATE_DIR/$1 start
  [[ -e $script ]] || return 0
  read -rn 2 start <"$script" || true
  [[ $start == '#!' ]] || script="bash -e $script"
  flock -o "$STATE_DIR/$1" timeout -k 5 "$2" bash -ac "unset NOTIFY_SOCKET; . /etc/berth/environment; exec $script" &
  wait $!
}

# run_once NAME SECONDS MARKER
run_once() {
  [[ ! -e $3 ]] || return 0
  step "$1"
  write_environment
  run_script "$1" "$2" ||
    fail "the $1 script" "it exited with $? (124 is a timeout)" 'read the output above'
  : >"$3"
}

# Once for each instance.
prepare() {
  run_once prepare "$LAUNCH_TIMEOUT" "$STATE_DIR/prepared"
}

# Once for each boot. Units ordered after the agent's are let go first, since the script may wait for one of them.
start_service() {
  write_environment
  systemd-notify --ready || true
  # A network manager that adopts a new link wipes it, often just now, when the service waits for its peers.
  # So links are repaired in the background until the watchdog takes over, which run_agent marks with a file.
  while nap "${BERTH_WATCHDOG_SECONDS:-5}" && [[ -e /proc/$$ && ! -e $RUN_DIR/$$ ]]; do
    repair_links || true
  done &
  # A start script that fails half-way needs stopping too.
  : >"$RUN_DIR/start"
  run_once start "$HEALTH_TIMEOUT" "$RUN_DIR/started"
  LAST_HEALTHY=$SECONDS
}

stop_service() {
  [[ -e $RUN_DIR/start ]] || return 0
  run_script stop 60 || log "the stop script exited with $?"
  rm -f "$RUN_DIR"/start{,ed}
}

# check health|ready: runs the check once. Its output is kept for the message that reports a failure.
check() {
  [[ ! -e $STATE_DIR/$1-check ]] || (run_script "$1-check" 10) &>"$RUN_DIR/$1"
}

await_health() {
  step health
  wait_for "$HEALTH_TIMEOUT" check health ||
    fail 'the health check' "it did not pass in $HEALTH_TIMEOUT s ($(tail -n 3 "$RUN_DIR/health"))" \
      'repair the service, or raise rollout.healthTimeoutSeconds'
  LAST_HEALTHY=$SECONDS
}

# For the watchdog: true once the service has been down for as long as it may take to come up.
service_stays_down() {
  check health && LAST_HEALTHY=$SECONDS
  ((SECONDS - LAST_HEALTHY > HEALTH_TIMEOUT))
}
