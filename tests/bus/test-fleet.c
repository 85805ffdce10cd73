/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* org.croft.Machine1.Fleet, on the real croft-machined. The test speaks as the gateway would. */
#include "common/database.h"
#include "support/machined.h"

#define ONE "aaaaaaaaaaaaaaaaaaaa"
#define OTHER "bbbbbbbbbbbbbbbbbbbb"
#define THIRD "cccccccccccccccccccc"
#define CLAIM(digit) digit "0000000000000000000000000000000"

static GVariant *call_on(GDBusConnection *bus, const char *method, const char *parameters,
                         GError **error)
{
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        bus, MACHINED, MANAGER, MACHINED ".Fleet", method, g_variant_new_parsed(parameters, NULL),
        NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, error);

    if (reply == NULL || g_variant_n_children(reply) == 0)
        return g_steal_pointer(&reply);
    return g_variant_get_child_value(reply, 0);
}

static char *ask_on(GDBusConnection *bus, const char *method, const char *parameters)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = call_on(bus, method, parameters, &error);

    croft_assert_ok(reply, error);
    return g_variant_print(reply, FALSE);
}

static void expect(const char *method, const char *parameters, const char *part)
{
    g_autofree char *text = ask_on(croft_test_bus.connection, method, parameters);

    ck_assert_msg(strstr(text, part) != NULL, "%s lacks %s: %.2000s", method, part, text);
}

static void refuse(const char *method, const char *parameters, CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = call_on(croft_test_bus.connection, method, parameters, &error);

    croft_assert_error(error, code, part);
}

#define BEGIN(digit)                                                                               \
    "('stopped', {'command': <'date'>}, {'idempotencyKey': <'k'>, 'claim': <'" CLAIM(digit) "'>})"
#define FINISH(digit, result) "('" CLAIM(digit) "', @a{sv} " result ", @a{sv} {})"

START_TEST(a_command_is_claimed_once)
{
    machined_record(ONE, "stopped", NULL, NULL);
    machined_start("");
    expect("BeginExec", BEGIN("1"), "'run'");
    expect("BeginExec", BEGIN("1"), "'run'");
    expect("BeginExec", BEGIN("2"), "'pending'");
    expect("FinishExec", FINISH("1", "{}"), "()");
    expect("BeginExec", BEGIN("2"), "'run'");
    expect("FinishExec", FINISH("2", "{'stdout': <b'today'>}"), "()");
    expect("FinishExec", FINISH("2", "{'stdout': <b'again'>}"), "()");
    expect("BeginExec", BEGIN("3"), "today");
    refuse(
        "BeginExec",
        "('stopped', {'command': <'ls'>}, {'idempotencyKey': <'k'>, 'claim': <'" CLAIM("3") "'>})",
        CROFT_ERROR_IDEMPOTENCY_CONFLICT, "another request");
    refuse("BeginExec", BEGIN("x"), CROFT_ERROR_INVALID_REQUEST, "hexadecimal");
}
END_TEST

START_TEST(output_goes_with_its_sandbox_and_the_status_stays)
{
    machined_start("");
    for (int ends_later = FALSE; ends_later <= TRUE; ends_later++) {
        machined_write("DELETE FROM requests");
        machined_record(ONE, "stopped", NULL, NULL);
        expect("BeginExec", BEGIN("1"), "'run'");
        if (ends_later)
            machined_write("DELETE FROM sandboxes");
        expect("FinishExec", FINISH("1", "{'stdout': <b'today'>, 'exitCode': <7>}"), "()");
        machined_write("DELETE FROM sandboxes");

        g_autofree char *answer = ask_on(croft_test_bus.connection, "BeginExec", BEGIN("2"));
        ck_assert_msg(strstr(answer, "today") == NULL, "%s", answer);
        expect("BeginExec", BEGIN("2"), "'truncated': <true>");
        expect("BeginExec", BEGIN("2"), "'exitCode': <7>");
    }
}
END_TEST

START_TEST(output_past_the_limit_is_dropped_and_the_status_kept)
{
    machined_record(ONE, "stopped", NULL, NULL);
    machined_start("");
    expect("BeginExec", BEGIN("1"), "'run'");
    machined_write("UPDATE accounts SET request_bytes = 1 << 30");
    expect("FinishExec", FINISH("1", "{'stdout': <b'today'>, 'exitCode': <7>}"), "()");
    expect("BeginExec", BEGIN("2"), "'truncated': <true>");
    expect("BeginExec", BEGIN("2"), "'exitCode': <7>");
}
END_TEST

START_TEST(a_command_whose_holder_left_is_rejoined_and_never_run_again)
{
    g_autoptr(GDBusConnection) first =
        g_dbus_connection_new_for_address_sync(g_getenv("DBUS_SYSTEM_BUS_ADDRESS"),
                                               G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                                   G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION,
                                               NULL, NULL, NULL);

    machined_record(ONE, "stopped", NULL, NULL);
    machined_start("");
    g_free(ask_on(first, "BeginExec", BEGIN("1")));
    /* Only its holder can give a claim up. */
    expect("FinishExec", FINISH("1", "{}"), "()");
    expect("BeginExec", BEGIN("2"), "'pending'");
    ck_assert(g_dbus_connection_close_sync(first, NULL, NULL));
    for (gboolean pending = TRUE; pending;) {
        g_autofree char *answer = ask_on(croft_test_bus.connection, "BeginExec", BEGIN("2"));

        pending = strstr(answer, "pending") != NULL;
    }
    expect("BeginExec", BEGIN("2"), "<'rejoin'>, 'errand': <'" CLAIM("1") "'>, 'sandbox': <'" ONE);
    expect("FinishExec", FINISH("2", "{}"), "()");
    expect("BeginExec", BEGIN("3"), "<'rejoin'>, 'errand': <'" CLAIM("1"));
    expect("FinishExec", FINISH("3", "{'exitCode': <7>}"), "()");
    expect("BeginExec", BEGIN("4"), "'exitCode': <7>");
}
END_TEST

static char *begin_with_key(const char *key_options)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) key = machined_call(MANAGER, "CreateKey", key_options, &error);

    croft_assert_ok(key, error);
    return g_strdup_printf("('stopped', {'command': <'date'>}, {'idempotencyKey': <'k'>,"
                           " 'claim': <'" CLAIM("2") "'>, 'callerKey': <'%s'>})",
                           croft_vardict_text(key, "key"));
}

START_TEST(a_result_reaches_only_keys_that_could_have_run_it)
{
    machined_record(ONE, "stopped", NULL, NULL);
    machined_record(OTHER, "failed", NULL, NULL);
    machined_start("");
    expect("BeginExec", BEGIN("1"), "'run'");
    expect("FinishExec", FINISH("1", "{'stdout': <b'today'>}"), "()");

    g_autofree char *reader = begin_with_key("({'scopes': <['read']>},)");
    g_autofree char *elsewhere = begin_with_key("({'sandbox': <'failed'>},)");
    g_autofree char *runner = begin_with_key("({'scopes': <['exec']>},)");
    refuse("BeginExec", reader, CROFT_ERROR_FORBIDDEN, "exec");
    refuse("BeginExec", elsewhere, CROFT_ERROR_NOT_FOUND, "no sandbox");
    expect("BeginExec", runner, "today");

    machined_write("DELETE FROM requests");
    machined_write("UPDATE sandboxes SET access = 'owner'");
    expect("BeginExec", BEGIN("1"), "'run'");
    expect("FinishExec", FINISH("1", "{'stdout': <b'today'>}"), "()");
    machined_write("DELETE FROM sandboxes");
    refuse("BeginExec", runner, CROFT_ERROR_FORBIDDEN, "more rights");
}
END_TEST

#define SAVE "{'name': <'kept'>, 'idempotencyKey': <'k'>}"

START_TEST(a_snapshot_is_replayed_with_or_without_its_result_or_its_sandbox)
{
    const char *image = snapshotd_import_image("other", "image.tar");
    g_autoptr(GError) error = NULL;

    machined_record(ONE, "stopped", NULL, snapshotd_create_disk("test", image, 10 * CROFT_GIB));
    machined_start("");
    refuse("Replay", "('stopped', 'Snapshot', " SAVE ")", CROFT_ERROR_NOT_FOUND, "No call");

    g_autoptr(GVariant) first = machined_call(ON_SANDBOX(ONE), "Snapshot", "(" SAVE ",)", &error);
    croft_assert_ok(first, error);
    /* As if the service had been killed before it kept the result. */
    machined_write("UPDATE requests SET done = FALSE");
    machined_write("DELETE FROM results");

    g_autoptr(GVariant) again = machined_call(ON_SANDBOX(ONE), "Snapshot", "(" SAVE ",)", &error);
    croft_assert_ok(again, error);
    ck_assert_str_eq(croft_vardict_text(again, "id"), croft_vardict_text(first, "id"));
    ck_assert(g_variant_lookup(again, "replayed", "b", NULL));
    ck_assert(!g_variant_lookup(first, "replayed", "b", NULL));
    machined_write("DELETE FROM sandboxes");
    machined_write("DELETE FROM snapshots");
    expect("Replay", "('stopped', 'Snapshot', " SAVE ")", croft_vardict_text(first, "id"));
    refuse("Replay", "('stopped', 'Fork', " SAVE ")", CROFT_ERROR_IDEMPOTENCY_CONFLICT, "\"k\"");
}
END_TEST

START_TEST(a_create_that_fails_leaves_its_key_free)
{
    machined_start("");
    for (int cpus = 1; cpus <= 2; cpus++) {
        g_autofree char *parameters = g_strdup_printf(
            "('one', {'image': <'base'>, 'cpus': <%d>, 'idempotencyKey': <'k'>})", cpus);
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(call_on(croft_test_bus.connection, "CreateSandbox", parameters, &error));
        ck_assert(error->code != CROFT_ERROR_IDEMPOTENCY_CONFLICT &&
                  error->code != CROFT_ERROR_NOT_FOUND);
    }
    expect("ListEvents", "({'after': <'3'>},)", "'previous': <'starting'>, 'reason': <'failed'>");
    expect("GetUsage", "(@a{sv} {},)", "'usage': <@aa{sv} []>");
}
END_TEST

START_TEST(a_start_removes_all_of_a_fork_that_was_cut_off)
{
    g_autoptr(GError) error = NULL;

    machined_record(ONE, "running", "dddddddddddddddddddd", "disk");
    machined_record(OTHER, "starting", NULL, NULL);
    machined_write("UPDATE sandboxes SET batch = '" ONE "'");
    machined_record(THIRD, "stopped", NULL, NULL);
    machined_write(
        "INSERT INTO requests (owner, realm, key, digest, owner_access, created_at, made,"
        " bytes) VALUES (1, '', 'k', 'd', 0, unixepoch() * 1000000, '" ONE "', 0)");
    machined_start("");

    g_autoptr(GVariant) list = machined_call(MANAGER, "ListSandboxes", "(@a{sv} {},)", &error);
    ck_assert_uint_eq(g_variant_n_children(list), 1);
    expect("BeginExec", BEGIN("1"), "'run'");
    /* Ids that a power cut may have lost are not given out again. */
    expect("ListEvents", "({'after': <3>, 'limit': <1>},)", "'id': <int64 100004>");
}
END_TEST

START_TEST(a_reboot_is_no_way_round_a_spent_budget)
{
    machined_record(ONE, "starting", NULL, "disk");
    machined_write("UPDATE sandboxes SET stop_cause = 'reboot'");
    machined_start("OwnerBudget=0\n");
    machined_assert_refused(ON_SANDBOX(ONE), "Resume", "(@a{sv} {},)", CROFT_ERROR_BUDGET_EXHAUSTED,
                            "budget");
    expect("ListEvents", "(@a{sv} {},)", "'previous': <'starting'>, 'reason': <'budget'>");
}
END_TEST

START_TEST(owners_need_no_unix_user)
{
    machined_record(ONE, "stopped", NULL, NULL);
    machined_start("OwnerRunning=7\nPriceTiny=1\n");
    expect("AddOwner", "('nightly', {'budget': <'12.50'>})", "'limit': <12.5>");
    refuse("AddOwner", "('nightly', @a{sv} {})", CROFT_ERROR_NAME_TAKEN, "owner quota");
    refuse("AddOwner", "('No Name', @a{sv} {})", CROFT_ERROR_INVALID_REQUEST, "name");
    refuse("SetQuota", "('absent', @a{sv} {})", CROFT_ERROR_NOT_FOUND, "owner add");
    expect("AddOwner", "('daemon', @a{sv} {})", "'uid': <int64 1>");
    expect("ListOwners", "(@a{sv} {},)", "'name': <'nightly'>, 'sandboxes': <int64 0>");
    expect("GetLimits", "(@a{sv} {},)", "'limit': <int64 7>, 'free': <int64 7>");
    expect("GetHealth", "(@a{sv} {},)", "'ok': <true>");
    expect("GetSandboxMetrics", "('stopped', @a{sv} {})", "'memoryUsed': <int64 0>");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(machined_up, machined_down, a_command_is_claimed_once,
                             output_goes_with_its_sandbox_and_the_status_stays,
                             output_past_the_limit_is_dropped_and_the_status_kept,
                             a_command_whose_holder_left_is_rejoined_and_never_run_again,
                             a_result_reaches_only_keys_that_could_have_run_it,
                             a_snapshot_is_replayed_with_or_without_its_result_or_its_sandbox,
                             a_create_that_fails_leaves_its_key_free,
                             a_start_removes_all_of_a_fork_that_was_cut_off,
                             a_reboot_is_no_way_round_a_spent_budget, owners_need_no_unix_user)
