# shellcheck shell=bash
# Reading and renewing secrets. A value passes through pipes and files that only root can read, and never a command
# line or a log.

# The period in which the secrets were last renewed.
SECRETS_PERIOD=

# Puts the value in REPLY, in base64. An ARN names the region to ask.
ask_for_secret() {
  local service=$1 id=$2
  local region=

  if [[ $id == arn:* ]]; then
    IFS=: read -r _ _ _ region _ <<<"$id"
  fi
  if [[ $service == ssm ]]; then
    call_aws "ssm${region:+@$region}" GetParameter "Name=$id" WithDecryption:=true
  else
    call_aws "secretsmanager${region:+@$region}" GetSecretValue "SecretId=$id"
  fi && ask_client secret
}

# Keeps the old value unless it has all of a new one.
read_secret() {
  local name=$1 service=$2 id=$3
  local file=$STATE_DIR/$name

  if ! ask_for_secret "$service" "$id"; then
    return 1
  # This is no here-string, which bash before 5.1 writes to a file.
  elif ! (umask 077 && echo "$REPLY" | base64 --decode >"$file.new"); then
    blocked "secret $id" 'its value could not be saved' 'make room on the root disk'
    return 1
  elif [[ -e $file && $(sha256sum <"$file") == "$(sha256sum <"$file.new")" ]]; then
    rm "$file.new"
  else
    : >"$RUN_DIR/rotated"
    # The mask learns of a value before any script can, and keeps it for as long as the instance lasts.
    sync "$file.new" && ln "$file.new" "$file.$EPOCHREALTIME.held" && mv "$file.new" "$file"
  fi
}

# An instance must have read each secret once. From then on, it starts with what it has if AWS does not answer.
gather_secrets() {
  local secret name service id

  step secrets
  for secret in "${SECRETS[@]}"; do
    read -r name service id <<<"$secret"
    if [[ ! -e $STATE_DIR/$name ]]; then
      # This is long enough for a new policy to take effect.
      await $((LAUNCH_TIMEOUT / 10)) read_secret "$name" "$service" "$id"
    elif ! read_secret "$name" "$service" "$id" && [[ ! $API_ERROR ]]; then
      return 0
    fi
  done
}

# Each server's periods begin at a moment of its own, so that they do not all reload at once.
renew_secrets() {
  local seconds=${BERTH_SECRETS_SECONDS:-120}
  local period=$(((EPOCHSECONDS + seconds * SECRETS_PHASE / 100) / seconds))

  if [[ $period != "$SECRETS_PERIOD" ]]; then
    SECRETS_PERIOD=$period
    # This runs in the background, since the watchdog must not wait for AWS.
    { flock --nonblock 8 && rotate_secrets 8>&- || true; } 8>"$RUN_DIR/secrets.lock" &
  fi
}

rotate_secrets() {
  local secret name service id

  for secret in "${SECRETS[@]}"; do
    read -r name service id <<<"$secret"
    read_secret "$name" "$service" "$id" || log "keeping the old value of secret $id"
  done
  # The lock keeps a reload from meeting a stop.
  {
    flock 9
    if [[ -e $RUN_DIR/rotated && -e $RUN_DIR/started ]]; then
      reload_service 9>&- || log "placing the secrets or reload failed with $?, and is tried again in the next period"
    fi
  } 9>"$RUN_DIR/stop.lock"
}

reload_service() {
  local place name path owner mode

  log 'a secret has changed'
  for place in "${PLACES[@]}"; do
    read -r name path owner mode <<<"$place"
    if [[ ! ${FILES[$name]+set}${BASE64_FILES[$name]+set} ]]; then
      place_file "$name" "$path" "$owner" "$mode" || return $?
    fi
  done
  run_script reload 30 && rm "$RUN_DIR/rotated"
}
