EXTRA_DIST += .ci .clang-format .clang-tidy .flake8 .gitignore autogen.sh try tests/clients \
	tests/fuzz tests/system tools/build-packages tools/check tools/check-structure.py \
	tools/count-junit.py tools/fuzz tools/install-deps tools/lib.sh tools/lint tools/report tools/testhost tools/testhost.d

# One target for each file, so that make -j spreads the work. The generated glue is left out.
tidy_targets = $(patsubst %.c,%.tidy,$(sort $(filter src/%.c tests/%.c,$(SOURCES))))

%.tidy: %.c $(BUILT_SOURCES)
	$(AM_V_GEN)clang-tidy --quiet $< -- $(DEFS) $(AM_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics

.PHONY: tidy
tidy: $(tidy_targets)

TESTS += tests/unit/test-timed.sh
EXTRA_DIST += tests/unit/test-timed.sh
