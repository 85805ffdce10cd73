# The parts that need no bus, which the unit tests link.
noinst_LIBRARIES += libcroft-proxy.a
libcroft_proxy_a_SOURCES = \
	src/proxy/access/semaphores.c src/proxy/access/semaphores.h \
	src/proxy/hosted/fair-limit.c src/proxy/hosted/fair-limit.h \
	src/proxy/hosted/request.c src/proxy/hosted/request.h \
	src/proxy/hosted/response.c src/proxy/hosted/response.h \
	src/proxy/http/body.c src/proxy/http/body.h \
	src/proxy/http/head-parse.c \
	src/proxy/http/head.c src/proxy/http/head.h
PROXY_LIBS = libcroft-proxy.a $(HTTP_PARSER_LIBS)

pkglibexec_PROGRAMS += croft-proxyd
croft_proxyd_SOURCES = \
	src/proxy/access/access.h \
	src/proxy/access/authorization.c src/proxy/access/authorization.h \
	src/proxy/access/authorizer.c src/proxy/access/authorizer.h \
	src/proxy/bus.c src/proxy/bus.h \
	src/proxy/hosted/error-pages.c src/proxy/hosted/error-pages.h \
	src/proxy/hosted/hosting.c src/proxy/hosted/hosting.h \
	src/proxy/hosted/nic-socket.c src/proxy/hosted/nic-socket.h \
	src/proxy/hosted/pool.c src/proxy/hosted/pool.h \
	src/proxy/hosted/relay.c src/proxy/hosted/relay.h \
	src/proxy/hosted/tls.c src/proxy/hosted/tls.h \
	src/proxy/listener.c src/proxy/listener.h \
	src/proxy/main.c
croft_proxyd_LDADD = $(PROXY_LIBS) libcroft-channel.a $(SERVICE_LIBS)

dist_businterface_DATA += dbus/org.croft.Proxy1.xml
dist_buspolicy_DATA += dbus/org.croft.Proxy1.conf
dist_busservice_DATA += dbus/org.croft.Proxy1.service
unit_DATA += units/croft-proxyd.service units/croft-proxyd.socket
man_MANS += man/croft-proxyd.8

check_PROGRAMS += tests/unit/test-proxy-response tests/unit/test-proxy-request \
	tests/unit/test-proxy-limits tests/unit/test-proxy-http
tests_unit_test_proxy_http_LDADD = $(PROXY_LIBS) $(TEST_LIBS)
tests_unit_test_proxy_response_LDADD = $(PROXY_LIBS) $(TEST_LIBS)
tests_unit_test_proxy_request_LDADD = $(PROXY_LIBS) $(TEST_LIBS)
tests_unit_test_proxy_limits_LDADD = $(PROXY_LIBS) $(TEST_LIBS)

check_PROGRAMS += tests/bus/test-proxy
tests_bus_test_proxy_LDADD = libcroft-channel.a $(TEST_LIBS)
