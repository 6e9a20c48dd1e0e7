# shellcheck shell=bash
# Calling AWS.

# This instance's id.
INSTANCE=
# "Code: message", if AWS refused the last call.
API_ERROR=

# Adds a random fraction of a second, so that servers do not ask in step.
nap_at_least() {
  local seconds=$1 fraction=$RANDOM
  nap "$seconds.$fraction"
}

# blocked RESOURCE CAUSE FIX: records an obstacle at AWS. A new one is logged, and one that lasts slows the calls down.
blocked() {
  local resource=$1 cause=$2

  if [[ $resource != "${OBSTACLE[0]-}" || $cause != "${OBSTACLE[1]-}" ]]; then
    log "waiting for $resource: $cause"
    obstacle "$@"
    LAST[obstacle]=$SECONDS
  elif ((SECONDS - LAST[obstacle] >= 30)) && is_patient; then
    nap 2
  fi
}

# A watch must not wait for AWS, and comes round again anyway. Nor must a reboot or a shutdown.
is_patient() {
  [[ $STEP != @(watch|change|standby|kept|secrets|stop) ]]
}

# Learns who and where this instance is, unless that is known. The domain tells the partitions apart.
identify() {
  local id region domain

  if [[ $INSTANCE ]]; then
    return 0
  elif metadata '{instance-id,placement/region,services/domain}' --write-out ' '; then
    read -r id region domain <<<"$REPLY"
  fi
  if [[ ! ${domain-} ]]; then
    blocked metadata 'it does not answer' 'let root reach it'
    return 1
  fi
  INSTANCE=$id
  SESSION+=([region]=$region [domain]=$domain)
  log "this is $INSTANCE in $region"
}

# Metadata has the role's new keys five minutes before the old ones end.
refresh_keys() {
  if ((SECONDS < SESSION[keys_expire])); then
    return 0
  elif metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" && [[ $REPLY == *Token* ]]; then
    SESSION+=([keys]=$REPLY [keys_expire]=$((SECONDS + 240)))
  else
    blocked metadata 'it has no credentials' 'check the instance profile'
    return 1
  fi
}

# call_aws SERVICE[@REGION] ACTION [KEY=VALUE...]: makes a call, and tries up to four times if the trouble may pass.
# REPLY has the number of pages, whose content ask_client can then select from.
call_aws() {
  local service=${1%@*} region=${1#*@} action=$2
  shift 2
  local attempt subject=$action

  # A refusal names the secret that it is about.
  if [[ $action == GetSecretValue || $* == *WithDecryption* ]]; then
    subject="secret ${1#*=}"
  fi
  API_ERROR=
  identify || return 1
  if [[ $region == "$service" ]]; then
    region=${SESSION[region]}
  fi
  for attempt in 1 2 3 4; do
    refresh_keys || return 1
    if ask_client call "$attempt" "${SESSION[keys]}" "$region" "${SESSION[domain]}" "$service" "$action" "$@"; then
      API_ERROR=
      return 0
    fi
    case $OUTCOME in
      lost) blocked "${REPLY%%: *}" "${REPLY#*: }" 'give this instance a route to AWS' ;;
      broken) blocked python3 'it ended without an answer' 'check that the image has Python 3.9 or later' ;;
      *)
        API_ERROR=$REPLY
        blocked "$subject" "$API_ERROR" 'read docs/troubleshooting.md'
        ;;
    esac
    if [[ $API_ERROR == *Expired* ]]; then
      SESSION[keys_expire]=0
    fi
    if [[ $OUTCOME == refused ]] || ! is_patient; then
      return 1
    fi
    nap_at_least $((attempt / 3))
  done
  return 1
}
