import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from nearword.client import Client
from nearword.errors import AuthenticationError, ConfigurationError, UnavailableError
from nearword.server import Config
from nearword.v1 import wire
from tests.processes import run

TOKEN = "correct-horse"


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
    for wrong in ({"tls_ca": None}, {"tls_ca": pem("other-ca")}, {"tls_server_name": "x.example"}):
        with pytest.raises(UnavailableError):
            size(address, 0.3, **trust | wrong)


def test_client_certificates(serve, folder, pem):
    tls = "--tls-cert", pem("server"), "--tls-key", pem("server-key"), "--tls-client-ca", pem("ca")
    address = serve(folder, *tls).address
    assert (
        size(address, tls_ca=pem("ca"), tls_cert=pem("client"), tls_key=pem("client-key")) == 3000
    )
    for wrong in ({}, {"tls_cert": pem("stranger"), "tls_key": pem("stranger-key")}):
        with pytest.raises(UnavailableError):
            size(address, 0.3, tls_ca=pem("ca"), **wrong)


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
