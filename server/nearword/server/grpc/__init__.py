"""gRPC: bytes to messages and back, for unary calls and for `StreamCalls`."""
