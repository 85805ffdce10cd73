# A library, because the MCP server drives the same desktop.
noinst_LIBRARIES += libcroft-scripts.a
libcroft_scripts_a_SOURCES = src/croft/agents/scripts.h
nodist_libcroft_scripts_a_SOURCES = src/croft/agents/scripts.c
guest_scripts = src/croft/agents/desktop.sh src/croft/agents/prompt.sh
src/croft/agents/scripts.c: $(guest_scripts)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { echo '#include "croft/agents/scripts.h"'; for file in $^; do \
		echo "const char croft_$$(basename $$file .sh)_script[] ="; \
		$(SED) -e '/^ *#/d; s/[\\"?]/\\&/g; s/.*/"&\\n"/' \
			-e 's/@\(CROFT_[A-Z_]*\)@/" G_STRINGIFY(\1) "/g' $$file; echo ';'; done; } >$@
CLEANFILES += src/croft/agents/scripts.c
EXTRA_DIST += $(guest_scripts)

croft_SOURCES += src/croft/agents/provider.c src/croft/agents/provider.h
croft_LDADD += libcroft-scripts.a

providerdir = $(pkgdatadir)/providers
dist_provider_DATA = \
	src/croft/agents/providers/claude-code.provider \
	src/croft/agents/providers/codex.provider \
	src/croft/agents/providers/copilot.provider \
	src/croft/agents/providers/gemini.provider \
	src/croft/agents/providers/opencode.provider \
	src/croft/agents/providers/qwen-code.provider
man_MANS += man/croft-provider.5

check_PROGRAMS += tests/unit/test-provider
tests_unit_test_provider_SOURCES = tests/unit/test-provider.c src/croft/agents/provider.c
tests_unit_test_provider_LDADD = libcroft-client.a $(TEST_LIBS)
