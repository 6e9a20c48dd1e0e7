# shellcheck shell=bash
# Talking to the Python program above. Keys and replies pass through pipes, and never a command line or a file.

# The pipes to the program, and the process that it answers. A subshell has to start one of its own.
declare -A CLIENT=([owner]='')
# The first word of its last answer.
OUTCOME=

start_client() {
  # A write to a program that has ended must fail, and not end the agent.
  trap : PIPE
  # An alarm cannot interrupt a DNS query, so that gets a short timeout of its own.
  coproc { RES_OPTIONS='timeout:2 attempts:1' exec python3 -I -X utf8 -c "$(print_client_py)" 2>/dev/null; }
  CLIENT=([owner]=$BASHPID [process]=$! [answers]=${COPROC[0]-} [requests]=${COPROC[1]-})
}

# ask_client VERB ARGUMENT...: puts the answer in OUTCOME and REPLY, and succeeds if that is "ok".
# A program that has ended, as when `prepare` has replaced its library, is started again for the next request.
ask_client() {
  if [[ ${CLIENT[owner]} != "$BASHPID" || ! ${COPROC_PID-} ]]; then
    start_client
  fi
  if ! {
    { printf '%s\0' "${@//$'\n'/ }" && echo; } >&"${CLIENT[requests]}" &&
      read -rd '' -u "${CLIENT[answers]}" OUTCOME && IFS= read -rd '' -u "${CLIENT[answers]}" REPLY
  } 2>/dev/null; then
    { kill "${CLIENT[process]}"; wait "${CLIENT[process]}"; } 2>/dev/null
    CLIENT[owner]='' OUTCOME=broken REPLY=''
  fi
  [[ $OUTCOME == ok ]]
}
