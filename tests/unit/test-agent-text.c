/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the agent keeps: a job's output, and the sandbox's variables. */
#include <signal.h>
#include <sys/resource.h>

#include "agent/commands/transcript.h"
#include "support/agent.h"

/* The byte at an offset says where it belongs, and its last bit whether it is stderr. */
static uint8_t byte_at(int64_t offset, CroftRecordType type)
{
    return (offset * 2654435761U >> 13) << 1 | (type == CROFT_RECORD_STDERR);
}

static void add_random(Transcript *transcript, GRand *rand)
{
    CroftRecordType type = g_rand_boolean(rand) ? CROFT_RECORD_DATA : CROFT_RECORD_STDERR;
    uint8_t bytes[8192];
    size_t size = g_rand_int_range(rand, 1, g_rand_boolean(rand) ? 4 : (int)sizeof bytes);

    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(transcript->end + i, type);
    transcript_add(transcript, type, bytes, size);
}

static void check_from(const Transcript *transcript, int64_t offset, int64_t end)
{
    uint8_t bytes[3000];
    CroftRecordType type;

    while (offset < end) {
        ssize_t n = transcript_read(transcript, offset, bytes, sizeof bytes, &type);
        bool same = n > 0;

        for (ssize_t i = 0; i < n; i++)
            same &= bytes[i] == byte_at(offset++, type);
        ck_assert(same);
    }
}

static void grow_and_check(Transcript *transcript)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    int64_t goal = transcript->end + 8 * TRANSCRIPT_MEMORY_MAX;

    while (transcript->end < goal) {
        add_random(transcript, rand);
        int64_t at =
            transcript->end - 1 -
            g_rand_int(rand) % MIN(transcript->end - transcript->start, TRANSCRIPT_MEMORY_MAX);
        check_from(transcript, at, at + 1);
    }
}

START_TEST(a_transcript_keeps_every_byte_and_its_stream)
{
    Transcript transcript = {0};

    grow_and_check(&transcript);
    ck_assert(transcript.on_disk && transcript.start == 0);
    check_from(&transcript, 0, transcript.end);
    transcript_clear(&transcript);
}
END_TEST

START_TEST(a_transcript_goes_round_its_file)
{
    int64_t first = TRANSCRIPT_DISK_MAX - 3 * TRANSCRIPT_MEMORY_MAX;
    Transcript transcript = {first, first};

    grow_and_check(&transcript);
    ck_assert_int_eq(transcript.start, first);
    check_from(&transcript, first, transcript.end);
    transcript_clear(&transcript);
}
END_TEST

START_TEST(on_a_full_disk_a_transcript_keeps_its_latest_part)
{
    Transcript transcript = {0};
    struct rlimit limit;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * TRANSCRIPT_MEMORY_MAX, limit.rlim_max});
    grow_and_check(&transcript);
    ck_assert_int_eq(transcript.end - transcript.start, TRANSCRIPT_MEMORY_MAX);
    check_from(&transcript, transcript.start, transcript.end);
    transcript_clear(&transcript);
}
END_TEST

static char *random_assignment(GRand *rand, const char *name)
{
    static const char *const pieces[] = {
        " ",  "\n", "\r", "\t",   "'", "\"",   "\\", "$", "$(x)", "`",
        "%h", "#",  "=",  "\nB=", "é", "\377", "a",  "!", "~"};
    GString *text = g_string_new(name);

    g_string_append_c(text, '=');
    for (int n = g_rand_int_range(rand, 0, 12); n > 0; n--)
        g_string_append(text, pieces[g_rand_int(rand) % G_N_ELEMENTS(pieces)]);
    return g_string_free(text, FALSE);
}

START_TEST(any_value_reaches_a_command_and_a_shell_unchanged)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int i = 0; i < 60; i++) {
        g_autofree char *a = random_assignment(rand, "A"), *b = random_assignment(rand, "B");
        g_autofree char *expected = g_strdup_printf("%s|%s|%s|%s", a, b, a, b);

        assert_done(CALL("identity", "setEnv", "1", "env", a, "env", b));
        g_autoptr(Outcome) seen =
            CALL("exec", "arg", "sh", "arg", "-c", "arg",
                 "printf 'A=%s|B=%s|' \"$A\" \"$B\"; unset A B; . run/croft/env;"
                 "printf 'A=%s|B=%s' \"$A\" \"$B\"");
        ck_assert_str_eq(seen->out->str, expected);
    }
}
END_TEST

START_TEST(no_edit_of_the_file_stops_commands)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int i = 0; i < 60; i++) {
        g_autofree char *mess = random_assignment(rand, "A");
        g_autofree char *text = g_strconcat("# note\nC='by hand'\n", mess, NULL);

        ck_assert(g_file_set_contents_full("run/croft/env", text, -1, 0, 0644, NULL));
        g_autoptr(Outcome) seen = RUN("printenv C");
        ck_assert_str_eq(seen->out->str, "by hand\n");
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_agent_set_up, croft_test_agent_tear_down,
                             a_transcript_keeps_every_byte_and_its_stream,
                             a_transcript_goes_round_its_file,
                             on_a_full_disk_a_transcript_keeps_its_latest_part,
                             any_value_reaches_a_command_and_a_shell_unchanged,
                             no_edit_of_the_file_stops_commands)
