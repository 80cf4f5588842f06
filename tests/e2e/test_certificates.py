"""What the sandbox is shown, as OpenSSL's own command judges it."""

import pytest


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
