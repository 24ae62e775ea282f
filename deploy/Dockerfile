# From the repository's root: docker build -f deploy/Dockerfile -t nearword:0.2.0 .
FROM python:3.13-slim

COPY . /source
RUN pip install --no-cache-dir -c /source/requirements-dev.txt /source \
    && useradd --uid 10001 --create-home nearword \
    && install -d -o nearword /data

USER 10001
# The server refuses to start on this address until it has TLS and authentication, or
# NEARWORD_INSECURE=1.
ENV NEARWORD_INDEX=/data/index NEARWORD_ADDRESS=0.0.0.0:50051
EXPOSE 50051
ENTRYPOINT ["nearword"]
CMD ["serve"]
