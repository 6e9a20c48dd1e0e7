# shellcheck shell=bash

# At a shutdown, the agent that knows the fleet has gone, and AWS is not asked.
is_retired() {
  local eni

  read -r _ eni _ <<<"${INTERFACES[0]}"
  [[ $INSTANCE ]] && briefly read_enis && [[ ${FLEET[$eni.retired]-} ]]
}
