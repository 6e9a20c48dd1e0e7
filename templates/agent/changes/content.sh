# shellcheck shell=bash
# A content is one version of each part that can change in place: of each secret, and of all live files together.
# It is written as words PART=VERSION, and each version waits in STATE_DIR.

# The content that this server runs on.
ACCEPTED=
# Of the bundle's PLACES, before a content was chosen.
LISTED_PLACES=()
# The row of SECRETS for each secret's part. Another source makes another part.
declare -A SOURCES=()

has_secrets() {
  ((${#SECRETS[@]} > 0))
}

changes_in_place() {
  has_secrets || [[ $LIVE_FILES ]]
}

load_content() {
  local secret part

  LISTED_PLACES=("${PLACES[@]}")
  for secret in "${SECRETS[@]}"; do
    part=$(sha256sum <<<"$secret")
    SOURCES[${part:0:6}]=$secret
  done
  if [[ -e $STATE_DIR/content ]]; then
    ACCEPTED=$(<"$STATE_DIR/content")
    use_content "$ACCEPTED"
  fi
}

# Puts in REPLY the version that a content has of a part, and fails if it has none.
read_version() {
  local content=$1 part=$2

  REPLY=
  [[ " $content" =~ \ $part=([^ ]+) ]] && REPLY=${BASH_REMATCH[1]}
}

# print_with CONTENT WORD...: prints the content with these versions in place of its own.
print_with() {
  local -A versions=()
  local word part kept=()

  # shellcheck disable=SC2048 # Each argument may be several words.
  for word in $*; do
    versions[${word%%=*}]=$word
  done
  for part in ${LIVE_FILES:+files} "${!SOURCES[@]}"; do
    [[ ! ${versions[$part]-} ]] || kept+=("${versions[$part]}")
  done
  echo "${kept[*]}"
}

# Prints the words of a content that another lacks.
print_new_in() {
  local content=$1 other=$2
  local word

  for word in $content; do
    [[ " $other " == *" $word "* ]] || echo "$word"
  done
}

# Makes PLACES list this content. Each row of it ends in what a change of that file takes.
use_content() {
  local content=$1
  local -A held=()
  local part place name

  for part in "${!SOURCES[@]}"; do
    name=${SOURCES[$part]%% *}
    read_version "$content" "$part" && held[$name]=$name.$REPLY.held
  done
  PLACES=()
  for place in "${LISTED_PLACES[@]}"; do
    name=${place%% *}
    PLACES+=("${held[$name]-$name} ${place#* }${held[$name]:+ reload}")
  done
  if read_version "$content" files; then
    mapfile -t -O ${#PLACES[@]} PLACES <"$STATE_DIR/files.$REPLY/places"
  fi
}

print_fingerprints() (
  local content=$1
  local place

  use_content "$content"
  for place in "${PLACES[@]}"; do
    echo "${place#* } $(sha256sum <"$STATE_DIR/${place%% *}")"
  done
)

# Sets CHANGED to the paths at which a content differs from the accepted one, and ACTION to what that takes.
compare_content() {
  local content=$1
  local path action

  CHANGED='' ACTION=reload
  while read -r path _ _ action _ && [[ $path ]]; do
    [[ "$CHANGED " == *" $path "* ]] || CHANGED+=" $path"
    [[ $action != restart ]] || ACTION=restart
  done <<<"$({ print_fingerprints "$ACCEPTED" && print_fingerprints "$content"; } | sort | uniq -u)"
  CHANGED=${CHANGED# }
}

keep_content() {
  local content=$1

  update_file "$STATE_DIR/content" "$content" || return 1
  ACCEPTED=$content
  use_content "$content"
}

# Gets a version that is not here yet.
fetch_version() {
  local part=${1%%=*} version=${1#*=}

  if [[ $part == files ]]; then
    fetch_files "$version"
  else
    [[ -e $STATE_DIR/${SOURCES[$part]%% *}.$version.held ]] || read_secret "$part" "$version"
  fi
}
