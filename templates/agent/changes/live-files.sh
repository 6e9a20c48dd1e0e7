# shellcheck shell=bash
# Files that change in place. Terraform stores each version in SSM documents, and names it in the parameter "files".
# Then it opens a gate, which is a wait condition of CloudFormation, and waits until every server has answered.
# The parameter "gate" has the version and the address to answer at. If one server refuses, it gets its old value back.

# The value of that parameter, the one that has been answered, and an answer that has yet to be delivered.
GATE='' ANSWERED='' OWED_ANSWER=()
# How many servers were to change before this one, when it last looked.
AHEAD=0

read_parameter() {
  local name=$1
  call_aws ssm GetParameter "Name=${PROTOCOL[files.path]}$DEPLOYMENT/$name" && ask_client text Parameter/Value
}

# A version is an id and the number of its documents. Together they hold a line for each file: a row of PLACES, and the
# file in base64.
fetch_files() {
  local version=$1
  local folder=$STATE_DIR/files.$version number encoded='' name path owner mode action content

  if [[ -e $folder/places ]]; then
    return 0
  fi
  for ((number = 1; number <= ${version%%-*}; number++)); do
    call_aws ssm GetDocument "Name=berth.$GROUP.${DEPLOYMENT:0:8}.files-${version#*-}-$number" DocumentVersion=1 &&
      ask_client text Content && [[ $REPLY =~ \"#\ ([A-Za-z0-9+/=]*) ]] || return 1
    encoded+=${BASH_REMATCH[1]}
  done
  (
    umask 077
    mkdir -p "$folder" && echo "$encoded" | base64 --decode | gzip --decompress >"$folder/.all" || exit 1
    while read -r name path owner mode action content; do
      echo "$content" | base64 --decode >"$folder/$name" && echo "files.$version/$name $path $owner $mode $action" || exit 1
    done <"$folder/.all" >"$folder/.places" && rm "$folder/.all" && sync "$folder"/* && mv "$folder"/{.,}places
  )
}

drop_other_files() {
  local folder

  read_version "$ACCEPTED" files
  for folder in "$STATE_DIR"/files.*/; do
    [[ $folder == *".$REPLY/" ]] || rm -r "$folder"
  done
}

put_answer() {
  local address=$1 body=$2
  curl --silent --max-time 10 --output /dev/null --write-out '%{http_code}' --request PUT --header Content-Type: \
    --data-binary @- "$address" <<<"$body"
}

# A gate that has long been closed refuses the answer, which is as good as taking it.
deliver_answer() {
  local address=$1 status=$2 reason=${3//[^ -~]/ }
  local body

  reason=${reason:0:600}
  reason=${reason//\\/\\\\}
  printf -v body '{"Status":"%s","UniqueId":"%s","Data":"","Reason":"%s"}' "$status" "$SERVER" "${reason//\"/\\\"}"
  if [[ $(put_answer "$address" "$body") != [24]* ]]; then
    blocked S3 'it does not take the answer to Terraform' 'give this instance a route to S3'
    return 1
  fi
}

answer() {
  local status=$1 reason=$2

  ANSWERED=$GATE
  OWED_ANSWER=("${GATE#* }" "$status" "$(echo "Server $SERVER $reason" | mask)")
  drop_other_files || true
}

# The servers change in the order of their names, except that one which is sick or has refused these files goes first.
count_ahead() {
  local word=$1
  local server eni

  AHEAD=0
  if is_sick || [[ ! $(print_unrefused "$SERVER" files "$word") ]]; then
    return 0
  fi
  for server in "${!RECORDS[@]}"; do
    eni=${RECORDS[$server]}
    if [[ $server < $SERVER && ${FLEET[$eni.accepted]} == files=* && "${FLEET[$eni.accepted]} " != "$word "* ]] &&
      ! has_turn "$eni"; then
      obstacle "server $server" 'it has not taken its turn' 'run berth status'
      AHEAD=$((AHEAD + 1))
    fi
  done
}

pass_gate() {
  local word=files=${GATE%% *} was_ahead=$AHEAD status=0

  fetch_version "$word" && look_around || return 1
  compare_content "$(print_with "$ACCEPTED" "$word")"
  if [[ $CHANGED ]] && "$MODE::read_maintenance" change && [[ $REPLY ]]; then
    answer FAILURE 'is in maintenance. Run berth maintain --end, and apply again.'
    return 0
  fi
  # The apply that launched this instance has had its try.
  if [[ $word == "${SHUNNED[0]-}" ]]; then
    answer FAILURE "keeps its old files: ${SHUNNED[1]}"
    SHUNNED=()
    return 0
  fi
  count_ahead "$word"
  if find_changing_peer || ((AHEAD < was_ahead)); then
    LAST[progress]=$SECONDS
  fi
  if [[ $CHANGED ]] && ((AHEAD > 0)); then
    return 0
  fi
  change_to files "$word" || status=$?
  if ((status == 0)); then
    [[ ! ${FLEET[${RECORDS[$SERVER]}.files]} ]] || check_refusal || true
    answer SUCCESS 'has the files'
  elif ((status == REFUSED)); then
    answer FAILURE "keeps its old $CHANGED: $VERDICT"
  fi
}

# A refusal stands for as long as Terraform wants those files, and the server does without them.
check_refusal() {
  read_parameter files || return 1
  if [[ $(print_unrefused "$SERVER" files "files=$REPLY") || "$ACCEPTED " == "files=$REPLY "* ]]; then
    set_notice files ''
  fi
}

read_gate() {
  read_parameter gate || return 1
  if [[ $REPLY != "$GATE" ]]; then
    GATE=$REPLY AHEAD=0
    LAST[progress]=$SECONDS
  fi
}

follow_gate() {
  routinely 10 read_gate
  # An instance that Terraform has launched with new files waits for the gate that follows.
  if [[ -e $STATE_DIR/old-gate && $GATE && $GATE != "$(<"$STATE_DIR/old-gate")" ]]; then
    rm "$STATE_DIR/old-gate"
  fi
  if [[ $GATE != "$ANSWERED" && ! -e $STATE_DIR/old-gate ]]; then
    routinely $((1 + AHEAD * 4)) pass_gate
    if [[ $GATE != "$ANSWERED" ]] && ((SECONDS - LAST[progress] > HEALTH_TIMEOUT)); then
      answer FAILURE "cannot change its files: ${OBSTACLE[0]-}: ${OBSTACLE[1]-}. Fix: ${OBSTACLE[2]-}."
    fi
  fi
  if ((${#OWED_ANSWER[@]})) && deliver_answer "${OWED_ANSWER[@]}"; then
    OWED_ANSWER=()
  fi
  if [[ ${FLEET[${RECORDS[$SERVER]}.files]} ]]; then
    routinely 30 check_refusal
  fi
}
