# shellcheck shell=bash
# What each server has accepted and refused, and whose turn it is. That stands in tags of its first ENI, where a peer, a
# successor and `berth status` can read it.

# The id of that ENI, by server.
declare -A RECORDS=()

# Sorts out what read_enis has read. While an ENI is being replaced a server has two, and the one in use counts.
index_records() {
  local eni server part own=${RECORDS[$SERVER]-}

  RECORDS=()
  for eni in ${FLEET[enis]-}; do
    server=${FLEET[$eni.server]}
    if [[ ${FLEET[$eni.peer]} && ! ${FLEET[$eni.retired]} && (${FLEET[$eni.holder]} || ! ${RECORDS[$server]-}) ]]; then
      RECORDS[$server]=$eni
      FLEET[$eni.accepted]=
      for part in {1..${PROTOCOL[accepted.parts]}}; do
        FLEET[$eni.accepted]+=${FLEET[$eni.accepted$part]}
      done
      FLEET[$eni.accepted]=${FLEET[$eni.accepted]//,/ }
    fi
  done
  # A reply may lack this server's own, which the callers go on using.
  if [[ ! ${RECORDS[$SERVER]-} ]]; then
    [[ ! $own ]] || RECORDS[$SERVER]=$own
    return 1
  fi
}

read_records() {
  { [[ ${FLEET[instances]-} ]] || read_instances; } && read_enis && index_records
}

# set_records KEY VALUE [KEY VALUE...]: AWS writes them all or none.
set_records() {
  local count=0 fields=()

  while (($#)); do
    fields+=("Tag.$((++count)).Key=$1" "Tag.$count.Value=$2")
    shift 2
  done
  call_aws ec2 CreateTags "ResourceId.1=${RECORDS[$SERVER]}" "${fields[@]}"
}

# AWS Config bills each change of a tag, so this and the next write only what differs.
publish_accepted() {
  local eni=${RECORDS[$SERVER]} text=${ACCEPTED// /,} part pairs=()

  if [[ ${FLEET[$eni.accepted]} == "$ACCEPTED" ]]; then
    return 0
  fi
  for part in {1..${PROTOCOL[accepted.parts]}}; do
    if [[ ${text:part * 256 - 256:1}${FLEET[$eni.accepted$part]} ]]; then
      pairs+=("${PROTOCOL[accepted.prefix]}$part" "${text:part * 256 - 256:256}")
    fi
  done
  set_records "${pairs[@]}" && FLEET[$eni.accepted]=$ACCEPTED
}

# set_notice files|secrets|reads TEXT: the text starts with the marks of the versions that it is about.
set_notice() {
  local subject=$1 text=${2//[^ -~]/ }
  local eni=${RECORDS[$SERVER]}

  text=${text:0:256}
  note "$subject" "${text#* }"
  if [[ ${FLEET[$eni.$subject]} != "$text" ]]; then
    set_records "${PROTOCOL[notice.prefix]}$subject" "$text" && FLEET[$eni.$subject]=$text
  fi
}

# refuse files|secrets WORDS REASON: a version's mark is the start of its part and the end of its version.
refuse() {
  local subject=$1 words=$2 reason=$3
  local word marks=

  for word in $words; do
    marks+=${word:0:2}${word: -8},
  done
  set_notice "$subject" "$marks $(echo "$reason" | mask)"
}

# Prints those of the words that this server has not refused.
print_unrefused() {
  local server=$1 subject=$2 words=$3
  local notice=${FLEET[${RECORDS[$server]}.$subject]} word

  for word in $words; do
    [[ ${notice%% *} == *"${word:0:2}${word: -8},"* ]] || echo "$word"
  done
}

# is_refusing files|secrets [WORD]: succeeds if some server refuses that version, or any.
is_refusing() {
  local subject=$1 word=${2-}
  local eni

  for eni in "${RECORDS[@]}"; do
    [[ ${FLEET[$eni.$subject]%% *} != *"${word:0:2}${word: -8},"* ]] || return 0
  done
  return 1
}

# Prints those of the words that some server runs on.
print_proven() {
  local words=$1
  local eni word all=

  for eni in "${RECORDS[@]}"; do
    all+=" ${FLEET[$eni.accepted]} "
  done
  for word in $words; do
    [[ $all != *" $word "* ]] || echo "$word"
  done
}

# Puts in REPLY another server that is in the middle of a change, and fails if there is none.
find_changing_peer() {
  for REPLY in "${!RECORDS[@]}"; do
    if [[ $REPLY != "$SERVER" ]] && has_turn "${RECORDS[$REPLY]}"; then
      return 0
    fi
  done
  return 1
}
