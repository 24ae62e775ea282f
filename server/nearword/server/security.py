"""TLS for both ports."""

import ssl

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import PublicKeyAlgorithmOID

from nearword.errors import ConfigurationError
from nearword.server.config import Config
from nearword.v1 import credentials


def tls(config: Config) -> grpc.ServerCredentials | None:
    certificate, key = credentials.read_pem(config.tls_cert), credentials.read_pem(config.tls_key)
    if not (config.tls_cert and certificate and key):
        return None
    authority = credentials.read_pem(config.tls_client_ca)
    tls_context(config)  # gRPC reports a bad file only as a failure to bind
    if not _has_supported_key(certificate):
        raise ConfigurationError(
            f"gRPC cannot use the kind of key in {config.tls_cert}; "
            "use RSA, or ECDSA with P-256 or P-384"
        )
    return grpc.ssl_server_credentials([(key, certificate)], authority, authority is not None)


def tls_context(config: Config) -> ssl.SSLContext | None:
    if not config.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
        if config.tls_client_ca:
            context.load_verify_locations(config.tls_client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except ssl.SSLError as error:
        raise ConfigurationError(
            f"cannot use the TLS files ({error.reason or 'unreadable'}); "
            "the key must be unencrypted and belong to the certificate"
        ) from None
    return context


def _has_supported_key(pem: bytes) -> bool:
    """With any other key, such as Ed25519 or P-521, gRPC starts and then fails every handshake."""
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        key = certificate.public_key()
    except (ValueError, UnsupportedAlgorithm) as error:
        raise ConfigurationError(f"cannot use the TLS certificate: {error}") from None
    if isinstance(key, ec.EllipticCurvePublicKey):
        return isinstance(key.curve, ec.SECP256R1 | ec.SECP384R1)
    return certificate.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSAES_PKCS1_v1_5
