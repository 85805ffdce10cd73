/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The croft command through the real gateway, against what no well-behaved guest would send. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bus/gateway-fixture.h"

#define HOSTILE "a\\u001b]0;title\\u0007\\u009b2J\\r\\u202eb"

static GPid croft;
static int croft_output;
static char printed[64 * 1024];

/* Starts croft in the scratch folder, with both outputs on one pipe or terminal. */
static void start(gboolean on_terminal, const char *input, const char *arguments)
{
    g_autofree char *line =
        g_strdup_printf("'%s/croft' %s", g_getenv("CROFT_BUILD_DIR"), arguments);
    int stdin_fd = open(input != NULL ? input : "/dev/null", O_RDONLY | O_CLOEXEC);
    g_auto(GStrv) argv = NULL;
    int ends[2];

    ck_assert_int_eq(chdir(gateway_root()), 0);
    ck_assert_int_eq(on_terminal ? openpty(&ends[0], &ends[1], NULL, NULL, NULL) : pipe(ends), 0);
    /* Whoever runs the tests may be logged in to a real host. */
    g_setenv("XDG_CONFIG_HOME", gateway_root(), TRUE);
    g_setenv("CROFT_PROFILE", "local", TRUE);
    g_setenv("NO_COLOR", "1", TRUE);
    g_setenv("TERM", "dumb", TRUE);
    /* A shell's background job, such as make's, would pass on that it ignores this. */
    signal(SIGINT, SIG_DFL);
    ck_assert(g_shell_parse_argv(line, NULL, &argv, NULL));
    ck_assert(g_spawn_async_with_fds(NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                     &croft, stdin_fd, ends[1], ends[1], NULL));
    close(stdin_fd);
    close(ends[1]);
    croft_output = ends[0];
}

static void expect_status(int expected)
{
    int status;

    ck_assert_int_eq(waitpid(croft, &status, 0), croft);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == expected, "status %#x: %s", status,
                  printed);
}

static void finish(int status, const char *part)
{
    gsize length = 0;

    for (gssize n; (n = read(croft_output, printed + length, sizeof printed - 1 - length)) > 0;)
        length += n;
    printed[length] = '\0';
    close(croft_output);
    expect_status(status);
    assert_holds(printed, part);
}

static int open_stream(const char *operation)
{
    return machined_reply_stream(machined_expect("OpenStream", operation));
}

static void assert_contents(const char *path, const char *expected)
{
    g_autofree char *contents = NULL;

    g_file_get_contents(path, &contents, NULL, NULL);
    ck_assert_pstr_eq(contents, expected);
}

START_TEST(text_from_a_sandbox_cannot_control_the_terminal)
{
    static const char *const cases[][3] = {
        {"list", "ListSandboxes", "([{'name': <'n'>, 'labels': <{'k': '" HOSTILE "'}>}],)"},
        {"show " ID, "Describe", "({'reason': <'" HOSTILE "'>},)"},
        {"history " ID, "GetHistory", "([{'command': <['" HOSTILE "']>}],)"},
        {"egress " ID, "GetEgress", "({'refused': <[{'target': <'" HOSTILE "'>}]>},)"},
        {"logs " ID, "GetLogs", "(b'\\033[1;32mOK\\033[0m a\\033]0;title\\007\\302\\2332J',)"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        start(TRUE, NULL, cases[i][0]);
        machined_reply(machined_expect(cases[i][1], ""), cases[i][2]);
        finish(0, "a\\x1b]0;title\\x07\\xc2\\x9b2J");
        ck_assert_ptr_null(strpbrk(printed, "\033\007\x9b\xe2"));
    }
    assert_holds(printed, "OK a");

    start(TRUE, NULL, "logs " ID);
    machined_reply(machined_expect("GetLogs", ""), "(b'a\\033[0…b\\033…c\\033',)");
    finish(0, "a…b…c\\x1b");
}
END_TEST

/* Entries are "TYPE NAME [TARGET]", with f for a file, s for a symbolic and h for a hard link. */
static void send_archive(int guest, const char *entries)
{
    g_auto(GStrv) lines = g_strsplit(entries, ",", -1);
    struct archive *tar = archive_write_new();
    char bytes[32 * 1024];
    size_t size;

    archive_write_set_format_pax(tar);
    archive_write_open_memory(tar, bytes, sizeof bytes, &size);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);
        struct archive_entry *entry = archive_entry_new();

        archive_entry_set_pathname(entry, words[1]);
        archive_entry_set_mode(entry, (**line == 's' ? S_IFLNK : S_IFREG) | 06777);
        archive_entry_set_size(entry, **line == 'f' ? 3 : 0);
        if (**line != 'f')
            (**line == 's' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry,
                                                                                     words[2]);
        ck_assert_int_eq(archive_write_header(tar, entry), ARCHIVE_OK);
        archive_write_data(tar, "new", 3);
        archive_entry_free(entry);
    }
    archive_write_free(tar);
    ck_assert(
        croft_record_send(guest, CROFT_RECORD_DATA, bytes, size, -1, CROFT_NO_DEADLINE, NULL));
}

static int begin_folder_download(void)
{
    start(FALSE, NULL, "cp " ID ":. target");
    guest_send_fields(open_stream("file.stat"), CROFT_RECORD_END, "type", "directory", NULL);
    return open_stream("archive.read");
}

START_TEST(an_archive_writes_nothing_outside_its_target)
{
    g_autofree char *absolute = g_strdup_printf("f %s/outside", gateway_root());
    const char *const refused[] = {"f ../outside", absolute, "s up ..,f up/outside",
                                   "h hard ../outside", "s up ..,h hard up/outside"};
    struct stat status;

    ck_assert_int_eq(chdir(gateway_root()), 0);
    ck_assert(g_file_set_contents_full("outside", "old", -1, 0, 0600, NULL));
    for (gsize i = 0; i < G_N_ELEMENTS(refused); i++) {
        int guest = begin_folder_download();

        send_archive(guest, refused[i]);
        close(guest);
        finish(1, "\"error\"");
        assert_contents("outside", "old");
    }

    int guest = begin_folder_download();
    send_archive(guest, "s . ..,s link ../outside,h twin link,f twin,f link");
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    finish(0, "copied");
    assert_contents("outside", "old");
    assert_contents("target/link", "new");
    ck_assert(stat("outside", &status) == 0 && status.st_nlink == 1 &&
              (status.st_mode & ALLPERMS) == 0600);
    ck_assert(stat("target/link", &status) == 0 && (status.st_mode & ALLPERMS) == 0777);
}
END_TEST

START_TEST(a_download_that_is_cut_off_leaves_the_old_file)
{
    start(FALSE, NULL, "cp " ID ":a old");
    ck_assert(g_file_set_contents("old", "old", -1, NULL));
    guest_send_fields(open_stream("file.stat"), CROFT_RECORD_END, "type", "file", NULL);

    int guest = open_stream("file.read");
    guest_send_fields(guest, CROFT_RECORD_INFO, "size", "6", NULL);
    guest_send(guest, CROFT_RECORD_DATA, "new");
    close(guest);
    finish(1, "interrupted");
    assert_contents("old", "old");

    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;)
        ck_assert_int_ne(*name, '.');

    guest = begin_folder_download();
    send_archive(guest, "f whole");
    guest_send_fields(guest, CROFT_RECORD_END, "error", "forbidden", NULL);
    finish(1, "interrupted");
}
END_TEST

START_TEST(run_leases_its_sandbox_and_deletes_it_whatever_happens)
{
    start(FALSE, NULL, "run -e A=1 -- true");
    machined_reply(machined_expect("CreateSandbox", "'leaseSeconds'"), "({'id': <'" ID "'>},)");
    close(machined_reply_stream(machined_expect("Exec", "'shell': <true>")));
    machined_reply(machined_expect("Delete", ""), "()");
    finish(125, "{\"type\":\"error\",\"code\":\"interrupted\"");
}
END_TEST

START_TEST(a_signal_is_passed_on)
{
    start(FALSE, NULL, "exec " ID " -- sleep 100");

    int guest = machined_reply_stream(machined_expect("Exec", "[b'sleep', b'100']"));
    kill(croft, SIGINT);

    g_autoptr(CroftRecord) record = guest_expect(guest, CROFT_RECORD_SIGNAL);
    ck_assert_str_eq(croft_fields_get(record->fields, "signal"), "2");
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "7", NULL);
    finish(7, "");
}
END_TEST

START_TEST(a_signal_that_cannot_get_through_ends_the_command)
{
    start(FALSE, "/dev/zero", "exec " ID " -- sleep 100");

    int guest = machined_reply_stream(machined_expect("Exec", ""));
    kill(croft, SIGTERM);
    finish(128 + SIGTERM, "");
    ck_assert_int_eq(poll(&(struct pollfd){guest, 0}, 1, -1), 1);
    close(guest);

    g_autofree char *more_than_a_pipe_holds = g_strnfill(128 * 1024, 'y');
    start(FALSE, NULL, "exec " ID " -- yes");
    guest = machined_reply_stream(machined_expect("Exec", ""));
    guest_send(guest, CROFT_RECORD_DATA, more_than_a_pipe_holds);
    kill(croft, SIGTERM);
    expect_status(128 + SIGTERM);
    close(croft_output);
    close(guest);
}
END_TEST

START_TEST(a_signal_ends_croft_though_the_guest_never_answers)
{
    start(FALSE, NULL, "run -- sleep 100");
    machined_reply(machined_expect("CreateSandbox", ""), "({'id': <'" ID "'>},)");

    int guest = machined_reply_stream(machined_expect("Exec", ""));
    kill(croft, SIGHUP);
    finish(128 + SIGHUP, "");
    machined_reply(machined_expect("Delete", ""), "()");
    close(guest);
}
END_TEST

START_TEST(a_second_interrupt_ends_croft_though_the_guest_never_answers)
{
    start(FALSE, NULL, "exec " ID " -- sleep 100");

    int guest = machined_reply_stream(machined_expect("Exec", ""));
    for (int i = 0; i < 2; i++) {
        kill(croft, SIGINT);
        g_autoptr(CroftRecord) record = guest_expect(guest, CROFT_RECORD_SIGNAL);
    }
    finish(128 + SIGINT, "");
    close(guest);
}
END_TEST

static void run_out_of(const char *arguments, const char *cause)
{
    start(FALSE, NULL, arguments);

    int guest = machined_reply_stream(machined_expect("Exec", ""));
    guest_send(guest, CROFT_RECORD_DATA, "out\n");
    guest_send(guest, CROFT_RECORD_STDERR, "\xff");
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "137", "signal", "9", cause, "1", NULL);
}

START_TEST(a_killed_command_has_its_reason_in_a_pipe_and_in_json)
{
    run_out_of("exec " ID " -- x", "outOfMemory");
    finish(137, "out\n\xff"
                "croft: The command ran out of memory");
    run_out_of("exec " ID " -- x --json", "timedOut");
    finish(137, "out\n\xff"
                "croft: The command ran out of time");
    run_out_of("exec " ID " --json -- x", "outOfMemory");
    finish(137, "");
    ck_assert_str_eq(printed,
                     "{\"type\":\"result\",\"exitCode\":137,\"signal\":9,\"timedOut\":false,"
                     "\"outOfMemory\":true,\"stdout\":\"out\\n\",\"stderr\":\"\uFFFD\","
                     "\"stderrBase64\":\"/w==\",\"encoding\":\"utf8\",\"truncated\":false}\n");
}
END_TEST

static void describe_job(const char *started_at)
{
    guest_send_fields(open_stream("process.status"), CROFT_RECORD_END, "pid", "7", "startedAt",
                      started_at, NULL);
}

static int attach_at(const char *asked, const char *offset, const char *output)
{
    describe_job("1000000");

    int guest = open_stream(asked);
    guest_send_fields(guest, CROFT_RECORD_INFO, "offset", offset, NULL);
    guest_send(guest, CROFT_RECORD_DATA, output);
    return guest;
}

START_TEST(attach_carries_on_from_its_last_byte_with_the_same_command_only)
{
    start(FALSE, NULL, "exec " ID " --attach 7");
    close(attach_at("process.attach", "4", "ab"));
    machined_fail(machined_expect("OpenStream", ""), "org.croft.Error.Unavailable", "Not yet");
    machined_fail(machined_expect("OpenStream", ""), "org.croft.Error.WrongState", "Stopped");
    machined_reply(machined_expect("Describe", ""),
                   "({'state': <'stopped'>, 'reason': <'host'>},)");
    guest_send_fields(attach_at("'offset': <int64 6>", "6", "cd"), CROFT_RECORD_END, "exitCode",
                      "3", NULL);
    finish(3, "");
    ck_assert_str_eq(printed, "abcd");

    start(FALSE, NULL, "exec " ID " --attach 7");
    close(attach_at("process.attach", "0", "ab"));
    describe_job("9000000");
    finish(125, "rebooted");

    start(FALSE, NULL, "exec " ID " --attach 7");
    close(attach_at("process.attach", "0", "ab"));
    machined_fail(machined_expect("OpenStream", ""), "org.croft.Error.WrongState", "Stopped");
    machined_reply(machined_expect("Describe", ""),
                   "({'state': <'stopped'>, 'reason': <'user'>},)");
    finish(125, "wrong_state");
}
END_TEST

#define BUILD(state, more) "{'id': <'" ID "'>, 'name': <'a/b:1'>, 'state': <'" state "'>" more "}"
#define LINE(number, text) "{'number': <int64 " number ">, 'text': <'" text "'>}"
#define LOG(build, lines, done)                                                                    \
    "({'build': <" build ">, 'lines': <@aa{sv} [" lines "]>, 'done': <" done ">},)"

static void begin_pull(void)
{
    start(FALSE, NULL, "image pull a/b:1");
    machined_reply(machined_expect("PullImage", "a/b:1"), "(" BUILD("waiting", "") ",)");
}

START_TEST(a_builds_log_is_followed_across_an_outage_and_made_safe)
{
    begin_pull();
    machined_reply(machined_expect("GetBuildLog", "'after': <int64 0>"),
                   LOG(BUILD("running", ""), LINE("1", HOSTILE), "false"));
    machined_fail(machined_expect("GetBuildLog", ""), "org.croft.Error.Unavailable", "Not yet");
    machined_reply(machined_expect("GetBuildLog", "'after': <int64 1>"),
                   LOG(BUILD("ready", ""), LINE("9", "last"), "true"));
    machined_reply(machined_expect("DescribeImage", "'a/b:1'"), "({'name': <'a/b:1'>},)");
    finish(0, "no longer kept\nlast\n{\"type\":\"image\",\"name\":\"a/b:1\"}\n");
    assert_holds(printed, "a\\x1b]0;title\\x07");
    ck_assert_ptr_null(strpbrk(printed, "\033\007\x9b\xe2"));

    begin_pull();
    machined_reply(
        machined_expect("GetBuildLog", ""),
        LOG(BUILD("failed", ", 'step': <'RUN x'>, 'error': <'disk_full'>, 'message': <'No room'>"),
            "", "true"));
    finish(6, "\"code\":\"disk_full\",\"message\":\"RUN x: No room\"");

    /* A person has just seen the step's output. */
    start(TRUE, NULL, "image pull a/b:1");
    machined_reply(machined_expect("PullImage", ""), "(" BUILD("waiting", "") ",)");
    machined_reply(machined_expect("GetBuildLog", ""),
                   LOG(BUILD("failed", ", 'step': <'RUN x'>, 'message': <'Status 3:\\nbad'>"),
                       LINE("1", "bad"), "true"));
    finish(1, "bad\r\ncroft: RUN x: Status 3\r\n");
}
END_TEST

static void expect_death(int number)
{
    int status;

    ck_assert_int_eq(waitpid(croft, &status, 0), croft);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == number, "status %#x", status);
    close(croft_output);
}

START_TEST(an_interrupt_before_a_builds_id_cancels_it)
{
    start(FALSE, NULL, "image pull a/b:1");

    GDBusMessage *call = machined_expect("PullImage", "");
    kill(croft, SIGINT);
    machined_reply(call, "(" BUILD("waiting", "") ",)");
    for (; g_str_equal(g_dbus_message_get_member(call = machined_expect_any(NULL)), "GetBuildLog");)
        machined_reply(call, LOG(BUILD("running", ""), "", "false"));
    ck_assert_str_eq(g_dbus_message_get_member(call), "CancelBuild");
    machined_reply(call, "(" BUILD("cancelled", "") ",)");
    expect_death(SIGINT);
    /* A request for the log, which croft gave up, may still be on its way. */
    machined_down();
}
END_TEST

START_TEST(only_an_interrupt_cancels_a_build)
{
    /* A second one does not wait. */
    begin_pull();

    GDBusMessage *call = machined_expect("GetBuildLog", "");
    kill(croft, SIGINT);

    GDBusMessage *cancel = machined_expect("CancelBuild", ID);
    kill(croft, SIGINT);
    expect_death(SIGINT);
    machined_reply(call, LOG(BUILD("cancelled", ""), "", "true"));
    machined_reply(cancel, "(" BUILD("cancelled", "") ",)");

    begin_pull();
    call = machined_expect("GetBuildLog", "");
    kill(croft, SIGTERM);
    expect_death(SIGTERM);
    machined_reply(call, LOG(BUILD("running", ""), "", "false"));
    machined_expect_nothing();
}
END_TEST

START_TEST(build_flags_become_fields)
{
    static const char *const cases[][2] = {
        {"--build-arg A=1 --build-arg 'A=b=c,d\\' --build-arg CROFT_TEST_UNSET",
         "'buildArgs': <{'A': 'b=c,d\\\\'}>"},
        {"--build-arg TERM", "'buildArgs': <{'TERM': 'dumb'}>"},
        {"--allow a,b --allow c", "'egress': <'a,b,c'>"},
        {"--cpus 2", "'cpus': <int64 2>"},
        {"--memory 2G", "'memory': <'2G'>"},
        {"--no-cache", "'noCache': <true>"},
        {"--target test", "'target': <'test'>"},
        {"-f ci/File", "'file': <'ci/File'>"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strconcat("image build app - ", cases[i][0], NULL);

        start(FALSE, NULL, line);
        machined_fail(machined_expect("BuildImage", cases[i][1]), "org.croft.Error.Forbidden",
                      "No");
        finish(5, "forbidden");
    }
}
END_TEST

START_TEST(network_flags_become_fields)
{
    static const char *const cases[][3] = {
        {"new --network a --network b,c", "CreateSandbox", "'networks': <['a', 'b', 'c']>"},
        {"new --egress none", "CreateSandbox", "'egress': <'none'>"},
        {"new --egress none --allow a --allow ''", "CreateSandbox", "'egress': <['a', '']>"},
        {"networks " ID, "GetNetworks", ""},
        {"networks " ID " a b", "SetNetworks", "'networks': <['a', 'b']>"},
        {"networks " ID " --clear", "SetNetworks", "'networks': <@as []>"},
        {"egress " ID, "GetEgress", ""},
        {"egress " ID " open", "SetEgress", "'egress': <'open'>"},
        {"egress " ID " --allow 'a, b' *.c", "SetEgress", "'egress': <['a', 'b', '*.c']>"},
        {"egress " ID " none --allow a", "SetEgress", "'egress': <['a']>"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        start(FALSE, NULL, cases[i][0]);
        machined_fail(machined_expect(cases[i][1], cases[i][2]), "org.croft.Error.Forbidden", "No");
        finish(5, "forbidden");
    }
}
END_TEST

START_TEST(mistakes_in_usage_never_reach_the_gateway)
{
    static const char *const cases[][2] = {
        {"", "verb is missing"},
        {"snapshot bogus", "not a verb"},
        {"snapshot", "see croft snapshot --help"},
        {"create", "try croft new"},
        {"new a b", "too many"},
        {"new --bogus", "--bogus"},
        {"new --ttl soon", "not a duration"},
        {"new -l key", "KEY=VALUE"},
        {"new -e CROFT_TEST_UNSET", "not set"},
        {"new --env-file missing", "missing: "},
        {"new \xff", "UTF-8"},
        {"show", "missing"},
        {"show ''", "not a name"},
        {"rm", "either"},
        {"rm .", "not a name"},
        {"new --egress open --allow a", "not both"},
        {"networks web a --clear", "not both"},
        {"egress web a.test", "goes after --allow"},
        {"egress web a.test b.test", "--allow before"},
        {"egress web open --allow a", "not both"},
        {"cp a b", "SANDBOX:PATH"},
        {"key", "see croft key --help"},
        {"key create --expires 0", "longer than 0"},
        {"key create --ssh-key private", "goes with --sandbox"},
        {"key create --sandbox web --ssh-key private", "one public key"},
        {"login localhost croft_a_b", "others can see"},
        {"login localhost", "not a key"},
        {"login localhost --profile local", "socket"},
        {"login localhost --profile ../a", "cannot name a profile"},
        {"login http://localhost --ca private", "goes with https"},
        {"secret add a b --upstream u --header h", "others can see"},
        {"secret add a", "--upstream and --header"},
        {"secret grant ../a web", "not a valid secret name"},
        {"env set", "at least one"},
        {"pull python", "try croft image pull"},
        {"image build .", "name comes before the folder"},
        {"image build a - -f -", "cannot both be"},
        {"image build a --build-arg =b", "has no name"},
        {"registry login a.test", "with -u"},
        {"registry login a.test -u me", "password is empty"},
        {"registry login a.test -u me secret", "others can see"},
        {"host web 0", "not a port"},
        {"host web --public", "port is missing"},
        {"host web 80 --public --private", "not both"},
        {"forward web 80:65536", "not a port"},
        {"forward web 0:80 --reverse", "not a port"},
        {"forward web 80 --address here", "IP address"},
        {"ssh", "missing"},
        {"ssh-config --install --uninstall", "not both"},
        {"events --after soon", "event's id"},
        {"usage --by label", "which label"},
    };

    ck_assert_int_eq(chdir(gateway_root()), 0);
    ck_assert(g_file_set_contents("private", "-----BEGIN OPENSSH PRIVATE KEY-----\n", -1, NULL));
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        start(FALSE, NULL, cases[i][0]);
        finish(2, cases[i][1]);
    }
    start(FALSE, NULL, "exec web ls");
    finish(125, "Put -- before");
    start(FALSE, NULL, "exec web ls -la");
    finish(125, "put -- before");
}
END_TEST

START_TEST(help_may_come_before_the_verb)
{
    start(FALSE, NULL, "help snapshot save");
    finish(0, "--memory");
}
END_TEST

START_TEST(starting_loads_no_heavy_library)
{
    /* The dynamic loader then lists what it would load, and runs nothing. */
    g_setenv("LD_TRACE_LOADED_OBJECTS", "1", TRUE);
    start(FALSE, NULL, "");
    g_unsetenv("LD_TRACE_LOADED_OBJECTS");
    finish(0, "libglib");
    ck_assert_msg(strstr(printed, "libgio") == NULL && strstr(printed, "libarchive") == NULL &&
                      strstr(printed, "libssl") == NULL,
                  "%s", printed);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(gateway_up, gateway_down,
                             text_from_a_sandbox_cannot_control_the_terminal,
                             an_archive_writes_nothing_outside_its_target,
                             a_download_that_is_cut_off_leaves_the_old_file,
                             run_leases_its_sandbox_and_deletes_it_whatever_happens,
                             a_signal_is_passed_on,
                             a_signal_that_cannot_get_through_ends_the_command,
                             a_signal_ends_croft_though_the_guest_never_answers,
                             a_second_interrupt_ends_croft_though_the_guest_never_answers,
                             a_killed_command_has_its_reason_in_a_pipe_and_in_json,
                             attach_carries_on_from_its_last_byte_with_the_same_command_only,
                             a_builds_log_is_followed_across_an_outage_and_made_safe,
                             an_interrupt_before_a_builds_id_cancels_it,
                             only_an_interrupt_cancels_a_build, build_flags_become_fields,
                             network_flags_become_fields, mistakes_in_usage_never_reach_the_gateway,
                             help_may_come_before_the_verb, starting_loads_no_heavy_library)
