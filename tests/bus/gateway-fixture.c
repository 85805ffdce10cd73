/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "bus/gateway-fixture.h"

#include <gio/gunixfdlist.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/paths.h"
#include "common/socket.h"
#include "support/bus.h"

#define TIMEOUT (30 * G_TIME_SPAN_SECOND)
#define POLL_INTERVAL (5 * G_TIME_SPAN_MILLISECOND)
/* The bus, and the one that it listens on. */
#define SOCKETS_AT_REST 2

static CroftTestBus bus;
/* Each socket has a process, which starts when a test first uses it. */
static struct Gateway {
    const char *endpoint;
    GSubprocess *process;
    guint descriptors_at_rest;
} gateways[] = {{"api"}, {"edge"}, {"guest"}}, *gateway;
static GDBusConnection *machined;
static GAsyncQueue *calls, *abandoned;
static char *last_answer;

static gint64 deadline(void)
{
    return g_get_monotonic_time() + TIMEOUT;
}

static GDBusMessage *catch_call(GDBusConnection *connection, GDBusMessage *message,
                                gboolean incoming, gpointer unused)
{
    if (!incoming || g_dbus_message_get_message_type(message) != G_DBUS_MESSAGE_TYPE_METHOD_CALL)
        return message;
    /* These are kept apart, because how many there are depends on the clock. */
    if (g_str_equal(g_dbus_message_get_member(message), "AbandonRequest")) {
        g_async_queue_push(abandoned, g_object_ref(message));
        return message;
    }
    g_async_queue_push(calls, message);
    return NULL;
}

static void machined_up(void)
{
    g_autoptr(GError) error = NULL;

    machined =
        g_dbus_connection_new_for_address_sync(g_getenv("DBUS_SYSTEM_BUS_ADDRESS"),
                                               G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                                   G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION,
                                               NULL, NULL, &error);
    croft_assert_ok(machined, error);
    g_dbus_connection_add_filter(machined, catch_call, NULL, NULL);

    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        machined, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
        "RequestName", g_variant_new("(su)", "org.croft.Machine1", 0), NULL, G_DBUS_CALL_FLAGS_NONE,
        -1, NULL, &error);
    croft_assert_ok(reply, error);
}

void machined_restart(void)
{
    g_autoptr(GDBusConnection) old = machined;

    /* The new one queues for the name first, as if the bus had started it on demand. */
    machined_up();
    g_dbus_connection_flush_sync(old, NULL, NULL);
    g_dbus_connection_close_sync(old, NULL, NULL);
}

const char *gateway_pid(void)
{
    return g_subprocess_get_identifier(gateway->process);
}

static guint count_descriptors(void)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/fd", gateway_pid());
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    guint count = 0;

    ck_assert_ptr_nonnull(folder);
    while (g_dir_read_name(folder) != NULL)
        count++;
    return count;
}

/* But for the standard streams, which are whatever the test was given. */
static guint count_sockets(void)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/fd", gateway_pid());
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    guint count = 0;

    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *link = g_build_filename(path, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);

        count += g_ascii_strtoll(name, NULL, 10) > STDERR_FILENO && target != NULL &&
                 g_str_has_prefix(target, "socket:");
    }
    return count;
}

static int try_to_connect(void)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/%s.sock", gateway->endpoint);
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

static void start_gateway(void)
{
    g_autofree char *path = g_build_filename(g_getenv("CROFT_BUILD_DIR"), "croft-gatewayd", NULL);
    g_autoptr(GError) error = NULL;

    gateway->process =
        g_subprocess_new(G_SUBPROCESS_FLAGS_NONE, &error, path, gateway->endpoint, NULL);
    croft_assert_ok(gateway->process, error);
}

void client_use_endpoint(const char *name)
{
    for (gateway = gateways; !g_str_equal(gateway->endpoint, name);)
        gateway++;
    if (gateway->process != NULL)
        return;
    start_gateway();

    /* The first request opens what stays open. Its own socket is closed last. */
    int client = client_send_head("GET /nowhere", "");
    client_await(client, "}\n");
    shutdown(client, SHUT_WR);
    for (gint64 until = deadline(); count_sockets() > SOCKETS_AT_REST; g_usleep(POLL_INTERVAL))
        ck_assert_msg(g_get_monotonic_time() < until, "the gateway keeps the connection");
    close(client);
    gateway->descriptors_at_rest = count_descriptors();
}

int client_connect(void)
{
    gint64 until = deadline();
    int fd;

    while ((fd = try_to_connect()) < 0) {
        ck_assert_msg(g_get_monotonic_time() < until, "the gateway does not listen");
        g_usleep(POLL_INTERVAL);
    }
    return fd;
}

void gateway_up(void)
{
    croft_test_bus_up(&bus);
    calls = g_async_queue_new_full(g_object_unref);
    abandoned = g_async_queue_new_full(g_object_unref);
    machined_up();
    client_use_endpoint("api");
}

static void stop_gateway(void)
{
    gint64 until = deadline();

    while (count_descriptors() > gateway->descriptors_at_rest) {
        ck_assert_msg(g_get_monotonic_time() < until, "the gateway has %u descriptors, not %u",
                      count_descriptors(), gateway->descriptors_at_rest);
        g_usleep(POLL_INTERVAL);
    }
    machined_expect_nothing();
    croft_test_bus_stop(&gateway->process);
}

void gateway_down(void)
{
    for (gateway = gateways; gateway < gateways + G_N_ELEMENTS(gateways); gateway++) {
        if (gateway->process != NULL)
            stop_gateway();
    }
    g_dbus_connection_close_sync(machined, NULL, NULL);
    g_clear_object(&machined);
    g_clear_pointer(&last_answer, g_free);
    croft_test_bus_down(&bus);
}

const char *gateway_root(void)
{
    return bus.root;
}

void client_send(int fd, const char *text)
{
    ck_assert(croft_socket_send_all(fd, text, strlen(text), TIMEOUT / 1000));
}

int client_send_head(const char *start, const char *headers)
{
    g_autofree char *head = g_strdup_printf("%s HTTP/1.1\r\nHost: test\r\n%s\r\n", start, headers);
    int fd = client_connect();

    client_send(fd, head);
    return fd;
}

int client_request(const char *start, const char *body)
{
    return client_request_with(start, "", body);
}

int client_request_with(const char *start, const char *headers, const char *body)
{
    g_autofree char *length =
        g_strdup_printf("%sContent-Length: %zu\r\n", headers, body != NULL ? strlen(body) : 0);
    int fd = client_send_head(start, length);

    client_send(fd, body != NULL ? body : "");
    return fd;
}

const char *client_expect(int fd, guint status, const char *part)
{
    GByteArray *answer = g_byte_array_new();
    g_autofree char *status_text = g_strdup_printf(" %u ", status);

    do
        ck_assert_msg(poll(&(struct pollfd){fd, POLLIN}, 1, TIMEOUT / 1000) > 0, "no answer");
    while (croft_socket_fill(fd, answer));
    close(fd);

    g_free(last_answer);
    last_answer = (char *)g_byte_array_free(g_byte_array_append(answer, (guint8 *)"", 1), FALSE);
    ck_assert_msg(strstr(last_answer, status_text) == last_answer + strlen("HTTP/1.1"),
                  "not status %u: %.600s", status, last_answer);
    assert_holds(last_answer, part);
    return last_answer;
}

GDBusMessage *machined_expect_any(const char *method)
{
    GDBusMessage *call = g_async_queue_timeout_pop(calls, TIMEOUT);

    ck_assert_msg(call != NULL, "no call to %s came", method != NULL ? method : "any method");
    if (method != NULL)
        ck_assert_str_eq(g_dbus_message_get_member(call), method);
    return call;
}

GDBusMessage *machined_expect(const char *method, const char *part)
{
    GDBusMessage *call = machined_expect_any(method);
    g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(call), FALSE);
    g_autofree char *caller = g_strdup_printf("{'caller': <(uint32 %u, ", getuid());
    gboolean is_own = g_str_equal(method, "FinishExec") || g_str_equal(method, "GetHealth") ||
                      g_str_has_suffix(method, "Tokens") || g_str_equal(method, "IssueCode") ||
                      g_str_equal(method, "UseCode");
    ck_assert_int_eq(strstr(arguments, caller) != NULL,
                     g_str_equal(gateway->endpoint, "api") && !is_own);
    ck_assert_int_eq(strstr(arguments, "'caller") != NULL, !is_own);
    assert_holds(arguments, part);
    return call;
}

char *machined_next_abandoned(void)
{
    g_autoptr(GDBusMessage) call = g_async_queue_timeout_pop(abandoned, TIMEOUT);

    ck_assert_msg(call != NULL, "no call to AbandonRequest came");
    return g_strdup(g_dbus_message_get_arg0(call));
}

void machined_expect_nothing(void)
{
    ck_assert_int_eq(g_async_queue_length(calls), 0);
}

static void send_reply(GDBusMessage *call, GDBusMessage *reply)
{
    ck_assert(g_dbus_connection_send_message(machined, reply, G_DBUS_SEND_MESSAGE_FLAGS_NONE, NULL,
                                             NULL));
    g_object_unref(reply);
    g_object_unref(call);
}

void machined_reply(GDBusMessage *call, const char *reply)
{
    GDBusMessage *message = g_dbus_message_new_method_reply(call);

    g_dbus_message_set_body(message, g_variant_new_parsed(reply));
    send_reply(call, message);
}

void machined_fail(GDBusMessage *call, const char *error_name, const char *message)
{
    send_reply(call, g_dbus_message_new_method_error_literal(call, error_name, message));
}

int machined_reply_stream(GDBusMessage *call)
{
    GDBusMessage *message = g_dbus_message_new_method_reply(call);
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);

    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new_from_array(&ends[1], 1);
    g_dbus_message_set_unix_fd_list(message, fds);
    g_dbus_message_set_body(message, g_variant_new("(h)", 0));
    send_reply(call, message);
    return ends[0];
}

void guest_send(int fd, CroftRecordType type, const char *text)
{
    ck_assert(croft_record_send(fd, type, text, strlen(text), -1, deadline(), NULL));
}

void guest_send_fields(int fd, CroftRecordType type, ...)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    va_list args;

    va_start(args, type);
    for (const char *name; (name = va_arg(args, const char *)) != NULL;)
        croft_fields_add(fields, name, va_arg(args, const char *));
    va_end(args);
    ck_assert(croft_record_send(fd, type, fields->data, fields->len, -1, deadline(), NULL));
    if (type == CROFT_RECORD_END)
        close(fd);
}

CroftRecord *guest_expect(int fd, CroftRecordType type)
{
    g_autoptr(GError) error = NULL;
    CroftRecord *record = croft_record_receive(fd, deadline(), &error);

    croft_assert_ok(record, error);
    ck_assert_int_eq(record->type, type);
    return record;
}

GString *guest_read_input(int fd)
{
    g_autoptr(GString) input = g_string_new(NULL);

    for (;;) {
        GError *error = NULL;
        g_autoptr(CroftRecord) record = croft_record_receive(fd, deadline(), &error);

        if (record == NULL) {
            croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "cut");
            close(fd);
            return NULL;
        }
        if (record->type == CROFT_RECORD_EOF)
            return g_steal_pointer(&input);
        g_string_append_len(input, (const char *)record->fields.data, (gssize)record->fields.size);
    }
}

void websocket_flush(int client, CroftWebsocket *websocket)
{
    ck_assert(croft_socket_send_all(client, websocket->output->data, websocket->output->len, -1));
    g_byte_array_set_size(websocket->output, 0);
}

void websocket_say(int client, CroftWebsocket *websocket, const char *json)
{
    croft_websocket_queue(websocket, CROFT_WEBSOCKET_TEXT, json, strlen(json));
    websocket_flush(client, websocket);
}

void websocket_hear(int client, CroftWebsocket *websocket, CroftWebsocketKind kind,
                    const char *part)
{
    CroftWebsocketMessage message;

    for (;;) {
        ck_assert(croft_websocket_next(websocket, &message, NULL));
        if (message.kind != CROFT_WEBSOCKET_NONE)
            break;
        poll(&(struct pollfd){client, POLLIN}, 1, -1);
        ck_assert(croft_socket_fill(client, websocket->input));
    }

    g_autofree char *text = g_strndup((const char *)message.data, message.size);
    ck_assert_int_eq(message.kind, kind);
    assert_holds(text, part);
}

const char *client_await(int fd, const char *end)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (char c; !g_str_has_suffix(text->str, end); g_string_append_c(text, c)) {
        ck_assert_msg(poll(&(struct pollfd){fd, POLLIN}, 1, TIMEOUT / 1000) > 0 &&
                          read(fd, &c, 1) == 1,
                      "no \"%s\" after: %.600s", end, text->str);
    }
    g_free(last_answer);
    return last_answer = g_strdup(text->str);
}

void client_expect_upgrade(int fd)
{
    const char *head = client_await(fd, "\r\n\r\n");

    assert_holds(head, "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
    ck_assert_ptr_null(strstr(head, "close"));
}

int client_open_websocket(const char *url)
{
    g_autofree char *start = g_strconcat("GET ", url, NULL);
    int client = client_send_head(start, UPGRADE);

    client_expect_upgrade(client);
    return client;
}

void client_expect_cut(int fd)
{
    g_autoptr(GByteArray) rest = g_byte_array_new();

    do
        ck_assert_msg(poll(&(struct pollfd){fd, POLLIN}, 1, TIMEOUT / 1000) > 0, "still open");
    while (croft_socket_fill(fd, rest));
    close(fd);
}

void machined_emit(const char *interface, const char *signal, const char *arguments)
{
    g_autofree char *name = g_strconcat("org.croft.Machine1.", interface, NULL);

    ck_assert(g_dbus_connection_emit_signal(machined, NULL, "/org/croft/Machine1", name, signal,
                                            g_variant_new_parsed(arguments), NULL));
}

void machined_down(void)
{
    g_dbus_connection_flush_sync(machined, NULL, NULL);
    g_dbus_connection_close_sync(machined, NULL, NULL);
}

void gateway_restart(void)
{
    g_autofree char *path = croft_path(CROFT_RUN_DIR "/%s.sock", gateway->endpoint);

    croft_test_bus_stop(&gateway->process);
    ck_assert_int_eq(unlink(path), 0);
    start_gateway();
}
