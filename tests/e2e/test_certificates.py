"""What the sandbox is shown in a handshake, and given to trust."""

import select
import ssl

import pytest

from harness.process import TIMEOUT
from wire import Inside, ask, request


@pytest.mark.parametrize("host, flag", [("example.com", "-verify_hostname"),
                                        ("203.0.113.7", "-verify_ip")])
def test_a_leaf_passes_strict_verification(world, host, flag):
    verify = ('openssl verify -x509_strict -purpose sslserver -auth_level 2 -no-CApath -no-CAstore '
              '-CAfile "$NODE_EXTRA_CA_CERTS"')
    result = world.devbox("run", "--allow", host, "sh", "-ec", f"""
        openssl s_client -connect {host}:443 </dev/null | openssl x509 >leaf.pem
        {verify} {flag} {host} leaf.pem
        ! {verify} -verify_hostname other.example leaf.pem""", check=True)
    assert result.stdout == "leaf.pem: OK\n" and "hostname mismatch" in result.stderr


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_session_resumes_and_its_server_name_is_still_checked(world, version):
    world.https("example.com")
    other = world.https("example.org")
    inside = Inside(world, "--allow", "example.com", "--allow", "example.org")
    context = ssl.create_default_context(cadata=inside.authority)
    context.maximum_version = version

    def connect(host, session=None):
        return context.wrap_socket(inside.tcp(host, 443), server_hostname="example.com",
                                   session=session)
    first = connect("example.com")
    # GnuTLS waits for the ticket before it sends anything.
    assert first.session.has_ticket or select.select([first], [], [], TIMEOUT)[0]
    assert ask(first, request("example.com")).status == 200
    second, astray = connect("example.com", first.session), connect("example.org", first.session)
    assert second.session_reused and astray.session_reused
    assert ask(second, request("example.com")).status == 200
    assert ask(astray, request("example.org")).status == 403
    other.assert_untouched()


@pytest.mark.parametrize("flags, only_ours", [(["--allow", "example.com"], True),
                                              (["--allow", "tcp://example.com:443"], False),
                                              (["--proxy", "--host-port", "4873"], False)])
def test_npm_gets_the_hosts_roots_where_it_can_meet_an_origin_itself(world, flags, only_ours):
    pem = world.devbox("run", *flags, "sh", "-c", 'cat "$npm_config_cafile"', check=True).stdout
    assert (pem.count("BEGIN CERTIFICATE") == 1) == only_ours
    assert (world.authority.certificate in pem) != only_ours
