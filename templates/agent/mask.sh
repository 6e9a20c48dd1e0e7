# shellcheck shell=bash
# The mask, which all that the agent and its scripts print or record passes. It knows every value that this instance
# has held, from the files *.held in STATE_DIR.

# What the commands read on the console and in the tags. It is never masked, whatever words a secret has.
OWN_WORDS='[0-9T:-]{19}Z ${PROTOCOL[console.prefix]} (${PROTOCOL[console.state]}[a-z]+( ${PROTOCOL[console.repeats]}[0-9]+)?|step [a-z]+)?'
OWN_WORDS+='|${PROTOCOL[console.failure]} at step [a-z]+:|${PROTOCOL[console.prefix]} [|] '

# Copies lines, with *** for any six characters in a row that a value has too. That one rule needs no knowledge of
# URLs, JSON or PEM, and holds for a value that was cut off. Shorter lines and words of it are looked for whole.
hide_values() {
  python3 -Ic 'import base64, codecs, collections, html, json, os, re, sys, urllib.parse
words, folder, receipt = sys.argv[1:]
names = None

# Every six characters in a row. A space may stand for a line break, and a plus sign for a space.
def runs_of(text):
  text = re.sub(rb"[\n+]", b" ", text)
  return (text[at:at + 6] for at in range(len(text) - 5))

# Undoes the escapes of JSON, a shell, Python, HTML and URLs, however they are nested, and drops colours.
def unescape(text):
  before = None
  while text != before:
    before = text
    text = re.sub(rb"(\\u[\da-fA-F]{4})+", lambda it: json.loads(b"\"%s\"" % it[0]).encode(errors="replace"), text)
    text = re.sub(rb"\\([0-3][0-7]{2}|x[\da-fA-F]{2}|[nrt])", lambda it: codecs.escape_decode(it[0])[0], text)
    text = re.sub(rb"\x27\\\x27(?=\x27)|\\(?=\W)|\0|\x1b\[[\d;]*[mK]", b"", urllib.parse.unquote_to_bytes(text))
    text = html.unescape(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
  return text

def learn():
  global names, index, short
  found = {name for name in os.listdir(folder) if name.endswith(".held")}
  if found != names:
    names = found
    values = [open(folder + "/" + name, "rb").read() for name in names]
    # Without indentation, which any text may have. A part of a value has one of three forms in base64.
    forms = {re.sub(rb"\s*\n\s*", b"\n", form.replace(b"\0", b"").strip())
      for value in values for form in (value, unescape(value), *(base64.b64encode(value[at:]) for at in range(3)))}
    held = b"\0".join(forms)
    # By their first two characters. A set would take ten times the memory, and years of rotations add up.
    index = collections.defaultdict(bytearray)
    for run in runs_of(held):
      index[run[:2]] += run + b"\0"
    parts = forms.union(*(re.findall(rb"[^\0\n%s]{4,}" % breaks, held)
      for breaks in (b"", rb"\s\x22\x27,:=", rb"\s\x22\x27,:=@/?&;")))
    # A whole value of under four characters counts only where it stands alone.
    short = b"|".join((b"%s" if len(part) > 3 else rb"(?<!\w)%s(?!\w)") % re.escape(part)
      for part in sorted(parts, reverse=True) if 0 < len(part) < 6)

def hide(text):
  spans = [(at, at + 6) for at, run in enumerate(runs_of(text)) if run in index[run[:2]]]
  spans += [it.span() for it in re.finditer(short, text)]
  text = bytearray(text)
  for start, end in spans:
    text[start:end] = bytes(end - start)
  return re.sub(rb"\0+", b"***", text)

# Text keeps its escapes, unless there is a value among them.
def mask(it):
  plain = unescape(it[1])
  hidden = hide(plain)
  return (hide(it[1]) if hidden == plain else hidden.replace(b"\n", b" ")) + it[2]

# Once before it reads, so that a mask that cannot work swallows no line.
learn()
while line := sys.stdin.buffer.readline(65536):
  learn()
  sys.stdout.buffer.write(re.sub(b"(.*?)(%s|$)" % words.encode(), mask, line.replace(b"\0", b"")))
  sys.stdout.flush()
  if line.endswith(b"\0\n"):
    open(receipt, "w")' "$OWN_WORDS" "$STATE_DIR" "$RUN_DIR/flushed.$$" 2>/dev/null
}

# Whenever Python fails, the shell takes one line and then tries it again. So the input is always read, and nothing but
# the agent's own words gets out once there is a value to hide.
mask() {
  local line

  until hide_values; do
    IFS= read -r line || return 0
    # This is how the line of flush_mask looks to the shell.
    if [[ ! $line ]]; then
      : >"$RUN_DIR/flushed.$$"
    elif [[ $(echo "$STATE_DIR"/*.held) ]]; then
      echo "$(echo "$line" | grep -aoE "$OWN_WORDS" | tr -d '\n') (withheld, since python3 cannot mask it)"
    else
      echo "$line"
    fi
  done
}

# The mask ends only when its last writer has, which may be a daemon that outlives the agent.
mask_output() {
  # The output of the checks waits there as it is.
  chmod 700 "$RUN_DIR"
  exec &> >(
    set +e
    trap '' TERM PIPE
    mask
  )
  trap flush_mask EXIT
}

# Waits until all that has been printed is through the mask, which answers a line that ends in a null byte.
flush_mask() {
  rm -f "$RUN_DIR/flushed.$$"
  printf '\0\n'
  wait_for 5 test -e "$RUN_DIR/flushed.$$" || true
}
