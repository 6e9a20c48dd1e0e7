# shellcheck shell=bash
# The mask, which all that the agent and its scripts print or record passes. It knows every value that this instance
# has held, from the files *.held in STATE_DIR.

# What the commands read on the console and in the tags. It is never masked, whatever words a secret has.
OWN_WORDS='[0-9T:-]{19}Z ${PROTOCOL[console.prefix]} '
OWN_WORDS+='(${PROTOCOL[console.state]}[a-z]+( ${PROTOCOL[console.repeats]}[0-9]+)?|step [a-z]+'
OWN_WORDS+='|${PROTOCOL[console.answer]}[0-9]+ [a-z]+|${PROTOCOL[console.stopped]} [0-9]+|${PROTOCOL[console.busy]})?'
OWN_WORDS+='| ${PROTOCOL[console.takes]}(restart|,step-down)+| ${PROTOCOL[console.since]}[0-9]{10} '
OWN_WORDS+='|${PROTOCOL[console.failure]} at step [a-z]+:|${PROTOCOL[console.prefix]} [|] '

# Copies lines through the Python program above. Whenever that fails, the shell takes one line and then tries it again.
# So the input is always read, and nothing but the agent's own words gets out once there is a value to hide.
mask() {
  local line

  until python3 -Ic "$(print_mask_py)" "$OWN_WORDS" "$STATE_DIR" "$RUN_DIR/flushed.$$" 2>/dev/null; do
    IFS= read -r line || return 0
    # This is how the line of flush_mask looks to the shell.
    if [[ ! $line ]]; then
      : >"$RUN_DIR/flushed.$$"
    elif [[ $(echo "$STATE_DIR"/*.held) ]]; then
      echo "$(echo "$line" | grep -aoE "$OWN_WORDS" | tr -d '\n') (withheld, since python3 cannot mask it)"
    else
      echo "$line"
    fi
  done
}

# The mask ends only when its last writer has, which may be a daemon that outlives the agent.
mask_output() {
  # The output of the checks waits there as it is.
  chmod 700 "$RUN_DIR"
  exec &> >(
    set +e
    trap '' TERM PIPE
    mask
  )
  trap flush_mask EXIT
}

# Waits until all that has been printed is through the mask, which answers a line that ends in a null byte.
flush_mask() {
  rm -f "$RUN_DIR/flushed.$$"
  printf '\0\n'
  wait_for 5 test -e "$RUN_DIR/flushed.$$" || true
}
