# Signs, sends and parses calls to AWS, with nothing but the library of Python 3.9. It keeps running, since a call then
# takes 3 ms of processor time, and a start 60.
#
# A request is a line of words that each end in a null byte: a function of VERBS, and its arguments. The answer is two
# such words: "ok" and a text, "refused" or "transient" and AWS's error, or "lost" and why AWS did not answer.
import base64
import hashlib
import hmac
import http.client
import json
import os
import re
import signal
import socket
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from xml.etree import ElementTree

# For each service, the SDKs' name for it, and its API version or, if it speaks JSON, the prefix of its actions.
SERVICES = {
    "autoscaling": ("AUTO_SCALING", "2011-01-01"),
    "ec2": ("EC2", "2016-11-15"),
    "elasticloadbalancing": ("ELASTIC_LOAD_BALANCING_V2", "2015-12-01"),
    "monitoring": ("CLOUDWATCH", "2010-08-01"),
    "secretsmanager": ("SECRETS_MANAGER", "secretsmanager."),
    "ssm": ("SSM", "AmazonSSM."),
}

# The pages of the last reply.
pages = []


class Failure(Exception):
    pass


# urllib has one timeout for connecting and for each read, which does not limit a call. So it gets a short one for
# connecting, and an alarm limits the whole.
def connect(address, *_, create_connection=socket.create_connection):
    connection = create_connection(address, 3)
    connection.settimeout(None)
    return connection


def time_out(*_):
    raise TimeoutError("timed out")


socket.create_connection = connect
signal.signal(signal.SIGALRM, time_out)
# It takes the proxy from the environment.
opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl.create_default_context()))


def endpoint_of(service, region, domain):
    override = os.getenv("AWS_ENDPOINT_URL_" + SERVICES[service][0]) or os.getenv("AWS_ENDPOINT_URL")
    return (override or f"https://{service}.{region}.{domain}").rstrip("/") + "/"


# Returns the headers and the body. In JSON, KEY:=VALUE is a value that is no string.
def encode(service, action, fields):
    api = SERVICES[service][1]
    if not api.endswith("."):
        form = urllib.parse.urlencode({"Action": action, "Version": api, **fields})
        return {"content-type": "application/x-www-form-urlencoded"}, form
    document = {key.rstrip(":"): json.loads(value) if key.endswith(":") else value for key, value in fields.items()}
    return {"content-type": "application/x-amz-json-1.1", "x-amz-target": api + action}, json.dumps(document)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


# Returns the headers with those of Signature Version 4.
def sign(keys, region, service, url, headers, body):
    _, host, path, _, _ = urllib.parse.urlsplit(url)
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{now[:8]}/{region}/{service}/aws4_request"
    headers = {**headers, "host": host, "x-amz-date": now, "x-amz-security-token": keys["Token"]}
    names = sorted(headers)
    lines = [f"{name}:{headers[name]}" for name in names]
    request = "\n".join(["POST", path, "", *lines, "", ";".join(names), sha256(body)])
    key = ("AWS4" + keys["SecretAccessKey"]).encode()
    for text in [*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256(request)])]:
        key = hmac.digest(key, text.encode(), "sha256")
    proof = f"Credential={keys['AccessKeyId']}/{scope}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"
    return {**headers, "authorization": "AWS4-HMAC-SHA256 " + proof}


# Returns the status and the body.
def post(url, headers, body):
    request = urllib.request.Request(url, body.encode())
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    signal.alarm(15)
    try:
        try:
            response = opener.open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.code, response.read()
    except (OSError, http.client.HTTPException) as error:
        raise Failure("lost", f"{url}: {getattr(error, 'reason', error)}") from None
    finally:
        signal.alarm(0)


def element_of(name, value):
    element = ElementTree.Element(name)
    if isinstance(value, dict):
        element.extend(element_of(*member) for member in value.items() if member[1] is not None)
    else:
        element.text = str(value)
    return element


# Makes a tree without namespaces of XML or JSON, or returns None.
def parse(body):
    try:
        root = element_of("reply", json.loads(body)) if body.startswith(b"{") else ElementTree.fromstring(body)
    except (ValueError, ElementTree.ParseError):
        return None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def first_text(root, *paths):
    return next(filter(None, map(root.findtext, paths)), "")


def next_token_of(page):
    return first_text(page, "nextToken", "*/NextToken")


# Only a message's first line is kept: the one about a bad signature goes on to quote the session token.
def failure_of(url, status, page):
    code = page is not None and first_text(page, ".//Code", "__type")
    if not code:
        return Failure("lost", f"{url}: HTTP {status}, and no reply of AWS")
    message = first_text(page, ".//Message", "message").partition("\n")[0][:200]
    is_transient = status >= 500 or re.search("Throttl|Expired", code)
    return Failure("transient" if is_transient else "refused", f"{code}: {message}")


# Reads every page of the reply, and returns how many there were. A later attempt goes on from the page that failed.
def call(attempt, keys, region, domain, service, action, *arguments):
    url = endpoint_of(service, region, domain)
    fields = dict(argument.split("=", 1) for argument in arguments)
    if attempt == "1":
        pages.clear()
    while not pages or next_token_of(pages[-1]):
        if pages:
            fields["NextToken"] = next_token_of(pages[-1])
        headers, body = encode(service, action, fields)
        status, reply = post(url, sign(json.loads(keys), region, service, url, headers, body), body)
        page = parse(reply)
        if status != 200 or page is None:
            raise failure_of(url, status, page)
        pages.append(page)
    return str(len(pages))


# A path that starts with @ is the key of a tag. The texts of a repeated path are joined by spaces.
def text_in(element, path):
    key = path[1:]
    paths = [f'tagSet/item[key="{key}"]/value', f'Tags/member[Key="{key}"]/Value'] if path[0] == "@" else [path]
    return " ".join(found.text or "" for it in paths for found in element.iterfind(it))


# Returns the text at a path of the reply, at any depth.
def text(path):
    return text_in(pages[0], ".//" + path)


# Returns a line "id field text" for each FIELD=PATH of each element at a path of the reply.
def records(path, id_path, *fields):
    pairs = [field.split("=", 1) for field in fields]
    elements = [element for page in pages for element in page.iterfind(".//" + path)]
    rows = [(text_in(it, id_path), name, text_in(it, field)) for it in elements for name, field in pairs]
    return "\n".join(" ".join(row).replace("\n", " ") for row in rows)


# Returns the secret that the reply holds in base64, since bash cannot hold every byte.
def secret():
    value = first_text(pages[0], "Parameter/Value", "SecretString")
    return text("SecretBinary") or base64.b64encode(value.encode()).decode()


VERBS = {"call": call, "text": text, "records": records, "secret": secret}

for line in sys.stdin:
    verb, *words, _ = line.split("\0")
    try:
        answer = "ok", VERBS[verb](*words)
    except Failure as failure:
        answer = failure.args
    print(*answer, sep="\0", end="\0", flush=True)
