EXTRA_DIST += bench/__init__.py bench/__main__.py bench/client.py bench/crowd.py bench/figures.py \
	bench/host.py bench/hosted.py bench/internet.py bench/loads.py bench/plain.py bench/report.py \
	bench/run bench/sections.py

.PHONY: bench
bench:
	$(top_srcdir)/bench/run $(BENCH_FLAGS)
