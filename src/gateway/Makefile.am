noinst_LIBRARIES += libcroft-gateway.a
libcroft_gateway_a_SOURCES = \
	src/gateway/backend/backend.c src/gateway/backend/backend.h \
	src/gateway/backend/disconnect-watcher.c src/gateway/backend/disconnect-watcher.h \
	src/gateway/backend/event-notifier.c src/gateway/backend/event-notifier.h \
	src/gateway/backend/guest-command.c src/gateway/backend/guest-command.h \
	src/gateway/backend/guest-stream.c src/gateway/backend/guest-stream.h \
	src/gateway/backend/idempotent-command.c src/gateway/backend/idempotent-command.h \
	src/gateway/backend/record-json.c src/gateway/backend/record-json.h \
	src/gateway/backend/volume-stream.c src/gateway/backend/volume-stream.h \
	src/gateway/http/assets.c src/gateway/http/assets.h \
	src/gateway/http/base64url.c src/gateway/http/base64url.h \
	src/gateway/http/connection-table.c src/gateway/http/connection-table.h \
	src/gateway/http/event-stream.c src/gateway/http/event-stream.h \
	src/gateway/http/memory.c src/gateway/http/memory.h \
	src/gateway/http/params.c src/gateway/http/params.h \
	src/gateway/http/request.c src/gateway/http/request.h \
	src/gateway/http/site.h \
	src/gateway/limits/group.c src/gateway/limits/group.h \
	src/gateway/limits/limiter.c src/gateway/limits/limiter.h \
	src/gateway/oauth/client.c src/gateway/oauth/client.h \
	src/gateway/rest/events.c \
	src/gateway/rest/exec-websocket.c \
	src/gateway/rest/exec.c \
	src/gateway/rest/files.c src/gateway/rest/files.h \
	src/gateway/rest/folders.c \
	src/gateway/rest/host.c \
	src/gateway/rest/lists.c \
	src/gateway/rest/pager.c src/gateway/rest/pager.h \
	src/gateway/rest/processes.c \
	src/gateway/rest/routes.h \
	src/gateway/rest/sandboxes.c \
	src/gateway/rest/transfer.c \
	src/gateway/rest/tunnel.c \
	src/gateway/server/access-log.c src/gateway/server/access-log.h \
	src/gateway/server/auth.c src/gateway/server/auth.h \
	src/gateway/server/connection.c src/gateway/server/connection.h \
	src/gateway/server/listener.c src/gateway/server/listener.h \
	src/gateway/server/revocation.c src/gateway/server/revocation.h \
	src/gateway/server/router.c src/gateway/server/router.h \
	src/gateway/server/ws-bridge.c src/gateway/server/ws-bridge.h
nodist_libcroft_gateway_a_SOURCES = api/routes.c api/routes.h
GATEWAY_LIBS = libcroft-gateway.a libcroft-service.a $(CHANNEL_LIBS) $(SOUP_LIBS) $(SYSTEMD_LIBS)

pkglibexec_PROGRAMS += croft-gatewayd
croft_gatewayd_SOURCES = \
	src/gateway/console/site.c src/gateway/console/site.h \
	src/gateway/main.c \
	src/gateway/mcp/exchange.c src/gateway/mcp/exchange.h \
	src/gateway/mcp/headers.c src/gateway/mcp/headers.h \
	src/gateway/mcp/origin.c src/gateway/mcp/origin.h \
	src/gateway/mcp/site.c src/gateway/mcp/site.h \
	src/gateway/mcp/stream.c src/gateway/mcp/stream.h \
	src/gateway/oauth/consent.c \
	src/gateway/oauth/oauth.h \
	src/gateway/oauth/site.c src/gateway/oauth/site.h \
	src/gateway/oauth/token.c
nodist_croft_gatewayd_SOURCES = gateway-assets.c
croft_gatewayd_LDADD = $(GATEWAY_LIBS)

gateway_assets = src/gateway/assets.xml src/gateway/oauth/consent.css \
	src/gateway/oauth/consent.html src/gateway/oauth/frame.html src/gateway/oauth/refusal.html
gateway-assets.c: $(gateway_assets) api/openapi.json
	$(AM_V_GEN)glib-compile-resources --generate-source --internal \
		--sourcedir=$(top_srcdir)/src/gateway --sourcedir=api --target=$@ $<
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
	tests/bus/test-gateway-endpoints tests/bus/test-gateway-fleet tests/bus/test-gateway-oauth \
	tests/bus/test-gateway-limits
tests_bus_test_gateway_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_streams_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_endpoints_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_fleet_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_limits_LDADD = $(GATEWAY_TEST_LIBS)
tests_bus_test_gateway_oauth_LDADD = $(GATEWAY_TEST_LIBS)

check_PROGRAMS += tests/unit/test-openapi tests/unit/test-oauth-client tests/unit/test-limiter
tests_unit_test_limiter_LDADD = $(GATEWAY_LIBS) $(TEST_LIBS)
tests_unit_test_openapi_LDADD = $(TEST_LIBS)
EXTRA_tests_unit_test_openapi_DEPENDENCIES = api/openapi.json
tests_unit_test_oauth_client_LDADD = $(GATEWAY_LIBS) $(TEST_LIBS)
