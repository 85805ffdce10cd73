FROM debian:13-slim
ENV PATH=/opt/tools:$PATH UNIT="metric tons"
COPY --chmod=755 <<'END' /opt/tools/total
#!/bin/bash
sum=1
for number; do sum=$((sum + number)); done
echo "$sum $UNIT"
END
