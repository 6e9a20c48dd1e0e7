# shellcheck shell=bash
# Moving the identity: a successor takes it, and a predecessor lets go. EC2 needs seconds for each detach and attach,
# so both sides work in rounds, in which every ENI and volume gets its turn.

# Of the successor's current round: whether it has fenced, and the ids of the parts that it does not have yet.
declare -A ROUND=()

# take_identity SECOND: plays one round. Until that second, a predecessor that has the volumes may go on serving, and
# keeps its ENIs.
take_identity() {
  local patience_ends=$1

  ROUND=([is_fenced]=false [pending]='')
  take_volumes "$patience_ends" && take_enis && [[ ! ${ROUND[pending]} ]]
}

# Comes before the changes of a round, since anything may have happened since the last.
fence_round() {
  if [[ ${ROUND[is_fenced]} == false ]]; then
    fence_again || return 1
    ROUND[is_fenced]=true
  fi
}

# Only a round's first obstacle is told, or they would take turns in the log.
note_pending() {
  local id=$1 cause=$2

  if [[ ! ${ROUND[pending]} ]]; then
    blocked "$id" "$cause" 'stop that instance by force'
  fi
  ROUND[pending]+=" $id"
}

# attach NetworkInterface|Volume ID KEY=VALUE...
attach() {
  local type=$1 id=$2
  shift 2

  if call_aws ec2 "Attach$type" "${type}Id=$id" "InstanceId=$INSTANCE" "$@"; then
    log "attached $id"
  elif [[ $API_ERROR =~ AttachmentLimit|Combination|Zone|Key ]]; then
    fail "$id" "$API_ERROR" 'read docs/troubleshooting.md'
  else
    return 1
  fi
}

attach_eni() {
  local eni=$1 device_index=$2
  attach NetworkInterface "$eni" "DeviceIndex=$device_index" NetworkCardIndex=0
}

# Asks once for each attachment.
detach_eni() {
  local eni=$1
  local attachment=${FLEET[$eni.attachment]}

  if [[ ! ${FLEET[$attachment.ended]-} ]] && call_aws ec2 DetachNetworkInterface "AttachmentId=$attachment" Force=true; then
    FLEET[$attachment.ended]=true
  fi
}

take_enis() {
  local interface eni device_index holder

  read_own_enis || return 1
  for interface in "${INTERFACES[@]}"; do
    read -r _ eni device_index _ <<<"$interface"
    holder=${FLEET[$eni.holder]}
    if [[ ! $holder ]]; then
      fence_round || return 1
      attach_eni "$eni" "$device_index" || ROUND[pending]+=" $eni"
    elif [[ $holder == "$INSTANCE" ]]; then
      continue
    elif [[ ${ROUND[pending]} == *vol-* || ${FLEET[${FLEET[$eni.attachment]}.ended]-} ]]; then
      note_pending "$eni" "$holder has not released it"
    else
      fence_round || return 1
      detach_eni "$eni"
      ROUND[pending]+=" $eni"
    fi
  done
  register_early
}

# Plays one round of a predecessor's. A termination holds up any detach that it overtakes, so its hook waits for this.
detach_own_parts() {
  local eni status=0

  detach_volumes || status=1
  read_own_enis || return 1
  for eni in "${OWN_ENIS[@]}"; do
    if [[ ${FLEET[$eni.holder]-} == "$INSTANCE" ]]; then
      detach_eni "$eni"
      status=1
    fi
  done
  return $status
}

# A pinned eth0 comes free only with the termination, which also takes about a minute.
hand_back_identity() {
  if [[ ${INTERFACES[*]} != *' 0 '* ]]; then
    # Without this, the calls would leave by the ENI that they detach.
    ip rule delete pref 1003 2>/dev/null
    wait_for 60 detach_own_parts
  fi
}
