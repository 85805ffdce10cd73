FROM debian:13-slim
RUN useradd --create-home --uid 1500 analyst
USER analyst
WORKDIR /home/analyst
RUN echo 'quarterly figures' >notes.txt && chmod 666 notes.txt
