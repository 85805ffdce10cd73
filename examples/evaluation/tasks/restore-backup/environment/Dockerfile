FROM debian:13-slim
ARG RELEASE=7
COPY shop /etc/shop
RUN echo "release = $RELEASE" >>/etc/shop/shop.conf && \
    mkdir -p /var/backups && \
    tar -C /etc -czf "/var/backups/shop-$RELEASE.tar.gz" shop && \
    rm -r /etc/shop
