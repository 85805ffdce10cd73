/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/volumes/relay.h"

#include <errno.h>
#include <linux/fuse.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "channel/volume.h"

#define PAGE 4096
#define BACKGROUND_REQUESTS 64
#define OPEN_FILES_AT_ONCE 1024

/* From its header on, this is the message as it is sent. */
typedef struct Pending {
    struct Pending *next;
    CroftVolumeHeader header;
    struct fuse_in_header request;
    uint8_t rest[];
} Pending;

struct Relay {
    Watch device;
    uint64_t session;
    void *open_files;       /* a tree of CroftVolumeOpenFile */
    Pending *first, **last; /* all that have no reply, oldest first */

    Stream *stream;
    CroftBuffer greeting; /* goes first on it */
    Pending *unsent;
    size_t sent; /* of that one */
    CroftBuffer reply;
};

static int64_t received;

int64_t relays_count_received(void)
{
    return received;
}

Relay *relay_new(void)
{
    Relay *relay = croft_allocate(sizeof *relay);

    relay->last = &relay->first;
    return relay;
}

void relay_renew_session(Relay *relay)
{
    if (getrandom(&relay->session, sizeof relay->session, GRND_INSECURE) < 0)
        abort();
}

void relay_start(Relay *relay, int device)
{
    relay_renew_session(relay);
    watch_open(&relay->device, device, EPOLLIN);
}

bool relay_is_started(const Relay *relay)
{
    return relay->device.open;
}

bool relay_is_busy(const Relay *relay)
{
    return relay->open_files != NULL || relay->first != NULL;
}

static void disconnect(Relay *relay)
{
    if (relay->stream != NULL)
        stream_end(relay->stream, NULL);
}

static void stop(Relay *relay)
{
    disconnect(relay);
    watch_close(&relay->device);
    tdestroy(relay->open_files, free);
    for (Pending *pending = relay->first, *next; pending != NULL; pending = next) {
        next = pending->next;
        free(pending);
    }
    *relay = (Relay){.last = &relay->first};
}

void relay_free(Relay *relay)
{
    stop(relay);
    free(relay);
}

static int compare_files(const void *a, const void *b)
{
    const CroftVolumeOpenFile *one = a, *other = b;

    return (one->inode > other->inode) - (one->inode < other->inode);
}

static void count_open(Relay *relay, uint64_t inode, int change)
{
    CroftVolumeOpenFile **found =
        tfind(&(CroftVolumeOpenFile){inode}, &relay->open_files, compare_files);
    CroftVolumeOpenFile *file = found != NULL ? *found : croft_allocate(sizeof *file);

    file->inode = inode;
    if (found == NULL && tsearch(file, &relay->open_files, compare_files) == NULL)
        abort();
    if ((int64_t)(file->count += change) <= 0) {
        tdelete(file, &relay->open_files, compare_files);
        free(file);
    }
}

/* It fails if the caller has been killed meanwhile, which leaves nothing to do. */
static bool tell_kernel(Relay *relay, const void *message, size_t size)
{
    return write(relay->device.fd, message, size) >= 0;
}

static void note_reply(Relay *relay, const struct fuse_out_header *reply, const uint8_t *body)
{
    Pending **link = &relay->first;

    while (*link != relay->unsent && (*link)->request.unique != reply->unique)
        link = &(*link)->next;
    if (*link == relay->unsent)
        return;

    Pending *pending = *link;
    uint64_t inode = pending->request.nodeid;
    uint32_t opcode = pending->request.opcode;

    if (opcode == FUSE_CREATE && reply->len >= sizeof *reply + sizeof inode)
        memcpy(&inode, body, sizeof inode);
    if (opcode == FUSE_RELEASE)
        count_open(relay, inode, -1);
    else if ((opcode == FUSE_OPEN || opcode == FUSE_CREATE) && reply->error == 0)
        count_open(relay, inode, 1);
    if ((*link = pending->next) == NULL)
        relay->last = link;
    free(pending);
}

static size_t take_replies(Stream *stream, const uint8_t *data, size_t size)
{
    Relay *relay = stream->data;
    struct fuse_out_header reply;

    received += (int64_t)size;
    croft_buffer_append(&relay->reply, data, size);
    while (relay->reply.size >= sizeof reply) {
        memcpy(&reply, relay->reply.data, sizeof reply);
        if (relay->reply.size < reply.len)
            break;
        tell_kernel(relay, relay->reply.data, reply.len);
        note_reply(relay, &reply, relay->reply.data + sizeof reply);
        croft_buffer_consume(&relay->reply, CROFT_MAX(reply.len, sizeof reply));
    }
    return size;
}

static void release(Stream *stream)
{
    Relay *relay = stream->data;

    for (Pending *pending = relay->first; pending != relay->unsent; pending = pending->next)
        pending->header.kind = CROFT_VOLUME_REPEAT;
    relay->stream = NULL;
    relay->unsent = relay->first;
    relay->sent = 0;
    croft_buffer_free(&relay->greeting);
    croft_buffer_free(&relay->reply);
}

static void collect_file(const void *node, VISIT order, void *files)
{
    if (order == postorder || order == leaf)
        croft_buffer_append(files, *(CroftVolumeOpenFile *const *)node,
                            sizeof(CroftVolumeOpenFile));
}

void relay_connect(Relay *relay, Stream *stream)
{
    static const StreamHandler handler = {.release = release, .take = take_replies};
    CROFT_AUTO_BUFFER(files);

    disconnect(relay);
    twalk_r(relay->open_files, collect_file, &files);
    while (files.size > 0) {
        CroftVolumeHeader header = {
            CROFT_VOLUME_OPEN_FILES,
            CROFT_MIN(files.size, OPEN_FILES_AT_ONCE * sizeof(CroftVolumeOpenFile))};

        croft_buffer_append(&relay->greeting, &header, sizeof header);
        croft_buffer_append(&relay->greeting, files.data, header.size);
        croft_buffer_consume(&files, header.size);
    }
    relay->stream = stream;
    stream->handler = &handler;
    stream->data = relay;
    stream->input_wanted = stream->outlasts_commands = true;
}

/* There is no cache of writes: with one, the kernel would trust its own idea of a file's size. */
static void answer_init(Relay *relay, const struct fuse_in_header *request)
{
    const struct fuse_init_in *offer = (const void *)(request + 1);
    struct {
        struct fuse_out_header header;
        struct fuse_init_out body;
    } reply = {
        {sizeof reply, 0, request->unique},
        {
            .major = FUSE_KERNEL_VERSION,
            .minor = CROFT_FUSE_MINOR,
            .max_readahead = UINT32_MAX,
            .flags = offer->flags & (FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA |
                                     FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO | FUSE_ASYNC_DIO |
                                     FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS),
            .max_background = BACKGROUND_REQUESTS,
            .congestion_threshold = BACKGROUND_REQUESTS,
            .max_write = CROFT_FUSE_DATA_MAX,
            .time_gran = 1,
            .max_pages = CROFT_FUSE_DATA_MAX / PAGE,
        },
    };

    tell_kernel(relay, &reply, sizeof reply);
}

static void queue_request(Relay *relay, const struct fuse_in_header *request)
{
    Pending *pending = croft_reallocate(NULL, offsetof(Pending, request) + request->len);

    pending->next = NULL;
    pending->header = (CroftVolumeHeader){CROFT_VOLUME_REQUEST, request->len, relay->session};
    memcpy((uint8_t *)pending + offsetof(Pending, request), request, request->len);
    *relay->last = pending;
    relay->last = &pending->next;
    if (relay->unsent == NULL)
        relay->unsent = pending;
}

static void read_requests(Relay *relay)
{
    static union {
        struct fuse_in_header header;
        uint8_t bytes[CROFT_FUSE_MESSAGE_MAX];
    } request;

    while (relay->device.open && relay->device.readable) {
        ssize_t n = read(relay->device.fd, &request, sizeof request);
        uint32_t opcode = request.header.opcode;

        if (n < 0 && errno == EAGAIN)
            relay->device.readable = false;
        else if (n < 0 && errno != ENOENT && errno != EINTR)
            stop(relay);
        else if (n > 0 && opcode == FUSE_INIT)
            answer_init(relay, &request.header);
        /* The host keeps no count of lookups, and finishes whatever it has begun. */
        else if (n > 0 && opcode != FUSE_FORGET && opcode != FUSE_BATCH_FORGET &&
                 opcode != FUSE_INTERRUPT)
            queue_request(relay, &request.header);
    }
}

static void send_some(Relay *relay)
{
    if (relay->greeting.size > 0) {
        size_t size = CROFT_MIN(relay->greeting.size, CROFT_FRAME_PAYLOAD_MAX);

        stream_send(relay->stream, CROFT_RECORD_DATA, relay->greeting.data, size);
        croft_buffer_consume(&relay->greeting, size);
        return;
    }

    Pending *pending = relay->unsent;
    size_t left = sizeof pending->header + pending->header.size - relay->sent;
    size_t size = CROFT_MIN(left, CROFT_FRAME_PAYLOAD_MAX);

    stream_send(relay->stream, CROFT_RECORD_DATA,
                (uint8_t *)pending + offsetof(Pending, header) + relay->sent, size);
    relay->sent = size < left ? relay->sent + size : 0;
    if (size == left)
        relay->unsent = pending->next;
}

void relay_pump(Relay *relay)
{
    read_requests(relay);
    while (relay->stream != NULL && (relay->greeting.size > 0 || relay->unsent != NULL) &&
           stream_can_send(relay->stream))
        send_some(relay);
}
