# shellcheck shell=bash
# The spare's end of the connection to its holder. The answers come on descriptor 3.

# The process that keeps the connection.
PINGER=

# Prints each answer, which is the second by the holder's clock.
ping_holder() {
  local address=$1
  local second

  trap - ERR
  exec 4<>"/dev/tcp/$address/${PROTOCOL[port.pulse]}" || exit 0
  while echo >&4 && read -ru 4 second && [[ $second =~ ^[0-9]+$ ]] && echo "$second"; do
    sleep 1
  done
} 2>/dev/null

start_pinging() {
  local address=$1

  exec 3< <(ping_holder "$address")
  PINGER=$!
}

stop_pinging() {
  kill "$PINGER" 2>/dev/null || true
  exec 3<&-
}

# Puts the next answer in REPLY. Returns 1 if the connection has closed, and more if the seconds run out.
await_answer() {
  local seconds=$1
  read -rt "$seconds" -u 3
}

# After a partition, TCP may wait minutes before it tries the old connection again.
answers_afresh() {
  local address=$1 status=0

  read -rt 1 _ < <(ping_holder "$address") || status=1
  kill $! 2>/dev/null || true
  return $status
}
