# shellcheck shell=bash
# The AWS API, through curl: a signed call takes 20 ms, where the AWS CLI takes 800 and is missing from most images.

DOMAIN='' ERROR='' CREDENTIALS_EXPIRES=0 BLOCKED_SINCE=0
# What the agent is waiting for, as the arguments of fail. It is reported if time runs out.
OBSTACLE=(AWS 'it does not answer' 'apply again')

# blocked RESOURCE CAUSE FIX: notes why there is no progress, and returns 1. A long wait goes easy on the API.
blocked() {
  if [[ ${OBSTACLE[*]} != "$*" ]]; then
    log "waiting for $1: $2"
    OBSTACLE=("$@") BLOCKED_SINCE=$SECONDS
  fi
  ((SECONDS - BLOCKED_SINCE < 30)) || nap 2
  return 1
}

# The domain tells the partitions apart.
identify() {
  metadata '{instance-id,placement/region,services/domain}' -w ' ' && read -r INSTANCE REGION DOMAIN <<<"$REPLY"
  [[ $DOMAIN ]] || blocked metadata 'it does not answer' 'let root reach it'
}

# Sets CREDENTIALS, as a curl configuration. Metadata has new ones five minutes before the old ones end.
read_credentials() {
  local value='[": ]+([^"]+)'
  ((SECONDS >= CREDENTIALS_EXPIRES)) || return 0
  metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&
    [[ $REPLY =~ KeyId$value.*AccessKey$value.*\"Token$value ]] ||
    blocked metadata 'it has no credentials' 'check the instance profile' || return
  printf -v CREDENTIALS 'user="%s:%s"\nheader="X-Amz-Security-Token: %s"' "${BASH_REMATCH[@]:1}"
  CREDENTIALS_EXPIRES=$((SECONDS + 240))
}

# aws SERVICE OVERRIDE VERSION ACTION [KEY=VALUE...]: puts every page of the reply in REPLY, or its error in ERROR.
# A form posted to / is what every curl since 7.75 signs correctly. The credentials never touch a command line.
aws() {
  local url=AWS_ENDPOINT_URL_$2 field form=() next=() pages='' failures=0
  url=${!url:-${AWS_ENDPOINT_URL:-https://$1.$REGION.$DOMAIN}}
  for field in "Version=$3" "Action=$4" "${@:5}"; do
    form+=(--data-urlencode "$field")
  done
  ERROR=
  while ((failures < 4)) && read_credentials; do
    REPLY=$(echo "$CREDENTIALS" | curl -qsSK - -m 15 --connect-timeout 3 -w '\n%{http_code}' \
      --aws-sigv4 "aws:amz:$REGION:$1" "${form[@]}" "${next[@]}" "${url%/}/" 2>&1) && [[ $REPLY == *200 ]] && {
      pages+=$REPLY
      [[ $REPLY =~ extToken\>([^<]+)\</ ]] || { REPLY=$pages && return; }
      next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
      continue
    }
    # Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
    if [[ $REPLY =~ Code\>([^<]*).*\<Message\>([^<$'\n']{0,200}) ]]; then
      ERROR="${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
      blocked "$4" "$ERROR" 'read docs/troubleshooting.md'
    else
      blocked "$url" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
    fi
    [[ $REPLY != *4?? || $ERROR =~ Throttl|Expired ]] || return
    CREDENTIALS_EXPIRES=0
    nap "$((failures++ / 2)).$RANDOM"
  done
  return 1
}
