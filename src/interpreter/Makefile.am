# What runs in the guest, built into croft-machined. launch.py must come first.
interpreter_files = \
	src/interpreter/launch.py \
	src/interpreter/__init__.py \
	src/interpreter/application.py \
	src/interpreter/bash_kernel.py \
	src/interpreter/charts.py \
	src/interpreter/client.py \
	src/interpreter/context.py \
	src/interpreter/folder.py \
	src/interpreter/formats.py \
	src/interpreter/kernel.py \
	src/interpreter/languages.py \
	src/interpreter/loop.py \
	src/interpreter/node-main.js \
	src/interpreter/node-random.js \
	src/interpreter/node-rewrite.js \
	src/interpreter/node-watchdog.js \
	src/interpreter/node_kernel.py \
	src/interpreter/output.py \
	src/interpreter/processes.py \
	src/interpreter/python_kernel.py \
	src/interpreter/server.py \
	src/interpreter/values.py \
	src/interpreter/wrapper.py
src/interpreter/files.c: $(interpreter_files)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { echo 'const char *const croft_interpreter_files[] = {'; \
		for file in $(interpreter_files); do echo "\"$${file##*/}\","; \
		$(SED) 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $(top_srcdir)/$$file; echo ','; done; echo '0};'; } >$@
nodist_libcroft_machine_a_SOURCES += src/interpreter/files.c
CLEANFILES += src/interpreter/files.c
EXTRA_DIST += $(interpreter_files)

# The host's side.
libcroft_common_a_SOURCES += \
	src/common/code-execution.c src/common/code-execution.h \
	src/common/code-reader.c src/common/code-reader.h
libcroft_machine_a_SOURCES += \
	src/machine/bus/code.c \
	src/machine/node/interpreter.c src/machine/node/interpreter.h \
	src/machine/sandbox/code.c src/machine/sandbox/code.h
libcroft_gateway_a_SOURCES += \
	src/gateway/backend/guest-cell.c src/gateway/backend/guest-cell.h \
	src/gateway/rest/code.c

check_PROGRAMS += tests/unit/test-code-reader
tests_unit_test_code_reader_LDADD = $(TEST_LIBS)
