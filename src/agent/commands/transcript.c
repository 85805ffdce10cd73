/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/commands/transcript.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/paths.h"

#define SPILL_FOLDER "/var/tmp"

typedef struct {
    int64_t start, end;
} Span;

static void note_stderr(Transcript *transcript, size_t size)
{
    CroftBuffer *stderr_spans = &transcript->stderr_spans;
    Span span = {transcript->end, transcript->end + size};
    Span *last =
        stderr_spans->size > 0 ? (Span *)(stderr_spans->data + stderr_spans->size) - 1 : NULL;

    if (last != NULL && last->end == span.start) {
        last->end = span.end;
        return;
    }
    if (stderr_spans->size / sizeof span == TRANSCRIPT_SWITCHES_MAX / 2)
        croft_buffer_consume(stderr_spans, sizeof span);
    croft_buffer_append(stderr_spans, &span, sizeof span);
}

static bool write_ring(int fd, int64_t offset, const uint8_t *data, size_t size)
{
    while (size > 0) {
        size_t at = offset % TRANSCRIPT_DISK_MAX;
        ssize_t n = pwrite(fd, data, CROFT_MIN(size, TRANSCRIPT_DISK_MAX - at), at);

        if (n <= 0)
            return false;
        offset += n;
        data += n;
        size -= n;
    }
    return true;
}

static void move_to_disk(Transcript *transcript)
{
    int fd = open(agent_path(SPILL_FOLDER), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    if (fd >= 0 &&
        write_ring(fd, transcript->start, transcript->memory.data, transcript->memory.size)) {
        transcript->fd = fd;
        transcript->on_disk = true;
        croft_buffer_free(&transcript->memory);
        return;
    }
    if (fd >= 0)
        close(fd);
    transcript->disk_failed = true;
}

static void move_to_memory(Transcript *transcript)
{
    int64_t offset = CROFT_MAX(transcript->start, transcript->end - TRANSCRIPT_MEMORY_MAX);
    CroftBuffer *memory = &transcript->memory;
    CroftRecordType type;

    for (ssize_t n; offset < transcript->end; offset += n) {
        size_t left = transcript->end - offset;

        n = transcript_read(transcript, offset, croft_buffer_reserve(memory, left), left, &type);
        if (n <= 0) {
            croft_buffer_free(memory);
            break;
        }
        memory->size += n;
    }
    close(transcript->fd);
    transcript->on_disk = false;
    transcript->disk_failed = true;
}

void transcript_add(Transcript *transcript, CroftRecordType type, const uint8_t *data, size_t size)
{
    CroftBuffer *memory = &transcript->memory;

    if (!transcript->on_disk && !transcript->disk_failed &&
        memory->size + size > TRANSCRIPT_MEMORY_MAX)
        move_to_disk(transcript);
    if (transcript->on_disk && !write_ring(transcript->fd, transcript->end, data, size))
        move_to_memory(transcript);
    if (type == CROFT_RECORD_STDERR)
        note_stderr(transcript, size);
    transcript->end += size;

    if (transcript->on_disk) {
        transcript->start = CROFT_MAX(transcript->start, transcript->end - TRANSCRIPT_DISK_MAX);
        return;
    }
    croft_buffer_append(memory, data, size);
    if (memory->size > TRANSCRIPT_MEMORY_MAX)
        croft_buffer_consume(memory, memory->size - TRANSCRIPT_MEMORY_MAX);
    transcript->start = transcript->end - memory->size;
}

/* Returns where the run of bytes that @offset is in ends. */
static int64_t find_run(const Transcript *transcript, int64_t offset, CroftRecordType *type)
{
    const Span *spans = (const Span *)transcript->stderr_spans.data;
    size_t count = transcript->stderr_spans.size / sizeof *spans, low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (spans[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    *type = low < count && spans[low].start <= offset ? CROFT_RECORD_STDERR : CROFT_RECORD_DATA;
    if (low == count)
        return transcript->end;
    return *type == CROFT_RECORD_STDERR ? spans[low].end : spans[low].start;
}

ssize_t transcript_read(const Transcript *transcript, int64_t offset, uint8_t *data, size_t size,
                        CroftRecordType *type)
{
    size_t run = find_run(transcript, offset, type) - offset;

    size = CROFT_MIN(size, run);
    if (transcript->on_disk) {
        size_t at = offset % TRANSCRIPT_DISK_MAX;
        return pread(transcript->fd, data, CROFT_MIN(size, TRANSCRIPT_DISK_MAX - at), at);
    }
    memcpy(data, transcript->memory.data + (offset - transcript->start), size);
    return size;
}

void transcript_clear(Transcript *transcript)
{
    if (transcript->on_disk)
        close(transcript->fd);
    croft_buffer_free(&transcript->memory);
    croft_buffer_free(&transcript->stderr_spans);
}
