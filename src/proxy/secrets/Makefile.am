libcroft_proxy_a_SOURCES += \
	src/proxy/secrets/blocked.c src/proxy/secrets/blocked.h \
	src/proxy/secrets/exchange.c src/proxy/secrets/exchange.h \
	src/proxy/secrets/http-stream.c src/proxy/secrets/http-stream.h \
	src/proxy/secrets/mask.c src/proxy/secrets/mask.h \
	src/proxy/secrets/secret.c src/proxy/secrets/secret.h \
	src/proxy/secrets/upstream.c src/proxy/secrets/upstream.h \
	src/proxy/secrets/vault.c src/proxy/secrets/vault.h
croft_proxyd_SOURCES += src/proxy/secrets/secrets.c src/proxy/secrets/secrets.h

unit_DATA += units/croft-proxyd-secrets.socket

check_PROGRAMS += tests/unit/test-secrets
tests_unit_test_secrets_LDADD = $(PROXY_LIBS) $(STORE_TEST_LIBS)
