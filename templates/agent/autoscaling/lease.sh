# shellcheck shell=bash
# A place in the budget, which a successor takes by a claim and a spare by a lock.
#
# Tags have no compare-and-swap. So an instance declares its lease in a tag of its ASG, reads that back, and only then
# trusts its count of the others'. Of two that declare at once, at least the later sees the earlier, withdraws, and
# tries again after a random pause.

declare -A LEASE_TAGS=([claim]=${PROTOCOL[tag.claim]} [lock]=${PROTOCOL[tag.lock]})
# The value that this instance has declared and not withdrawn, and whether its tag may still hold one.
declare -A LEASE=([value]='' [is_written]=false)

# take_lease claim|lock VALUE COMMAND...: plays one round on what read_asgs last read, and succeeds once the lease holds.
# The command counts, and succeeds if there is room. The caller lets a second pass before it reads again, in which a
# lease that another declared a moment earlier reaches every copy of the tags.
take_lease() {
  local kind=$1 value=$2
  shift 2

  if ! "$@"; then
    withdraw_lease "$kind"
    nap_at_least $((RANDOM % 3))
    return 1
  elif [[ ${LEASE[value]} == "$value" && ${FLEET[$ASG.$kind]} == "$value" ]]; then
    return 0
  fi
  LEASE=([value]=$value [is_written]=true)
  set_tags "${LEASE_TAGS[$kind]}" "$value"
  return 1
}

# Also withdraws a claim from before the agent was restarted.
withdraw_lease() {
  local kind=$1

  LEASE[value]=
  if [[ ${LEASE[is_written]} == true || ${FLEET[$ASG.$kind]} == "$INSTANCE "* ]] && set_tags "${LEASE_TAGS[$kind]}" none; then
    LEASE[is_written]=false
  fi
}
