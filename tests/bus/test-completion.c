/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What completing a name asks of croft-machined: one list, and nothing that could wake a sandbox.
 */
#include <gio/gio.h>

#include "bus/gateway-fixture.h"

static GSubprocess *start(const char *program, const char *words)
{
    g_autofree char *line =
        g_strdup_printf("'%s/%s' --complete %s", g_getenv("CROFT_BUILD_DIR"), program, words);
    g_auto(GStrv) argv = NULL;

    /* Whoever runs the tests may be logged in to a real host. */
    g_setenv("XDG_CONFIG_HOME", gateway_root(), TRUE);
    g_setenv("CROFT_PROFILE", "local", TRUE);
    ck_assert(g_shell_parse_argv(line, NULL, &argv, NULL));
    return g_subprocess_newv((const char *const *)argv,
                             G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE,
                             NULL);
}

/* croftctl calls the service itself, and so names no caller. */
static GDBusMessage *expect_from(const char *program, const char *method)
{
    return g_str_equal(program, "croft") ? machined_expect(method, "")
                                         : machined_expect_any(method);
}

static void finish(GSubprocess *taken, const char *expected)
{
    g_autoptr(GSubprocess) process = taken;
    g_autofree char *printed = NULL;

    ck_assert(g_subprocess_communicate_utf8(process, NULL, NULL, &printed, NULL, NULL));
    ck_assert_str_eq(printed, expected);
    ck_assert(g_subprocess_get_successful(process));
}

START_TEST(a_name_costs_one_list)
{
    static const char *const cases[][4] = {
        {"croft", "exec w", "ListSandboxes", "web\tstopped\n"},
        {"croft", "cp w", "ListSandboxes", ":files\nweb:\tstopped\n"},
        {"croft", "rollback db ''", "ListSnapshots", "web\n"},
        {"croft", "run --image ''", "ListImages", "web\n"},
        {"croft", "secret rm ''", "ListSecrets", "web\n"},
        {"croft", "key revoke ''", "ListKeys", ID "\tweb\n"},
        {"croftctl", "image rm ''", "ListImages", "web\n"},
        {"croftctl", "key list --owner ''", "ListOwners", "web\n"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        GSubprocess *process = start(cases[i][0], cases[i][1]);

        machined_reply(expect_from(cases[i][0], cases[i][2]),
                       "([{'name': <'web'>, 'id': <'" ID "'>, 'state': <'stopped'>},"
                       " {'name': <'w\\u001b[2J'>}, {'name': <'w x'>}, {'name': <7>}],)");
        finish(process, cases[i][3]);
    }
    machined_expect_nothing();
}
END_TEST

START_TEST(what_is_inside_a_sandbox_is_not_asked_for)
{
    finish(start("croft", "cp web:/ho"), ":files\n");
    finish(start("croft", "exec web -- l"), "");
    finish(start("croft", "ssh web l"), "");
    machined_expect_nothing();
}
END_TEST

START_TEST(a_profile_on_the_line_chooses_the_host)
{
    finish(start("croft", "stop --profile absent ''"), "");
    finish(start("croft", "--profile=absent stop ''"), "");
    machined_expect_nothing();
}
END_TEST

START_TEST(a_host_that_fails_or_stays_silent_gives_no_names)
{
    GSubprocess *client = start("croft", "stop ''");
    machined_fail(machined_expect("ListSandboxes", ""), "org.croft.Error.Forbidden", "No");
    finish(client, "");

    client = start("croft", "cp ''");
    GDBusMessage *sandboxes = machined_expect("ListSandboxes", "");
    GSubprocess *administrator = start("croftctl", "image rm ''");
    GDBusMessage *images = expect_from("croftctl", "ListImages");
    finish(client, ":files\n");
    finish(administrator, "");
    machined_reply(sandboxes, "(@aa{sv} [],)");
    machined_reply(images, "(@aa{sv} [],)");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(gateway_up, gateway_down, a_name_costs_one_list,
                             what_is_inside_a_sandbox_is_not_asked_for,
                             a_profile_on_the_line_chooses_the_host,
                             a_host_that_fails_or_stays_silent_gives_no_names)
