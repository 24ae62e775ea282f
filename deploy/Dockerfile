# From the repository's root: docker build -f deploy/Dockerfile -t nearword:0.3.0 .
FROM python:3.13-slim

COPY . /source
# The extra lets it serve an index that was built from a static model.
RUN pip install --no-cache-dir -c /source/requirements-dev.txt '/source[models]' \
    && python /source/deploy/compile_kernels.py \
    && useradd --uid 10001 --create-home nearword \
    && install -d -o nearword /data

USER 10001
# The server refuses to start on these addresses until it has TLS and authentication, or
# NEARWORD_INSECURE=1. Without TLS, set NEARWORD_HTTP_HOST to the name that HTTP callers use.
ENV NEARWORD_INDEX=/data/index NEARWORD_ADDRESS=0.0.0.0:50051 NEARWORD_HTTP_ADDRESS=0.0.0.0:8080
EXPOSE 50051 8080
ENTRYPOINT ["nearword"]
CMD ["serve"]
