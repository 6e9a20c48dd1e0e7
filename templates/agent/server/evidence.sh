# shellcheck shell=bash
# What a failure leaves for whoever is on call.

# Prints the journal since the start script began. If a unit or a script has failed, only its lines and the scripts'
# output are of interest.
print_journal() {
  local journal=(journalctl -q --no-hostname --since "-$((SECONDS - ${LAST[start]-0} + 1))s") unit

  unit=$("${journal[@]}" -o cat --output-fields UNIT MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c | tail -n 1)
  if [[ ! $unit && $STEP == @(rehearse|prepare|validate|start) ]]; then
    unit=attach-eni
  fi
  "${journal[@]}" ${unit:+-u "$unit" -u attach-eni} | grep -v " ${PROTOCOL[console.prefix]} " | tail -n 15
}

on_exit() {
  local journal

  set +e
  trap - ERR
  if has_secrets; then
    flush_mask
  fi
  journal=$(print_journal 2>/dev/null | sed "s/^/${PROTOCOL[console.journal]}/")
  echo "$journal" >&2
  "$MODE::after_failure" "$journal"
}
