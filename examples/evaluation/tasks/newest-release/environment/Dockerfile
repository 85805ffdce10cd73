FROM debian:13-slim
WORKDIR /opt/app
RUN <<'END'
for version in 1.2.0 1.9.3 1.10.1; do
    mkdir -p "releases/$version"
done
END
