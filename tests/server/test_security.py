import datetime
import re
import subprocess

import grpc
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from grpc_health.v1 import health_pb2, health_pb2_grpc

from nearword.client import Client
from nearword.errors import AuthenticationError, ConfigurationError, UnavailableError
from nearword.server import Config
from nearword.v1 import wire
from tests.helpers.processes import NEARWORD, run, wait_for

TOKEN = "correct-horse"
HUNG_UP = "socket closed|connection reset|broken pipe|end of TCP stream"
KEYS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "P-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "Ed448": ed448.Ed448PrivateKey.generate,
}


@pytest.fixture
def pem(tmp_path):
    authority, stranger = trustme.CA(), trustme.CA()
    blobs = {"ca": authority.cert_pem, "other-ca": stranger.cert_pem}
    for name, issued in (
        ("server", authority.issue_cert("localhost", "127.0.0.1", "words.example")),
        ("client", authority.issue_cert("client.example")),
        ("stranger", stranger.issue_cert("client.example")),
    ):
        blobs |= {name: issued.cert_chain_pems[0], f"{name}-key": issued.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return lambda name: tmp_path / name


def size(address, timeout=20, **security):
    with Client(address, timeout=timeout, **security) as client:
        return client.info().size


def assert_rejected(address, cause, **security):
    """Waits for an error that names the cause, which a mere timeout does not."""

    def names_the_cause():
        with pytest.raises(UnavailableError) as caught:
            size(address, 0.3, **security)
        return re.search(cause, str(caught.value), re.IGNORECASE)

    wait_for(names_the_cause)


def self_signed(key, folder):
    """Writes a certificate for localhost and its key, and gives the options to serve them."""
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    is_edwards = isinstance(key, ed25519.Ed25519PrivateKey | ed448.Ed448PrivateKey)
    certificate = builder.sign(key, None if is_edwards else hashes.SHA256())
    encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "cert").write_bytes(certificate.public_bytes(encoding))
    (folder / "key").write_bytes(key.private_bytes(encoding, layout, serialization.NoEncryption()))
    return "--tls-cert", folder / "cert", "--tls-key", folder / "key"


def test_a_token_covers_every_method_but_health(serve, folder, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    server = serve(folder, "--token-file", tmp_path / "token")
    paths = [f"/{wire.SERVICE}/{method}" for method in wire.MESSAGES]
    with server.channel() as channel:
        for path in (*paths, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"):
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                channel.unary_unary(path)(b"", 20)
        assert (
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        )
    for token in (None, "wrong-horse", TOKEN[:-1]):
        with pytest.raises(AuthenticationError):
            size(server.address, token=token)
    assert size(server.address, token=TOKEN) == 3000
    assert run("info", "--server", server.address, env={"NEARWORD_TOKEN": TOKEN}).returncode == 0
    server.stop()
    assert "horse" not in "".join(server.log) + repr(Config(folder, token=TOKEN))


def test_tls(serve, folder, pem):
    tls = "--tls-cert", pem("server"), "--tls-key", pem("server-key")
    address = serve(folder, *tls, env={"NEARWORD_TOKEN": TOKEN}).address
    trust = {"tls_ca": pem("ca"), "token": TOKEN}
    assert size(address, **trust) == size([address, address], **trust) == 3000
    assert size(address, **trust, tls_server_name="words.example") == 3000
    assert_rejected(address, HUNG_UP, token=TOKEN)
    assert_rejected(address, "CERTIFICATE_VERIFY_FAILED", **trust | {"tls_ca": pem("other-ca")})
    assert_rejected(
        address, "hostname verification|peer name", **trust, tls_server_name="x.example"
    )


def test_client_certificates(serve, folder, pem):
    tls = "--tls-cert", pem("server"), "--tls-key", pem("server-key"), "--tls-client-ca", pem("ca")
    address = serve(folder, *tls).address
    assert (
        size(address, tls_ca=pem("ca"), tls_cert=pem("client"), tls_key=pem("client-key")) == 3000
    )
    for wrong in ({}, {"tls_cert": pem("stranger"), "tls_key": pem("stranger-key")}):
        assert_rejected(address, f"{HUNG_UP}|alert", tls_ca=pem("ca"), **wrong)


@pytest.mark.parametrize("kind", ["RSA", "P-384"])
def test_supported_keys_complete_a_handshake(serve, folder, tmp_path, kind):
    address = serve(folder, *self_signed(KEYS[kind](), tmp_path)).address
    assert size(address, tls_ca=tmp_path / "cert", tls_server_name="localhost") == 3000


@pytest.mark.parametrize("kind", ["Ed25519", "Ed448", "P-521"])
def test_keys_that_grpc_cannot_use_are_refused_at_start(folder, tmp_path, kind):
    tls = self_signed(KEYS[kind](), tmp_path)
    command = [*NEARWORD, "serve", folder, "--address", "127.0.0.1:0", *tls]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "use RSA, or ECDSA with P-256 or P-384" in process.stderr.readline()
            assert process.wait(30) != 0
        finally:
            process.terminate()


def test_a_wrong_key_is_one_error(folder, pem):
    tls = "--tls-cert", pem("server"), "--tls-key", pem("client-key")
    (line,) = run("serve", folder, "--address", "127.0.0.1:0", *tls).stderr.splitlines()
    assert "belong to the certificate" in line


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "localhost.example:1"])
def test_beyond_loopback_is_closed_by_default(address):
    """Only the options are checked: nothing listens or connects."""
    tls = {"tls_cert": "cert", "tls_key": "key"}
    for lacking in ({}, tls, {"token": TOKEN}):
        with pytest.raises(ConfigurationError, match="--insecure"):
            Config("index", address, **lacking)
    for enough in ({"insecure": True}, tls | {"token": TOKEN}, tls | {"tls_client_ca": "ca"}):
        Config("index", address, **enough)
    with pytest.raises(ConfigurationError, match="in clear"):
        Client(["127.0.0.1:1", address], token=TOKEN)
    Client(address, token=TOKEN, insecure=True)
    Client(address, token=TOKEN, tls=True)


def test_an_empty_token_does_not_turn_authentication_off(folder):
    done = run("serve", folder, "--address", "127.0.0.1:0", env={"NEARWORD_TOKEN": ""})
    assert "a token must be" in done.stderr
