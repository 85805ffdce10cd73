# What croft-machined needs too.
noinst_LIBRARIES += libcroft-etcd.a
libcroft_etcd_a_SOURCES = \
	src/etcd/etcd.c src/etcd/etcd.h \
	src/etcd/watcher.c src/etcd/watcher.h

noinst_LIBRARIES += libcroft-cluster.a
libcroft_cluster_a_SOURCES = \
	src/cluster/connection.c src/cluster/connection.h \
	src/cluster/daemon.c src/cluster/daemon.h src/cluster/daemon-private.h \
	src/cluster/etcd-http.c src/cluster/etcd-http.h \
	src/cluster/membership.c src/cluster/membership.h \
	src/cluster/offers.c src/cluster/offers.h \
	src/cluster/peers.c src/cluster/peers.h \
	src/cluster/relay.c src/cluster/relay.h \
	src/cluster/serve.c src/cluster/serve.h \
	src/cluster/tcp.c src/cluster/tcp.h \
	src/cluster/transport.c \
	src/cluster/wire.c src/cluster/wire.h
CLUSTER_LIBS = libcroft-cluster.a libcroft-etcd.a $(SERVICE_LIBS) $(SOUP_LIBS)

dist_businterface_DATA += dbus/org.croft.Cluster1.Transport.xml dbus/org.croft.Machine1.Peers.xml

check_PROGRAMS += tests/unit/test-relay
tests_unit_test_relay_LDADD = $(CLUSTER_LIBS) $(TEST_LIBS)
check_PROGRAMS += tests/unit/test-connections
tests_unit_test_connections_LDADD = $(tests_unit_test_joining_LDADD)
