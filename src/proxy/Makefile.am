# What needs no bus, so that unit tests can have it.
noinst_LIBRARIES += libcroft-proxy.a
libcroft_proxy_a_SOURCES = \
	src/proxy/answer.c src/proxy/answer.h \
	src/proxy/body.c src/proxy/body.h \
	src/proxy/fair-limit.c src/proxy/fair-limit.h \
	src/proxy/head.c src/proxy/head.h \
	src/proxy/request.c src/proxy/request.h \
	src/proxy/turns.c src/proxy/turns.h

pkglibexec_PROGRAMS += croft-proxyd
croft_proxyd_SOURCES = \
	src/proxy/bus.c src/proxy/bus.h \
	src/proxy/card.c src/proxy/card.h \
	src/proxy/dial.c src/proxy/dial.h \
	src/proxy/hosting.c src/proxy/hosting.h \
	src/proxy/listener.c src/proxy/listener.h \
	src/proxy/machined.c src/proxy/machined.h \
	src/proxy/main.c \
	src/proxy/permits.c src/proxy/permits.h \
	src/proxy/proxy.h \
	src/proxy/refusal.c src/proxy/refusal.h \
	src/proxy/relay.c src/proxy/relay.h
croft_proxyd_LDADD = libcroft-proxy.a libcroft-channel.a $(SERVICE_LIBS)

dist_businterface_DATA += dbus/org.croft.Proxy1.xml
dist_buspolicy_DATA += dbus/org.croft.Proxy1.conf
dist_busservice_DATA += dbus/org.croft.Proxy1.service
unit_DATA += units/croft-proxyd.service units/croft-proxyd.socket
man_MANS += man/croft-proxyd.8

check_PROGRAMS += tests/unit/test-proxy-answer tests/unit/test-proxy-request \
	tests/unit/test-proxy-turns
tests_unit_test_proxy_answer_LDADD = libcroft-proxy.a $(TEST_LIBS)
tests_unit_test_proxy_request_LDADD = libcroft-proxy.a $(TEST_LIBS)
tests_unit_test_proxy_turns_LDADD = libcroft-proxy.a $(TEST_LIBS)

check_PROGRAMS += tests/bus/test-proxy
tests_bus_test_proxy_LDADD = libcroft-channel.a $(TEST_LIBS)
