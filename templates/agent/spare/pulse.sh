# shellcheck shell=bash
# The holder's side of a running spare's watch. A hung host's kernel may still accept a connection, so the answers
# come from a process, which systemd starts for each connection. It does not depend on the agent running.

open_pulse() {
  local unit=/run/systemd/system/attach-eni-pulse

  if [[ ! -e $STATE_DIR/asg ]]; then
    await "$(time_left)" locate "$INSTANCE"
    update_file "$STATE_DIR/asg" "${FLEET[$INSTANCE.asg]}"
  fi
  mkdir -p "${unit%/*}"
  cat >"$unit.socket" <<UNIT
[Socket]
ListenStream=${PROTOCOL[port.pulse]}
Accept=yes
UNIT
  # A shutdown ends it before the network, so that the spare sees the connection close and not fall silent.
  cat >"$unit@.service" <<'UNIT'
[Unit]
After=network-online.target
CollectMode=inactive-or-failed

[Service]
ExecStart=/bin/bash -c '. /run/attach-eni; answer_pings'
StandardInput=socket
StandardError=journal
UNIT
  { systemctl daemon-reload && systemctl start "${unit##*/}.socket"; } || log 'no spare can watch this instance'
}

# Tries until AWS has heard it, however long AWS is away. Tries overlap, since one that hangs would outlast the
# spare's patience.
say_alive() {
  trap 'exit 0' USR1
  while :; do
    if identify; then
      { set_tags "${PROTOCOL[tag.alive]}" "$INSTANCE $EPOCHSECONDS" && kill -USR1 $$; } 2>/dev/null &
    fi
    nap 1
  done
}

# The spare pings again only when it has heard the answer. If the pings stop, it may be cut off from this instance
# and taking that for a hang, so it is told otherwise by way of AWS.
answer_pings() {
  # A spare that hangs up is no error.
  trap '' PIPE
  while read -rt 3 _ && echo "$EPOCHSECONDS"; do :; done 2>/dev/null
  exec </dev/null >/dev/null
  import_environment
  STEP=watch
  ASG=$(<"$STATE_DIR/asg")
  # Only one connection's process speaks at a time.
  exec 9<"$STATE_DIR/asg"
  flock 9
  say_alive
}
