# shellcheck shell=bash
# The AWS API, through curl: a signed call takes 20 ms, where the AWS CLI takes 800 and is missing from most images.

CREDENTIALS_EXPIRE=0
# What the agent is waiting for, as the arguments of fail: it is reported if time runs out.
OBSTACLE=()

# blocked RESOURCE CAUSE FIX: notes why there is no progress, and returns 1.
blocked() {
  [[ ${OBSTACLE[*]} == "$*" ]] || log "waiting for $1: $2"
  OBSTACLE=("$@")
  return 1
}

# The domain tells the partitions apart.
identify() {
  metadata '{instance-id,placement/region,services/domain}' -w ' ' && read -r INSTANCE REGION DOMAIN <<<"$REPLY" &&
    [[ $DOMAIN ]] || blocked metadata 'it does not answer' 'let root reach it'
}

# Sets CREDENTIALS, as a curl configuration.
read_credentials() {
  ((SECONDS >= CREDENTIALS_EXPIRE)) || return 0
  local key values=()
  metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" || return
  for key in AccessKeyId SecretAccessKey Token; do
    [[ $REPLY =~ \"$key\"\ *:\ *\"([^\"]+) ]] || return
    values+=("${BASH_REMATCH[1]}")
  done
  printf -v CREDENTIALS 'user="%s:%s"\nheader="X-Amz-Security-Token: %s"' "${values[@]}"
  # Metadata has new credentials five minutes before the old ones end.
  CREDENTIALS_EXPIRE=$((SECONDS + 240))
}

# request SERVICE OVERRIDE-VARIABLE VERSION ACTION [KEY=VALUE...]: puts one reply in REPLY, or its error in ERROR.
# A form posted to / is what every curl since 7.75 signs correctly. The credentials never touch a command line.
request() {
  local service=$1 url=${!2:-${AWS_ENDPOINT_URL:-https://$1.$REGION.$DOMAIN}} action=$4 field form=() attempt
  for field in "Version=$3" "Action=$action" "${@:5}"; do
    form+=(--data-urlencode "$field")
  done
  for attempt in 0 1 2 3; do
    nap "$((attempt / 3)).$((attempt ? RANDOM : 0))"
    ERROR=
    read_credentials || blocked metadata 'it has no credentials' 'check the instance profile' || continue
    REPLY=$(echo "$CREDENTIALS" | curl -qsSK - -m 15 --connect-timeout 3 -w '\n%{http_code}' \
      --aws-sigv4 "aws:amz:$REGION:$service" "${form[@]}" "${url%/}/" 2>&1) && [[ $REPLY == *200 ]] && return
    # Only the start of a message is kept: the one about a bad signature goes on to quote the session token.
    if [[ $REPLY =~ \<Code\>([^<]*).*\<Message\>([^<$'\n']{0,200}) ]]; then
      ERROR="${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
      blocked "$action" "$ERROR" 'look the code up in docs/troubleshooting.md'
    else
      blocked "$url" "${REPLY%%$'\n'*}" 'give the boot interface a route to AWS'
    fi
    [[ $REPLY != *4?? || $ERROR =~ Throttl|RequestLimit|Expired ]] || break
    CREDENTIALS_EXPIRE=0
  done
  return 1
}

# As request, but REPLY holds every page.
aws() {
  local pages next=()
  while request "$@" "${next[@]}"; do
    pages+=$REPLY
    [[ $REPLY =~ \<[nN]extToken\>([^<]+) ]] || { REPLY=$pages && return; }
    next=("NextToken=${BASH_REMATCH[1]}")
  done
  return 1
}
