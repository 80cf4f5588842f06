"""The stores that devbox writes itself are sound in the eyes of their formats' own tools."""

from pathlib import Path

RUN = ("run", "--proxy", "--allow", "example.com")
NSS = "-d sql:$HOME/.pki/nssdb"
NSS_HOLDS_THIS_RUN = """
    sqlite3 ~/.pki/nssdb/cert9.db "select writefile('/tmp/stored', a11) from nssPublic limit 1"
    openssl x509 -in $NODE_EXTRA_CA_CERTS -outform DER | cmp - /tmp/stored"""


def test_keytool_reads_the_java_store_with_the_usual_password(world):
    listing = world.devbox(*RUN, "keytool", "-list", "-cacerts", "-storepass", "changeit", "-rfc",
                           check=True).stdout.replace("\r", "")
    assert listing.count("BEGIN CERTIFICATE") > 100
    assert world.authority.certificate in listing


def test_a_java_with_a_store_of_its_own_trusts_the_run(world):
    world.sh("""mkdir -p ~/jdk/bin ~/jdk/lib/security; cp /bin/true ~/jdk/bin/java
                echo original >~/jdk/lib/security/cacerts""")
    store = Path(world.home, "jdk/lib/security/cacerts")

    listing = world.devbox(*RUN, "keytool", "-list", "-v", "-keystore", store, "-storepass",
                           "changeit", env={"PATH": f"{world.home}/jdk/bin:{world.env['PATH']}"})

    assert "devbox run CA" in listing.stdout
    assert store.read_text() == "original\n"


def test_the_nss_database_is_sound_and_takes_additions(world):
    output = world.devbox(*RUN, "sh", "-ec", f"""
        sqlite3 ~/.pki/nssdb/cert9.db 'pragma integrity_check'
        openssl req -x509 -newkey rsa -nodes -keyout /tmp/key -subj /CN=mine -out /tmp/mine
        certutil {NSS} -A -n mine -t C,, -i /tmp/mine; certutil {NSS} -L""", check=True).stdout
    assert output.startswith("ok\n")
    assert output.split()[-4:] == ["devbox", "C,,", "mine", "C,,"]


def test_runs_that_share_a_home_each_have_their_own_nss_database(world):
    first = world.start("devbox", *RUN, "sh", "-ec", f"echo up; read go; {NSS_HOLDS_THIS_RUN}")
    first.wait_for("up")
    world.devbox(*RUN, "sh", "-ec", NSS_HOLDS_THIS_RUN, check=True)
    first.send("\n")
    assert first.wait() == 0, first.stderr
