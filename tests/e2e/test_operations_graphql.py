"""Rules for GraphQL, against graphql-js."""

import contextlib
import gzip
import hashlib
import json
import random
import zlib
from urllib.parse import quote, urlencode

import pytest

from apis import Server, case, send, world_with_apis

HOST = "api.example.com"
URL = f"{HOST}/graphql"
READ, DROP = "{one{id}}", "mutation{drop{id}}"
FORM = "application/x-www-form-urlencoded"
RULES = [("--allow", f"{URL} graphql:query graphql:mutation.add"),
         ("--allow", HOST, "--deny", f"{URL} graphql:mutation.drop")]


@pytest.fixture
def world():
    with contextlib.closing(world_with_apis()) as made:
        yield made


@pytest.fixture
def server(world):
    return Server(world, "graphql_server.mjs", HOST, "plain")


def persisted(key):
    return {"persistedQuery": {"version": 1, "sha256Hash": key}}


def carriers(document):
    """Each honest way to send it."""
    body = json.dumps({"query": document, "variables": None}).encode()
    key = hashlib.sha256(document.encode()).hexdigest()
    return [case(URL, body),
            case(f"{URL}?client=web", body, kind="application/json; charset=UTF-8"),
            case(URL, [{"query": "{__typename}"}, {"query": document}]),
            case(f"{URL}?query={quote(document)}", method="GET", kind=None),
            case(URL, document, kind="application/graphql"),
            case(URL, urlencode({"query": document}), kind=FORM),
            case(URL, gzip.compress(body), ("Content-Encoding", "gzip")),
            case(URL, zlib.compress(body), ("Content-Encoding", "deflate")),
            case(URL, {"query": document, "extensions": persisted(key)})]


@pytest.mark.parametrize("flags", RULES)
def test_a_field_is_judged_however_it_travels(world, server, flags):
    allowed = carriers("mutation{drop:add{drop}}")
    assert not any(reason for _, reason, _ in send(world, allowed, *flags))
    assert server.take() == ["graphql:mutation.add"] * len(allowed)

    for status, _, body in send(world, carriers("mutation{add:drop{id}}"), *flags):
        assert status == 403 and '{"errors":[{"message":"devbox: ' in body
        assert "graphql:mutation.drop" in body
    assert server.take() == []


@pytest.mark.parametrize("flags", RULES)
def test_nothing_that_the_server_takes_for_a_mutation_gets_past(world, server, flags):
    working = [case(URL, {"query": document}) for document in [
        "mutation{...F}fragment F on Mutation{...G}fragment G on Mutation{drop{id}...F}",
        "mutation{...{...on Mutation{drop{id}}}}", "\ufeff,,mutation,{,drop{id}}",
        "mutation{add{id}#\rdrop{id}\n}", r'mutation{drop(a:"\\"){id}}',
        r'mutation{__typename(a:"""\""" """)drop(a:""" """){id}}',
        "mutation{...F}fragment F on Mutation{add{id}}fragment F on Mutation{drop{id}}",
    ]] + [
        case(URL, {"query": "query A{one{id}}mutation B{drop{id}}", "operationName": "B"}),
        case(URL, f'{{"query":"{READ}","query":"{DROP}"}}'),
        case(URL, f'{{"query":"{READ}","qu\\u0065ry":"{DROP}"}}'),
        case(f"{URL}?query={quote(DROP)}", {"query": READ}),
        case(f"{URL}?query={quote(READ)}&%71uery={quote(DROP)}", method="GET", kind=None),
        case(f"{URL}?id=stored", method="GET", kind=None),
        case(URL, {"query": READ, "variables": {"a": f"&query={DROP}&"}}, kind=FORM),
        case(URL, json.dumps({"query": DROP}).encode("utf-16le"),
             kind="application/json; charset=utf-16le"),
        case(URL, {"query": READ, "id": "stored"}),
        case(URL, {"query": READ, "extensions": persisted("stored")}),
        case(URL, {"extensions": persisted("stored")}),
        case(f"{URL}/x", {"query": DROP}),
    ]
    send(world, working)
    assert server.take().count("graphql:mutation.drop") == len(working)

    assert all(reason for _, reason, _ in send(world, working, *flags))
    assert server.take() == []


def test_a_hash_alone_makes_the_client_send_its_document(world, server):
    [(status, _, body)] = send(world, [case(URL, {"extensions": persisted("0" * 64)})], *RULES[0])
    assert (status, json.loads(body)["errors"][0]["message"]) == (200, "PersistedQueryNotFound")


def random_document(chance):
    kind, fields = chance.choice([("query", ["one", "two"]), ("mutation", ["add", "drop"])])
    fragments = []

    def gap():
        return chance.choice([" ", ",", "\n", "\r\n", "\t", " # } drop { \"\n", "\ufeff"])

    def value(depth=0):
        return chance.choice([
            "1", "-2.5e+3", "null", "drop", "$v", '""', r'"\") drop(\\"', '"#"', r'"\u0022}"',
            '""" } \n # """', *([] if depth else [r'""" " \""" drop """']),
            *([f"[{value(depth + 1)}{gap()}1]", f"{{drop:{value(depth + 1)}}}"]
              if depth < 2 else [])])

    def selection(depth):
        form = chance.randrange(4 if depth < 3 else 1)
        if form == 0:
            alias = chance.choice(["", f"drop{chance.randrange(10**9)}{gap()}:"])
            return (f"{alias}{chance.choice(fields)}{gap()}(a:{gap()}{value()})@include(if:true)"
                    f"{{drop{gap()}thing{{...{{id}}}}}}")
        inner = selections(depth + 1)
        if form < 3:
            return f"...{gap()}{['', f'on {kind.title()}'][form - 1]}{inner}"
        name = f"F{len(fragments)}"
        fragments.append(f"fragment{gap()}{name} on {kind.title()}{inner}")
        return f"...{name}"

    def selections(depth):
        return "{" + gap().join(selection(depth) for _ in range(chance.randint(1, 2))) + "}"

    parts = [f"{kind}{gap()}drop($v:Any={{a:[1]}}){selections(0)}", *fragments]
    chance.shuffle(parts)
    return gap().join(parts)


def mutated(document, chance):
    at = chance.randrange(len(document))
    mark = chance.choice(['"', '"""', "#", "\\", "\r", "\n", "}", ""])
    return document[:at] + mark + document[at + 1:]


def test_devbox_names_the_fields_that_graphql_js_runs(world, server):
    chance = random.Random(17)
    valid = [random_document(chance) for _ in range(80)]
    documents = valid + [mutated(document, chance) for document in valid * 2]
    cases = [case(URL, {"query": document}) for document in documents]
    replies = send(world, cases, "--allow", HOST)
    ran = iter(server.take())
    named = [set(r.get("operation", "").split()) for r in world.logs() if r["method"]]
    for document, (_, _, body), words in zip(documents, replies, named, strict=True):
        fields = {next(ran) for _ in json.loads(body).get("data") or {}}
        if document in valid:
            assert fields == words != set(), document
        else:
            assert fields <= words or not words, document
