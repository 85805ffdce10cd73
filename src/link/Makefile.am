noinst_LIBRARIES += libcroft-link.a
libcroft_link_a_SOURCES = \
	src/link/caller.c src/link/caller.h \
	src/link/channel.c src/link/channel.h \
	src/link/deferred.c src/link/deferred.h \
	src/link/link.c src/link/link.h \
	src/link/request.c src/link/request.h \
	src/link/services.c src/link/services.h \
	src/link/state.c src/link/state.h \
	src/link/stream.c src/link/stream.h

pkglibexec_PROGRAMS += croft-link
croft_link_SOURCES = src/link/main.c
croft_link_LDADD = libcroft-link.a libcroft-channel.a $(LIBINTL)

unit_DATA += units/croft-link@.service units/croft-link@.socket
man_MANS += man/croft-link.8

check_PROGRAMS += tests/unit/test-link
tests_unit_test_link_LDADD = libcroft-link.a $(LINK_TEST_LIBS)
