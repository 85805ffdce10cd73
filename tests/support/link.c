/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/link.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT (60 * G_TIME_SPAN_SECOND)
#define ACTIVATED_FD 3

CroftTestLink test_link;

static void start(void)
{
    g_autofree char *program = g_build_filename(g_getenv("CROFT_BUILD_DIR"), "croft-link", NULL);

    test_link.pid = fork();
    ck_assert_int_ge(test_link.pid, 0);
    if (test_link.pid > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(test_link.listener, ACTIVATED_FD);
    fcntl(ACTIVATED_FD, F_SETFD, 0);
    closefrom(ACTIVATED_FD + 1);
    /* Or freed memory would count as the link's own. */
    g_setenv("ASAN_OPTIONS", "quarantine_size_mb=4", TRUE);
    g_setenv("CROFT_ROOT", test_link.folder, TRUE);
    g_setenv("LISTEN_FDS", "1", TRUE);
    g_setenv("LISTEN_PID", g_strdup_printf("%d", getpid()), TRUE);
    execl(program, program, NULL);
    _exit(1);
}

static void stop(void)
{
    int status;

    kill(test_link.pid, SIGKILL);
    ck_assert_int_eq(waitpid(test_link.pid, &status, 0), test_link.pid);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the link died: %d", status);
}

void croft_test_link_set_up(void)
{
    struct sockaddr_un address = {AF_UNIX};

    test_link.folder = g_dir_make_tmp("croft-XXXXXX", NULL);
    test_link.socket = g_build_filename(test_link.folder, "link.sock", NULL);
    test_link.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_strlcpy(address.sun_path, test_link.socket, sizeof address.sun_path);
    ck_assert_int_eq(bind(test_link.listener, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(test_link.listener, SOMAXCONN), 0);
    start();
}

void croft_test_link_tear_down(void)
{
    g_autoptr(GError) error = NULL;

    stop();
    close(test_link.listener);
    croft_assert_ok(croft_file_remove_tree(test_link.folder, &error), error);
    g_free(test_link.folder);
    g_free(test_link.socket);
}

void croft_test_link_restart(void)
{
    stop();
    start();
}

gint64 croft_test_deadline(void)
{
    return g_get_monotonic_time() + TIMEOUT;
}

GBytes *croft_test_noise(GRand *rand, gsize size)
{
    guint32 *words = g_new(guint32, size / sizeof *words + 1);

    for (gsize i = 0; i <= size / sizeof *words; i++)
        words[i] = g_rand_int(rand);
    return g_bytes_new_take(words, size);
}

void croft_test_link_attach(int channel)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) request = croft_request_new("link.attach");
    g_autoptr(CroftRecord) end =
        croft_stream_call(test_link.socket, request, channel, croft_test_deadline(), &error);

    croft_assert_ok(end, error);
}

int open_stream(const char *operation, ...)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) request = croft_request_new(operation);
    va_list pairs;

    va_start(pairs, operation);
    for (const char *name; (name = va_arg(pairs, const char *)) != NULL;)
        croft_fields_add(request, name, va_arg(pairs, const char *));
    va_end(pairs);

    int stream = croft_stream_open(test_link.socket, request, -1, croft_test_deadline(), &error);
    croft_assert_ok(stream >= 0, error);
    return stream;
}

CroftRecord *receive(int stream)
{
    g_autoptr(GError) error = NULL;
    CroftRecord *record = croft_record_receive(stream, croft_test_deadline(), &error);

    croft_assert_ok(record, error);
    return record;
}

void send_record(int stream, CroftRecordType type, const void *payload, gsize size)
{
    g_autoptr(GError) error = NULL;

    /* A stream that has ended early still has its END to be read. */
    if (!croft_record_send(stream, type, payload, size, -1, croft_test_deadline(), &error))
        croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "cut");
}

void send_number(int stream, CroftRecordType type, const char *name, gint64 value)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();

    croft_fields_add_number(fields, name, value);
    send_record(stream, type, fields->data, fields->len);
}

Outcome *collect(int stream)
{
    Outcome *outcome = g_new(Outcome, 1);

    *outcome = (Outcome){g_string_new(NULL), g_string_new(NULL),
                         g_ptr_array_new_with_free_func((GDestroyNotify)croft_record_free)};
    while (outcome->end == NULL) {
        g_autoptr(CroftRecord) record = receive(stream);

        if (record->type == CROFT_RECORD_END)
            outcome->end = g_steal_pointer(&record);
        else if (record->type == CROFT_RECORD_INFO)
            g_ptr_array_add(outcome->infos, g_steal_pointer(&record));
        else
            g_string_append_len(record->type == CROFT_RECORD_DATA ? outcome->out : outcome->err,
                                (const char *)record->fields.data, (gssize)record->fields.size);
    }
    close(stream);
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    g_string_free(outcome->out, TRUE);
    g_string_free(outcome->err, TRUE);
    g_ptr_array_unref(outcome->infos);
    croft_record_free(outcome->end);
    g_free(outcome);
}

gint64 result_of(const Outcome *outcome, const char *name)
{
    return croft_fields_get_number(outcome->end->fields, name, -1);
}

void croft_test_check_end(Outcome *outcome, const char *code, const char *part, int line)
{
    const char *found = croft_fields_get(outcome->end->fields, "error");
    const char *message = croft_fields_get(outcome->end->fields, "message");

    ck_assert_msg(g_strcmp0(found, code) == 0 &&
                      (part == NULL || (message != NULL && strstr(message, part) != NULL)),
                  "line %d: it ended with %s: %s", line, found != NULL ? found : "no error",
                  message != NULL ? message : "");
    outcome_free(outcome);
}
