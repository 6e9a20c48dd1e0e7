# shellcheck shell=bash
# The user's side: scripts, checks and the environment file.

print_environment() {
  local first=${INTERFACES[0]%% *}
  local addresses=${LINK[$first.addresses]-}
  local part name key

  printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS-}" ADDRESS "${addresses%% *}"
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

has_script() {
  local name=$1
  [[ ${FILES[$name]+set}${BASE64_FILES[$name]+set} ]]
}

# Succeeds if the user gave no such script. The lock waits for a copy that a killed agent left running.
# Through NOTIFY_SOCKET, a daemon would speak for the agent.
run_script() {
  local name=$1 seconds=$2
  local script=$STATE_DIR/$name
  local command=(bash -e "$script") start

  if ! has_script "$name"; then
    return 0
  elif [[ ! -e $script ]]; then
    log "$script is missing"
    return 127
  fi
  if read -rn 2 start <"$script" && [[ $start == '#!' ]]; then
    command=("$script")
  fi
  give_reason "$name"
  flock --close "$script" timeout --kill-after 5 "$seconds" \
    bash -a -c 'unset NOTIFY_SOCKET; . /etc/berth/environment; exec "$@"' "$name" "${command[@]}" &
  wait $!
}

# Runs a script unless its marker says that it has succeeded before. All the tries share the seconds.
run_once() {
  local name=$1 seconds=$2 marker=$3 tries=$4
  local deadline=$((SECONDS + seconds)) status

  if [[ -e $marker ]]; then
    return 0
  fi
  step "$name"
  write_environment || fail /etc/berth/environment 'it cannot be written' 'make room on the root disk'
  until run_script "$name" "$seconds"; do
    status=$?
    tries=$((tries - 1))
    if ((tries > 0 && SECONDS < deadline)); then
      log "the $name script exited with $status; trying again"
      linger
    fi
    seconds=$((deadline - SECONDS))
    if ((tries == 0 || seconds <= 0)); then
      fail "the $name script" "it exited with $status (124 is a timeout)" 'read the output above'
    fi
  done
  : >"$marker"
}

# Once for each instance. A mirror may fail for a moment, and the image may still hold the package lock.
prepare() {
  local seconds=$1
  run_once prepare "$seconds" "$STATE_DIR/prepared" 3
  gather_files
}

# Once for each boot. Units ordered after the agent's are let go first, since the script may wait for one of them.
start_service() {
  local seconds=$1

  LAST[start]=$SECONDS
  write_environment || true
  place_files
  systemd-notify --ready || true
  guard_links &
  # A start script that fails half-way needs stopping too.
  : >"$RUN_DIR/needs-stop"
  run_once start "$seconds" "$RUN_DIR/started" 1
}

# The agent and a shutdown may both get here. The subshell outlives an agent that is ended meanwhile, so whoever
# gets the lock second finds the work done.
stop_service() (
  flock 9
  if [[ -e $RUN_DIR/needs-stop ]]; then
    run_script stop 60 9>&- || log "the stop script exited with $?"
    # The instance may be gone soon after.
    flush_mask
    rm -f "$RUN_DIR"/{needs-stop,started,steady}
  fi
) 9>"$RUN_DIR/stop.lock"

# Stops the service and unmounts its volumes. Returns 1 if one is still in use.
release() {
  stop_service
  unmount_volumes
}

# check health|ready: runs the check once. Its output is kept for the message that reports a failure.
check() {
  local name=$1
  if has_script "$name-check"; then
    (run_script "$name-check" 10) &>"$RUN_DIR/$name"
  fi
}

await_health() {
  local seconds=$1

  step health
  if ! wait_for "$seconds" check health; then
    fail 'the health check' "it did not pass in $seconds s ($(tail -n 3 "$RUN_DIR/health"))" \
      'repair the service, or raise rollout.healthTimeoutSeconds'
  fi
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
      fail 'the health check' "it passed, but not for $MIN_HEALTHY_SECONDS s on end ($(tail -n 3 "$RUN_DIR/health"))" \
        'find out why the service stops after it has started'
    fi
    passing_since=$SECONDS
  done
  : >"$RUN_DIR/steady"
}
