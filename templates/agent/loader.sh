# shellcheck shell=bash
# Fetches the bundle, which is the user's scripts and attach-eni.sh, and puts it in this script's place.

get_document() {
  local name=$1 version=$2
  call_aws ssm GetDocument \
    --header 'Content-Type: application/x-amz-json-1.1' --header 'X-Amz-Target: AmazonSSM.GetDocument' \
    --data "{\"Name\": \"$name\", \"DocumentVersion\": \"$version\"}"
}

# Adds a document's part of the bundle to a file. Each change of the bundle is a new version of every document,
# so an older generation of the server finds its own part further back.
fetch_part() {
  local name=$1 file=$2
  local part="$BUNDLE_SHA256 ([A-Za-z0-9+/=]*)" number='"DocumentVersion": ?"([0-9]+)"'
  local version

  get_document "$name" "\$LATEST" && [[ $REPLY =~ $number ]] || return 1
  version=${BASH_REMATCH[1]}
  until [[ $REPLY =~ $part ]]; do
    version=$((version - 1))
    if ((version == 0)); then
      blocked "$name" "none of its versions holds the bundle $BUNDLE_SHA256" 'apply again'
      return 1
    fi
    # Someone may have deleted a version.
    get_document "$name" "$version" || [[ $API_ERROR == InvalidDocumentVersion* ]] || return 1
  done
  echo "${BASH_REMATCH[1]}" >>"$file"
}

fetch_bundle() {
  local file=$1
  local deadline=$((SECONDS + LAUNCH_TIMEOUT / 2)) parts=$file.base64
  local name

  await $((deadline - SECONDS)) identify
  : >"$parts"
  for name in "${BUNDLE_DOCUMENTS[@]}"; do
    await $((deadline - SECONDS)) fetch_part "$name" "$parts"
  done
  if ! base64 --decode "$parts" | gunzip >"$file" || [[ $(sha256sum <"$file") != "$BUNDLE_SHA256  -" ]]; then
    fail "${BUNDLE_DOCUMENTS[*]}" "their content does not have the SHA-256 $BUNDLE_SHA256" \
      'find out who changed them, and apply with -replace of terraform_data.bundle'
  fi
  rm "$parts"
}

# The result is what user data would hold if it had room: the settings that head this script, and the bundle.
run() {
  local bundle=$RUN_DIR/bundle draft=$0.new

  step fetch
  fetch_bundle "$bundle"
  sed '/^BUNDLE_SHA256=/Q' "$0" | cat - "$bundle" >"$draft"
  chmod 700 "$draft"
  sync "$draft"
  mv "$draft" "$0"
  rm "$bundle"
  exec "$0" run
}

# Nothing has been started yet.
shut_down() { :; }
