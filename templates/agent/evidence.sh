# shellcheck shell=bash
# What a failure leaves for whoever is on call. The mode supplies record_failure.

# The journal since the start script began. If a unit or a script has failed, only its lines and the scripts' output.
print_journal() {
  local journal=(journalctl -q --no-hostname --since "-$((SECONDS - ${LAST[start]-0} + 1))s") unit

  unit=$("${journal[@]}" -o cat --output-fields UNIT MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c | tail -n 1)
  [[ $STEP != @(prepare|start) ]] || unit=${unit:-attach-eni}
  "${journal[@]}" ${unit:+-u "$unit" -u attach-eni} | grep -v " ${PROTOCOL[console.prefix]} " | tail -n 15
}

testify() {
  local journal

  flush_mask
  journal=$(print_journal 2>/dev/null | mask | sed "s/^/${PROTOCOL[console.journal]}/")
  echo "$journal" >&2
  record_failure "$journal"
}
