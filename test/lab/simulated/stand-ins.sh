#!/bin/bash
# shellcheck disable=SC2034,SC2329 # The agent reads these variables, and calls these functions.
# Runs the agent in the current folder with every effect stood in for. Its decisions are its own.
# A stand-in asks the guest in the test's process, whose answer also sets the clocks and the dice.

# shellcheck source=/dev/null
. ./agent

# Unset, these are plain variables.
unset EPOCHSECONDS SECONDS RANDOM
exec 7<&0 8>&1 2>&1 </dev/null

# ask REQUEST WORD...: puts the guest's text in ANSWER, and returns its status. The agent ends with the test.
ask() {
  local IFS=$'\x1f' status length

  printf '\1%s\n' "${*//$'\n'/ }" >&8
  read -ru 7 status EPOCHSECONDS SECONDS RANDOM length || kill -KILL $$ $BASHPID
  ANSWER=
  ((length == 0)) || read -rN "$length" -u 7 ANSWER
  return "$status"
}

# Time passes in a subshell too, which its parent has to learn.
learn_time_after() {
  local function=$1

  if declare -F "$function" >/dev/null; then
    eval "really_$(declare -f "$function")"
    eval "$function() { local status=0; really_$function \"\$@\" || status=\$?; ask time; return \$status; }"
  fi
}
learn_time_after try_start
learn_time_after stop_service
learn_time_after is_valid
learn_time_after attempt

nap() { ask nap "$1"; }

metadata() {
  local status=0

  ask metadata "$1" "${3-}" || status=$?
  REPLY=$ANSWER
  return $status
}

ask_client() {
  ask "$@"
  OUTCOME=${ANSWER%% *} REPLY=${ANSWER#* }
  [[ $OUTCOME == ok ]]
}

load() {
  ask load "$@"
  eval "FLEET+=($ANSWER)"
}

run_script() {
  local name=$1 seconds=$2
  shift 2

  has_script "$name" || return 0
  if (($# == 0)); then
    ask run "$name" "$seconds" "${BERTH_NEW_PEERS-}"
    return $?
  fi
  ask begin "$name" "$seconds"
  until ask ended 2; do
    $MEANWHILE
    "$@" || return 124
  done
  return "$ANSWER"
}
uses_volumes() { ask busy; }

check() {
  run_script "$1-check" 10 && return 0
  CHECK_OUTPUT=$ANSWER TROUBLE="the $1 check fails"
  return 1
}

find_link() { ask link "$1" && echo "$ANSWER"; }

configure_link() {
  if ask configure "$2"; then
    LINK[$1.device]=$ANSWER
  else
    obstacle "$1 ($2)" 'its link or its metadata did not appear' 'check that it is attached'
    return 1
  fi
}

find_disk() {
  if ask disk "$2"; then
    DISK[$1.device]=$2
  else
    obstacle "$1 ($2)" 'its device did not appear' 'check that it is attached, and read dmesg'
    return 1
  fi
}

is_mounted() { ask mounted "${DISK[$1.device]}"; }
mount_volume() { ask mount "$2"; }
unmount_volumes() { ask unmount; }

open_pulse() { ask listen && locate "$INSTANCE" && echo "${FLEET[$INSTANCE.asg]}" >"$STATE_DIR/asg" || true; }
start_pinging() { ask connect "$1"; }
stop_pinging() { ask disconnect; }
await_answer() { ask answer "$1" && REPLY=$ANSWER; }
answers_afresh() { ask ping "$1"; }

# Only one process may ask at a time, so what the agent does side by side is done in turn.
say_alive() { until identify && set_tags 'berth:state:alive' "$INSTANCE $EPOCHSECONDS"; do nap 1; done; }
attend() { wait "$1"; }
shut_down() {
  step stop
  "$MODE::publish" unhealthy || true
  stop_and_unmount
}

place_file() { ask place "$1" "$2"; }
run_staged() { ask validate "${PLACES[@]}" || { echo "$ANSWER" && return 1; }; }
put_answer() { ask signal "$1" "$2" && echo "$ANSWER"; }
print_listening() { ask listening && echo "$ANSWER"; }

has_new_size() { false; }
mask() { cat; }
note() { [[ $1 != failure ]] || echo "$EPOCHSECONDS $2" >"$RUN_DIR/failure.note"; }
for effect in give_volume write_environment sweep_places guard_links print_journal mask_output flush_mask \
  check_script check_place check_mount chown flock ip sync systemd-notify; do
  eval "$effect() { :; }"
done

ask time
if [[ $1 == pulse ]]; then
  answer_pings
else
  main "$1"
fi
