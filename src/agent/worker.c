/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/io.h"
#include "agent/spawn.h"

/* Up it go packets of a record type and fields; down it, one byte for the caller's EOF. */
#define CONTROL_FD 3
#define PACKET_MAX 2048

typedef struct {
    Watch input, output, control;
    CroftBuffer result;
    bool has_result, output_seen, was_reset;
} Worker;

static void send_packet(CroftRecordType type, const CroftBuffer *fields)
{
    CROFT_AUTO_BUFFER(packet);

    croft_buffer_append(&packet, &(uint8_t){type}, 1);
    croft_buffer_append(&packet, fields->data, fields->size);
    io_write_all(CONTROL_FD, packet.data, packet.size);
}

void worker_send_info(const CroftBuffer *fields)
{
    send_packet(CROFT_RECORD_INFO, fields);
}

bool worker_check_input_complete(Failure *failure)
{
    char byte;

    return TEMP_FAILURE_RETRY(read(CONTROL_FD, &byte, 1)) == 1 ||
           fail(failure, "interrupted", "The upload was cut off");
}

bool worker_is_abandoned(int wait_ms)
{
    return poll(&(struct pollfd){CONTROL_FD}, 1, wait_ms) > 0;
}

static bool enter_account(const Account *account, Failure *failure)
{
    if (!account_become(account))
        return fail_errno(failure, "become", account->name);
    return chdir(account->home) == 0 || chdir("/") == 0 || fail_errno(failure, "enter", "/");
}

static _Noreturn void run_child(CroftFields request, WorkerFunc func, const Account *account,
                                int input, int output, int control)
{
    Failure failure = {"interrupted", "The caller left"};
    CroftBuffer result = {0};

    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(control, CONTROL_FD);
    closefrom(CONTROL_FD + 1);
    fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    /* Not woken for each piece that the agent hands over: a switch costs more than the piece. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});

    if ((account != NULL && !enter_account(account, &failure)) ||
        !func(request, &result, &failure)) {
        croft_buffer_free(&result);
        failure_add_fields(&failure, &result);
    }
    close(STDOUT_FILENO);
    send_packet(CROFT_RECORD_END, &result);
    _exit(0);
}

static void take_packets(Stream *stream, Worker *worker)
{
    uint8_t packet[PACKET_MAX];

    for (ssize_t n; (n = watch_read(&worker->control, packet, sizeof packet)) >= 0;) {
        if (n > 0 && packet[0] == CROFT_RECORD_INFO) {
            stream_send(stream, CROFT_RECORD_INFO, packet + 1, n - 1);
            continue;
        }
        /* A child that leaves our byte unread resets the socket, which is told before its END. */
        if (n == 0 && !worker->was_reset) {
            worker->control.readable = worker->was_reset = true;
            continue;
        }
        worker->has_result = n > 0;
        if (n > 0)
            croft_buffer_append(&worker->result, packet + 1, n - 1);
        watch_close(&worker->control);
    }
}

static void pump(Stream *stream)
{
    Worker *worker = stream->data;

    if (worker->input.open && stream_feed(stream, &worker->input)) {
        watch_close(&worker->input);
        watch_write(&worker->control, "", 1);
    }
    /* An INFO may have come since the events were taken, along with the first output. */
    if (worker->output.readable && worker->control.open && !worker->output_seen)
        worker->control.readable = worker->output_seen = true;
    take_packets(stream, worker);
    if (stream_send_from(stream, CROFT_RECORD_DATA, &worker->output, SIZE_MAX) == 0)
        watch_close(&worker->output);

    if (worker->output.open || worker->control.open)
        return;
    if (worker->has_result)
        stream_end(stream, &worker->result);
    else
        stream_fail(stream, &(Failure){"interrupted", "The transfer was killed in the sandbox"});
}

static void release(Stream *stream)
{
    Worker *worker = stream->data;

    watch_close(&worker->control);
    watch_close(&worker->input);
    watch_close(&worker->output);
    croft_buffer_free(&worker->result);
    free(worker);
}

bool worker_start(Stream *stream, CroftFields request, WorkerFunc func, WorkerKind kind,
                  Failure *failure)
{
    static const StreamHandler handler = {.pump = pump, .release = release};
    int input[2] = {-1, -1}, output[2] = {-1, -1}, control[2] = {-1, -1};
    const Account *account = NULL;
    pid_t pid = -1;

    if (kind != WORKER_SYSTEM) {
        account = account_of_request(request, failure);
        if (account == NULL)
            return false;
    }
    if (pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0)
        pid = spawn_fork(kind != WORKER_SYSTEM ? cgroup_for_workers() : NULL);
    if (pid == 0)
        run_child(request, func, account, input[0], output[1], control[1]);
    io_close(&input[0]);
    io_close(&output[1]);
    io_close(&control[1]);
    if (pid < 0 || kind != WORKER_WRITES)
        io_close(&input[1]);
    if (pid < 0) {
        io_close(&output[0]);
        io_close(&control[0]);
        return fail_errno(failure, "start", croft_fields_get(request, "op"));
    }

    Worker *worker = croft_allocate(sizeof *worker);
    if (kind == WORKER_WRITES)
        watch_open(&worker->input, input[1], EPOLLOUT);
    watch_open(&worker->output, output[0], EPOLLIN);
    watch_open(&worker->control, control[0], EPOLLIN);
    stream->handler = &handler;
    stream->data = worker;
    stream->input_wanted = kind == WORKER_WRITES;
    return true;
}
