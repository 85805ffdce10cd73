EXTRA_DIST += bench/__init__.py bench/__main__.py bench/arguments.py bench/client.py \
	bench/cluster.py bench/code.py bench/crowd.py \
	bench/figures.py bench/host.py bench/hosted.py bench/images.py bench/internet.py bench/loads.py bench/plain.py \
	bench/processor.py bench/report.py bench/run bench/sdk.py bench/sdk_worker.mjs \
	bench/sdk_worker.py bench/sections.py bench/start.py bench/volumes.py

noinst_PROGRAMS += bench/simulate-hosts
bench_simulate_hosts_SOURCES = bench/simulate-hosts.c
bench_simulate_hosts_LDADD = $(MACHINE_LIBS) $(CLUSTER_LIBS)

.PHONY: bench
bench:
	$(top_srcdir)/bench/run $(BENCH_FLAGS)
