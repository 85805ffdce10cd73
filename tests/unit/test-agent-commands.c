/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Commands through the link and the agent. What needs cgroups or root is in the system tests. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/commands/idempotent.h"
#include "agent/process/login.h"
#include "agent/system/hosts.h"
#include "support/agent.h"

#define START(...) open_stream("exec", "shell", "1", "arg", __VA_ARGS__, NULL)
#define AWAIT_GO "until [ -e go ]; do sleep 0.01; done; "

static void check_output(Outcome *outcome, const char *expected)
{
    ck_assert_str_eq(outcome->out->str, expected);
    ck_assert_int_eq(result_of(outcome, "exitCode"), 0);
    outcome_free(outcome);
}

static void check_status(Outcome *outcome, int code, int signal)
{
    ck_assert_int_eq(result_of(outcome, "exitCode"), code);
    ck_assert_int_eq(result_of(outcome, "signal"), signal);
    outcome_free(outcome);
}

static void await_output(int stream, const char *text)
{
    g_autoptr(GString) seen = g_string_new(NULL);

    while (strstr(seen->str, text) == NULL) {
        g_autoptr(CroftRecord) record = receive(stream);

        ck_assert_msg(record->type != CROFT_RECORD_END, "no %s in %s", text, seen->str);
        if (record->type == CROFT_RECORD_DATA)
            g_string_append_len(seen, (const char *)record->fields.data, record->fields.size);
    }
}

static char *detach(const char *script)
{
    g_autoptr(Outcome) started = RUN(script, "detach", "1");

    return g_strdup(croft_fields_get(started->end->fields, "pid"));
}

START_TEST(output_is_exact_and_its_two_streams_apart)
{
    g_autoptr(Outcome) outcome = RUN("printf 'a\\000\\377\\r\\nb'; echo no >&2; exit 3");

    ck_assert_uint_eq(outcome->out->len, 6);
    ck_assert_mem_eq(outcome->out->str, "a\0\377\r\nb", 6);
    ck_assert_str_eq(outcome->err->str, "no\n");
    ck_assert_int_eq(result_of(outcome, "exitCode"), 3);
    check_output(CALL("exec", "arg", "printf", "arg", "[%s]", "arg", "", "arg", "$x *"),
                 "[][$x *]");
}
END_TEST

START_TEST(each_way_of_ending_has_its_status)
{
    check_status(RUN("kill -9 $$"), 137, 9);
    check_status(RUN("exit 137"), 137, -1);
    check_status(RUN("no-such-command"), 127, -1);
    check_status(CALL("exec", "arg", "no-such-command"), 127, -1);
    check_status(CALL("exec", "arg", "etc/passwd"), 126, -1);
    check_status(RUN("true", "cwd", "missing"), 126, -1);

    g_autoptr(Outcome) late = RUN("trap '' TERM; sleep 300 | cat", "timeoutMs", "50");
    ck_assert(result_of(late, "exitCode") == 124 && result_of(late, "timedOut") == 1);
}
END_TEST

START_TEST(bad_requests_are_named)
{
    assert_fails(CALL("exec"), "invalid_request", "empty");
    assert_fails(CALL("dance"), "invalid_request", "dance");
    assert_fails(RUN("true", "arg", "two"), "invalid_request", "one string");
    assert_fails(RUN("true", "user", "nobody-here"), "invalid_request", "nobody-here");
    assert_fails(RUN("true", "timeoutMs", "soon"), "invalid_request", "timeoutMs");
    assert_fails(RUN("true", "env", "NAME"), "invalid_request", "NAME=value");
    assert_fails(CALL("process.status", "pid", "1"), "not_found", "pid 1");
    assert_fails(CALL("identity", "machineId", "xyz"), "invalid_request", "machineId");
    assert_fails(CALL("identity", "setEnv", "1", "env", "A B=1"), "invalid_request", "A B");
}
END_TEST

/* Plain words skip the shell, which nobody may be able to tell. */
START_TEST(a_plain_command_does_what_the_shell_would)
{
    static const char *const scripts[] = {
        "basename  a/b.c   .c",
        " true",
        "A=1 printenv A",
        "cd etc",
        "echo -e a",
        "exit 4",
        "etc",
        "./etc/passwd",
        "type ls",
        "expr 1 + 2",
        "",
        "if",
        "ls -d etc ",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        g_autoptr(Outcome) ours = RUN(scripts[i]);
        g_autoptr(Outcome) bash = CALL("exec", "arg", "bash", "arg", "-c", "arg", scripts[i]);

        ck_assert_str_eq(ours->out->str, bash->out->str);
        ck_assert_str_eq(ours->err->str, bash->err->str);
        ck_assert_int_eq(result_of(ours, "exitCode"), result_of(bash, "exitCode"));
    }
}
END_TEST

typedef struct {
    int stream;
    GBytes *bytes;
    GThread *thread;
} Echo;

static gpointer feed(gpointer data)
{
    Echo *echo = data;

    if (croft_record_send(echo->stream, CROFT_RECORD_DATA, g_bytes_get_data(echo->bytes, NULL),
                          g_bytes_get_size(echo->bytes), -1, croft_test_deadline(), NULL))
        (void)!croft_record_send(echo->stream, CROFT_RECORD_EOF, NULL, 0, -1, croft_test_deadline(),
                                 NULL);
    return NULL;
}

/* While one is read, the others have full windows both ways. */
START_TEST(streams_do_not_mix_or_block_each_other)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    Echo echoes[6];

    for (size_t i = 0; i < G_N_ELEMENTS(echoes); i++) {
        echoes[i] =
            (Echo){START("cat"), croft_test_noise(rand, g_rand_int_range(rand, 1, (8 << 20) >> i))};
        echoes[i].thread = g_thread_new("feed", feed, &echoes[i]);
    }
    for (size_t i = G_N_ELEMENTS(echoes); i-- > 0;) {
        g_autoptr(Outcome) outcome = collect(dup(echoes[i].stream));
        g_autoptr(GBytes) back = g_bytes_new(outcome->out->str, outcome->out->len);

        ck_assert(g_bytes_equal(back, echoes[i].bytes));
        g_thread_join(echoes[i].thread);
        g_bytes_unref(echoes[i].bytes);
        close(echoes[i].stream);
    }
}
END_TEST

START_TEST(a_terminal_is_resized_and_signals_arrive)
{
    int stream = START("trap 'stty size' WINCH; trap 'exit 7' USR1; stty size;"
                       "while :; do sleep 0.01; done",
                       "terminal", "1", "rows", "30", "columns", "100");

    await_output(stream, "30 100\r\n");
    send_number(stream, CROFT_RECORD_RESIZE, "rows", 50);
    await_output(stream, "50 80");
    send_number(stream, CROFT_RECORD_SIGNAL, "signal", SIGUSR1);
    check_status(collect(stream), 7, -1);

    stream = START("wc -c", "terminal", "1");
    send_record(stream, CROFT_RECORD_DATA, "abc", 3);
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    check_output(collect(stream), "abc3\r\n");
}
END_TEST

START_TEST(a_command_dies_with_its_caller_but_its_background_does_not)
{
    int stream = START("yes");
    g_autoptr(CroftRecord) info = receive(stream);

    close(stream);
    while (kill(croft_fields_get_number(info->fields, "pid", 0), 0) == 0)
        g_usleep(1000);

    check_output(RUN("(" AWAIT_GO "head -c 1000000 /dev/zero && touch done) & echo started"),
                 "started\n");
    check_output(RUN("touch go; until [ -e done ]; do sleep 0.01; done"), "");
}
END_TEST

START_TEST(a_job_can_be_followed_from_any_offset_and_killed)
{
    g_autofree char *pid = detach("echo one; " AWAIT_GO "echo two >&2; exit 5");
    int early = open_stream("process.attach", "pid", pid, NULL);

    await_output(early, "one\n");
    g_autoptr(Outcome) running = CALL("process.status", "pid", pid);
    ck_assert(result_of(running, "running") == 1 && result_of(running, "outputBytes") == 4);
    assert_fails(CALL("process.attach", "pid", pid, "offset", "5"), "invalid_request", "offset");
    croft_test_shell("touch go");
    check_status(collect(early), 5, -1);

    g_autoptr(Outcome) late = CALL("process.attach", "pid", pid, "offset", "2");
    ck_assert_str_eq(late->out->str, "e\n");
    ck_assert_str_eq(late->err->str, "two\n");

    g_autofree char *sleeper = detach("sleep 300");
    assert_done(CALL("process.kill", "pid", sleeper));
    check_status(CALL("process.attach", "pid", sleeper), 143, SIGTERM);
    g_autoptr(Outcome) list = CALL("process.list");
    ck_assert_uint_eq(list->infos->len, 2);
}
END_TEST

/* The link dies with frames under way in both directions. */
START_TEST(a_restart_of_the_link_loses_no_job)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *pid = detach("seq 100000; " AWAIT_GO "seq 100001 200000");
    g_autoptr(Outcome) expected = RUN("seq 200000");

    for (int i = 0; i < 15; i++) {
        Echo echo = {START("cat"), croft_test_noise(rand, 4 << 20)};

        echo.thread = g_thread_new("feed", feed, &echo);
        for (int n = g_rand_int_range(rand, 0, 30); n > 0; n--)
            croft_record_free(receive(echo.stream));
        croft_test_agent_relink();
        g_thread_join(echo.thread);
        g_bytes_unref(echo.bytes);
        close(echo.stream);

        check_output(RUN("echo back"), "back\n");
        g_autoptr(Outcome) status = CALL("link.status");
        ck_assert_int_eq(result_of(status, "jobs"), 1);
    }
    croft_test_shell("touch go");
    g_autoptr(Outcome) job = CALL("process.attach", "pid", pid);
    ck_assert(g_string_equal(job->out, expected->out));
}
END_TEST

START_TEST(a_shutdown_interrupts_what_runs)
{
    int stream = START("trap 'exit 0' TERM; echo up; sleep 300 & wait");

    await_output(stream, "up");
    assert_done(CALL("shutdown"));
    assert_fails(collect(stream), "interrupted", "shutting down");
}
END_TEST

START_TEST(an_identity_changes_only_what_it_names)
{
    croft_test_shell("printf '127.0.0.1 localhost\\n127.0.1.1\\told\\n' >etc/hosts");
    assert_done(CALL("identity", "hostname", "box-1", "hostKey", "secret", "machineId",
                     "0123456789abcdef0123456789abcdef", "setEnv", "1", "env", "A=1", "env", "B=2",
                     "stayFrozen", "1"));
    assert_done(CALL("identity", "warm", "1", "timeUs", "1"));
    check_output(RUN("cat etc/hostname etc/machine-id etc/hosts; stat -c %a etc/ssh/*; echo $A$B",
                     "env", "B=3"),
                 "box-1\n0123456789abcdef0123456789abcdef\n127.0.1.1\tbox-1\n127.0.0.1 localhost\n"
                 "600\n13\n");
    assert_done(CALL("identity", "setEnv", "1"));
    check_output(RUN("echo $A$B"), "\n");
}
END_TEST

START_TEST(the_resolver_is_written_only_when_the_gateway_changes)
{
    assert_done(CALL("identity", "address", "10.0.0.9", "gateway", "10.0.0.1"));
    check_output(RUN("cat etc/resolv.conf; echo mine >etc/resolv.conf"),
                 "nameserver 10.0.0.1\nsearch croft\n");
    assert_done(CALL("identity", "address", "10.0.0.8", "gateway", "10.0.0.1"));
    check_output(RUN("cat etc/resolv.conf"), "mine\n");
    assert_done(CALL("identity", "gateway", "10.0.0.2"));
    check_output(RUN("head -1 etc/resolv.conf"), "nameserver 10.0.0.2\n");
    assert_fails(CALL("identity", "gateway", "10.0.0.1\nx"), "invalid_request", "gateway");
    assert_fails(CALL("identity", "address6", "10.0.0.1"), "invalid_request", "IPv6");
}
END_TEST

START_TEST(an_authority_is_added_replaced_and_removed)
{
    static const char show[] = "cat etc/ssl/certs/*; echo -; find usr -type f -exec cat {} +";
    g_autofree char *huge = g_strnfill(256 * 1024 + 1, 'x');

    croft_test_shell("mkdir -p etc/ssl/certs; echo public >etc/ssl/certs/ca-certificates.crt");
    assert_done(CALL("identity", "ca", "first"));
    assert_done(CALL("identity", "ca", "first\n"));
    check_output(RUN(show), "public\nfirst\n-\nfirst\n");
    croft_test_shell("echo users >>etc/ssl/certs/ca-certificates.crt");
    assert_done(CALL("identity", "ca", "public\n"));
    assert_done(CALL("identity"));
    check_output(RUN(show), "public\nusers\npublic\n-\npublic\n");
    assert_done(CALL("identity", "ca", ""));
    check_output(RUN(show), "users\npublic\n-\n");
    assert_fails(CALL("identity", "ca", huge), "too_large", "ca");
}
END_TEST

static Outcome *type_in(const char *pid, const char *text, const char *close)
{
    int stream = open_stream("process.input", "pid", pid, "close", close, NULL);

    send_record(stream, CROFT_RECORD_DATA, text, strlen(text));
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    return collect(stream);
}

static char *read_pid(int stream)
{
    g_autoptr(CroftRecord) info = receive(stream);

    return g_strdup(croft_fields_get(info->fields, "pid"));
}

START_TEST(a_followed_job_takes_input_and_outlives_its_stream)
{
    g_autofree char *large = g_strnfill(3000000, 'x');
    int stream = START("echo ready; wc -c", "detach", "1", "follow", "1", "keepStdin", "1", "tag",
                       "mine", "cwd", "etc", "env", "A=1");
    g_autofree char *pid = read_pid(stream);

    await_output(stream, "ready");
    close(stream);
    g_autoptr(Outcome) status = CALL("process.status", "pid", pid);
    ck_assert_str_eq(croft_fields_get(status->end->fields, "tag"), "mine");
    ck_assert_str_eq(croft_fields_get(status->end->fields, "cwd"), "etc");
    ck_assert_str_eq(croft_fields_get(status->end->fields, "env"), "A=1");
    assert_fails(CALL("process.resize", "pid", pid), "invalid_request", "no terminal");
    assert_done(type_in(pid, large, "0"));
    assert_done(type_in(pid, "abc", "1"));
    check_output(CALL("process.attach", "pid", pid), "ready\n3000003\n");
    assert_fails(type_in(pid, "late", "0"), "not_found", "ended");

    g_autofree char *deaf = detach(AWAIT_GO "true");
    assert_fails(type_in(deaf, "x", "0"), "invalid_request", "no stdin");
    croft_test_shell("touch go");
    assert_fails(RUN("true", "detach", "1", "tag", large), "invalid_request", "tag");
    check_status(RUN("sleep 300", "detach", "1", "follow", "1", "timeoutMs", "20"), 124, -1);
}
END_TEST

START_TEST(input_that_a_job_will_never_read_fails)
{
    g_autofree char *large = g_strnfill(3000000, 'x');
    int stream = START("head -c 1", "detach", "1", "follow", "1", "keepStdin", "1");
    g_autofree char *pid = read_pid(stream);

    assert_fails(type_in(pid, large, "0"), "wrong_state", "no longer reads");
    check_output(collect(stream), "x");
}
END_TEST

START_TEST(a_detached_terminal_is_typed_at_and_resized)
{
    int stream = START("stty -echo; stty size; read _; stty size; cat", "detach", "1", "follow",
                       "1", "terminal", "1", "rows", "10", "columns", "20");
    g_autofree char *pid = read_pid(stream);

    await_output(stream, "10 20\r\n");
    assert_fails(CALL("process.resize", "pid", pid, "rows", "0"), "invalid_request", "rows");
    assert_done(CALL("process.resize", "pid", pid, "rows", "30", "columns", "40"));
    assert_done(type_in(pid, "\rhalf", "1"));
    check_output(collect(stream), "30 40\r\nhalf");
}
END_TEST

#define TOKEN(last) "0123456789abcdef0123456789abcde" last

START_TEST(an_idempotent_command_outlives_its_caller_once_its_input_is_whole)
{
    g_autofree char *input = g_strnfill(200000, 'x');
    int stream = START("echo first; " AWAIT_GO "wc -c; echo bad >&2; exit 3", "errand", TOKEN("0"));
    int cut = START("echo first; cat", "errand", TOKEN("1"));

    send_record(stream, CROFT_RECORD_DATA, input, strlen(input));
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    await_output(stream, "first");
    await_output(cut, "first");
    assert_fails(RUN("true", "errand", TOKEN("0")), "invalid_request", "new token");
    assert_done(RUN("sleep 0.1"));
    close(stream);
    close(cut);
    assert_fails(CALL("process.rejoin", "errand", TOKEN("1")), "not_found", "no longer");
    croft_test_shell("touch go");
    for (int i = 0; i < 2; i++) {
        Outcome *again = CALL("process.rejoin", "errand", TOKEN("0"));

        ck_assert_str_eq(again->out->str, "first\n200000\n");
        ck_assert_str_eq(again->err->str, "bad\n");
        check_status(again, 3, -1);
    }
    g_autoptr(Outcome) jobs = CALL("process.list");
    ck_assert_uint_eq(jobs->infos->len, 0);
}
END_TEST

START_TEST(idempotent_commands_are_kept_within_bounds_and_end_with_their_epoch)
{
    int stream = START("echo first; " AWAIT_GO "head -c 12000000 /dev/zero", "errand", TOKEN("0"),
                       "noStdin", "1");

    await_output(stream, "first");
    close(stream);
    for (int i = 0; i <= IDEMPOTENT_ANSWERED_MAX; i++) {
        g_autofree char *token = g_strdup_printf("%032d", i);

        check_output(RUN("echo hi", "errand", token), "hi\n");
    }
    assert_fails(CALL("process.rejoin", "errand", "00000000000000000000000000000000"), "not_found",
                 "no longer");
    check_output(CALL("process.rejoin", "errand", "00000000000000000000000000000001"), "hi\n");
    croft_test_shell("touch go");
    g_autoptr(Outcome) large = CALL("process.rejoin", "errand", TOKEN("0"));
    ck_assert_uint_eq(large->out->len, IDEMPOTENT_OUTPUT_MAX);

    stream =
        START("echo $$ >pid; echo first; exec sleep 300", "errand", TOKEN("2"), "noStdin", "1");
    await_output(stream, "first");
    croft_test_agent_reattach();
    close(stream);
    assert_fails(CALL("process.rejoin", "errand", TOKEN("2")), "not_found", "no longer");
    croft_test_shell("while kill -0 $(cat pid); do sleep 0.01; done");
}
END_TEST

/* With what Debian's does before it reads ours. */
static void write_profile(void)
{
    g_autoptr(GString) script = g_string_new("PATH=/usr/bin:/bin\n");

    g_string_append(script, login_script);
    g_string_replace(script, AGENT_RUN_DIR, "." AGENT_RUN_DIR, 0);
    ck_assert(g_file_set_contents("profile", script->str, -1, NULL));
}

START_TEST(a_login_shell_keeps_the_commands_own_variables)
{
    write_profile();
    assert_done(CALL("identity", "setEnv", "1", "env", "A=1", "env", "B=1", "env", "C=1"));
    check_output(CALL("exec", "env", "A=$(x) \"'", "env", "B=", "arg", "sh", "arg", "-uc", "arg",
                      "unset C; . ./profile; printenv A B C; env | grep -c ^_croft; true"),
                 "$(x) \"'\n\n1\n0\n");
}
END_TEST

/* @own is a variable for the command. */
static void check_with_and_without_login(const char *own, const char *expected)
{
    check_output(RUN("echo \"$A|$B|$C|${PATH/$HOME/HOME}\"", "env", own), expected);
    check_output(RUN(". ./profile; echo \"$A|$B|$C|${PATH/$HOME/HOME}\"", "env", own), expected);
}

START_TEST(each_level_of_variables_wins_in_a_login_shell_too)
{
    static const char image[] = "A=\"image\"\nB=image\nC=\"$(it's) \\\"\"\n"
                                "PATH=\"/one:$PATH\"\nPATH=/$two:${PATH}:/last\n";

    croft_test_shell("mkdir etc/croft");
    ck_assert(g_file_set_contents("etc/croft/image.env", image, -1, NULL));
    write_profile();
    assert_done(CALL("identity", "setEnv", "1", "env", "B=sandbox"));
    check_with_and_without_login(
        "A=own", "own|sandbox|$(it's) \"|/$two:/one:HOME" ENVIRONMENT_PATH_AFTER_HOME ":/last\n");
    check_with_and_without_login("PATH=/own", "image|sandbox|$(it's) \"|/own\n");
    check_output(RUN("env -i sh -c '. ./profile; printenv A B'"), "image\nsandbox\n");
    assert_done(CALL("identity", "setEnv", "1", "env", "PATH=/sandbox"));
    check_with_and_without_login("C=", "image|image||/sandbox\n");
    check_with_and_without_login("PATH=/own", "image|image|$(it's) \"|/own\n");

    /* As after a step of a build. */
    croft_test_shell("echo A=later >>etc/croft/image.env");
    check_output(RUN("echo $A"), "image\n");
    assert_done(CALL("image.reload"));
    check_with_and_without_login("C=", "later|image||/sandbox\n");
}
END_TEST

START_TEST(programs_with_authorities_of_their_own_are_told_of_ours)
{
    static const char show[] = "echo $NODE_EXTRA_CA_CERTS,$REQUESTS_CA_BUNDLE,$SSL_CERT_FILE";

    croft_test_shell("mkdir etc/croft; echo SSL_CERT_FILE=/image >etc/croft/image.env");
    /* Ours alone must not replace the public ones that a program brings. */
    assert_done(CALL("identity", "ca", "first", "setEnv", "1"));
    check_output(RUN(show), "/usr/local/share/ca-certificates/croft.crt,,/image\n");

    croft_test_shell("mkdir -p etc/pki/tls/certs; echo public >etc/pki/tls/certs/ca-bundle.crt");
    assert_done(CALL("identity", "ca", "second"));
    assert_done(CALL("identity", "setEnv", "1", "env", "NODE_EXTRA_CA_CERTS=/own"));
    check_output(RUN(show), "/own,/etc/ssl/certs/ca-certificates.crt,/image\n");
    check_output(RUN("cat .$REQUESTS_CA_BUNDLE"), "public\nsecond\n");

    assert_done(CALL("identity", "ca", "", "setEnv", "1"));
    check_output(RUN(show), ",,/image\n");
}
END_TEST

START_TEST(a_terminal_whose_caller_goes_is_hung_up)
{
    for (int new_epoch = 0; new_epoch < 2; new_epoch++) {
        int stream = START("rm -f hung-up started go lived; trap 'touch hung-up; exit' HUP;"
                           "nohup sh -c 'touch started; " AWAIT_GO "touch lived' >log 2>&1 &"
                           "until [ -e started ]; do sleep 0.01; done; echo ready;"
                           "while :; do sleep 0.01; done",
                           "terminal", "1");

        await_output(stream, "ready");
        if (new_epoch)
            croft_test_agent_reattach();
        close(stream);
        check_output(RUN("until [ -e hung-up ]; do sleep 0.01; done; touch go;"
                         "until [ -e lived ]; do sleep 0.01; done",
                         "timeoutMs", "20000"),
                     "");
    }
}
END_TEST

START_TEST(a_command_may_open_many_files)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    g_autofree char *expected = g_strdup_printf("%d\n", (int)MIN(limit.rlim_max, 65536));
    check_output(RUN("ulimit -n"), expected);
}
END_TEST

START_TEST(the_usual_names_are_added_to_hosts_once)
{
    croft_test_shell(
        "printf '::1 own\\tip6-localhost # localhost\\n# 127.0.0.1 localhost' >etc/hosts");
    ck_assert(hosts_complete("etc/hosts") && hosts_complete("etc/hosts"));
    check_output(RUN("grep localhost etc/hosts"),
                 "::1 own\tip6-localhost # localhost\n# 127.0.0.1 "
                 "localhost\n127.0.0.1\tlocalhost\n::1\tlocalhost\n");

    croft_test_shell("echo 'hosts: files myhostname' >etc/nsswitch.conf");
    assert_done(CALL("identity", "hostname", "no-module"));
    check_output(RUN("head -n 1 etc/hosts"), "127.0.1.1\tno-module\n");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    croft_test_agent_set_up, croft_test_agent_tear_down, output_is_exact_and_its_two_streams_apart,
    each_way_of_ending_has_its_status, bad_requests_are_named,
    a_plain_command_does_what_the_shell_would, streams_do_not_mix_or_block_each_other,
    a_terminal_is_resized_and_signals_arrive,
    a_command_dies_with_its_caller_but_its_background_does_not,
    a_job_can_be_followed_from_any_offset_and_killed, a_restart_of_the_link_loses_no_job,
    a_shutdown_interrupts_what_runs, an_identity_changes_only_what_it_names,
    the_resolver_is_written_only_when_the_gateway_changes,
    an_authority_is_added_replaced_and_removed, a_followed_job_takes_input_and_outlives_its_stream,
    input_that_a_job_will_never_read_fails, a_detached_terminal_is_typed_at_and_resized,
    an_idempotent_command_outlives_its_caller_once_its_input_is_whole,
    idempotent_commands_are_kept_within_bounds_and_end_with_their_epoch,
    a_login_shell_keeps_the_commands_own_variables,
    each_level_of_variables_wins_in_a_login_shell_too,
    programs_with_authorities_of_their_own_are_told_of_ours,
    a_terminal_whose_caller_goes_is_hung_up, a_command_may_open_many_files,
    the_usual_names_are_added_to_hosts_once)
