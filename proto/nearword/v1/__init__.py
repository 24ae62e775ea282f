"""The gRPC contract: `nearword.proto`, the code generated from it, and how errors travel."""
