# The server, the agent and the pods of runs. From the repository's root:
#   docker build --file deploy/Dockerfile --tag oxisol .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY crates crates
RUN cargo build --release --locked --package oxisol

# Runs need a shell for provisioners, and git for modules.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/oxisol oxisol
COPY --from=build /source/target/release/oxisol /usr/local/bin/oxisol
USER 10001:10001
WORKDIR /var/lib/oxisol
EXPOSE 8800
ENTRYPOINT ["oxisol"]
CMD ["server", "-listen=0.0.0.0:8800", "-data=/var/lib/oxisol/data"]
