# shellcheck shell=bash
# attach-eni gives this instance the identity of one server: its network interfaces, addresses and volumes.
# It needs bash, curl, iproute2, util-linux and systemd, and installs nothing.
#
# User data is small, so the pieces are sent without comments, and may get short names.
# Hence no heredocs, and no name of a function or an upper-case variable is put together at run time.

set -Eeuo pipefail
shopt -s nullglob

# What survives a reboot, and what does not.
STATE_DIR=/var/lib/berth
RUN_DIR=/run/berth

STEP=install
ANNOUNCED=
METADATA_TOKEN=
METADATA_TOKEN_EXPIRES=0

# systemd copies standard error to the journal and to the EC2 console.
log() {
  TZ=UTC printf '%(%FT%TZ)T berth: %s\n' -1 "${*//$'\n'/ }" >&2
}

# announce starting|healthy|ready|unhealthy|failed: `berth status` and `berth roll` read these lines from the console.
# A state is repeated every hour, since the console keeps only its last 64 KB.
announce() {
  [[ $ANNOUNCED == "$1 $((SECONDS / 3600))" ]] || log "state=$1"
  ANNOUNCED="$1 $((SECONDS / 3600))"
}

step() {
  STEP=$1
  log "step $STEP"
}

fail() {
  local resource=$1 cause=$2 fix=$3
  log "FAILED at step $STEP: $resource: $cause. Fix: $fix."
  exit 1
}

# A signal ends "wait" at once. "read -t" would save the fork, but its timeout cuts short a trap that is running.
nap() {
  sleep "$1" &
  wait $! || true
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, and returns 1 if time runs out.
# Most waits end within moments, so the pause starts at 20 ms and grows to half a second.
wait_for() {
  local wait_ends=$((SECONDS + $1)) wait_ms=20
  shift
  until "$@"; do
    ((SECONDS <= wait_ends)) || return 1
    nap "0.$((wait_ms / 100))$((wait_ms / 10 % 10))"
    ((wait_ms >= 500)) || wait_ms=$((wait_ms + 10))
  done
}

imds() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  curl -sf -m 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/ into REPLY. Fails if it is not there (yet).
# The token goes through standard input, which keeps it off the command line.
metadata() {
  if ((SECONDS >= METADATA_TOKEN_EXPIRES)); then
    METADATA_TOKEN=$(imds api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return
    METADATA_TOKEN_EXPIRES=$((SECONDS + 600))
  fi
  REPLY=$(imds "meta-data/$1" "${@:2}" -H @- <<<"X-aws-ec2-metadata-token: $METADATA_TOKEN")
}
