/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/process/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/process/spawn.h"
#include "agent/transport/request.h"

/*
 * The socket carries packets of a record type and a payload. A DATA packet hands the next slot to
 * the other side, and says how much is in it.
 */
#define CONTROL_FD 3
#define SLOT_PACKET_SIZE 5

#define SLOTS 4
#define SLOT_SIZE (512 * 1024)
#define RING_SIZE (SLOTS * SLOT_SIZE)

typedef struct {
    uint8_t *memory;          /* NULL unless the worker takes input */
    uint64_t filled, emptied; /* counts of slots */
    size_t at;                /* in the slot that is being filled */
} Ring;

typedef struct {
    Watch output, control;
    Ring ring;
    CroftBuffer result;
    bool input_closed, has_result, output_seen, was_reset;
} Worker;

/* The child's view. */
static Ring child;
static const char *home;

static bool ring_open(Ring *ring)
{
    void *memory = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    ring->memory = memory != MAP_FAILED ? memory : NULL;
    return ring->memory != NULL;
}

static void ring_close(Ring *ring)
{
    if (ring->memory != NULL)
        munmap(ring->memory, RING_SIZE);
}

static uint8_t *slot_of(const Ring *ring, uint64_t count)
{
    return ring->memory + count % SLOTS * SLOT_SIZE;
}

/* There are never enough of these under way to fill the socket. */
static void pass_slot(int fd, size_t size)
{
    uint8_t packet[SLOT_PACKET_SIZE] = {CROFT_RECORD_DATA};

    croft_put_u32(packet + 1, size);
    io_write_all(fd, packet, sizeof packet);
}

static bool await_slot(size_t *size, Failure *failure)
{
    uint8_t packet[SLOT_PACKET_SIZE];

    if (TEMP_FAILURE_RETRY(read(CONTROL_FD, packet, sizeof packet)) != sizeof packet)
        return fail(failure, "interrupted", "The upload was cut off");
    *size = croft_get_u32(packet + 1);
    return true;
}

static bool send_packet(CroftRecordType type, const CroftBuffer *fields)
{
    CROFT_AUTO_BUFFER(packet);

    croft_buffer_append(&packet, &(uint8_t){type}, 1);
    croft_buffer_append(&packet, fields->data, fields->size);
    return io_write_all(CONTROL_FD, packet.data, packet.size);
}

bool worker_send_info(const CroftBuffer *fields)
{
    return send_packet(CROFT_RECORD_INFO, fields);
}

/* A slot that is not full is the last. */
const uint8_t *worker_take_input(size_t *size, Failure *failure)
{
    static bool ended;

    *size = 0;
    if (ended)
        return child.memory;
    if (child.filled > 0)
        pass_slot(CONTROL_FD, 0);
    if (!await_slot(size, failure))
        return NULL;
    ended = *size < SLOT_SIZE;
    return slot_of(&child, child.filled++);
}

const char *worker_home(void)
{
    return home;
}

bool worker_detach(void)
{
    return setsid() >= 0 && close(STDOUT_FILENO) == 0 && close(CONTROL_FD) == 0;
}

bool worker_is_abandoned(int wait_ms)
{
    return poll(&(struct pollfd){CONTROL_FD}, 1, wait_ms) > 0;
}

bool worker_await(int fd)
{
    struct pollfd both[] = {{CONTROL_FD}, {fd, POLLIN}};

    return TEMP_FAILURE_RETRY(poll(both, CROFT_COUNT(both), -1)) > 0 && both[0].revents == 0;
}

/* With root's capabilities and the user's ids, it may write anywhere, and the user owns the result.
 */
static bool keep_capabilities(const Account *account)
{
    return account->uid == geteuid() || prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0;
}

static bool enter_account(const Account *account, bool privileged, Failure *failure)
{
    CROFT_AUTO_BUFFER(folder);

    home = account->home;
    if ((privileged && !keep_capabilities(account)) || !account_become(account))
        return fail_errno(failure, "become", account->name);
    return account_enter(account, account_folder(account, &folder)) ||
           fail_errno(failure, "enter", "/");
}

static _Noreturn void run_child(CroftFields request, WorkerFunc func, const Account *account,
                                int output, int control)
{
    Failure failure = {"interrupted", "The caller left"};
    CroftBuffer result = {0};
    bool privileged = croft_fields_get_flag(request, "privileged");

    dup2(output, STDOUT_FILENO);
    dup2(control, CONTROL_FD);
    closefrom(CONTROL_FD + 1);
    fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    /* Not woken for each piece that the agent hands over: a switch costs more than the piece. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});

    if ((account != NULL && !enter_account(account, privileged, &failure)) ||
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
    static uint8_t packet[WORKER_INFO_MAX + 1];

    for (ssize_t n; stream_can_send(stream) &&
                    (n = watch_read(&worker->control, packet, sizeof packet)) >= 0;) {
        if (n == 0 && !worker->was_reset) {
            /* A child that leaves a packet unread resets the socket, which is reported first. */
            worker->control.readable = worker->was_reset = true;
        } else if (n == 0 || packet[0] == CROFT_RECORD_END) {
            worker->has_result = n > 0;
            croft_buffer_append(&worker->result, packet + 1, CROFT_MAX(n - 1, 0));
            watch_close(&worker->control);
        } else if (packet[0] == CROFT_RECORD_INFO) {
            stream_send(stream, CROFT_RECORD_INFO, packet + 1, n - 1);
        } else {
            worker->ring.emptied++;
        }
    }
}

static size_t take_input(Stream *stream, const uint8_t *data, size_t size)
{
    Worker *worker = stream->data;
    Ring *ring = &worker->ring;
    size_t done = 0;

    while (done < size && worker->control.open && ring->filled - ring->emptied < SLOTS) {
        size_t part = CROFT_MIN(size - done, SLOT_SIZE - ring->at);

        memcpy(slot_of(ring, ring->filled) + ring->at, data + done, part);
        done += part;
        ring->at = (ring->at + part) % SLOT_SIZE;
        if (ring->at == 0) {
            pass_slot(worker->control.fd, SLOT_SIZE);
            ring->filled++;
        }
    }
    return done;
}

static void pump_input(Stream *stream, Worker *worker)
{
    croft_buffer_consume(&stream->input,
                         take_input(stream, stream->input.data, stream->input.size));
    if (stream->input.size == 0 && stream->input_ended && !worker->input_closed &&
        worker->control.open) {
        pass_slot(worker->control.fd, worker->ring.at);
        worker->input_closed = true;
    }
}

static void pump(Stream *stream)
{
    Worker *worker = stream->data;

    /* An INFO may have come since the events were taken, along with the first output. */
    if (worker->output.readable && worker->control.open && !worker->output_seen)
        worker->control.readable = worker->output_seen = true;
    take_packets(stream, worker);
    if (stream->input_wanted)
        pump_input(stream, worker);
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
    watch_close(&worker->output);
    ring_close(&worker->ring);
    croft_buffer_free(&worker->result);
    free(worker);
}

bool worker_start(Stream *stream, CroftFields request, WorkerFunc func, WorkerKind kind,
                  Failure *failure)
{
    static const StreamHandler handler = {.pump = pump, .release = release, .take = take_input};
    const Account *account = NULL;
    int output[2] = {-1, -1}, control[2] = {-1, -1};
    Ring ring = {0};
    pid_t pid = -1;

    if (kind != WORKER_SYSTEM) {
        account = account_of_request(request, failure);
        if (account == NULL)
            return false;
    }
    if ((kind != WORKER_WRITES || ring_open(&ring)) && pipe2(output, O_CLOEXEC) == 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0)
        pid = spawn_fork(kind != WORKER_SYSTEM ? cgroup_for_workers() : NULL);
    if (pid == 0) {
        child = ring;
        run_child(request, func, account, output[1], control[1]);
    }
    io_close(&output[1]);
    io_close(&control[1]);
    if (pid < 0) {
        fail_errno(failure, "start", croft_fields_get(request, "op"));
        io_close(&output[0]);
        io_close(&control[0]);
        ring_close(&ring);
        return false;
    }
    /* Later children may be other users'. */
    if (ring.memory != NULL)
        madvise(ring.memory, RING_SIZE, MADV_DONTFORK);

    Worker *worker = croft_allocate(sizeof *worker);
    watch_open(&worker->output, output[0], EPOLLIN);
    watch_open(&worker->control, control[0], EPOLLIN);
    worker->ring = ring;
    stream->input_wanted = kind == WORKER_WRITES;
    stream->handler = &handler;
    stream->data = worker;
    return true;
}

bool worker_start_on_path(Stream *stream, CroftFields request, WorkerFunc func, WorkerKind kind,
                          Failure *failure)
{
    return request_need_path(request, "path", failure) &&
           worker_start(stream, request, func, kind, failure);
}
