noinst_LIBRARIES += libcroft-edge.a
libcroft_edge_a_SOURCES = \
	src/edge/certificate.c src/edge/certificate.h \
	src/edge/config.c src/edge/config.h \
	src/edge/doctor.c src/edge/doctor.h \
	src/edge/program.c src/edge/program.h \
	src/edge/reload.c src/edge/reload.h

pkglibexec_PROGRAMS += croft-edge
croft_edge_SOURCES = src/edge/main.c
croft_edge_LDADD = libcroft-edge.a $(SERVICE_LIBS)

# A C string for each line.
src/edge/haproxy.cfg.h: src/edge/haproxy.cfg.in
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's/["\\]/\\&/g' -e 's/.*/"&",/' $< >$@
BUILT_SOURCES += src/edge/haproxy.cfg.h
EXTRA_DIST += src/edge/haproxy.cfg.in

unit_DATA += units/croft-edge.service units/croft-edge-renew.service units/croft-edge-renew.timer
man_MANS += man/croft-edge.8

check_PROGRAMS += tests/unit/test-edge
tests_unit_test_edge_LDADD = libcroft-edge.a $(STORE_TEST_LIBS)
