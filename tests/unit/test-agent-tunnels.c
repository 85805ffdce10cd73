/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Connections through the link and the agent, to servers on this machine's loopback. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/net/address.h"
#include "channel/host-service.h"
#include "link/state.h"
#include "support/agent.h"

static int serve(Address address, char **port)
{
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(bind(fd, &address.any, address_size(&address)), 0);
    ck_assert_int_eq(listen(fd, SOMAXCONN), 0);
    ck_assert_int_eq(getsockname(fd, &address.any, &(socklen_t){sizeof address}), 0);
    *port = g_strdup_printf("%u", address_port(&address));
    return fd;
}

static int call(Address address)
{
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (connect(fd, &address.any, address_size(&address)) == 0)
        return fd;
    ck_assert_int_eq(errno, ECONNREFUSED);
    close(fd);
    return -1;
}

static void expect(int stream, CroftRecordType type, const char *data)
{
    g_autoptr(CroftRecord) record = receive(stream);

    ck_assert_int_eq(record->type, type);
    ck_assert_uint_eq(record->fields.size, strlen(data));
    ck_assert(data[0] == '\0' || memcmp(record->fields.data, data, strlen(data)) == 0);
}

static gint64 expect_info(int stream, const char *name)
{
    g_autoptr(CroftRecord) record = receive(stream);

    ck_assert_int_eq(record->type, CROFT_RECORD_INFO);
    return croft_fields_get_number(record->fields, name, -1);
}

static void say(int fd, const char *text)
{
    ck_assert_int_eq(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static void hear(int fd, const char *text)
{
    char got[256] = "";

    ck_assert_int_eq(recv(fd, got, MAX(strlen(text), 1), MSG_WAITALL), strlen(text));
    ck_assert_str_eq(got, text);
}

static void expect_reset(int fd)
{
    ck_assert(read(fd, &(char){0}, 1) < 0 && errno == ECONNRESET);
    close(fd);
}

/* Returns the stream, and in @peer the server's end. */
static int dial(int *peer)
{
    g_autofree char *port = NULL;
    croft_autofd int server = serve(address_v4(INADDR_LOOPBACK, 0), &port);
    int stream = open_stream("dial", "port", port, "localhost", "1", NULL);

    expect(stream, CROFT_RECORD_INFO, "");
    *peer = accept(server, NULL, NULL);
    return stream;
}

START_TEST(either_side_may_finish_first)
{
    int peer, stream = dial(&peer);

    send_record(stream, CROFT_RECORD_DATA, "ask", 3);
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    hear(peer, "ask");
    hear(peer, "");
    say(peer, "answer");
    close(peer);
    expect(stream, CROFT_RECORD_DATA, "answer");
    expect(stream, CROFT_RECORD_EOF, "");
    assert_done(collect(stream));

    stream = dial(&peer);
    shutdown(peer, SHUT_WR);
    expect(stream, CROFT_RECORD_EOF, "");
    send_record(stream, CROFT_RECORD_DATA, "late", 4);
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    assert_done(collect(stream));
    hear(peer, "late");
    hear(peer, "");
    close(peer);
}
END_TEST

START_TEST(a_reset_passes_both_ways)
{
    int peer, stream = dial(&peer);

    say(peer, "last words");
    setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(peer);
    expect(stream, CROFT_RECORD_DATA, "last words");
    assert_fails(collect(stream), "interrupted", "reset");

    stream = dial(&peer);
    close(peer);
    expect(stream, CROFT_RECORD_EOF, "");
    send_record(stream, CROFT_RECORD_DATA, "anyone?", 7);
    assert_fails(collect(stream), "interrupted", "reset");

    close(dial(&peer));
    expect_reset(peer);

    stream = dial(&peer);
    croft_test_agent_relink();
    expect_reset(peer);
    close(stream);
}
END_TEST

static void check_dial(Address address, gboolean reached)
{
    g_autofree char *port = NULL;
    croft_autofd int server = serve(address, &port);

    assert_fails(CALL("dial", "port", port), "not_listening", "only on localhost");
    int stream = open_stream("dial", "port", port, "localhost", "1", NULL);
    send_record(stream, CROFT_RECORD_DATA, "early", 5);
    if (!reached) {
        assert_fails(collect(stream), "not_listening", port);
        return;
    }
    croft_autofd int peer = accept(server, NULL, NULL);
    hear(peer, "early");
    close(stream);
}

START_TEST(only_localhost_reaches_loopback)
{
    check_dial(address_v4(INADDR_LOOPBACK, 0), TRUE);
    check_dial(address_v6(in6addr_loopback, 0), TRUE);
    check_dial(address_v4(CROFT_HOST_SERVICE_ADDRESS, 0), FALSE);
}
END_TEST

START_TEST(bad_requests_are_named)
{
    assert_fails(CALL("dial"), "invalid_request", "port");
    assert_fails(CALL("dial", "port", "65536"), "invalid_request", "port");
    assert_fails(CALL("listen"), "invalid_request", "port");
    assert_fails(CALL("accept", "connection", "7"), "not_found", "7");
    assert_fails(CALL("ssh"), "invalid_request", "key");
    assert_fails(CALL("ssh", "authorizedKey", "command=\"x\" ssh-ed25519 AAAA"), "invalid_request",
                 "key");
    assert_fails(CALL("ssh", "authorizedKey", "ssh-ed25519 AAAA\nssh-ed25519 BBBB"),
                 "invalid_request", "key");
}
END_TEST

/* An echo whose reader starts late: nothing is lost, and the writer is held up meanwhile. */
START_TEST(a_slow_reader_holds_the_writer_up)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GBytes) noise = croft_test_noise(rand, 32 * 1024 * 1024);
    gsize size, sent = 0, got = 0;
    const guint8 *bytes = g_bytes_get_data(noise, &size);
    int peer, stream = dial(&peer);

    while (poll(&(struct pollfd){peer, POLLOUT}, 1, 300) > 0) {
        ck_assert_uint_lt(sent, size);
        sent += send(peer, bytes + sent, size - sent, MSG_DONTWAIT);
    }
    assert_done(RUN("true"));
    while (got < size) {
        gsize piece = g_rand_int_range(rand, 1, 200000);
        gssize n = send(peer, bytes + sent, MIN(size - sent, piece), MSG_DONTWAIT);
        sent += MAX(n, 0);
        if (sent == got)
            continue;

        g_autoptr(CroftRecord) record = receive(stream);
        ck_assert_int_eq(record->type, CROFT_RECORD_DATA);
        ck_assert(memcmp(record->fields.data, bytes + got, record->fields.size) == 0);
        got += record->fields.size;
    }
    close(stream);
    close(peer);
}
END_TEST

START_TEST(a_listener_lasts_as_long_as_its_stream)
{
    int listener = open_stream("listen", "port", "0", NULL);
    guint16 port = expect_info(listener, "port");
    g_autofree char *port_text = g_strdup_printf("%u", port);
    int first = call(address_v6(in6addr_loopback, port));
    g_autofree char *id = g_strdup_printf("%d", (int)expect_info(listener, "connection"));
    int second = call(address_v4(INADDR_LOOPBACK, port));

    ck_assert_int_gt(expect_info(listener, "connection"), 0);
    assert_fails(CALL("listen", "port", port_text), "wrong_state", "in use");
    say(first, "hello");
    int stream = open_stream("accept", "connection", id, NULL);
    expect(stream, CROFT_RECORD_INFO, "");
    expect(stream, CROFT_RECORD_DATA, "hello");
    assert_fails(CALL("accept", "connection", id), "not_found", id);

    close(listener);
    expect_reset(second);
    send_record(stream, CROFT_RECORD_DATA, "still here", 10);
    hear(first, "still here");
    ck_assert_int_eq(call(address_v4(INADDR_LOOPBACK, port)), -1);
    close(stream);
    close(first);
}
END_TEST

static int serve_host_service(const CroftHostService *service)
{
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    g_strlcpy(address.sun_path, service->path + 1, sizeof address.sun_path);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(fd, SOMAXCONN), 0);
    return fd;
}

static int call_host_service(const CroftHostService *service)
{
    return call(address_v4(CROFT_HOST_SERVICE_ADDRESS, service->port));
}

static void check_refused(const char *service, const char *ticket, const char *part)
{
    g_autoptr(GByteArray) request = croft_request_new("link.services");
    g_autoptr(GError) error = NULL;

    croft_fields_add(request, "service", service);
    croft_fields_add(request, "ticket", ticket);
    ck_assert_int_eq(
        croft_stream_open(test_link.socket, request, -1, croft_test_deadline(), &error), -1);
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, part);
}

/* Once a later stream has been answered, the agent has acted on the list. */
#define SET_SERVICES(...)                                                                          \
    G_STMT_START                                                                                   \
    {                                                                                              \
        assert_done(CALL("link.services", __VA_ARGS__));                                           \
        assert_done(CALL("process.list"));                                                         \
    }                                                                                              \
    G_STMT_END

START_TEST(a_service_is_reached_with_the_ticket)
{
    const CroftHostService *api = croft_host_service_find("api"),
                           *secrets = croft_host_service_find("secrets");
    croft_autofd int server = serve_host_service(api);

    check_refused("api", "", "ticket");
    check_refused("api", "a\nb", "ticket");
    check_refused("other", "a", "know");
    SET_SERVICES("ticket", "one_1", "service", "api");
    ck_assert_int_eq(call_host_service(secrets), -1);

    croft_autofd int guest = call_host_service(api);
    croft_autofd int host = accept(server, NULL, NULL);
    say(guest, "ask");
    shutdown(guest, SHUT_WR);
    hear(host, "croft1 one_1\nask");
    hear(host, "");
    g_autoptr(Outcome) status = CALL("link.status");
    ck_assert_int_eq(result_of(status, "streams"), 0);

    /* Nobody serves the second, and adding it leaves the first alone. */
    SET_SERVICES("ticket", "one_1", "service", "api", "service", "secrets");
    expect_reset(call_host_service(secrets));
    say(host, "answer");
    shutdown(host, SHUT_WR);
    hear(guest, "answer");
    hear(guest, "");

    int old = call_host_service(api);
    croft_autofd int old_host = accept(server, NULL, NULL);
    SET_SERVICES("ticket", "two", "service", "api");
    expect_reset(old);
    ck_assert_int_eq(call_host_service(secrets), -1);
    SET_SERVICES("ticket", "two");
    ck_assert_int_eq(call_host_service(api), -1);
}
END_TEST

START_TEST(listeners_outlast_an_epoch_and_connections_do_not)
{
    const CroftHostService *api = croft_host_service_find("api");
    croft_autofd int server = serve_host_service(api);

    SET_SERVICES("ticket", "t", "service", "api");
    for (int round = 0; round < 3; round++) {
        int guest = call_host_service(api);
        croft_autofd int host = accept(server, NULL, NULL);

        hear(host, "croft1 t\n");
        if (round == 0)
            assert_done(CALL("link.cut"));
        else if (round == 1)
            croft_test_agent_reattach();
        else
            croft_test_agent_relink();
        assert_done(CALL("process.list"));
        expect_reset(guest);
        hear(host, "");
    }
    /* As in a fork, whose link is its own. */
    ck_assert_int_eq(call_host_service(api), -1);
}
END_TEST

START_TEST(connections_past_the_limit_wait)
{
    const CroftHostService *api = croft_host_service_find("api");
    croft_autofd int server = serve_host_service(api);
    int guests[LINK_SERVICE_CONNECTIONS_MAX + 1], hosts[G_N_ELEMENTS(guests)];

    SET_SERVICES("ticket", "t", "service", "api");
    for (gsize i = 0; i < G_N_ELEMENTS(guests); i++)
        guests[i] = call_host_service(api);
    for (gsize i = 0; i < LINK_SERVICE_CONNECTIONS_MAX; i++)
        hosts[i] = accept(server, NULL, NULL);
    assert_done(RUN("true"));
    ck_assert_int_eq(poll(&(struct pollfd){server, POLLIN}, 1, 0), 0);
    close(guests[0]);
    close(hosts[0]);
    hosts[LINK_SERVICE_CONNECTIONS_MAX] = accept(server, NULL, NULL);
    for (gsize i = 1; i < G_N_ELEMENTS(guests); i++) {
        hear(hosts[i], "croft1 t\n");
        close(guests[i]);
        close(hosts[i]);
    }
}
END_TEST

START_TEST(an_early_answer_arrives_before_the_reset)
{
    static const char block[65536];
    const CroftHostService *api = croft_host_service_find("api");
    croft_autofd int server = serve_host_service(api);

    SET_SERVICES("ticket", "t", "service", "api");
    croft_autofd int guest = call_host_service(api);
    int host = accept(server, NULL, NULL);
    hear(host, "croft1 t\n");
    say(host, "too large");
    close(host);
    while (send(guest, block, sizeof block, MSG_NOSIGNAL) > 0)
        g_usleep(10000);
    hear(guest, "too large");
}
END_TEST

START_TEST(the_command_comes_with_the_api_alone)
{
    const CroftHostService *service = &croft_host_services[CROFT_HOST_SERVICE_COMMAND];

    croft_test_shell("mkdir -p ./" PKGLIBEXECDIR "; printf bundle >./" PKGLIBEXECDIR
                     "/croft-for-guests.tar");
    SET_SERVICES("ticket", "t", "service", "secrets");
    ck_assert_int_eq(call_host_service(service), -1);
    croft_test_shell("test ! -L run/croft/croft");
    SET_SERVICES("ticket", "t", "service", "api");
    croft_test_shell("test -L run/croft/croft");

    croft_autofd int guest = call_host_service(service);
    hear(guest, "bundle");
    hear(guest, "");
}
END_TEST

#define SSH_KEY "authorizedKey", "ssh-ed25519 AAAA me\r\n"
#define TOOLS_TAR "./" PKGLIBEXECDIR "/tools-for-guests.tar"

/* Says its name and arguments, and echoes. One in the place of a link to the agent stays. */
static void make_sshd(const char *path, const char *name)
{
    g_autofree char *script = g_strdup_printf("mkdir -p $(dirname %s); printf '#!/bin/sh\\necho %s "
                                              "$CROFT_SSHD_USER \"$*\"; head -c 2' >%s;"
                                              "chmod +x %s",
                                              path, name, path, path);

    croft_test_shell(script);
}

static void offer_tools(void)
{
    croft_test_shell("echo \"root:x:$(id -u):$(id -g)::$PWD:/bin/sh\" >>etc/passwd\n"
                     "mkdir -p ./" PKGLIBEXECDIR "; head -c 3000000 /dev/urandom >sshd; : >rsync\n"
                     "tar -cf " TOOLS_TAR " rsync sshd");
    make_sshd("run/croft/libexec/sshd", "host");
    croft_test_shell("echo 'PATH=\"/usr/bin:/bin\"' >run/croft/env");
}

/* What is sent while the tools are on their way is kept. Returns what the script said. */
static char *talk_to_sshd(int stream)
{
    GString *said = g_string_new(NULL);

    send_record(stream, CROFT_RECORD_DATA, "hi", 2);
    expect(stream, CROFT_RECORD_INFO, "");
    while (!g_str_has_suffix(said->str, "\nhi")) {
        g_autoptr(CroftRecord) record = receive(stream);

        ck_assert_int_eq(record->type, CROFT_RECORD_DATA);
        g_string_append_len(said, (const char *)record->fields.data, record->fields.size);
    }
    close(stream);
    return g_string_free(said, FALSE);
}

static void expect_sshd(int stream, const char *start, gboolean has_tools)
{
    g_autofree char *said = talk_to_sshd(stream);

    ck_assert_msg(g_str_has_prefix(said, start), "%s", said);
    ck_assert_int_eq(strstr(said, ":/run/croft/bin\"") != NULL, has_tools);
}

START_TEST(a_fetch_of_the_tools_that_fails_leaves_nothing_and_is_tried_again)
{
    offer_tools();
    croft_test_shell("mv " TOOLS_TAR " whole");
    assert_fails(CALL("ssh", SSH_KEY), "unavailable", "no sshd, and could not get the host's");
    croft_test_shell("head -c 2000000 whole >" TOOLS_TAR);
    assert_fails(CALL("ssh", SSH_KEY), "unavailable", "did not send it");
    croft_test_shell("test -z \"$(ls -A run/croft/tools)\"; mv whole " TOOLS_TAR);

    int streams[] = {open_stream("ssh", SSH_KEY, NULL), open_stream("ssh", SSH_KEY, NULL)};
    /* A sandbox's services may change meanwhile. */
    assert_done(CALL("link.services"));
    for (gsize i = 0; i < G_N_ELEMENTS(streams); i++)
        expect_sshd(streams[i], "host user ", TRUE);
    croft_test_shell("cmp sshd run/croft/tools/sshd; rm " TOOLS_TAR);
    croft_test_agent_relink();
    expect_sshd(open_stream("ssh", SSH_KEY, NULL), "host user ", TRUE);
}
END_TEST

START_TEST(a_host_without_an_sshd_says_so)
{
    offer_tools();
    croft_test_shell("tar -cf " TOOLS_TAR " rsync");
    assert_fails(CALL("ssh", SSH_KEY), "not_found", "built without");
}
END_TEST

START_TEST(the_images_own_tools_come_first)
{
    offer_tools();
    make_sshd("usr/sbin/sshd", "own");
    make_sshd("usr/bin/rsync", "rsync");
    expect_sshd(open_stream("ssh", SSH_KEY, "imageUser", "1", NULL), "own ", FALSE);
    croft_test_shell("test ! -e run/croft/tools; rm usr/bin/rsync");
    expect_sshd(open_stream("ssh", SSH_KEY, NULL), "own ", TRUE);
    croft_test_shell("sed -i '/^user:/s|/bin/sh$|/usr/sbin/nologin|' etc/passwd");
    expect_sshd(open_stream("ssh", SSH_KEY, NULL), "host user ", TRUE);
}
END_TEST

START_TEST(only_the_hosts_sshd_gives_a_login_the_images_user)
{
    offer_tools();
    make_sshd("usr/sbin/sshd", "own");
    croft_test_shell("mkdir etc/croft; echo 'CROFT_IMAGE_USER=\"root\"' >etc/croft/image.env");
    expect_sshd(open_stream("ssh", SSH_KEY, NULL), "own ", TRUE);
    expect_sshd(open_stream("ssh", SSH_KEY, "imageUser", "1", NULL), "host root ", TRUE);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    croft_test_agent_set_up, croft_test_agent_tear_down, either_side_may_finish_first,
    a_reset_passes_both_ways, only_localhost_reaches_loopback, bad_requests_are_named,
    a_slow_reader_holds_the_writer_up, a_listener_lasts_as_long_as_its_stream,
    a_service_is_reached_with_the_ticket, listeners_outlast_an_epoch_and_connections_do_not,
    connections_past_the_limit_wait, an_early_answer_arrives_before_the_reset,
    the_command_comes_with_the_api_alone,
    a_fetch_of_the_tools_that_fails_leaves_nothing_and_is_tried_again,
    a_host_without_an_sshd_says_so, the_images_own_tools_come_first,
    only_the_hosts_sshd_gives_a_login_the_images_user)
