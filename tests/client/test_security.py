"""TLS, client certificates and tokens, on both transports."""

import pytest
import trustme

from nearword.client import Client
from nearword.errors import AuthenticationError, ConfigurationError, UnavailableError
from tests.client.conftest import HTTP
from tests.helpers.processes import Server

TOKEN = "correct-horse"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pem"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca")
    for name, hosts in ("server", ["127.0.0.1", "words.example"]), ("client", ["client.example"]):
        issued = authority.issue_cert(*hosts)
        issued.cert_chain_pems[0].write_to_path(folder / name)
        issued.private_key_pem.write_to_path(folder / f"{name}-key")
    return folder


@pytest.fixture(scope="module")
def secure(folder, pem):
    tls = "--tls-cert", pem / "server", "--tls-key", pem / "server-key"
    options = *HTTP, *tls, "--tls-client-ca", pem / "ca"
    with Server(folder, *options, env={"NEARWORD_TOKEN": TOKEN}) as running:
        yield running


@pytest.fixture
def good(pem):
    files = {"tls_ca": "ca", "tls_cert": "client", "tls_key": "client-key"}
    return {"token": TOKEN} | {option: pem / name for option, name in files.items()}


def test_small_and_large_calls(way, connect, secure, good):
    address = way.address(secure, tls=True)
    client = connect([address, address], **good)
    assert len(client.neighbours("w1", exclude=["w2"] * 200_000)) == 10
    assert client.vectors(["w1"] * 5000).shape == (5000, 24)
    assert connect(address, **good, tls_server_name="words.example").contains("w1")


@pytest.mark.parametrize("token", [None, "wrong-horse"])
def test_a_wrong_token(way, connect, secure, good, token):
    client = connect(way.address(secure, tls=True), **good | {"token": token})
    with pytest.raises(AuthenticationError):
        client.info()
    with pytest.raises(AuthenticationError):
        client.neighbours("w1", exclude=["x" * 4000] * 2000)


def test_a_failed_handshake_names_its_cause(way, connect, secure, good, pem):
    for wrong, cause in [
        ({"tls_ca": pem / "other-ca"}, "CERTIFICATE_VERIFY_FAILED"),
        ({"tls_server_name": "x.example"}, "hostname|peer name"),
        ({"tls_cert": None, "tls_key": None}, "closed|reset|broken pipe|end of TCP|alert|EOF"),
    ]:
        with pytest.raises(UnavailableError, match=f"(?i){cause}"):
            connect(way.address(secure, tls=True), timeout=0.5, **good | wrong).info()


def test_a_file_that_is_missing(way, pem):
    with pytest.raises(ConfigurationError, match="missing"):
        Client(way.address("localhost:1", tls=True), tls_ca=pem / "missing")
