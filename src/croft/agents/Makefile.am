# A library, because the MCP server drives the same desktop.
noinst_LIBRARIES += libcroft-scripts.a
libcroft_scripts_a_SOURCES = src/croft/agents/scripts.h
nodist_libcroft_scripts_a_SOURCES = src/croft/agents/scripts.c
guest_scripts = src/croft/agents/desktop.sh src/croft/agents/prompt.sh
src/croft/agents/scripts.c: $(guest_scripts)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { echo '#include "croft/agents/scripts.h"'; for file in $^; do \
		echo "const char croft_$$(basename $$file .sh)_script[] ="; \
		$(SED) -e '/^ *#/d; s/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; echo ';'; done; } >$@
CLEANFILES += src/croft/agents/scripts.c
EXTRA_DIST += $(guest_scripts)
