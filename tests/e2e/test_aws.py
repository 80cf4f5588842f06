"""The real AWS CLI, with stand-in keys, against a real S3 server that checks each signature."""

import base64
import contextlib
import gzip
import hashlib
import json
import random
from pathlib import Path

import pytest
from harness import Response, World, conda, machine, wait_until

HOST = "s3.example.com"
KEY_ID, SECRET = "AKIAFAKEKEYOFTHETEST", "fake/Secret+K3y0fTheT3stQm2Lk7Zt5Wb8Nc1V"
SESSION = "FakeSessionToken/" + "Hf0Jg4Ps+Yt7Qw8E" * 3
LIB = Path("/usr/local/lib")
SIGNED = 'curl -sS --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" --aws-sigv4 aws:amz:us-east-1'


@pytest.fixture
def world():
    shared = {LIB / "aws": conda.install(conda.AWS_CLI).parents[1],
              machine.PROGRAMS / "minio": conda.install(conda.S3_SERVER).with_name("minio")}
    with contextlib.closing(World(shared)) as made:
        made.write(machine.PROGRAMS / "aws", f"""#!/bin/sh
            export AWS_EC2_METADATA_DISABLED=true AWS_CLI_SESSION_ID_DISABLED=true AWS_PAGER=
            export AWS_MAX_ATTEMPTS=1 AWS_REGION=us-east-1
            export AWS_CA_BUNDLE=${{SSL_CERT_FILE:-{machine.BUNDLE}}}
            export AWS_ENDPOINT_URL=${{AWS_ENDPOINT_URL:-https://{HOST}:9000}}
            exec {LIB}/aws/bin/python {LIB}/aws/bin/aws "$@"\n""", 0o755)
        made.env |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        bind(made)
        yield made


def bind(world, **entry):
    world.write(world.home / ".config/devbox/config.json", json.dumps({
        "network": {"allow": [HOST, f"{HOST}:9000"]},
        "secrets": {"AWS_SECRET_ACCESS_KEY": {"hosts": [HOST], "sign": "aws", **entry}}}))


@pytest.fixture
def s3(world):
    address, directory = world.address_of(HOST), world.home / "minio"
    certificate, end, key = world.authority.issue(HOST).partition("-----END CERTIFICATE-----\n")
    world.write(directory / "certs/public.crt", certificate + end)
    world.write(directory / "certs/private.key", key)
    world.serve(address, 9000, "minio", "server", "--quiet", "--address", ":9000",
                "--certs-dir", directory / "certs", directory / "data",
                env={"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_CI_CD": "on",
                     "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"})
    wait_until(lambda: world.sh(f"{SIGNED}:s3 -fX PUT -H 'X-Amz-Content-Sha256: UNSIGNED-PAYLOAD' "
                                f"https://{HOST}:9000/bucket", check=False).returncode == 0,
               "the bucket")


def inside(world, script, check=True, **options):
    result = world.devbox("run", "sh", "-ec", script, check=check, **options)
    return result.stdout + result.stderr


def test_uploads_and_downloads_work_with_no_key_inside(world, s3):
    data = random.Random(1).randbytes(20 << 20)
    files = {"large": data, "packed.tar.gz": gzip.compress(data[:9 << 20], 1), "empty": b"",
             **dict.fromkeys(["a b+c%20&=?#.txt", "é/~*(x)';@,$!", "dots../a.."], b"text")}
    for name, content in files.items():
        world.write(f"up/{name}", content)
    world.write("page", gzip.compress(b"page"))
    output = inside(world, """env; aws s3 sync --quiet up s3://bucket/up --metadata 'note=a  b'
        aws s3api put-object --bucket bucket --key whole --body up/large
        aws s3 cp page s3://bucket/page --content-encoding gzip
        aws s3 mv s3://bucket/whole s3://bucket/moved
        aws s3 sync --quiet s3://bucket down""")
    assert SECRET not in output and KEY_ID not in output and "AWS_ACCESS_KEY_ID=AKIA" in output
    world.sh("diff -r up down/up; cmp up/large down/moved; cmp page down/page; [ ! -e down/whole ]")
    assert sum("partNumber" in record["path"] for record in world.logs("--method", "PUT")) >= 5


def test_the_stand_ins_are_worth_nothing_without_devbox(world, s3):
    key_id, secret = inside(world, "echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY").split()
    result = world.run("aws", "s3", "ls", env={"AWS_SECRET_ACCESS_KEY": secret})
    assert "SignatureDoesNotMatch" in result.stderr and key_id != KEY_ID


def test_temporary_credentials_come_from_a_command_and_none_are_made_inside(world, s3):
    assume = "aws sts assume-role --role-arn arn:aws:iam::1234567890:role/x --role-session-name me"
    # The server does hand them to whoever has the key.
    real = json.loads(world.sh(assume).stdout)["Credentials"]
    world.write("/tmp/credentials", json.dumps(real, indent=2))
    assert "devbox does not sign sts:AssumeRole" in inside(world, assume, check=False)
    bind(world, command=["cat", "/tmp/credentials"])
    output = inside(world, "env; aws s3 ls")
    assert " bucket\n" in output and "AWS_SESSION_TOKEN=" in output
    assert real["SecretAccessKey"] not in output and real["SessionToken"] not in output


@pytest.mark.parametrize("trailer", [False, True])
def test_signed_chunks_are_signed_again(world, s3, trailer):
    """The Java and Go SDKs upload so. The client's own signatures are beside the point."""
    data, fake = random.Random(2).randbytes(200_000), "0" * 64
    body = b"".join(f"{len(chunk):x};chunk-signature={fake}\r\n".encode() + chunk + b"\r\n"
                    for chunk in (data[:65536], data[65536:], b""))
    fields = f"-H 'X-Amz-Decoded-Content-Length: {len(data)}' -H 'Content-Encoding: aws-chunked'"
    if trailer:
        digest = base64.b64encode(hashlib.sha256(data).digest()).decode()
        body = body[:-2] + (f"x-amz-checksum-sha256:{digest}\n\r\n"
                            f"x-amz-trailer-signature:{fake}\r\n\r\n").encode()
        fields += " -H 'X-Amz-Trailer: x-amz-checksum-sha256'"
    world.write("body", body)
    payload = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" + "-TRAILER" * trailer
    curl = f"{SIGNED}:s3 --fail-with-body https://{HOST}:9000/bucket/x -H X-Amz-Content-Sha256"
    inside(world, f"{curl}:{payload} -T body {fields}; {curl}:UNSIGNED-PAYLOAD -o back")
    assert (world.project / "back").read_bytes() == data


def test_another_service_gets_the_signature_that_the_cli_makes(world):
    bind(world, services=["lambda"])
    origin = world.https(HOST, lambda _: Response.json({}))
    world.env |= {"AWS_SESSION_TOKEN": SESSION}
    inside(world, f"""export AWS_ENDPOINT_URL=https://{HOST}
        aws lambda invoke --function-name arn:aws:lambda:us-east-1:123456789012:function:f \
            --qualifier '$LATEST' --payload e30= out
        aws dynamodb list-tables""")
    check = """if True:
        import json, os, sys, awscli
        from botocore import auth, awsrequest, credentials
        method, url, fields, body = json.load(sys.stdin)
        claim = fields["authorization"]
        names = claim.split("SignedHeaders=")[1].split(",")[0].split(";")
        request = awsrequest.AWSRequest(method, url, {name: fields[name] for name in names}, body)
        request.context["timestamp"] = fields["x-amz-date"]
        keys = credentials.Credentials("", os.environ["AWS_SECRET_ACCESS_KEY"])
        signer = auth.SigV4Auth(keys, claim.split("/")[3], "us-east-1")
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert claim.endswith(signer.signature(text, request))"""
    assert len(origin.requests) == 2
    for seen in origin.requests:
        assert seen.headers["x-amz-security-token"] == SESSION
        world.run(LIB / "aws/bin/python", "-c", check, check=True, input=json.dumps(
            [seen.method, f"https://{HOST}{seen.target}", seen.headers, seen.body.decode()]))


def test_nothing_that_could_yield_a_credential_is_signed(world):
    origin, plain = world.https(HOST), world.http(HOST)
    calls = [f"{SIGNED}:sts -d Action=GetSessionToken https://{HOST}/",
             f"{SIGNED}:sts -d Action=GetCallerIdentity 'https://{HOST}/?%41ction=AssumeRole'",
             f"{SIGNED}:iam -d Action=CreateAccessKey https://{HOST}/",
             f"{SIGNED}:s3 -d Action=AssumeRole https://{HOST}/",
             f"{SIGNED}:s3 -X PUT https://{HOST}/minio/admin/v3/add-service-account",
             f"{SIGNED}:ecr -d {{}} https://{HOST}/",
             f"{SIGNED}:s3 -X TRACE https://{HOST}/",
             f"{SIGNED}:s3 http://{HOST}/",
             f'curl -sS "$(AWS_ENDPOINT_URL=https://{HOST} aws s3 presign s3://bucket/x)"',
             f"AWS_ACCESS_KEY_ID=AKIASTRANGER; {SIGNED}:s3 -X PUT https://{HOST}/theirs/x",
             f"curl -sS -X PUT 'https://{HOST}/theirs/x?X-Amz-Credential=AKIASTRANGER/x'"]
    assert 'add \\"ecr\\" to \\"services\\"' in inside(world, "\n".join(calls))
    reasons = [record["reason"] for record in world.logs()]
    assert reasons == ["not_signed"] * 9 + ["foreign_credential"] * 2
    origin.assert_untouched()
    plain.assert_untouched()
    assert "hello" in inside(world, f"{SIGNED}:sts -d Action=GetCallerIdentity https://{HOST}/")


def test_an_error_that_repeats_the_request_shows_no_token_and_no_signature(world):
    def complain(seen):
        token = seen.headers["x-amz-security-token"]
        return Response(f"""<Error><Code>SignatureDoesNotMatch</Code><Token-0>{token}</Token-0>
            <SignatureProvided>{seen.headers["authorization"][-64:]}</SignatureProvided>
            <CanonicalRequestBytes>{token.encode().hex(" ")}</CanonicalRequestBytes>
            </Error>""", 403)
    origin = world.https(HOST, complain)
    output = inside(world, f"{SIGNED}:s3 https://{HOST}/", env={"AWS_SESSION_TOKEN": SESSION})
    assert "SignatureDoesNotMatch" in output and "</Error>" in output
    signature = origin.requests[0].headers["authorization"][-64:]
    for echo in SESSION, SESSION.encode().hex(" ")[:30], signature:
        assert echo not in output


@pytest.mark.parametrize("entry, env, cause", [
    ({}, {"AWS_ACCESS_KEY_ID": ""}, "set AWS_ACCESS_KEY_ID"), ({"query": "key"}, {}, "never sent"),
    ({"sign": "gcp"}, {}, "aws")])
def test_a_bad_entry_stops_the_launch(world, entry, env, cause):
    bind(world, **entry)
    result = world.devbox("run", "true", env=env)
    assert result.returncode == 125 and cause in result.stderr
