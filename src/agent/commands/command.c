/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A command ends when its first process does, and its output is what had been written by then.
 * Children that it left in the background keep its pipes, so those are drained until they close.
 */
#include "agent/commands/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/process/spawn.h"
#include "agent/transport/port.h"

#define STATUS_TIMED_OUT 124
#define STATUS_SIGNALLED 128
/* How long an END waits for a killed tree to be gone. */
#define KILL_WAIT_MS 5000
#define KILL_CHECK_MS 5
/* A terminal cannot say how much it holds, but it is less than this. */
#define TERMINAL_BACKLOG_MAX (256 * 1024)

enum {
    OUT,
    ERR,
    N_OUTPUTS,
};

struct Command {
    Command *next;
    pid_t pid;
    Cgroup *cgroup;
    Stream *stream; /* while a caller listens */
    Stream orphan;  /* holds the input of a recorded command whose caller has gone */
    const CommandRecorder *recorder;
    void *recorder_data;
    Watch input, output[N_OUTPUTS];
    size_t backlog[N_OUTPUTS]; /* once it has exited: what is left of its own output */
    bool attached, terminal, with_input, input_closed, mid_line;
    int64_t deadline;    /* 0 for none */
    bool spare_children; /* at the deadline */
    int64_t killed_at;
    bool timed_out, terminating, exited, reported;
    int status;
};

static Command *commands;

void command_signal(Command *command, int signal)
{
    if (signal == SIGKILL && command->killed_at == 0)
        command->killed_at = loop_now();
    if (signal == SIGKILL || command->exited)
        cgroup_signal(command->cgroup, signal);
    /* It may not have made its own group yet. */
    if (!command->exited && kill(-command->pid, signal) < 0)
        kill(command->pid, signal);
}

/* The kernel signals the shell, and then its foreground job. Detached processes go on. */
static void hang_up(Command *command)
{
    /* It may not have made the terminal its own yet. */
    if (!command->exited && command->input.open && tcgetsid(command->input.fd) != command->pid)
        kill(command->pid, SIGHUP);
    watch_close(&command->input);
    watch_close(&command->output[OUT]);
    command->backlog[OUT] = 0;
    loop_again();
}

void command_abandon(Command *command)
{
    if (command->terminal)
        hang_up(command);
    else if (!command->exited)
        command_signal(command, SIGKILL);
}

static struct winsize read_window_size(CroftFields fields)
{
    int64_t rows = croft_fields_get_number(fields, "rows", 0);
    int64_t columns = croft_fields_get_number(fields, "columns", 0);

    return (struct winsize){rows > 0 && rows <= UINT16_MAX ? rows : 24,
                            columns > 0 && columns <= UINT16_MAX ? columns : 80};
}

bool command_resize(Command *command, CroftFields fields)
{
    struct winsize size = read_window_size(fields);

    return command->terminal && ioctl(command->input.fd, TIOCSWINSZ, &size) == 0;
}

static void control(Stream *stream, CroftRecordType type, CroftFields fields)
{
    Command *command = stream->data;
    int64_t signal = croft_fields_get_number(fields, "signal", 0);

    /* A signal for a shell that has exited must not reach the processes that it left behind. */
    if (command->terminal && command->exited)
        return;
    if (type == CROFT_RECORD_SIGNAL && signal > 0 && signal < NSIG)
        command_signal(command, signal);
    else if (type == CROFT_RECORD_RESIZE)
        command_resize(command, fields);
}

static void drop_recorder(Command *command)
{
    if (command->recorder != NULL)
        command->recorder->forget_command(command->recorder_data);
    command->recorder = NULL;
}

static void release(Stream *stream)
{
    Command *command = stream->data;

    command->stream = NULL;
    if (command->recorder != NULL && (stream->input_ended || command->exited) &&
        !command->terminating) {
        command->orphan = (Stream){.input = stream->input, .input_ended = true};
        stream->input = (CroftBuffer){0};
        return;
    }
    drop_recorder(command);
    if (!command->reported && !command->terminating)
        command_abandon(command);
}

static const StreamHandler handler = {.control = control, .release = release};

static bool open_terminal(Command *command, CroftFields request, int stdio[3])
{
    struct winsize size = read_window_size(request);
    struct termios settings;
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (master < 0)
        return false;
    watch_open(&command->output[OUT], master, EPOLLIN);
    int copy = fcntl(master, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return false;
    watch_open(&command->input, copy, EPOLLOUT);
    if (unlockpt(master) < 0 || ioctl(master, TIOCSWINSZ, &size) < 0)
        return false;
    for (int i = 0; i < 3; i++) {
        stdio[i] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (stdio[i] < 0)
            return false;
    }
    if (tcgetattr(stdio[0], &settings) < 0)
        return false;
    settings.c_iflag |= IUTF8;
    return tcsetattr(stdio[0], TCSANOW, &settings) == 0;
}

static bool open_pipe(Watch *ours, uint32_t events, int *theirs)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    watch_open(ours, ends[events == EPOLLIN ? 0 : 1], events);
    *theirs = ends[events == EPOLLIN ? 1 : 0];
    return true;
}

static bool open_pipes(Command *command, int stdio[3])
{
    if (command->with_input)
        open_pipe(&command->input, EPOLLOUT, &stdio[0]);
    else
        stdio[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return stdio[0] >= 0 && open_pipe(&command->output[OUT], EPOLLIN, &stdio[1]) &&
           open_pipe(&command->output[ERR], EPOLLIN, &stdio[2]);
}

static bool launch(Command *command, CroftFields request, Failure *failure)
{
    const Account *account = account_of_request(request, failure);
    int stdio[3] = {-1, -1, -1};

    if (account == NULL)
        return false;
    bool ready =
        command->terminal ? open_terminal(command, request, stdio) : open_pipes(command, stdio);
    /* Lets the user open /dev/stdout. Without input, stdin is /dev/null, which must stay root's. */
    for (int i = command->with_input ? 0 : 1; ready && i < 3; i++)
        ready = fchown(stdio[i], account->uid, -1) == 0;
    if (ready)
        command->pid =
            spawn_command(request, account, stdio, command->terminal, command->cgroup, failure);
    else
        fail_errno(failure, "make the input and output of", "the command");
    for (int i = 0; i < 3; i++)
        io_close(&stdio[i]);
    return command->pid > 0;
}

static void command_free(Command *command)
{
    watch_close(&command->input);
    watch_close(&command->output[OUT]);
    watch_close(&command->output[ERR]);
    croft_buffer_free(&command->orphan.input);
    cgroup_release(command->cgroup);
    drop_recorder(command);
    free(command);
}

Command *command_start(CroftFields request, bool with_input, int64_t timeout_ms, bool internal,
                       Failure *failure)
{
    Command *command = croft_allocate(sizeof *command);

    command->terminal = croft_fields_get_flag(request, "terminal");
    command->with_input = with_input;
    command->deadline = timeout_ms > 0 ? loop_now() + timeout_ms : 0;
    command->spare_children = croft_fields_get_flag(request, "spareChildren");
    command->cgroup = cgroup_acquire(internal);
    if (!launch(command, request, failure)) {
        command_free(command);
        return NULL;
    }
    command->next = commands;
    commands = command;
    return command;
}

pid_t command_get_pid(const Command *command)
{
    return command->pid;
}

void command_attach(Command *command, Stream *stream)
{
    command->attached = true;
    command->stream = stream;
    stream->handler = &handler;
    stream->data = command;
    stream->input_wanted = command->with_input;
    stream->input_ended = !command->with_input;
}

void command_set_recorder(Command *command, const CommandRecorder *recorder, void *data)
{
    command->recorder = recorder;
    command->recorder_data = data;
}

void commands_note_exit(pid_t pid, int status)
{
    Command *command = commands;

    while (command != NULL && (command->pid != pid || command->exited))
        command = command->next;
    if (command == NULL)
        return;

    command->exited = true;
    command->status = status;
    for (int i = 0; i < N_OUTPUTS; i++) {
        int waiting = TERMINAL_BACKLOG_MAX;

        if (!command->output[i].open ||
            (!command->terminal && ioctl(command->output[i].fd, FIONREAD, &waiting) < 0))
            continue;
        command->backlog[i] = waiting;
        command->output[i].readable = true;
    }
}

bool command_takes_input(const Command *command)
{
    return command->input.open;
}

bool command_feed(Command *command, Stream *stream)
{
    if (stream->input.size > 0) {
        uint8_t last = stream->input.data[stream->input.size - 1];

        command->mid_line = last != '\n' && last != '\r' && last != '\4';
    }
    return stream_feed(stream, &command->input);
}

void command_close_input(Command *command, Stream *stream)
{
    /* A terminal's input ends with Ctrl-D at the start of a line; elsewhere it ends the line. */
    if (command->terminal)
        croft_buffer_append(&stream->input, "\4\4", command->mid_line ? 2 : 1);
    else
        watch_close(&command->input);
}

static void pump_input(Command *command, Stream *stream)
{
    if (command->input.open && !command->input_closed && command_feed(command, stream)) {
        command->input_closed = true;
        command_close_input(command, stream);
    }
    if (command->input_closed && command->terminal)
        stream_feed(stream, &command->input);
}

static ssize_t move_output(Command *command, int which, size_t limit)
{
    static uint8_t bytes[2 * CROFT_FRAME_MAX];
    CroftRecordType type = which == OUT ? CROFT_RECORD_DATA : CROFT_RECORD_STDERR;
    const CommandRecorder *recorder = command->recorder;
    bool kept = recorder != NULL &&
                (recorder->has_room == NULL || recorder->has_room(command->recorder_data, type));
    Stream *stream = command->stream;

    if (stream != NULL && !kept)
        return stream_send_from(stream, type, &command->output[which], limit);
    if (stream != NULL && (!command->output[which].readable || !stream_can_send(stream)))
        return -1;

    uint8_t *room = stream != NULL ? port_begin() : bytes;
    size_t size = stream != NULL ? CROFT_FRAME_PAYLOAD_MAX : sizeof bytes;
    ssize_t n = watch_read(&command->output[which], room, CROFT_MIN(limit, size));
    if (n <= 0)
        return n;
    if (kept)
        recorder->add_output(command->recorder_data, type, room, n);
    if (stream != NULL)
        stream_finish_frame(stream, type, n);
    return n;
}

static void pump_output(Command *command, int which)
{
    size_t *backlog = &command->backlog[which];
    bool finishing = command->exited && !command->reported;

    if (!command->output[which].open || (finishing && *backlog == 0))
        return;
    ssize_t n = move_output(command, which, finishing ? *backlog : SIZE_MAX);
    if (n == 0)
        watch_close(&command->output[which]);
    if (finishing)
        *backlog = command->output[which].readable ? *backlog - CROFT_MAX(n, 0) : 0;
}

static bool is_still_dying(const Command *command)
{
    if (command->killed_at == 0 || loop_now() >= command->killed_at + KILL_WAIT_MS ||
        !cgroup_is_populated(command->cgroup))
        return false;
    loop_wake_at(loop_now() + KILL_CHECK_MS);
    return true;
}

static void report(Command *command)
{
    int signal = WIFSIGNALED(command->status) ? WTERMSIG(command->status) : 0;
    int code = signal != 0 ? STATUS_SIGNALLED + signal : WEXITSTATUS(command->status);
    CROFT_AUTO_BUFFER(result);

    croft_buffer_add_number(&result, "exitCode", command->timed_out ? STATUS_TIMED_OUT : code);
    if (command->timed_out)
        croft_buffer_add_number(&result, "timedOut", 1);
    else if (signal != 0)
        croft_buffer_add_number(&result, "signal", signal);
    if (code != 0 && cgroup_ran_out_of_memory(command->cgroup))
        croft_buffer_add_number(&result, "outOfMemory", 1);

    command->reported = true;
    if (command->recorder != NULL)
        command->recorder->finish(command->recorder_data, &result, command->stream != NULL);
    /* Only a detached command goes on recording what its background children write. */
    if (command->attached)
        command->recorder = NULL;
    if (command->stream != NULL)
        stream_end(command->stream, &result);
    if (!command->terminal)
        watch_close(&command->input);
    loop_again();
}

static void pump(Command *command)
{
    if (command->stream != NULL)
        pump_input(command, command->stream);
    else if (command->attached && command->recorder != NULL)
        pump_input(command, &command->orphan);
    pump_output(command, OUT);
    pump_output(command, ERR);

    if (command->deadline != 0 && !command->exited && !command->timed_out) {
        command->timed_out = loop_now() >= command->deadline;
        if (!command->timed_out)
            loop_wake_at(command->deadline);
        else if (command->spare_children)
            kill(command->pid, SIGKILL);
        else
            command_signal(command, SIGKILL);
    }
    if (command->exited && !command->reported && command->backlog[OUT] == 0 &&
        command->backlog[ERR] == 0 && !is_still_dying(command))
        report(command);
}

void commands_pump(void)
{
    for (Command *command = commands; command != NULL; command = command->next)
        pump(command);
}

void commands_free_finished(void)
{
    for (Command **link = &commands, *command; (command = *link) != NULL;) {
        if (command->reported && !command->output[OUT].open && !command->output[ERR].open) {
            *link = command->next;
            command_free(command);
        } else {
            link = &command->next;
        }
    }
}

void commands_terminate(void)
{
    for (Command *command = commands; command != NULL; command = command->next) {
        command->terminating = true;
        /* An interactive shell ignores SIGTERM. */
        if (command->terminal)
            command_signal(command, SIGHUP);
        if (command->cgroup == NULL)
            command_signal(command, SIGTERM);
    }
    cgroups_signal(SIGTERM);
}
