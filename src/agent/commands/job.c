/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/commands/job.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "agent/commands/transcript.h"
#include "agent/transport/port.h"
#include "agent/transport/request.h"

struct Job {
    Job *next;
    uint64_t serial;
    pid_t pid;
    Command *command; /* until its output has closed */
    bool running;
    unsigned readers; /* and writers */
    CroftBuffer description, result;
    Transcript transcript;
};

/* A caller of process.attach. */
typedef struct {
    Job *job;
    int64_t offset;
    int64_t last; /* where the output stood when the job was first seen finished, or -1 */
} Reader;

/* A caller of process.input. */
typedef struct {
    Job *job;
    bool close;
} Writer;

static Job *jobs; /* oldest first */
static unsigned n_running;

static void forget_old_jobs(void)
{
    int64_t count = 0, bytes = 0;

    for (Job *job = jobs; job != NULL; job = job->next) {
        count += !job->running;
        bytes += job->running ? 0 : job->transcript.end - job->transcript.start;
    }
    for (Job **link = &jobs, *job;
         (job = *link) != NULL && (count > JOBS_FINISHED_MAX || bytes > JOBS_FINISHED_BYTES_MAX);) {
        if (job->command != NULL || job->readers > 0) {
            link = &job->next;
            continue;
        }
        count--;
        bytes -= job->transcript.end - job->transcript.start;
        *link = job->next;
        transcript_clear(&job->transcript);
        croft_buffer_free(&job->description);
        croft_buffer_free(&job->result);
        free(job);
    }
}

bool jobs_admit(CroftFields request, Failure *failure)
{
    const char *tag = croft_fields_get(request, "tag");

    if (tag != NULL && strlen(tag) > CROFT_TAG_BYTES_MAX)
        return fail(failure, "invalid_request", "A tag may have %d bytes", CROFT_TAG_BYTES_MAX);
    forget_old_jobs();
    return n_running < JOBS_RUNNING_MAX ||
           fail(failure, "limit_reached", "The sandbox has %d detached commands running: end one",
                JOBS_RUNNING_MAX);
}

/* Those that do not fit are left out whole. */
static void describe_settings(CroftBuffer *description, CroftFields request)
{
    static const char *const shown[] = {"tag", "terminal", "cwd", "env"};
    size_t limit = description->size + JOB_SETTINGS_MAX;

    for (size_t i = 0; i < CROFT_COUNT(shown); i++) {
        CroftField field;

        for (CroftFields rest = request; croft_fields_next_named(&rest, shown[i], &field);) {
            if (description->size + croft_field_size(field.name, field.size) <= limit)
                croft_buffer_add_field(description, field.name, field.value);
        }
    }
}

static void describe_start(Job *job, CroftFields request)
{
    CroftBuffer *description = &job->description;
    struct timespec now;
    CroftField field;

    clock_gettime(CLOCK_REALTIME, &now);
    croft_buffer_add_number(description, "pid", job->pid);
    croft_buffer_add_number(description, "startedAt",
                            now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000);
    for (CroftFields rest = request;
         description->size < JOB_ARGUMENTS_MAX && croft_fields_next_named(&rest, "arg", &field);) {
        size_t kept = CROFT_MIN(field.size, JOB_ARGUMENTS_MAX - description->size);
        size_t size = croft_field_size("arg", kept);

        croft_field_write(croft_buffer_reserve(description, size), "arg", field.value, kept);
        description->size += size;
    }
    describe_settings(description, request);
}

static void add_output(void *data, CroftRecordType type, const uint8_t *bytes, size_t size)
{
    Job *job = data;

    transcript_add(&job->transcript, type, bytes, size);
}

static void finish(void *data, const CroftBuffer *result, bool answered)
{
    Job *job = data;

    croft_buffer_append(&job->result, result->data, result->size);
    job->running = false;
    port_set_jobs(--n_running);
}

static void forget_command(void *data)
{
    Job *job = data;

    job->command = NULL;
}

Job *job_new(Command *command, CroftFields request)
{
    static const CommandRecorder recorder = {NULL, add_output, finish, forget_command};
    static uint64_t last_serial;
    Job *job = croft_allocate(sizeof *job);
    Job **link = &jobs;

    *job = (Job){.serial = ++last_serial,
                 .pid = command_get_pid(command),
                 .command = command,
                 .running = true};
    command_set_recorder(command, &recorder, job);
    describe_start(job, request);
    while (*link != NULL)
        link = &(*link)->next;
    *link = job;
    port_set_jobs(++n_running);
    return job;
}

/* The newest, since process ids are reused. */
static Job *find_job(CroftFields request, Failure *failure)
{
    int64_t pid = croft_fields_get_number(request, "pid", 0);
    Job *found = NULL;

    for (Job *job = jobs; job != NULL; job = job->next) {
        if (job->pid == pid)
            found = job;
    }
    if (found == NULL)
        fail(failure, "not_found", "The sandbox has no detached command with pid %" PRId64, pid);
    return found;
}

static void describe(const Job *job, CroftBuffer *fields)
{
    croft_buffer_append(fields, job->description.data, job->description.size);
    croft_buffer_add_number(fields, "running", job->running);
    croft_buffer_add_number(fields, "outputBytes", job->transcript.end);
    croft_buffer_append(fields, job->result.data, job->result.size);
}

bool job_status(Stream *stream, CroftFields request, Failure *failure)
{
    const Job *job = find_job(request, failure);
    CROFT_AUTO_BUFFER(fields);

    if (job == NULL)
        return false;
    describe(job, &fields);
    stream_end(stream, &fields);
    return true;
}

static void pump_list(Stream *stream)
{
    uint64_t *listed = stream->data;

    for (const Job *job = jobs; job != NULL; job = job->next) {
        CROFT_AUTO_BUFFER(fields);

        if (job->serial <= *listed)
            continue;
        if (!stream_can_send(stream))
            return;
        describe(job, &fields);
        stream_send(stream, CROFT_RECORD_INFO, fields.data, fields.size);
        *listed = job->serial;
    }
    stream_end(stream, NULL);
}

static void release_list(Stream *stream)
{
    free(stream->data);
}

bool job_list(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = pump_list, .release = release_list};

    stream->handler = &handler;
    stream->data = croft_allocate(sizeof(uint64_t));
    return true;
}

bool job_kill(Stream *stream, CroftFields request, Failure *failure)
{
    const Job *job = find_job(request, failure);
    int64_t signal = SIGTERM;

    if (job == NULL || !request_get_number(request, "signal", 1, NSIG - 1, &signal, failure))
        return false;
    if (job->command != NULL)
        command_signal(job->command, signal);
    stream_end(stream, NULL);
    return true;
}

static void move_reader(Stream *stream, int64_t offset)
{
    Reader *reader = stream->data;
    CROFT_AUTO_BUFFER(fields);

    reader->offset = offset;
    croft_buffer_add_number(&fields, "offset", offset);
    stream_send(stream, CROFT_RECORD_INFO, fields.data, fields.size);
}

static void pump_reader(Stream *stream)
{
    Reader *reader = stream->data;
    const Transcript *transcript = &reader->job->transcript;

    if (!reader->job->running && reader->last < 0)
        reader->last = transcript->end;
    int64_t end = reader->last >= 0 ? reader->last : transcript->end;

    for (size_t sent = 0; reader->offset < end;) {
        CroftRecordType type;

        if (!stream_can_send(stream))
            return;
        if (sent >= CROFT_FRAME_PAYLOAD_MAX) {
            loop_again();
            return;
        }
        if (reader->offset < transcript->start) {
            move_reader(stream, transcript->start);
            continue;
        }
        ssize_t n =
            transcript_read(transcript, reader->offset, port_begin(),
                            CROFT_MIN(end - reader->offset, CROFT_FRAME_PAYLOAD_MAX), &type);
        if (n <= 0) {
            stream_fail(stream, &(Failure){"internal", "Cannot read the command's saved output"});
            return;
        }
        stream_finish_frame(stream, type, n);
        reader->offset += n;
        sent += n;
    }
    if (reader->last >= 0)
        stream_end(stream, &reader->job->result);
}

static void control_reader(Stream *stream, CroftRecordType type, CroftFields fields)
{
    const Reader *reader = stream->data;
    int64_t signal = croft_fields_get_number(fields, "signal", 0);

    if (reader->job->command == NULL)
        return;
    if (type == CROFT_RECORD_RESIZE)
        command_resize(reader->job->command, fields);
    else if (signal > 0 && signal < NSIG)
        command_signal(reader->job->command, signal);
}

static void release_reader(Stream *stream)
{
    Reader *reader = stream->data;

    reader->job->readers--;
    free(reader);
}

void job_follow(Job *job, Stream *stream)
{
    static const StreamHandler handler = {pump_reader, control_reader, release_reader};
    Reader *reader = croft_allocate(sizeof *reader);

    *reader = (Reader){job, .last = -1};
    job->readers++;
    stream->handler = &handler;
    stream->data = reader;
}

bool job_attach(Stream *stream, CroftFields request, Failure *failure)
{
    Job *job = find_job(request, failure);
    int64_t offset = 0;

    if (job == NULL ||
        !request_get_number(request, "offset", 0, job->transcript.end, &offset, failure))
        return false;
    job_follow(job, stream);
    move_reader(stream, CROFT_MAX(offset, job->transcript.start));
    return true;
}

static Job *find_running_job(CroftFields request, Failure *failure)
{
    Job *job = find_job(request, failure);

    if (job == NULL || job->running)
        return job;
    fail(failure, "not_found", "The command with pid %d has ended", job->pid);
    return NULL;
}

bool job_resize(Stream *stream, CroftFields request, Failure *failure)
{
    const Job *job = find_running_job(request, failure);
    int64_t checked;

    if (job == NULL || !request_get_number(request, "rows", 1, UINT16_MAX, &checked, failure) ||
        !request_get_number(request, "columns", 1, UINT16_MAX, &checked, failure))
        return false;
    if (!command_resize(job->command, request))
        return fail(failure, "invalid_request", "The command with pid %d has no terminal",
                    job->pid);
    stream_end(stream, NULL);
    return true;
}

static void pump_writer(Stream *stream)
{
    Writer *writer = stream->data;
    Command *command = writer->job->command;
    bool open = writer->job->running && command_takes_input(command);
    bool done = open ? command_feed(command, stream) : stream->input_ended;

    if (open && done && writer->close) {
        writer->close = false;
        command_close_input(command, stream);
        done = command_feed(command, stream);
    }
    if (!stream->input_wanted || (!open && stream->input.size > 0))
        stream_fail(stream, &(Failure){"wrong_state", "The command no longer reads its input"});
    else if (done)
        stream_end(stream, NULL);
}

static void release_writer(Stream *stream)
{
    Writer *writer = stream->data;

    writer->job->readers--;
    free(writer);
}

bool job_input(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = pump_writer, .release = release_writer};
    Job *job = find_running_job(request, failure);

    if (job == NULL)
        return false;
    if (!command_takes_input(job->command))
        return fail(failure, "invalid_request",
                    "The command with pid %d has no stdin: it was closed, or not asked for",
                    job->pid);

    Writer *writer = croft_allocate(sizeof *writer);
    *writer = (Writer){job, croft_fields_get_flag(request, "close")};
    job->readers++;
    stream->handler = &handler;
    stream->data = writer;
    stream->input_wanted = true;
    return true;
}
