# Copies lines, with *** for any six characters in a row that a secret has too. That one rule needs no knowledge of
# URLs, JSON or PEM, and holds for a value that was cut off. Shorter lines and words of it are looked for whole.
import base64
import codecs
import collections
import html
import json
import os
import re
import sys
import urllib.parse

own_words, folder, receipt = sys.argv[1:]
known_files = None


# Yields every six characters in a row. A space may stand for a line break, and a plus sign for a space.
def runs_of(text):
    text = re.sub(rb"[\n+]", b" ", text)
    return (text[at : at + 6] for at in range(len(text) - 5))


# Undoes the escapes of JSON, a shell, Python, HTML and URLs, however they are nested, and drops colours.
def unescape(text):
    before = None
    while text != before:
        before = text
        text = re.sub(rb"(\\u[\da-fA-F]{4})+", lambda it: json.loads(b'"%s"' % it[0]).encode(errors="replace"), text)
        text = re.sub(rb"\\([0-3][0-7]{2}|x[\da-fA-F]{2}|[nrt])", lambda it: codecs.escape_decode(it[0])[0], text)
        text = re.sub(rb"'\\'(?=')|\\(?=\W)|\0|\x1b\[[\d;]*[mK]", b"", urllib.parse.unquote_to_bytes(text))
        text = html.unescape(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    return text


# A part of a value has one of three forms in base64. Indentation is left out, since any text may have it.
def forms_of(value):
    forms = (value, unescape(value), *(base64.b64encode(value[at:]) for at in range(3)))
    return {re.sub(rb"\s*\n\s*", b"\n", form.replace(b"\0", b"").strip()) for form in forms}


def learn_values():
    global known_files, runs, short_parts
    files = {name for name in os.listdir(folder) if name.endswith(".held")}
    if files == known_files:
        return
    known_files = files
    forms = {form for name in files for form in forms_of(open(folder + "/" + name, "rb").read())}
    held = b"\0".join(forms)
    # Runs are kept by their first two characters. A set would take ten times the memory, and years of rotations add up.
    runs = collections.defaultdict(bytearray)
    for run in runs_of(held):
        runs[run[:2]] += run + b"\0"
    separators = (b"", rb"\s\"',:=", rb"\s\"',:=@/?&;")
    parts = forms.union(*(re.findall(rb"[^\0\n%s]{4,}" % it, held) for it in separators))
    # A whole value of under four characters counts only where it stands alone.
    short_parts = b"|".join(
        (b"%s" if len(part) > 3 else rb"(?<!\w)%s(?!\w)") % re.escape(part)
        for part in sorted(parts, reverse=True)
        if 0 < len(part) < 6
    )


def hide(text):
    spans = [(at, at + 6) for at, run in enumerate(runs_of(text)) if run in runs[run[:2]]]
    spans += [it.span() for it in re.finditer(short_parts, text)]
    text = bytearray(text)
    for start, end in spans:
        text[start:end] = bytes(end - start)
    return re.sub(rb"\0+", b"***", text)


# Text keeps its escapes, unless there is a value among them.
def mask(match):
    text, own_word = match[1], match[2]
    plain = unescape(text)
    hidden = hide(plain)
    return (hide(text) if hidden == plain else hidden.replace(b"\n", b" ")) + own_word


# This comes before the first read, so that a mask that cannot work swallows no line.
learn_values()
while line := sys.stdin.buffer.readline(65536):
    learn_values()
    sys.stdout.buffer.write(re.sub(b"(.*?)(%s|$)" % own_words.encode(), mask, line.replace(b"\0", b"")))
    sys.stdout.flush()
    if line.endswith(b"\0\n"):
        open(receipt, "w").close()
