noinst_LIBRARIES += libcroft-client.a
libcroft_client_a_SOURCES = \
	src/client/active-endpoint.c src/client/active-endpoint.h \
	src/client/attach.c src/client/attach.h \
	src/client/capture.c src/client/capture.h \
	src/client/connect.c src/client/connect.h \
	src/client/context.c src/client/context.h \
	src/client/csv.c src/client/csv.h \
	src/client/dockerignore.c src/client/dockerignore.h \
	src/client/endpoint.c src/client/endpoint.h \
	src/client/env-file.c src/client/env-file.h \
	src/client/http.c src/client/http.h \
	src/client/input.c src/client/input.h \
	src/client/libarchive.c src/client/libarchive.h \
	src/client/local.c src/client/local.h \
	src/client/profiles.c src/client/profiles.h \
	src/client/session.c src/client/session.h \
	src/client/sse.c src/client/sse.h \
	src/client/ssh-config.c src/client/ssh-config.h \
	src/client/tar.c src/client/tar.h \
	src/client/tls.c src/client/tls.h \
	src/client/transfer.c src/client/transfer.h \
	src/client/tunnel.c src/client/tunnel.h

check_PROGRAMS += tests/unit/test-json tests/unit/test-env-file tests/unit/test-websocket
tests_unit_test_json_LDADD = $(TEST_LIBS)
tests_unit_test_env_file_LDADD = libcroft-client.a $(TEST_LIBS)
tests_unit_test_websocket_LDADD = $(TEST_LIBS)

check_PROGRAMS += tests/unit/test-csv tests/unit/test-endpoint tests/unit/test-ssh-config \
	tests/unit/test-dockerignore tests/unit/test-local tests/unit/test-tunnel
tests_unit_test_csv_LDADD = libcroft-client.a $(TEST_LIBS)
tests_unit_test_dockerignore_LDADD = libcroft-client.a $(TEST_LIBS)
tests_unit_test_endpoint_LDADD = libcroft-client.a $(TEST_LIBS)
tests_unit_test_local_LDADD = libcroft-client.a $(STORE_TEST_LIBS)
tests_unit_test_ssh_config_LDADD = libcroft-client.a $(TEST_LIBS)
tests_unit_test_tunnel_LDADD = libcroft-client.a $(TEST_LIBS)
