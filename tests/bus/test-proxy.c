/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The real croft-proxyd, with the test as its edge, croft-machined and guest: the races. */
#include <arpa/inet.h>
#include <gio/gunixfdlist.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "channel/stream.h"
#include "common/file.h"
#include "common/paths.h"
#include "common/socket.h"
#include "proxy/access/authorizer.h"
#include "support/bus.h"
#include "support/suite.h"

#define TIMEOUT_MS 30000
#define ID "0123456789abcdef0123"
#define HEADERS " HTTP/1.1\r\nhost: " ID "-80.a.test\r\nx-croft-token: t\r\n"
#define GET "GET /" HEADERS "\r\n"
#define UPGRADE "GET /" HEADERS "connection: upgrade\r\nupgrade: a\r\n\r\n"
#define EMPTY "HTTP/1.1 204 No Content\r\n\r\n"
#define SWITCHED "HTTP/1.1 101 Switching\r\n\r\n"

static CroftTestBus bus;
static GSubprocess *proxy;
static GAsyncQueue *calls;

static GDBusMessage *catch_call(GDBusConnection *connection, GDBusMessage *message,
                                gboolean incoming, gpointer unused)
{
    if (!incoming || g_dbus_message_get_message_type(message) != G_DBUS_MESSAGE_TYPE_METHOD_CALL)
        return message;
    g_async_queue_push(calls, message);
    return NULL;
}

static void ask_bus(const char *method, GVariant *parameters)
{
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        bus.connection, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
        method, parameters, NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL);

    ck_assert_ptr_nonnull(reply);
}

static void tear_down(void)
{
    if (proxy != NULL)
        croft_test_bus_stop(&proxy);
    croft_test_bus_down(&bus);
}

/* The bus has passed the signal on by the time it answers, as it has when croft-machined does. */
static void announce(const char *member, const char *parameters)
{
    ck_assert(g_dbus_connection_emit_signal(bus.connection, NULL, CROFT_MANAGER_PATH,
                                            CROFT_MACHINED_MANAGER, member,
                                            g_variant_new_parsed(parameters), NULL));
    ask_bus("GetId", NULL);
}

static GDBusMessage *expect_call(const char *method)
{
    GDBusMessage *call = g_async_queue_timeout_pop(calls, TIMEOUT_MS * G_TIME_SPAN_MILLISECOND);

    ck_assert_msg(call != NULL, "%s was not called", method);
    ck_assert_str_eq(g_dbus_message_get_member(call), method);
    return call;
}

/* Takes both. */
static void send_reply(GDBusMessage *call, GDBusMessage *reply)
{
    ck_assert(g_dbus_connection_send_message(bus.connection, reply, 0, NULL, NULL));
    g_object_unref(reply);
    g_object_unref(call);
}

static void refuse(const char *method, const char *error)
{
    GDBusMessage *call = expect_call(method);

    send_reply(call, g_dbus_message_new_method_error_literal(call, error, "private words"));
}

/* Answers an OpenVisit, and returns the guest's end of the stream. */
static int admit(GDBusMessage *call)
{
    GDBusMessage *reply = g_dbus_message_new_method_reply(call);
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new_from_array(&pair[1], 1);
    g_dbus_message_set_unix_fd_list(reply, fds);
    g_dbus_message_set_body(
        reply, g_variant_new_parsed("(handle 0, {'id': <'visit'>, 'sandbox': <'" ID "'>})"));
    send_reply(call, reply);
    return pair[0];
}

static int send_request(const char *request)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/proxy.sock");
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert(croft_socket_send_all(fd, request, strlen(request), TIMEOUT_MS));
    return fd;
}

/* One read must begin with @start. "" stands for the end. */
static void client_gets(int client, const char *start)
{
    char text[4096] = "";

    ck_assert_int_eq(poll(&(struct pollfd){client, POLLIN}, 1, TIMEOUT_MS), 1);
    (void)recv(client, text, sizeof text - 1, 0);
    ck_assert_msg(start[0] == '\0' ? text[0] == '\0' : g_str_has_prefix(text, start), "%s", text);
    ck_assert_ptr_null(strstr(text, "private words"));
}

/* The first request to a sandbox asks for its owner. */
static void introduce(const char *id, const char *owner)
{
    g_autofree char *request = g_strdup_printf("GET / HTTP/1.1\r\nhost: %s-80.a.test\r\n\r\n", id);
    croft_autofd int client = send_request(request);
    GDBusMessage *call = expect_call("CheckVisit"), *reply = g_dbus_message_new_method_reply(call);

    g_dbus_message_set_body(reply, g_variant_new_parsed("({'owner': <%s>},)", owner));
    send_reply(call, reply);
    refuse("OpenVisit", "org.croft.Error.NotFound");
    client_gets(client, "HTTP/1.1 404 ");
}

static void set_up(void)
{
    croft_test_bus_up(&bus);
    calls = g_async_queue_new_full(g_object_unref);
    g_dbus_connection_add_filter(bus.connection, catch_call, NULL, NULL);
    ask_bus("RequestName", g_variant_new("(su)", CROFT_MACHINED_NAME, 0));
    proxy = croft_test_bus_start(&bus, "croft-proxyd", "org.croft.Proxy1");
    introduce(ID, "1");
}

/* 0 stands for a close. */
static void guest_gets(int guest, CroftRecordType type)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftRecord) record = croft_record_receive(
        guest, g_get_monotonic_time() + TIMEOUT_MS * G_TIME_SPAN_MILLISECOND, &error);

    ck_assert_int_eq(record != NULL ? record->type : 0, type);
    ck_assert(record != NULL || error->code == CROFT_ERROR_INTERRUPTED);
}

static void guest_says(int guest, CroftRecordType type, const char *text)
{
    ck_assert(croft_record_send(guest, type, text, strlen(text), -1, CROFT_NO_DEADLINE, NULL));
}

static int open_tunnel(int *guest)
{
    int client = send_request(UPGRADE);

    *guest = admit(expect_call("OpenVisit"));
    guest_gets(*guest, CROFT_RECORD_DATA);
    guest_says(*guest, CROFT_RECORD_DATA, SWITCHED);
    client_gets(client, SWITCHED);
    return client;
}

/* Serves one GET to its end, and returns the stream that is then kept. */
static int serve_one(int client)
{
    int guest = admit(expect_call("OpenVisit"));

    guest_gets(guest, CROFT_RECORD_DATA);
    guest_says(guest, CROFT_RECORD_DATA, EMPTY);
    client_gets(client, EMPTY);
    client_gets(client, "");
    close(client);
    return guest;
}

START_TEST(a_revocation_that_overtakes_the_reply_still_counts)
{
    croft_autofd int other_guest = -1, other = open_tunnel(&other_guest);
    croft_autofd int client = send_request(GET);
    GDBusMessage *call = expect_call("OpenVisit");

    announce("Revoked", "(['visit'],)");
    /* Now it is certain that the signal has been dealt with. */
    client_gets(other, "");
    croft_autofd int guest = admit(call);
    refuse("CheckVisit", "org.croft.Error.Unauthorized");
    client_gets(client, "");
}
END_TEST

START_TEST(visits_that_wait_for_one_owners_sandboxes_hold_up_no_other)
{
    enum {
        SANDBOXES = CROFT_AUTHORIZER_CALLS_MAX / CROFT_AUTHORIZER_SUBJECT_CALLS_MAX + 1
    };
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) unanswered = g_ptr_array_new_with_free_func(g_object_unref);
    int clients[SANDBOXES * CROFT_AUTHORIZER_SUBJECT_CALLS_MAX];

    for (int i = 0; i < SANDBOXES; i++) {
        g_ptr_array_add(ids, g_strdup_printf("%020d", i));
        introduce(ids->pdata[i], "2");
    }
    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++) {
        g_autofree char *request = g_strdup_printf("GET / HTTP/1.1\r\nhost: %s-80.a.test\r\n\r\n",
                                                   (char *)ids->pdata[i % SANDBOXES]);

        clients[i] = send_request(request);
    }
    for (int i = 0; i < CROFT_AUTHORIZER_OWNER_CALLS_MAX; i++)
        g_ptr_array_add(unanswered, expect_call("OpenVisit"));

    close(serve_one(send_request(GET)));
    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++)
        close(clients[i]);
}
END_TEST

START_TEST(a_kept_stream_is_not_used_after_news_or_stray_bytes)
{
    croft_autofd int first = serve_one(send_request(GET));

    announce("Suspended", "('" ID "',)");
    croft_autofd int second = serve_one(send_request(GET));
    guest_says(second, CROFT_RECORD_DATA, "HTTP/1.1 200 Stray\r\n\r\n");
    croft_autofd int third = serve_one(send_request(GET));
    announce("Revoked", "(['other', 'visit'],)");
    croft_autofd int client = send_request(GET);
    refuse("OpenVisit", "org.croft.Error.Unauthorized");
    client_gets(client, "HTTP/1.1 401 ");
}
END_TEST

START_TEST(a_request_that_meets_the_close_of_a_kept_stream_is_sent_again)
{
    int guest = serve_one(send_request(GET)), client = send_request(GET);

    /* On a slow machine this is the EOF that ends its keeping. */
    ck_assert_int_eq(poll(&(struct pollfd){guest, POLLIN}, 1, TIMEOUT_MS), 1);
    close(guest);
    guest = serve_one(client);
    guest_gets(guest, CROFT_RECORD_EOF);
    guest_gets(guest, 0);
    close(guest);
}
END_TEST

START_TEST(a_tunnel_closes_each_way_on_its_own)
{
    croft_autofd int guest = -1, client = open_tunnel(&guest);
    croft_autofd int other_guest = -1, other = open_tunnel(&other_guest);

    shutdown(client, SHUT_WR);
    guest_gets(guest, CROFT_RECORD_EOF);
    guest_says(guest, CROFT_RECORD_DATA, "late");
    client_gets(client, "late");
    guest_says(guest, CROFT_RECORD_END, "");
    client_gets(client, "");

    guest_says(other_guest, CROFT_RECORD_EOF, "");
    client_gets(other, "");
    ck_assert(croft_socket_send_all(other, "late", 4, TIMEOUT_MS));
    croft_fd_clear(&other);
    guest_gets(other_guest, CROFT_RECORD_DATA);
    guest_gets(other_guest, CROFT_RECORD_EOF);
    guest_says(other_guest, CROFT_RECORD_END, "");
    guest_gets(other_guest, 0);
}
END_TEST

START_TEST(only_a_verdict_ends_a_stream_after_a_restart)
{
    static const char *const errors[] = {"org.freedesktop.DBus.Error.AccessDenied",
                                         "org.croft.Error.NotFound"};
    croft_autofd int guest = -1, client = open_tunnel(&guest);

    for (gsize i = 0; i < G_N_ELEMENTS(errors); i++) {
        ask_bus("ReleaseName", g_variant_new("(s)", CROFT_MACHINED_NAME));
        ask_bus("RequestName", g_variant_new("(su)", CROFT_MACHINED_NAME, 0));
        guest_says(guest, CROFT_RECORD_DATA, "on");
        client_gets(client, "on");
        refuse("CheckVisit", errors[i]);
    }
    client_gets(client, "");
    guest_gets(guest, 0);
}
END_TEST

/* A server on the loopback, as if behind a guest's NIC. */
typedef struct {
    int listener;
    char *get, *post, *upgrade;
} Server;

static void server_clear(Server *server)
{
    croft_fd_clear(&server->listener);
    g_free(server->get);
    g_free(server->post);
    g_free(server->upgrade);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Server, server_clear)

static Server server_new(int backlog)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    ck_assert(backlog == 0 || listen(fd, backlog) == 0);

    g_autofree char *rest =
        g_strdup_printf(" / HTTP/1.1\r\nhost: " ID "-%u.a.test\r\n", ntohs(address.sin_port));
    return (Server){fd, g_strconcat("GET", rest, "\r\n", NULL),
                    g_strconcat("POST", rest, "\r\n", NULL),
                    g_strconcat("GET", rest, "connection: upgrade\r\nupgrade: a\r\n\r\n", NULL)};
}

/* Answers an OpenVisit with a socket too, and returns the link's end of the stream. */
static int offer_nic(const char *info)
{
    GDBusMessage *call = expect_call("OpenVisit"), *reply = g_dbus_message_new_method_reply(call);
    g_autoptr(GByteArray) fields = g_byte_array_new();
    int all[3];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, all), 0);
    all[2] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new_from_array(&all[1], 2);
    g_dbus_message_set_unix_fd_list(reply, fds);
    g_dbus_message_set_body(
        reply, g_variant_new_parsed("(handle 0, {'id': <'visit'>, 'socket': <handle 1>,"
                                    " 'address': <'127.0.0.1'>})"));
    croft_fields_add_flag(fields, info, TRUE);
    ck_assert(croft_record_send(all[0], CROFT_RECORD_INFO, fields->data, fields->len, -1,
                                CROFT_NO_DEADLINE, NULL));
    send_reply(call, reply);
    return all[0];
}

static void say(int fd, const char *text)
{
    ck_assert(croft_socket_send_all(fd, text, strlen(text), TIMEOUT_MS));
}

static int serve_on_nic(const Server *server, const char *method, const char *answer)
{
    ck_assert_int_eq(poll(&(struct pollfd){server->listener, POLLIN}, 1, TIMEOUT_MS), 1);

    int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    client_gets(fd, method);
    say(fd, answer);
    return fd;
}

START_TEST(a_request_over_the_nic_is_whole_only_if_the_server_closes_it)
{
    enum {
        CLOSED,
        RESET,
        CUT,
        N_ENDINGS
    };

    for (int ending = 0; ending < N_ENDINGS; ending++) {
        g_auto(Server) server = server_new(1);
        croft_autofd int client = send_request(server.post), link = offer_nic("deferred");
        croft_autofd int guest = serve_on_nic(&server, "POST", "HTTP/1.0 200 OK\r\n\r\n");

        client_gets(client, "HTTP/1.1 200 ");
        if (ending == RESET)
            setsockopt(guest, SOL_SOCKET, SO_LINGER, &(struct linger){1}, sizeof(struct linger));
        croft_fd_clear(ending == CUT ? &link : &guest);
        client_gets(client, ending == CLOSED ? "0\r\n\r\n" : "");
    }
}
END_TEST

START_TEST(a_tunnel_over_the_nic_closes_each_way_on_its_own)
{
    g_auto(Server) server = server_new(1);

    for (int first = 0; first < 2; first++) {
        croft_autofd int client = send_request(server.upgrade), link = offer_nic("deferred");
        croft_autofd int guest = serve_on_nic(&server, "GET", SWITCHED);
        int ends[] = {client, guest};

        client_gets(client, SWITCHED);
        shutdown(ends[first], SHUT_WR);
        client_gets(ends[!first], "");
        say(ends[!first], "late");
        shutdown(ends[!first], SHUT_WR);
        client_gets(ends[first], "late");
        client_gets(ends[first], "");
        guest_gets(link, 0);
    }
}
END_TEST

START_TEST(the_channel_is_used_if_the_nic_is_refused_or_the_dial_was_not_deferred)
{
    for (int listens = 0; listens < 2; listens++) {
        g_auto(Server) server = server_new(listens);
        croft_autofd int client = send_request(server.post);
        croft_autofd int link = offer_nic(listens ? "other" : "deferred");

        guest_gets(link, CROFT_RECORD_DATA);
        guest_says(link, CROFT_RECORD_DATA, EMPTY);
        client_gets(client, EMPTY);
    }
}
END_TEST

START_TEST(it_stops_cleanly_with_a_tunnel_a_call_and_a_head_under_way)
{
    croft_autofd int silent = send_request("GET /");
    croft_autofd int guest = -1, client = open_tunnel(&guest);
    croft_autofd int waiting = send_request(GET);
    g_autoptr(GDBusMessage) unanswered = expect_call("OpenVisit");

    croft_test_bus_stop(&proxy);
    client_gets(client, "");
    guest_gets(guest, CROFT_RECORD_EOF);
    guest_gets(guest, 0);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, a_revocation_that_overtakes_the_reply_still_counts,
                             a_kept_stream_is_not_used_after_news_or_stray_bytes,
                             visits_that_wait_for_one_owners_sandboxes_hold_up_no_other,
                             a_request_that_meets_the_close_of_a_kept_stream_is_sent_again,
                             a_tunnel_closes_each_way_on_its_own,
                             only_a_verdict_ends_a_stream_after_a_restart,
                             a_request_over_the_nic_is_whole_only_if_the_server_closes_it,
                             a_tunnel_over_the_nic_closes_each_way_on_its_own,
                             the_channel_is_used_if_the_nic_is_refused_or_the_dial_was_not_deferred,
                             it_stops_cleanly_with_a_tunnel_a_call_and_a_head_under_way)
