# shellcheck shell=bash
# Who holds this server's identity, and whether it may be taken from them.

# Such an instance may have clients, even if it is leaving. One that the agent cannot see is taken to answer.
is_answering() {
  local id=$1
  [[ ${FLEET[$id.power]-running} == running && ${FLEET[$id.health]-Healthy} == Healthy &&
    ${FLEET[$id.lifecycle]-InService} =~ InService|Terminating:Wait ]]
}

is_serving() {
  local id=$1
  is_answering "$id" && ! is_leaving "$id"
}

# An instance is older than this one if its ASG is, or if it was launched earlier in the same ASG. Ids break a tie.
# An ASG that has lost its tags since an earlier read does not count, because the fence would not reach it.
is_older() {
  local id=$1
  local asg=${FLEET[$id.asg]-} launched=${FLEET[$id.launched]-}

  if [[ $asg == "$ASG" ]]; then
    [[ $launched && $launched$id < ${FLEET[$INSTANCE.launched]}$INSTANCE ]]
  else
    [[ "${FLEET[generations]} " == *" $asg "* ]] && is_older_asg "$asg" "$ASG"
  fi
}

is_predecessor() {
  local id=$1
  [[ ${FLEET[$id.server]-} == "$SERVER" ]] && { is_leaving "$id" || is_older "$id"; }
}

# Prints the instance that has what this one lacks, or "none". check_holders says whether it may be taken.
print_holder() {
  local id holder found=none

  for id in "${OWN_VOLUMES[@]}" "${OWN_ENIS[@]}"; do
    holder=${FLEET[$id.holder]-}
    if [[ $holder && $holder != "$INSTANCE" ]]; then
      found=$holder
    fi
  done
  echo "$found"
}

# Nothing is taken from a stranger or a successor.
check_holders() {
  local id holder

  for id in "${OWN_VOLUMES[@]}" "${OWN_ENIS[@]}"; do
    holder=${FLEET[$id.holder]-}
    if [[ ! ${FLEET[$id.server]-} ]]; then
      blocked "$id" 'it is gone, or has lost its tags' 'apply again'
    elif [[ ! $holder || $holder == "$INSTANCE" ]]; then
      continue
    elif ! is_predecessor "$holder"; then
      blocked "$id" "it is held by $holder, which is not a predecessor" 'detach it, or name its group in takeOverFrom'
    elif [[ ${FLEET[$id.doomed]} == true ]]; then
      blocked "$id" "it would be deleted with $holder" 'clear DeleteOnTermination'
    else
      continue
    fi
    return 1
  done
}
