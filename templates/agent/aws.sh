# shellcheck shell=bash
# The AWS API, through curl: a signed call takes 20 ms, where the AWS CLI takes 800 and is missing from most images.

# This instance's id.
INSTANCE=
# "Code: message", if AWS refused the last call.
API_ERROR=
# The seconds to pause after each try of a call.
BACKOFFS=(0 0 1 1)

# Adds a random fraction of a second, so that servers do not ask in step.
nap_at_least() {
  local seconds=$1 fraction=$RANDOM
  nap "$seconds.$fraction"
}

# blocked RESOURCE CAUSE FIX: an obstacle at AWS. A new one is logged, and one that lasts slows the calls down.
blocked() {
  local resource=$1 cause=$2

  if [[ $resource != "${OBSTACLE[0]-}" || $cause != "${OBSTACLE[1]-}" ]]; then
    log "waiting for $resource: $cause"
    obstacle "$@"
    LAST[obstacle]=$SECONDS
  elif ((SECONDS - LAST[obstacle] >= 30)); then
    nap 2
  fi
}

# Learns who and where this instance is. The domain tells the partitions apart.
identify() {
  local id region domain

  if metadata '{instance-id,placement/region,services/domain}' --write-out ' '; then
    read -r id region domain <<<"$REPLY"
  fi
  if [[ ! ${domain-} ]]; then
    blocked metadata 'it does not answer' 'let root reach it'
    return 1
  fi
  INSTANCE=$id
  SESSION[region]=$region
  SESSION[domain]=$domain
  log "this is $INSTANCE in $region"
}

# Keeps the role's keys as a configuration for curl. Metadata has new ones five minutes before the old ones end.
refresh_keys() {
  local value='" *: *"([^"]+)'

  if ((SECONDS < SESSION[keys_expire])); then
    return 0
  fi
  if metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&
    [[ $REPLY =~ AccessKeyId$value.*SecretAccessKey$value.*Token$value ]]; then
    printf -v 'SESSION[keys]' 'user="%s:%s"\nheader="x-amz-security-token:%s"' "${BASH_REMATCH[@]:1}"
    SESSION[keys_expire]=$((SECONDS + 240))
  else
    blocked metadata 'it has no credentials' 'check the instance profile'
    return 1
  fi
}

# post URL CURL OPTION...: prints the answer and its status. Secret options come on standard input.
post() {
  curl --disable --silent --show-error --config - --max-time 15 --connect-timeout 3 --write-out '\n%{http_code}' "$@"
}

# let_curl_sign SERVICE URL CURL OPTION...: a body posted to / is what every curl since 7.75 can sign.
let_curl_sign() {
  local service=$1
  shift
  # Not a here-string, which bash before 5.1 writes to a file.
  echo "${SESSION[keys]}" | post "$@" --aws-sigv4 "aws:amz:${SESSION[region]}:$service"
}

# call_aws SERVICE ACTION CURL OPTION...: posts a signed request, and tries again after passing trouble.
call_aws() {
  local service=$1 action=$2
  shift 2
  # The AWS SDKs' names for the variables that override an endpoint.
  local -A names=([autoscaling]=AUTO_SCALING [elasticloadbalancing]=ELASTIC_LOAD_BALANCING_V2 [monitoring]=CLOUDWATCH)
  local override=AWS_ENDPOINT_URL_${names[$service]-${service^^}}
  local url=${!override:-${AWS_ENDPOINT_URL:-https://$service.${SESSION[region]}.${SESSION[domain]}}}
  local backoff status

  API_ERROR=
  for backoff in "${BACKOFFS[@]}"; do
    refresh_keys || return 1
    if REPLY=$(post_signed "$service" "${url%/}/" "$@" 2>&1); then
      status=${REPLY: -3}
    else
      status=lost
      # A reply that broke off may hold a secret.
      REPLY=$(echo "$REPLY" | grep -ao 'curl: (.*' || true)
    fi
    if [[ $status == 200 ]]; then
      return 0
    fi
    note_refusal "$action" "$url"
    if [[ $status == 4* && ! $API_ERROR =~ Throttl|Expired ]]; then
      return 1
    fi
    SESSION[keys_expire]=0
    nap_at_least "$backoff"
  done
  return 1
}

# briefly COMMAND...: tries each call once, for the watchdog, which must not wait for AWS and comes round again anyway.
briefly() {
  local BACKOFFS=(0)
  "$@"
}

# Finds the error in a reply, which is XML or JSON.
# Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
note_refusal() {
  local action=$1 url=$2
  local code='(<Code>|"__type": ?")([^<"]*)' message=$'(<Message>|"[Mm]essage": ?")([^<"\\\n]{0,200})'

  if [[ $REPLY =~ $code ]]; then
    API_ERROR=${BASH_REMATCH[2]}
    if [[ $REPLY =~ $message ]]; then
      API_ERROR+=": ${BASH_REMATCH[2]}"
    fi
    blocked "$action" "$API_ERROR" 'read docs/troubleshooting.md'
  else
    blocked "$url" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
  fi
}
