# From the repository's root: docker build -f deploy/compose/Dockerfile -t anp2-seeds .
FROM python:3.11-slim AS build
# "[standby]" adds the Kubernetes client, and "[demo]" the relay.
ARG EXTRAS="[standby]"
COPY LICENSE README.md pyproject.toml /src/
COPY seeds /src/seeds
RUN python -m venv /opt/anp2-seeds \
 && /opt/anp2-seeds/bin/pip install --no-cache-dir "/src${EXTRAS}"

FROM python:3.11-slim
COPY --from=build /opt/anp2-seeds /opt/anp2-seeds
# A new named volume takes its owner from this folder.
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/anp2-seeds
ENV PATH=/opt/anp2-seeds/bin:$PATH
ENV ANP2_SEEDS_STATE_DIR=/var/lib/anp2-seeds
# The language model is fetched into the same volume, when a result first needs it.
ENV HF_HOME=/var/lib/anp2-seeds/huggingface
# An empty host accepts IPv4 and IPv6, so probes work on a pod that has either.
ENV ANP2_SEEDS_LISTEN=:9464
USER 10001:10001
EXPOSE 9464
CMD ["anp2-seeds", "run"]
