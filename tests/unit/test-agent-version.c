/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes that replace only the version of a file that their caller has read. */
#include "support/agent.h"

static char *version_of(const char *path)
{
    g_autoptr(Outcome) outcome = CALL("file.stat", "path", path);

    return g_strdup(croft_fields_get(outcome->end->fields, "version"));
}

static int begin_write(const char *path, const char *version)
{
    return open_stream("file.write", "path", path, "ifVersion", version, NULL);
}

static Outcome *finish_write(int stream, const char *text)
{
    send_record(stream, CROFT_RECORD_DATA, text, strlen(text));
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    return collect(stream);
}

START_TEST(a_version_can_be_replaced_once_by_any_name)
{
    croft_test_shell("printf a >f; ln -s f link");

    g_autofree char *first = version_of("f");
    assert_done(finish_write(begin_write("link", first), "b"));
    assert_fails(collect(begin_write("f", first)), "wrong_state", "has changed");

    g_autofree char *second = version_of("f");
    assert_done(finish_write(begin_write("f", second), "c"));
    assert_fails(collect(begin_write("f", first)), "wrong_state", "has changed");

    g_autofree char *third = version_of("f");
    croft_test_shell("test $(cat f) = c && printf d >>f");
    assert_fails(collect(begin_write("f", third)), "wrong_state", "has changed");
    assert_fails(collect(begin_write("missing", third)), "not_found", "missing");
}
END_TEST

START_TEST(a_write_that_is_under_way_keeps_another_out)
{
    croft_test_shell("printf a >f");

    g_autofree char *version = version_of("f");
    int slow = begin_write("f", version);
    croft_test_shell("until grep -q \"FLOCK.*:$(stat -c %i f) \" /proc/locks; do sleep 0.01; done");
    assert_fails(collect(begin_write("f", version)), "wrong_state", "locked");
    assert_done(finish_write(slow, "b"));
    croft_test_shell("test $(cat f) = b");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_agent_set_up, croft_test_agent_tear_down,
                             a_version_can_be_replaced_once_by_any_name,
                             a_write_that_is_under_way_keeps_another_out)
