# shellcheck shell=bash
# Saying what the agent does, and why it gives up.

# The first survives a reboot, and the second does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

# The step under way, which a failure names.
STEP=install
# The line that says why the agent gave up.
FAILURE=

# Standard error passes the mask, and systemd copies it to the journal and to the EC2 console.
log() {
  local message=$1
  TZ=UTC printf '%(%FT%TZ)T %s %s\n' "$EPOCHSECONDS" "${PROTOCOL[console.prefix]}" "${message//$'\n'/ }" >&2
}

# Keeps the latest word on a subject, with its time, for `attach-eni status`.
note() {
  local subject=$1 text=$2
  { echo "$EPOCHSECONDS $text" >"$RUN_DIR/$subject.note"; } 2>/dev/null || true
}

# announce STATE [REMARK]: writes a line of the console that the commands and other agents read.
announce() {
  local state=$1

  note state "$state"
  log "${PROTOCOL[console.state]}$*"
}

step() {
  STEP=$1
  note step "$STEP"
  note waiting ''
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3 function=${4-${FUNCNAME[1]}}

  FAILURE="${PROTOCOL[console.failure]} at step $STEP: $resource: $cause. Fix: $fix. Function: $function."
  note failure "$FAILURE"
  log "$FAILURE"
  exit 1
}
