/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/errand.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "agent/operations.h"

struct Errand {
    Errand *next;
    char token[ERRAND_TOKEN_LENGTH + 1];
    Command *command; /* while it runs */
    CroftBuffer output[2], result;
    unsigned readers;
    bool answered, lost;
};

/* A caller of process.rejoin. */
typedef struct {
    Errand *errand;
    size_t sent[2];
} Reader;

static const CroftRecordType types[] = {CROFT_RECORD_DATA, CROFT_RECORD_STDERR};

static Errand *errands; /* newest first */
static size_t bytes_kept;

static size_t size_of(const Errand *errand)
{
    return errand->output[0].size + errand->output[1].size;
}

static void lose(Errand *errand)
{
    bytes_kept -= size_of(errand);
    croft_buffer_free(&errand->output[0]);
    croft_buffer_free(&errand->output[1]);
    errand->lost = true;
}

static void forget_old(void)
{
    size_t answered = 0, answered_bytes = 0, unanswered = 0, bytes = 0;

    for (Errand **link = &errands, *errand; (errand = *link) != NULL;) {
        bool old = errand->lost;

        bytes += size_of(errand);
        if (errand->command != NULL || errand->readers > 0) {
            old = false;
        } else if (!old && errand->answered) {
            answered_bytes += size_of(errand);
            old = ++answered > ERRANDS_ANSWERED_MAX || answered_bytes > ERRANDS_ANSWERED_BYTES_MAX;
        } else if (!old) {
            /* Half is left for those that run. */
            old = ++unanswered > ERRANDS_UNANSWERED_MAX || bytes > ERRANDS_BYTES_MAX / 2;
        }
        if (!old) {
            link = &errand->next;
            continue;
        }
        *link = errand->next;
        lose(errand);
        croft_buffer_free(&errand->result);
        free(errand);
    }
}

static Errand *find(const char *token)
{
    Errand *errand = errands;

    while (errand != NULL && (errand->lost || strcmp(errand->token, token) != 0))
        errand = errand->next;
    return errand;
}

bool errands_admit(const char *token, Failure *failure)
{
    unsigned running = 0;

    if (strlen(token) != ERRAND_TOKEN_LENGTH || find(token) != NULL)
        return fail(failure, "invalid_request", "errand must be a new token of %d characters",
                    ERRAND_TOKEN_LENGTH);
    for (const Errand *errand = errands; errand != NULL; errand = errand->next)
        running += errand->command != NULL;
    return running < ERRANDS_RUNNING_MAX ||
           fail(failure, "limit_reached", "The sandbox has %d commands running: end one",
                ERRANDS_RUNNING_MAX);
}

Errand *errand_new(Command *command, const char *token)
{
    Errand *errand = croft_allocate(sizeof *errand);

    *errand = (Errand){errands, .command = command};
    memcpy(errand->token, token, ERRAND_TOKEN_LENGTH);
    errands = errand;
    return errand;
}

bool errand_has_room(const Errand *errand, CroftRecordType type)
{
    return !errand->lost && errand->output[type == CROFT_RECORD_STDERR].size < ERRAND_OUTPUT_MAX;
}

void errand_add_output(Errand *errand, CroftRecordType type, const uint8_t *data, size_t size)
{
    CroftBuffer *output = &errand->output[type == CROFT_RECORD_STDERR];

    size = CROFT_MIN(size, ERRAND_OUTPUT_MAX - output->size);
    if (errand->lost || bytes_kept + size > ERRANDS_BYTES_MAX) {
        lose(errand);
        return;
    }
    croft_buffer_append(output, data, size);
    bytes_kept += size;
}

void errand_finish(Errand *errand, const CroftBuffer *result, bool answered)
{
    Errand **link = &errands;

    croft_buffer_append(&errand->result, result->data, result->size);
    errand->command = NULL;
    errand->answered = answered;
    /* Age counts from the end, or a long one would be the first to go. */
    while (*link != errand)
        link = &(*link)->next;
    *link = errand->next;
    errand->next = errands;
    errands = errand;
    forget_old();
}

void errand_abandon(Errand *errand)
{
    lose(errand);
    errand->command = NULL;
    forget_old();
}

void errands_kill(void)
{
    for (Errand *errand = errands; errand != NULL; errand = errand->next) {
        if (errand->command != NULL) {
            command_abandon(errand->command);
            lose(errand);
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
    Errand *errand = reader->errand;
    Failure failure;

    if (errand->lost) {
        fail_unknown(&failure);
        stream_fail(stream, &failure);
        return;
    }
    for (size_t i = 0; i < CROFT_COUNT(types); i++) {
        while (reader->sent[i] < errand->output[i].size) {
            size_t size =
                CROFT_MIN(errand->output[i].size - reader->sent[i], CROFT_FRAME_PAYLOAD_MAX);

            if (!stream_can_send(stream))
                return;
            stream_send(stream, types[i], errand->output[i].data + reader->sent[i], size);
            reader->sent[i] += size;
        }
    }
    if (errand->command == NULL) {
        errand->answered = true;
        stream_end(stream, &errand->result);
    }
}

static void control(Stream *stream, CroftRecordType type, CroftFields fields)
{
    const Reader *reader = stream->data;
    int64_t signal = croft_fields_get_number(fields, "signal", 0);

    if (type == CROFT_RECORD_SIGNAL && signal > 0 && signal < NSIG &&
        reader->errand->command != NULL)
        command_signal(reader->errand->command, signal);
}

static void release(Stream *stream)
{
    Reader *reader = stream->data;

    reader->errand->readers--;
    free(reader);
    forget_old();
}

bool errand_rejoin(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {pump, control, release};
    const char *token = croft_fields_get(request, "errand");
    Errand *errand = token != NULL ? find(token) : NULL;

    if (errand == NULL)
        return fail_unknown(failure);

    Reader *reader = croft_allocate(sizeof *reader);
    reader->errand = errand;
    errand->readers++;
    stream->handler = &handler;
    stream->data = reader;
    return true;
}
