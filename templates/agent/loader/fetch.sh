# shellcheck shell=bash
# Fetches the bundle, which is the user's scripts and attach-eni.sh, and puts it in this script's place.

get_document() {
  local name=$1 version=$2
  call_aws ssm GetDocument "Name=$name" "DocumentVersion=$version"
}

# Writes a document's part of the bundle to a file, from the newest or the oldest version that is labelled with the
# bundle's hash. Each change of the bundle adds a version, so an older generation finds its own further back.
fetch_part() {
  local name=$1 which=$2 file=$3
  local part="$BUNDLE_SHA256 ([A-Za-z0-9+/=]*)"
  local version

  get_document "$name" "\$LATEST" && ask_client text DocumentVersion || return 1
  version=$REPLY
  rm -f "$file"
  while true; do
    if [[ ! $API_ERROR ]] && ask_client text Content && [[ $REPLY =~ $part ]]; then
      echo "${BASH_REMATCH[1]}" >"$file"
    fi
    version=$((version - 1))
    if [[ $version == 0 || (-e $file && $which == newest) ]]; then
      break
    fi
    # Someone may have deleted a version.
    get_document "$name" "$version" || [[ $API_ERROR == InvalidDocument* ]] || return 1
  done
  if [[ ! -e $file ]]; then
    blocked "$name" "none of its versions holds the bundle $BUNDLE_SHA256" 'apply again'
    return 1
  fi
}

# Returns 1 if the parts do not add up to the bundle's hash.
fetch_bundle() {
  local which=$1 file=$2 deadline=$3
  local name parts=()

  for name in "${BUNDLE_DOCUMENTS[@]}"; do
    await $((deadline - SECONDS)) fetch_part "$name" "$which" "$file.$name"
    parts+=("$file.$name")
  done
  cat "${parts[@]}" | base64 --decode | gunzip >"$file"
  rm "${parts[@]}"
  [[ $(sha256sum <"$file") == "$BUNDLE_SHA256  -" ]]
}

# The result is what user data would hold if it had room: the settings that head this script, and the bundle.
replace_self() {
  local bundle=$RUN_DIR/bundle draft=$0.new deadline=$((SECONDS + LAUNCH_TIMEOUT / 2))

  step fetch
  if ! fetch_bundle newest "$bundle" "$deadline"; then
    log 'someone has changed the documents; looking for the versions that Terraform wrote'
    fetch_bundle oldest "$bundle" "$deadline" ||
      fail "${BUNDLE_DOCUMENTS[*]}" "their content does not have the SHA-256 $BUNDLE_SHA256" \
        'find out who changed them, and apply with -replace of terraform_data.bundle'
  fi
  sed '/^BUNDLE_SHA256=/Q' "$0" | cat - "$bundle" >"$draft"
  chmod 700 "$draft"
  sync "$draft"
  mv "$draft" "$0"
  rm "$bundle"
  exec "$0" run
}
