/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a greedy owner can take of the gateway, and what is then left for the others. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bus/gateway-fixture.h"
#include "gateway/http/request.h"

#define ALICES_KEY "Authorization: Bearer croft_aa_secret\r\n"
#define BOBS_KEY "Authorization: Bearer croft_bb_secret\r\n"
#define ALICE "({'owner': <'alice'>},)"
#define BOB "({'owner': <'bob'>},)"
#define ENV "GET /api/v1/env"
#define QUIET_MS 300
#define VARIABLES 250000
#define BODIES 6

static void authenticate_as(const char *caller)
{
    machined_reply(machined_expect("DescribeCaller", ""), caller);
}

static void serve_bob(void)
{
    int client = client_request_with(ENV, BOBS_KEY, NULL);

    authenticate_as(BOB);
    machined_reply(machined_expect("GetVariables", "croft_bb_"), "()");
    client_expect(client, 200, "ok");
}

static gboolean stays_quiet(int client)
{
    return poll(&(struct pollfd){client, POLLIN}, 1, QUIET_MS) == 0;
}

static void close_all(const int *clients, gsize count)
{
    for (gsize i = 0; i < count; i++)
        close(clients[i]);
}

static gint64 peak_memory(void)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/status", gateway_pid());
    g_autofree char *status = NULL;

    ck_assert(g_file_get_contents(path, &status, NULL, NULL));
    return g_ascii_strtoll(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * 1024;
}

START_TEST(a_body_of_too_many_variables_is_refused_in_memory_near_its_size)
{
    static const struct {
        const char *start, *headers, *before, *after;
        guint status;
    } routes[] = {
        {"POST /api/v1/sandboxes", "", "{\"env\":{", "}}", 413},
        {"POST " SANDBOX_URL "/exec", "", "{\"command\":\"a\",\"env\":{", "}}", 413},
        {"POST /sandboxes", "X-API-KEY: a\r\n", "{\"envVars\":{", "}}", 413},
        {"POST /mcp", "", "{\"params\":{\"arguments\":{\"env\":{", "}}}}", 400},
    };
    gint64 before = peak_memory();

    for (gsize route = 0; route < G_N_ELEMENTS(routes); route++) {
        g_autoptr(GString) body = g_string_new(routes[route].before);
        int clients[BODIES];

        for (int i = 0; i < VARIABLES; i++)
            g_string_append_printf(body, "%s\"V%d\":\"xyz\"", i > 0 ? "," : "", i);
        g_string_append(body, routes[route].after);
        for (gsize i = 0; i < BODIES; i++)
            clients[i] = client_request_with(routes[route].start, routes[route].headers, body->str);
        for (gsize i = 0; i < BODIES; i++)
            client_expect(clients[i], routes[route].status, "more than 16384");
#ifndef __SANITIZE_ADDRESS__
        /* AddressSanitizer keeps what is freed. */
        ck_assert_int_lt(peak_memory() - before, 3 * (gint64)body->len * BODIES);
#else
        (void)before;
#endif
    }
}
END_TEST

START_TEST(a_command_may_have_many_more_arguments)
{
    g_autoptr(GString) body = g_string_new("{\"command\":[\"a\"");

    for (int i = 0; i < 20000; i++)
        g_string_append(body, ",\":\"");

    int client = client_request("POST " SANDBOX_URL "/exec", g_string_append(body, "]}")->str);
    guest_send_fields(machined_reply_stream(machined_expect_any("Exec")), CROFT_RECORD_END,
                      "exitCode", "0", NULL);
    client_expect(client, 200, "exitCode");
}
END_TEST

START_TEST(an_idempotent_commands_variables_cannot_get_the_gateway_dropped_by_the_bus)
{
    g_autofree char *value = g_strnfill(6 * CROFT_MIB, '\x7f');
    g_autofree char *body = g_strdup_printf("{\"command\":\"a\",\"env\":{\"A\":\"%s\"}}", value);

    client_expect(client_request_with("POST " SANDBOX_URL "/exec", "Idempotency-Key: a\r\n", body),
                  413, "128 KiB");
}
END_TEST

START_TEST(a_request_whose_client_has_left_stops_waiting_for_its_call)
{
    GDBusMessage *held[CROFT_LIMIT_OWNER_CALLS];
    int clients[CROFT_LIMIT_OWNER_CALLS];

    client_use_endpoint("edge");
    for (gsize i = 0; i < G_N_ELEMENTS(held); i++) {
        clients[i] = client_request_with(ENV, ALICES_KEY, NULL);
        authenticate_as(ALICE);
        held[i] = machined_expect("GetVariables", "");
    }

    int impatient = client_request_with("POST /api/v1/sandboxes", ALICES_KEY, "{}");
    authenticate_as(ALICE);
    ck_assert(stays_quiet(impatient));
    shutdown(impatient, SHUT_WR);
    client_expect_cut(impatient);

    for (gsize i = 0; i < G_N_ELEMENTS(held); i++) {
        machined_reply(held[i], "()");
        client_expect(clients[i], 200, "ok");
    }
}
END_TEST

static gboolean has_request_id(GDBusMessage *call, const char *id)
{
    g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(call), FALSE);

    return strstr(arguments, id) != NULL;
}

START_TEST(only_the_call_of_a_client_that_has_left_is_abandoned)
{
    /* The shared timer stops during this pause, and must start again. */
    int quick = client_request("POST " SANDBOX_URL "/suspend", NULL);
    machined_reply(machined_expect("Suspend", ""), "()");
    client_expect(quick, 200, "ok");
    g_usleep(G_USEC_PER_SEC);

    int staying = client_request("POST " SANDBOX_URL "/suspend", NULL);
    GDBusMessage *kept = machined_expect("Suspend", "");
    int leaving = client_request("POST " SANDBOX_URL "/reboot", NULL);
    GDBusMessage *dropped = machined_expect("Reboot", "");

    close(leaving);
    for (int repeat = 0; repeat < 2; repeat++) {
        g_autofree char *id = machined_next_abandoned();

        ck_assert(has_request_id(dropped, id));
        ck_assert(!has_request_id(kept, id));
    }
    machined_reply(dropped, "()");
    machined_reply(kept, "()");
    client_expect(staying, 200, "ok");
}
END_TEST

static int announce_large_body(const char *key, const char *caller)
{
    g_autofree char *headers = g_strdup_printf("%sContent-Length: %d\r\nExpect: 100-continue\r\n",
                                               key, (int)CROFT_HTTP_JSON_MAX);
    int client = client_send_head("POST /api/v1/sandboxes", headers);

    authenticate_as(caller);
    return client;
}

/* Leaves alice less than one such body costs. Each is counted as five times its size. */
#define LARGE_BODIES (CROFT_LIMIT_OWNER_BYTES / CROFT_HTTP_JSON_MAX / 5)

static void use_up_alices_memory(int clients[LARGE_BODIES])
{
    client_use_endpoint("edge");
    for (gsize i = 0; i < LARGE_BODIES; i++) {
        clients[i] = announce_large_body(ALICES_KEY, ALICE);
        client_await(clients[i], " 100 ");
    }
}

START_TEST(an_owners_large_bodies_wait_for_each_other_and_hold_up_nobody_else)
{
    int clients[LARGE_BODIES];

    use_up_alices_memory(clients);

    int waiting = announce_large_body(ALICES_KEY, ALICE), bobs = announce_large_body(BOBS_KEY, BOB);
    client_await(bobs, " 100 ");
    ck_assert(stays_quiet(waiting));

    int small = client_request_with(ENV, ALICES_KEY, NULL);
    authenticate_as(ALICE);
    machined_reply(machined_expect("GetVariables", ""), "()");
    client_expect(small, 200, "ok");

    close_all(clients, LARGE_BODIES);
    client_await(waiting, " 100 ");
    close(waiting);
    close(bobs);
}
END_TEST

/* Returns once the gateway has all of it. */
static int run_with_large_output(void)
{
    g_autofree char *output = g_strnfill(CROFT_RECORD_PAYLOAD_MAX, '\1');
    int client =
        client_request_with("POST " SANDBOX_URL "/exec", ALICES_KEY, "{\"command\":\"a\"}");

    authenticate_as(ALICE);

    int guest = machined_reply_stream(machined_expect("Exec", ""));
    for (gint64 sent = 0; sent < 4 * CROFT_MIB; sent += CROFT_RECORD_PAYLOAD_MAX)
        guest_send(guest, CROFT_RECORD_DATA, output);
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "0", NULL);
    return client;
}

START_TEST(an_answer_counts_until_its_client_has_read_it)
{
    int clients[LARGE_BODIES];

    use_up_alices_memory(clients);
    close(clients[0]);

    /* Her room is now enough for two such answers, and a third may pass the limit. */
    int unread[3];
    for (gsize i = 0; i < G_N_ELEMENTS(unread); i++) {
        unread[i] = run_with_large_output();
        client_await(unread[i], " 200 ");
    }

    int waiting = announce_large_body(ALICES_KEY, ALICE);
    ck_assert(stays_quiet(waiting));
    serve_bob();
    close_all(unread, G_N_ELEMENTS(unread));
    client_await(waiting, " 100 ");
    close(waiting);
    close_all(clients + 1, LARGE_BODIES - 1);
}
END_TEST

static int connect_as_guest(const char *ticket)
{
    g_autofree char *text =
        g_strdup_printf("croft1 %s\n" ENV " HTTP/1.1\r\nHost: a\r\n\r\n", ticket);
    int client = client_connect();

    client_send(client, text);
    return client;
}

/* For example from isolated sandboxes, whose tickets must be verified before they are refused. */
START_TEST(a_backlog_of_unidentified_callers_gets_nobody_refused)
{
    int backlog[CROFT_LIMIT_UNIDENTIFIED_CONNECTIONS + 8];
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    client_use_endpoint("guest");
    for (gsize i = 0; i < G_N_ELEMENTS(backlog); i++)
        backlog[i] = connect_as_guest("alices");

    int bobs = connect_as_guest("bobs");
    ck_assert(stays_quiet(bobs));
    for (gsize i = 0; i < G_N_ELEMENTS(backlog) + 2; i++) {
        GDBusMessage *call = machined_expect_any(NULL);
        g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(call), FALSE);
        if (strstr(arguments, "bobs") != NULL)
            machined_reply(call, BOB);
        else
            machined_fail(call, "org.croft.Error.Forbidden", "No");
    }
    client_expect(bobs, 200, "bob");
    for (gsize i = 0; i < G_N_ELEMENTS(backlog); i++)
        client_expect(backlog[i], 403, "forbidden");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    gateway_up, gateway_down, a_body_of_too_many_variables_is_refused_in_memory_near_its_size,
    a_command_may_have_many_more_arguments,
    an_idempotent_commands_variables_cannot_get_the_gateway_dropped_by_the_bus,
    a_request_whose_client_has_left_stops_waiting_for_its_call,
    only_the_call_of_a_client_that_has_left_is_abandoned,
    an_owners_large_bodies_wait_for_each_other_and_hold_up_nobody_else,
    an_answer_counts_until_its_client_has_read_it,
    a_backlog_of_unidentified_callers_gets_nobody_refused)
