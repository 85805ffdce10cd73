FROM debian:13-slim
WORKDIR /srv/site
COPY requests.txt access.log
