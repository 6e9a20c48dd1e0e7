# shellcheck shell=bash
# The protocol of forms and XML, which every service here but SSM speaks.

# query SERVICE VERSION ACTION [KEY=VALUE...]: puts every page of the answer in REPLY.
query() {
  local service=$1 version=$2 action=$3
  shift 3
  local field form=() next=() pages=

  for field in "Version=$version" "Action=$action" "$@"; do
    form+=(--data-urlencode "$field")
  done
  while call_aws "$service" "$action" "${form[@]}" "${next[@]}"; do
    pages+=$REPLY
    if [[ ! $REPLY =~ \<[Nn]extToken\>([^<]+) ]]; then
      REPLY=$pages
      return 0
    fi
    next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
  done
  return 1
}
