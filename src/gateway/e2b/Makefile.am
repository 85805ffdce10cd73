# The parts that need no request, and so have unit tests.
noinst_LIBRARIES += libcroft-e2b.a
libcroft_e2b_a_SOURCES = \
	src/gateway/e2b/envelope.c src/gateway/e2b/envelope.h \
	src/gateway/e2b/inflater.c src/gateway/e2b/inflater.h \
	src/gateway/e2b/multipart.c src/gateway/e2b/multipart.h \
	src/gateway/e2b/rules.c src/gateway/e2b/rules.h \
	src/gateway/e2b/templates-names.c src/gateway/e2b/templates-names.h
libcroft_common_a_SOURCES += src/common/members.c src/common/members.h

croft_gatewayd_SOURCES += \
	src/gateway/e2b/call.c src/gateway/e2b/call.h \
	src/gateway/e2b/create.c \
	src/gateway/e2b/filesystem.c src/gateway/e2b/filesystem.h \
	src/gateway/e2b/guest-access.c src/gateway/e2b/guest-access.h \
	src/gateway/e2b/handlers.h \
	src/gateway/e2b/info.c \
	src/gateway/e2b/lifecycle.c src/gateway/e2b/lifecycle.h \
	src/gateway/e2b/logs.c \
	src/gateway/e2b/metrics.c \
	src/gateway/e2b/options.c src/gateway/e2b/options.h \
	src/gateway/e2b/process.c src/gateway/e2b/process.h \
	src/gateway/e2b/process-input.c \
	src/gateway/e2b/routes.c src/gateway/e2b/routes.h \
	src/gateway/e2b/snapshots.c \
	src/gateway/e2b/stream.c src/gateway/e2b/stream.h \
	src/gateway/e2b/templates.c \
	src/gateway/e2b/templates-build.c \
	src/gateway/e2b/templates-find.c src/gateway/e2b/templates-find.h \
	src/gateway/e2b/templates-tags.c \
	src/gateway/e2b/templates-upload.c \
	src/gateway/e2b/transfer.c \
	src/gateway/e2b/volumes.c \
	src/gateway/e2b/volumes-content.c \
	src/gateway/e2b/watch.c
# Ours need libcroft-common.a after them.
croft_gatewayd_LDADD += libcroft-e2b.a $(COMMON_LIBS)

check_PROGRAMS += tests/unit/test-e2b tests/unit/test-members tests/unit/test-steps
tests_unit_test_steps_LDADD = libcroft-e2b.a $(MACHINE_LIBS) $(TEST_LIBS)
tests_unit_test_e2b_LDADD = libcroft-e2b.a $(TEST_LIBS)
tests_unit_test_members_LDADD = $(TEST_LIBS)

check_PROGRAMS += tests/bus/test-gateway-e2b
tests_bus_test_gateway_e2b_LDADD = libcroft-e2b.a $(GATEWAY_TEST_LIBS)

check_PROGRAMS += tests/bus/test-uploads
tests_bus_test_uploads_LDADD = $(MACHINED_TEST_LIBS)
