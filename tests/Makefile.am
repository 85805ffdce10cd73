# Each program's fragment adds its own tests; this is what they share.
check_LIBRARIES += libcroft-test.a
libcroft_test_a_SOURCES = tests/support/suite.c tests/support/suite.h \
	tests/support/bus.c tests/support/bus.h
TEST_LIBS = libcroft-test.a $(COMMON_LIBS) $(CHECK_LIBS)
AM_CPPFLAGS += -I$(top_srcdir)/tests

LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = export CROFT_BUILD_DIR='$(abs_top_builddir)' \
	CROFT_SOURCE_DIR='$(abs_top_srcdir)' G_DEBUG=fatal-warnings G_SLICE=always-malloc \
	GIO_USE_VFS=local LC_ALL=C.UTF-8;
TESTS += $(check_PROGRAMS)
EXTRA_DIST += tests/support/bus.conf
