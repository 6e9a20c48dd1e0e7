# shellcheck shell=bash
# Reading secrets, and following their changes. A value passes through pipes and files that only root can read, and
# never a command line or a log.

# The period in which the secrets were last read.
SECRETS_PERIOD=
# The newest version of each that could be read, as a content.
NEWEST=
# Why one could not be read, in the last period and in the one before.
UNREAD='' UNREAD_BEFORE=''

# Puts the version in REPLY. An ARN names the region to ask. A parameter that is made anew counts from one again, so its
# time is a part of its version.
ask_for_secret() {
  local service=$1 id=$2 version=$3
  local region='' number

  if [[ $id == arn:* ]]; then
    IFS=: read -r _ _ _ region _ <<<"$id"
  fi
  if [[ $service == ssm ]]; then
    call_aws "ssm${region:+@$region}" GetParameter "Name=$id${version:+:${version%-*}}" WithDecryption:=true &&
      ask_client text Parameter/Version && number=$REPLY &&
      ask_client text Parameter/LastModifiedDate && REPLY=$number-${REPLY//[^0-9]/}
  else
    call_aws "secretsmanager${region:+@$region}" GetSecretValue "SecretId=$id" ${version:+"VersionId=$version"} &&
      ask_client text VersionId && REPLY=${REPLY//[^A-Za-z0-9-]/_}
  fi
}

# read_secret PART [VERSION]: saves that version or the newest, and puts it in REPLY.
# The mask learns of a value by its file's name, before any script can, and keeps it for as long as the instance lasts.
read_secret() {
  local part=$1 wanted=${2-}
  local name service id version file

  read -r name service id <<<"${SOURCES[$part]}"
  ask_for_secret "$service" "$id" "$wanted" && [[ $REPLY == "${wanted:-$REPLY}" ]] || return 1
  version=$REPLY
  file=$STATE_DIR/$name.$version
  # This is no here-string, which bash before 5.1 writes to a file.
  if [[ ! -e $file.held ]] && ! { ask_client secret && (umask 077 && echo "$REPLY" | base64 --decode >"$file") &&
    sync "$file" && mv "$file" "$file.held"; }; then
    blocked "secret $id" 'its value could not be saved' 'make room on the root disk'
    return 1
  fi
  REPLY=$version
}

# If AWS does not answer for one, the others are not asked for, since the watchdog must not wait.
read_newest() {
  local part

  NEWEST='' UNREAD_BEFORE=$UNREAD UNREAD=''
  for part in "${!SOURCES[@]}"; do
    if read_secret "$part"; then
      NEWEST+=" $part=$REPLY"
      continue
    fi
    UNREAD="secret ${SOURCES[$part]##* } cannot be read: ${OBSTACLE[1]-}"
    log "keeping the old value of secret ${SOURCES[$part]##* }"
    [[ $API_ERROR ]] || return 0
  done
}

# Each server's periods begin at a moment of its own, so that they do not all ask at once.
is_new_period() {
  local seconds=${BERTH_SECRETS_SECONDS:-120}
  local period=$(((EPOCHSECONDS + seconds * SECRETS_PHASE / 100) / seconds))

  [[ $period != "$SECRETS_PERIOD" ]] && SECRETS_PERIOD=$period
}

# A single read that fails may be a blip.
report_reads() {
  if [[ ! $UNREAD ]]; then
    set_notice reads ''
  elif [[ $UNREAD_BEFORE ]]; then
    set_notice reads "- $UNREAD"
  fi
}

follow_secrets() {
  local is_due=false

  if is_new_period; then
    read_newest
    is_due=true
  elif [[ ${LAST[secrets_wait]-} ]] && is_due secrets_wait $((10 + ${#RECORDS[@]})); then
    is_due=true
  fi
  if [[ $is_due == true ]] && look_around; then
    unset 'LAST[secrets_wait]'
    report_reads || true
    renew_secrets || (($? != WAITING)) || LAST[secrets_wait]=$SECONDS
  fi
}

# A server that has refused a value is the only one to try anything new, until that value is gone.
renew_secrets() {
  local news fresh

  news=$(print_new_in "$NEWEST" "$ACCEPTED")
  fresh=$(print_unrefused "$SERVER" secrets "$news")
  if [[ $fresh == "$news" ]]; then
    set_notice secrets '' || return 1
    if is_refusing secrets; then
      news=$(print_proven "$news")
    fi
    [[ ! $news ]] || change_to secrets "$news"
  elif [[ $fresh ]]; then
    # The new value may work by itself, as a password does, or only with the refused one, as a key with its certificate.
    change_to secrets "$fresh" "$news"
  elif [[ ${FLEET[${RECORDS[$SERVER]}.secrets]} == *': validate exited'* ]]; then
    # This costs the service nothing, and what validate asks may have changed.
    change_to secrets "$news"
  fi
}
