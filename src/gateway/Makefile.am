noinst_LIBRARIES += libcroft-gateway.a
libcroft_gateway_a_SOURCES = \
	src/gateway/assets.c src/gateway/assets.h \
	src/gateway/base64url.c src/gateway/base64url.h \
	src/gateway/bell.c src/gateway/bell.h \
	src/gateway/caller.c src/gateway/caller.h \
	src/gateway/command.c src/gateway/command.h \
	src/gateway/connection.c src/gateway/connection.h \
	src/gateway/dialogue.c src/gateway/dialogue.h \
	src/gateway/event-stream.c src/gateway/event-stream.h \
	src/gateway/files.h \
	src/gateway/guest.c src/gateway/guest.h \
	src/gateway/journal.c src/gateway/journal.h \
	src/gateway/ledger.c src/gateway/ledger.h \
	src/gateway/limiter.c src/gateway/limiter.h \
	src/gateway/listener.c src/gateway/listener.h \
	src/gateway/machined.c src/gateway/machined.h \
	src/gateway/memory.c src/gateway/memory.h \
	src/gateway/oauth/client.c src/gateway/oauth/client.h \
	src/gateway/once.c src/gateway/once.h \
	src/gateway/page.c src/gateway/page.h \
	src/gateway/params.c src/gateway/params.h \
	src/gateway/request.c src/gateway/request.h \
	src/gateway/revocation.c src/gateway/revocation.h \
	src/gateway/route-events.c \
	src/gateway/route-exec.c \
	src/gateway/route-files.c \
	src/gateway/route-folders.c \
	src/gateway/route-host.c \
	src/gateway/route-lists.c \
	src/gateway/route-processes.c \
	src/gateway/route-sandboxes.c \
	src/gateway/route-session.c \
	src/gateway/route-transfer.c \
	src/gateway/route-tunnel.c \
	src/gateway/routes.c src/gateway/routes.h \
	src/gateway/share.c src/gateway/share.h \
	src/gateway/site.c src/gateway/site.h
GATEWAY_LIBS = libcroft-gateway.a libcroft-service.a $(CHANNEL_LIBS) $(SOUP_LIBS) $(SYSTEMD_LIBS)

# Sites belong here: nothing refers to them, so the linker would leave them out of a library.
pkglibexec_PROGRAMS += croft-gatewayd
croft_gatewayd_SOURCES = \
	src/gateway/main.c \
	src/gateway/oauth/codes.c src/gateway/oauth/codes.h \
	src/gateway/oauth/consent.c \
	src/gateway/oauth/oauth.h \
	src/gateway/oauth/site.c \
	src/gateway/oauth/token.c
nodist_croft_gatewayd_SOURCES = gateway-assets.c
croft_gatewayd_LDADD = $(GATEWAY_LIBS)

gateway_assets = src/gateway/assets.xml src/gateway/openapi.json src/gateway/oauth/consent.css \
	src/gateway/oauth/consent.html src/gateway/oauth/frame.html src/gateway/oauth/refusal.html
gateway-assets.c: $(gateway_assets)
	$(AM_V_GEN)glib-compile-resources --generate-source --internal \
		--sourcedir=$(top_srcdir)/src/gateway --target=$@ $<
EXTRA_DIST += $(gateway_assets)
CLEANFILES += gateway-assets.c

unit_DATA += units/croft-gatewayd.service units/croft-gatewayd@.service \
	units/croft-gatewayd.socket \
	units/croft-gatewayd-edge.socket units/croft-gatewayd-guest.socket
man_MANS += man/croft-gatewayd.8

check_LIBRARIES += libcroft-test-gateway.a
libcroft_test_gateway_a_SOURCES = tests/bus/gateway-fixture.c tests/bus/gateway-fixture.h
GATEWAY_TEST_LIBS = libcroft-test-gateway.a libcroft-channel.a $(TEST_LIBS)

check_PROGRAMS += tests/bus/test-gateway tests/bus/test-gateway-streams \
	tests/bus/test-gateway-doors tests/bus/test-gateway-fleet tests/bus/test-gateway-oauth \
	tests/bus/test-gateway-limits
tests_bus_test_gateway_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_streams_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_doors_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_fleet_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_limits_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_oauth_LDADD = $(GATEWAY_TEST_LIBS)

check_PROGRAMS += tests/unit/test-openapi tests/unit/test-oauth-client tests/unit/test-limiter
tests_unit_test_limiter_LDADD = $(GATEWAY_LIBS) $(TEST_LIBS)
tests_unit_test_openapi_LDADD = $(GATEWAY_LIBS) $(TEST_LIBS)
tests_unit_test_oauth_client_LDADD = $(GATEWAY_LIBS) $(TEST_LIBS)
