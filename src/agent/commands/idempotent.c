/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/commands/idempotent.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct IdempotentCommand {
    struct IdempotentCommand *next;
    char token[IDEMPOTENT_TOKEN_LENGTH + 1];
    Command *command; /* while it runs */
    CroftBuffer output[2], result;
    unsigned readers;
    bool answered, lost;
} IdempotentCommand;

/* A caller of process.rejoin. */
typedef struct {
    IdempotentCommand *entry;
    size_t sent[2];
} Reader;

static const CroftRecordType types[] = {CROFT_RECORD_DATA, CROFT_RECORD_STDERR};

static IdempotentCommand *entries; /* newest first */
static size_t bytes_kept;

static size_t size_of(const IdempotentCommand *entry)
{
    return entry->output[0].size + entry->output[1].size;
}

static void drop_output(IdempotentCommand *entry)
{
    bytes_kept -= size_of(entry);
    croft_buffer_free(&entry->output[0]);
    croft_buffer_free(&entry->output[1]);
    entry->lost = true;
}

static void forget_old(void)
{
    size_t answered = 0, answered_bytes = 0, unanswered = 0, bytes = 0;

    for (IdempotentCommand **link = &entries, *entry; (entry = *link) != NULL;) {
        bool old = entry->lost;

        bytes += size_of(entry);
        if (entry->command != NULL || entry->readers > 0) {
            old = false;
        } else if (!old && entry->answered) {
            answered_bytes += size_of(entry);
            old = ++answered > IDEMPOTENT_ANSWERED_MAX ||
                  answered_bytes > IDEMPOTENT_ANSWERED_BYTES_MAX;
        } else if (!old) {
            /* Half of the limit is left for running commands. */
            old = ++unanswered > IDEMPOTENT_UNANSWERED_MAX || bytes > IDEMPOTENT_BYTES_MAX / 2;
        }
        if (!old) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        drop_output(entry);
        croft_buffer_free(&entry->result);
        free(entry);
    }
}

static IdempotentCommand *find(const char *token)
{
    IdempotentCommand *entry = entries;

    while (entry != NULL && (entry->lost || strcmp(entry->token, token) != 0))
        entry = entry->next;
    return entry;
}

bool idempotent_admit(const char *token, Failure *failure)
{
    unsigned running = 0;

    if (strlen(token) != IDEMPOTENT_TOKEN_LENGTH || find(token) != NULL)
        return fail(failure, "invalid_request", "errand must be a new token of %d characters",
                    IDEMPOTENT_TOKEN_LENGTH);
    for (const IdempotentCommand *entry = entries; entry != NULL; entry = entry->next)
        running += entry->command != NULL;
    return running < IDEMPOTENT_RUNNING_MAX ||
           fail(failure, "limit_reached", "The sandbox has %d commands running: end one",
                IDEMPOTENT_RUNNING_MAX);
}

static bool has_room(const void *data, CroftRecordType type)
{
    const IdempotentCommand *entry = data;

    return !entry->lost && entry->output[type == CROFT_RECORD_STDERR].size < IDEMPOTENT_OUTPUT_MAX;
}

static void add_output(void *data, CroftRecordType type, const uint8_t *bytes, size_t size)
{
    IdempotentCommand *entry = data;
    CroftBuffer *output = &entry->output[type == CROFT_RECORD_STDERR];

    size = CROFT_MIN(size, IDEMPOTENT_OUTPUT_MAX - output->size);
    if (entry->lost || bytes_kept + size > IDEMPOTENT_BYTES_MAX) {
        drop_output(entry);
        return;
    }
    croft_buffer_append(output, bytes, size);
    bytes_kept += size;
}

static void finish(void *data, const CroftBuffer *result, bool answered)
{
    IdempotentCommand *entry = data;
    IdempotentCommand **link = &entries;

    croft_buffer_append(&entry->result, result->data, result->size);
    entry->command = NULL;
    entry->answered = answered;
    /* Age counts from the finish, or a long command would be the first to be forgotten. */
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    entry->next = entries;
    entries = entry;
    forget_old();
}

static void forget_command(void *data)
{
    IdempotentCommand *entry = data;

    drop_output(entry);
    entry->command = NULL;
    forget_old();
}

void idempotent_record(Command *command, const char *token)
{
    static const CommandRecorder recorder = {has_room, add_output, finish, forget_command};
    IdempotentCommand *entry = croft_allocate(sizeof *entry);

    *entry = (IdempotentCommand){entries, .command = command};
    memcpy(entry->token, token, IDEMPOTENT_TOKEN_LENGTH);
    entries = entry;
    command_set_recorder(command, &recorder, entry);
}

void idempotent_kill_all(void)
{
    for (IdempotentCommand *entry = entries; entry != NULL; entry = entry->next) {
        if (entry->command != NULL) {
            command_abandon(entry->command);
            drop_output(entry);
        }
    }
}

static bool fail_unknown(Failure *failure)
{
    return fail(failure, "not_found", "The sandbox no longer has that command's output");
}

static void pump(Stream *stream)
{
    Reader *reader = stream->data;
    IdempotentCommand *entry = reader->entry;
    Failure failure;

    if (entry->lost) {
        fail_unknown(&failure);
        stream_fail(stream, &failure);
        return;
    }
    for (size_t i = 0; i < CROFT_COUNT(types); i++) {
        while (reader->sent[i] < entry->output[i].size) {
            size_t size =
                CROFT_MIN(entry->output[i].size - reader->sent[i], CROFT_FRAME_PAYLOAD_MAX);

            if (!stream_can_send(stream))
                return;
            stream_send(stream, types[i], entry->output[i].data + reader->sent[i], size);
            reader->sent[i] += size;
        }
    }
    if (entry->command == NULL) {
        entry->answered = true;
        stream_end(stream, &entry->result);
    }
}

static void control(Stream *stream, CroftRecordType type, CroftFields fields)
{
    const Reader *reader = stream->data;
    int64_t signal = croft_fields_get_number(fields, "signal", 0);

    if (type == CROFT_RECORD_SIGNAL && signal > 0 && signal < NSIG &&
        reader->entry->command != NULL)
        command_signal(reader->entry->command, signal);
}

static void release(Stream *stream)
{
    Reader *reader = stream->data;

    reader->entry->readers--;
    free(reader);
    forget_old();
}

bool idempotent_rejoin(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {pump, control, release};
    const char *token = croft_fields_get(request, "errand");
    IdempotentCommand *entry = token != NULL ? find(token) : NULL;

    if (entry == NULL)
        return fail_unknown(failure);

    Reader *reader = croft_allocate(sizeof *reader);
    reader->entry = entry;
    entry->readers++;
    stream->handler = &handler;
    stream->data = reader;
    return true;
}
