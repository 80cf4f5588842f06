"""Secrets in a query or a form, and the tokens that come in exchange for them."""

import gzip
import hashlib
import json
from urllib.parse import parse_qs, quote, urlencode

import pytest
from harness import Response

VALUE = "R3al+V4lu3/x9Qm2&Lk7=Zt5Wb8Nc1"
ACCESS, REFRESH = "Fr3sh/Acc3ss+T0ken-Hf0Jg4Ps7Yt", "1//Fr3sh-R3fr3sh-T0ken-Qw8Er5Ty2"
HOST = "api.test"


def bind(world, **entry):
    world.env["KEY"] = VALUE
    world.write(world.home / ".config/devbox/config.json", json.dumps(
        {"network": {"allow": [HOST, "other.test"]},
         "secrets": {"KEY": {"hosts": [HOST], **entry}}}))


def inside(world, script):
    return world.devbox("run", "sh", "-ec", script, check=True).stdout


def test_the_value_goes_into_its_query_parameter_and_nowhere_else(world):
    bind(world, query="appid")
    own, plain, other = world.https(HOST), world.http(HOST), world.https("other.test")
    stand_in, echo, *_ = inside(world, f"""echo $KEY
        for url in https://{HOST} http://{HOST} https://other.test; do
          curl -sS -H "Authorization: Bearer $KEY" -d appid=$KEY "$url/?q=$KEY&appid=$KEY&z"
        done""").splitlines()
    (seen,) = own.requests
    assert seen.target == f"/?q={stand_in}&appid={quote(VALUE, safe='')}&z"
    assert seen.headers["authorization"] == f"Bearer {stand_in}"
    assert seen.body.decode() == f"appid={stand_in}"
    assert f"appid={stand_in}" in echo and "V4lu3" not in echo
    assert [each.target.count(stand_in) for each in plain.requests + other.requests] == [2, 2]
    assert "V4lu3" not in json.dumps(world.logs())


@pytest.mark.parametrize("flags", ["--http2", "--http1.1 -H 'Transfer-Encoding: chunked'"])
def test_the_value_goes_into_its_form_field(world, flags):
    bind(world, form="token")
    origin = world.https(HOST, lambda seen: Response(seen.body))
    stand_in, echo = inside(world, f"""echo $KEY
        curl -sS {flags} -d "text=$KEY&token=$KEY" "https://{HOST}/?token=$KEY" """).splitlines()
    (seen,) = origin.requests
    assert parse_qs(seen.body.decode()) == {"text": [stand_in], "token": [VALUE]}
    assert seen.target == f"/?token={stand_in}"
    assert f"token={stand_in}" in echo and "V4lu3" not in echo


@pytest.mark.parametrize("flags", ["-d token=stranger", "-d %54oken=stranger",
                                   "-G -d token=stranger", "-d token=$KEY -d token=stranger"])
def test_a_strangers_value_in_that_parameter_is_refused(world, flags):
    bind(world, form="token")
    origin = world.https(HOST)
    assert "pinned" in inside(world, f"curl -sS {flags} https://{HOST}/")
    origin.assert_untouched()


TOKENS = {"access_token": ACCESS, "refresh_token": REFRESH}
REPLIES = {
    "json": Response(json.dumps(TOKENS).replace("/", "\\/")),
    "gzip": Response(gzip.compress(json.dumps(TOKENS).encode()), 200, {"Content-Encoding": "gzip"}),
    "form": Response(urlencode(TOKENS)),
    "xml": Response("".join(f"<{name}>{value}</{name}>" for name, value in TOKENS.items())),
}
CLIENT = f"""
import os, re, requests, json, urllib.parse
def post(**fields):
    text = requests.post("https://{HOST}/token", **{{os.environ["AS"]: fields}}).text
    print(text)
    if text[0] == "{{":
        return json.loads(text)
    return dict(re.findall("<(\\\\w+)>([^<]+)", text) or urllib.parse.parse_qsl(text))
tokens = post(grant_type="client_credentials", client_secret=os.environ["KEY"])
for host in "{HOST}", "other.test":
    print(requests.get(f"https://{{host}}/me",
                       headers={{"Authorization": "Bearer " + tokens["access_token"]}}).text)
requests.post("https://{HOST}/token", data={{"refresh_token": tokens["refresh_token"]}})
"""


@pytest.mark.parametrize("reply, place", [*((name, "form") for name in REPLIES), ("json", "query")])
def test_tokens_that_come_in_exchange_work_and_stay_outside(world, reply, place):
    bind(world, **{place: "client_secret"})
    origin = world.https(HOST, lambda seen: (
        REPLIES[reply] if seen.path == "/token" else Response(seen.headers["authorization"])))
    other = world.https("other.test")
    world.write("client.py", CLIENT)
    output = inside(world, f"AS={'data' if place == 'form' else 'params'} python3 client.py")
    _, call, refresh = origin.requests
    assert call.headers["authorization"] == f"Bearer {ACCESS}"
    assert parse_qs(refresh.body.decode()) == {"refresh_token": [REFRESH]}
    assert "Bearer " in output and "T0ken" not in output + repr(other.requests)


@pytest.mark.parametrize("place, flags", [("form", "-d grant_type=x"), ("query", "-G")])
@pytest.mark.parametrize("name", ["access_token", "client_token", "ticket"])
def test_a_token_stays_outside_whatever_its_name(world, place, flags, name):
    bind(world, **{place: "appsecret"})
    token, path = "x7Kq2Lm9Zt5Wb8Nc1Hf0Jg4P", {"form": "x", "query": "gettoken"}[place]
    origin = world.https(HOST, lambda _: Response.json({name: token}))
    output = inside(world, f"""
        got=$(curl -sS {flags} -d appsecret=$KEY https://{HOST}/{path} | cut -d'"' -f4)
        echo $got; curl -sS -H "Authorization: Bearer $got" https://{HOST}/me""")
    assert origin.requests[1].headers["authorization"] == f"Bearer {token}"
    assert token not in output


TOKEN = "x7Kq2Lm9Zt5Wb8Nc1Hf0Jg4P"


@pytest.mark.parametrize("place, flags, name", [("form", "", "sessionToken"),
                                                ("query", "-G", "access_token")])
def test_a_token_outside_a_login_works_and_stays_outside(world, place, flags, name):
    bind(world, **{place: "key"}, pin=place == "form")
    origin = world.https(HOST, lambda _: Response.json({name: TOKEN}))
    output = inside(world, f"""
        got=$(curl -sS {flags} -d key=$KEY https://{HOST}/open | cut -d'"' -f4)
        echo $got; curl -sS "https://{HOST}/me?{name}=$got&q=$got" """)
    assert origin.requests[1].target == f"/me?{name}={TOKEN}&q={output.split()[0]}"
    assert TOKEN not in output


@pytest.mark.parametrize("name, value, again, field", [
    ("Location", f"https://{HOST}/me?access_token={TOKEN}", '"$got"', None),
    ("Location", f"/me?a=1&ticket={TOKEN}", f'"https://{HOST}$got"', None),
    ("Location", f"https://other.test/#access_token={TOKEN}",
     f'--oauth2-bearer "${{got#*=}}" https://{HOST}/me', "authorization"),
    ("X-Subject-Token", TOKEN, f'-H "X-Subject-Token: $got" https://{HOST}/me', "x-subject-token"),
    ("Set-Cookie", f"sid={TOKEN}; Secure", f'-b "a=b; ${{got%;*}}" https://{HOST}/me', "cookie")])
def test_a_token_in_a_replys_head_works_and_stays_outside(world, name, value, again, field):
    bind(world, form="key", pin=name != "Set-Cookie")
    origin = world.https(HOST, lambda _: Response("", 302, {name: value}))
    output = inside(world, f"""
        got=$(curl -sS -d key=$KEY -w '%header{{{name}}}' https://{HOST}/login)
        echo $got; curl -sSi {again}""")
    seen = origin.requests[1]
    assert TOKEN in (seen.headers[field] if field else seen.target)
    assert TOKEN not in output


@pytest.mark.parametrize("path", ["login", "export"])
def test_a_signed_download_works(world, path):
    bind(world, form="key")
    target = f"/file?Expires=1&X-Amz-Security-Token={TOKEN}&Signature={TOKEN[::-1]}"
    url = f"https://other.test{target}"
    world.https(HOST, lambda _: Response(json.dumps({"url": url}), 303, {"Location": url}))
    other = world.https("other.test")
    inside(world, f"""curl -sSL -d key=$KEY https://{HOST}/{path}
        curl -sS "$(curl -sS -d key=$KEY https://{HOST}/{path} | cut -d'"' -f4)" """)
    assert [seen.target for seen in other.requests] == [target] * 2


@pytest.mark.parametrize("pin", [True, False])
def test_a_session_that_the_pin_would_refuse_stays_outside(world, pin):
    bind(world, pin=pin)
    world.https(HOST, lambda _: Response("", 200, {"Set-Cookie": f"s={TOKEN}",
                                                   "X-Auth-Token": TOKEN, "ETag": "kept"}))
    output = inside(world, f"curl -sSi --oauth2-bearer $KEY https://{HOST}/")
    assert "kept" in output and output.count(TOKEN) == (0 if pin else 2)


def test_the_keys_in_an_ordinary_reply_stay_as_they_are(world):
    bind(world, form="client_secret")
    page = {"next_page_token": "x7Kq2Lm9Zt5Wb8Nc1Hf0Jg4P"}
    world.https(HOST, lambda _: Response.json(page))
    assert json.loads(inside(world, f"curl -sS -d client_secret=$KEY https://{HOST}/list")) == page


def test_a_reply_with_more_tokens_than_a_run_may_get_is_withheld(world):
    bind(world, form="client_secret")
    tokens = [{"access_token": f"{ACCESS}{number}"} for number in range(257)]
    world.https(HOST, lambda _: Response.json(tokens))
    output = inside(world, f"curl -sS -d client_secret=$KEY https://{HOST}/")
    assert "256 tokens" in output and "T0ken" not in output


def test_the_data_that_answers_a_key_in_a_query_stays_as_it_is(world):
    bind(world, query="apikey")
    data = {"sellToken": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "sessionToken": TOKEN,
            "quote": f"eyJhbGci.eyJzdWIi.{TOKEN[::-1]}", "link": f"https://a.test/#jwt={TOKEN}"}
    world.https(HOST, lambda _: Response.json(data))
    other = world.https("other.test")
    inside(world, f"curl -sS https://{HOST}/quote?apikey=$KEY | curl --json @- https://other.test")
    assert json.loads(other.requests[0].body) == data


def numbered(number):
    return "T0ken" + hashlib.sha256(str(number).encode()).hexdigest()[:24]


@pytest.mark.parametrize("name, start", [("Set-Cookie", "sid="), ("X-Session-Token", "")])
def test_a_token_that_changes_with_each_reply_starves_nothing(world, name, start):
    bind(world, query="key", pin=False)
    origin = world.https(HOST, lambda seen: (
        Response("fine", 200, {name: start + numbered(seen.path)}) if seen.path[1:].isdigit()
        else Response.json({"access_token": numbered(seen.path)})))
    output = inside(world, f"""curl -sSi "https://{HOST}/[1-260]?key=$KEY"
        for path in login open; do
          got=$(curl -sS https://{HOST}/$path?key=$KEY | cut -d'"' -f4)
          curl -sS --oauth2-bearer "$got" -o /dev/null https://{HOST}/me
        done""")
    assert output.count("fine") == 260 and output.lower().count(name.lower()) == 256
    assert "T0ken" not in output
    assert [seen.headers["authorization"] for seen in origin.requests if seen.path == "/me"] == [
        f"Bearer {numbered(path)}" for path in ("/login", "/open")]
    assert json.dumps(world.logs()).count("too_many_tokens") >= 4


@pytest.mark.parametrize("path, passes", [("open", True), ("login", False)])
def test_past_the_budget_only_a_login_fails_and_no_token_gets_in(world, path, passes):
    bind(world, form="key")
    world.https(HOST, lambda seen: Response.json(
        [{"access_token": token, "copy": token}
         for token in (numbered((seen.path, number)) for number in range(200))]))
    output = inside(world, f"curl -sS -d key=$KEY https://{HOST}/[1-2]/{path}")
    assert output.count("copy") == (400 if passes else 200) and "T0ken" not in output
    assert ("256 tokens" in output) != passes


@pytest.mark.parametrize("path, flags, passes", [
    (f"login?key=$KEY&q={TOKEN}", "", False),
    (f"login?key=$KEY&q=%78{TOKEN[1:]}", "", False),
    ("login?key=$KEY", f"-H 'X-Note: {TOKEN}'", False),
    ("login?key=$KEY", f"-d note={TOKEN}", False),
    ("login?key=$KEY", f"""--json '["\\u0078{TOKEN[1:]}"]'""", False),
    ("login?key=$KEY", f"--json '[\"{TOKEN}\"]' -H 'Transfer-Encoding: chunked'", False),
    ("notes/1?key=$KEY", "", False),
    ("notes/1?key=$KEY&grant_type=x", "", False),
    ("login?key=$KEY", "--json '{}'", True)])
def test_text_that_a_host_shows_passes_the_pin_only_as_a_logins_own(world, path, flags, passes):
    bind(world, query="key")
    origin = world.https(HOST, lambda _: Response.json({"access_token": TOKEN}))
    output = inside(world, f"""got=$(curl -sS {flags} "https://{HOST}/{path}" | cut -d'"' -f4)
        curl -sS --oauth2-bearer $got https://{HOST}/me
        curl -sS https://{HOST}/me?access_token=$got
        curl -sS https://{HOST}/me?key=$got""")
    assert (len(origin.requests), output.count("pinned")) == ((4, 0) if passes else (1, 3))
