/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/volumes/relay.h"

#include <errno.h>
#include <linux/fuse.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/volumes/open-files.h"
#include "channel/volume.h"

#define PAGE 4096
#define BACKGROUND_REQUESTS 64
#define LOCK_PAUSE_MS_MAX 100

/* From its header on, this is the message as it is sent. */
typedef struct Pending {
    struct Pending *next;
    int64_t pause_ms, retry_at; /* while it waits for a lock */
    bool is_interrupted;
    CroftVolumeHeader header;
    struct fuse_in_header request;
    uint8_t rest[];
} Pending;

struct Relay {
    Watch device;
    uint64_t session;
    bool read_only;
    OpenFiles open_files;
    Pending *first, **last; /* all that have no reply, oldest first */
    Pending *blocked;       /* but for those that wait to ask for a lock again */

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

Relay *relay_new(bool read_only)
{
    Relay *relay = croft_allocate(sizeof *relay);

    relay->read_only = read_only;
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
    return relay->open_files.tree != NULL || relay->first != NULL;
}

static void disconnect(Relay *relay)
{
    if (relay->stream != NULL)
        stream_end(relay->stream, NULL);
}

static void free_list(Pending *pending)
{
    for (Pending *next; pending != NULL; pending = next) {
        next = pending->next;
        free(pending);
    }
}

static void stop(Relay *relay)
{
    disconnect(relay);
    watch_close(&relay->device);
    open_files_clear(&relay->open_files);
    free_list(relay->first);
    free_list(relay->blocked);
    *relay = (Relay){.last = &relay->first, .read_only = relay->read_only};
}

void relay_free(Relay *relay)
{
    stop(relay);
    free(relay);
}

/* It fails if the caller has been killed meanwhile, which leaves nothing to do. */
static bool tell_kernel(Relay *relay, const void *message, size_t size)
{
    return write(relay->device.fd, message, size) >= 0;
}

static void queue(Relay *relay, Pending *pending)
{
    pending->next = NULL;
    *relay->last = pending;
    relay->last = &pending->next;
    if (relay->unsent == NULL)
        relay->unsent = pending;
}

/* Takes it off the list. NULL if no such request has been sent. */
static Pending *take_pending(Relay *relay, uint64_t unique)
{
    Pending **link = &relay->first;

    while (*link != relay->unsent && (*link)->request.unique != unique)
        link = &(*link)->next;
    if (*link == relay->unsent)
        return NULL;

    Pending *pending = *link;
    if ((*link = pending->next) == NULL)
        relay->last = link;
    return pending;
}

static void count_opens(Relay *relay, const struct fuse_in_header *request,
                        const struct fuse_out_header *reply, const uint8_t *body)
{
    uint64_t inode = request->nodeid;

    if (request->opcode == FUSE_CREATE && reply->len >= sizeof *reply + sizeof inode)
        memcpy(&inode, body, sizeof inode);
    if (request->opcode == FUSE_RELEASE)
        open_files_count(&relay->open_files, inode, -1);
    else if ((request->opcode == FUSE_OPEN || request->opcode == FUSE_CREATE) && reply->error == 0)
        open_files_count(&relay->open_files, inode, 1);
}

static void take_reply(Relay *relay, const struct fuse_out_header *reply, const uint8_t *bytes)
{
    Pending *pending = reply->unique != 0 ? take_pending(relay, reply->unique) : NULL;

    if (reply->unique == 0 && reply->error == CROFT_FUSE_NOTIFY_LOCKS) {
        open_files_note_locks(&relay->open_files, bytes + sizeof *reply,
                              reply->len - sizeof *reply);
    } else if (pending != NULL && pending->request.opcode == FUSE_SETLKW &&
               reply->error == -EAGAIN) {
        pending->pause_ms = CROFT_MIN(2 * pending->pause_ms + 1, LOCK_PAUSE_MS_MAX);
        pending->retry_at = loop_now() + pending->pause_ms;
        pending->next = relay->blocked;
        relay->blocked = pending;
    } else {
        tell_kernel(relay, bytes, reply->len);
        if (pending != NULL)
            count_opens(relay, &pending->request, reply, bytes + sizeof *reply);
        free(pending);
    }
}

static size_t take_replies(Stream *stream, const uint8_t *data, size_t size)
{
    Relay *relay = stream->data;
    struct fuse_out_header reply;

    received += (int64_t)size;
    croft_buffer_append(&relay->reply, data, size);
    while (relay->reply.size >= sizeof reply) {
        memcpy(&reply, relay->reply.data, sizeof reply);
        reply.len = CROFT_MAX(reply.len, sizeof reply);
        if (relay->reply.size < reply.len)
            break;
        take_reply(relay, &reply, relay->reply.data);
        croft_buffer_consume(&relay->reply, reply.len);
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

void relay_connect(Relay *relay, Stream *stream)
{
    static const StreamHandler handler = {.release = release, .take = take_replies};

    disconnect(relay);
    open_files_declare(&relay->open_files, &relay->greeting);
    relay->stream = stream;
    stream->handler = &handler;
    stream->data = relay;
    stream->input_wanted = stream->outlasts_commands = true;
}

/* There is no cache of writes: with one, the kernel would trust its own idea of a file's size. */
static void answer_init(Relay *relay, const struct fuse_in_header *request)
{
    const struct fuse_init_in *offer = (const void *)(request + 1);
    /* Sandboxes that only read must share nothing, so their locks are their own kernel's. */
    uint32_t locks = relay->read_only ? 0 : FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS;
    struct {
        struct fuse_out_header header;
        struct fuse_init_out body;
    } reply = {
        {sizeof reply, 0, request->unique},
        {
            .major = FUSE_KERNEL_VERSION,
            .minor = CROFT_FUSE_MINOR,
            .max_readahead = UINT32_MAX,
            .flags = offer->flags &
                     (FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA |
                      FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO | FUSE_ASYNC_DIO |
                      FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS | locks),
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

    memset(pending, 0, offsetof(Pending, request));
    pending->header = (CroftVolumeHeader){CROFT_VOLUME_REQUEST, request->len, relay->session};
    memcpy((uint8_t *)pending + offsetof(Pending, request), request, request->len);
    queue(relay, pending);
}

/* Only a wait for a lock is given up. The host finishes whatever else it has begun. */
static void note_interrupt(Pending *list, const struct fuse_in_header *request)
{
    const struct fuse_interrupt_in *interrupt = (const void *)(request + 1);

    for (; list != NULL; list = list->next)
        list->is_interrupted |= list->request.unique == interrupt->unique;
}

static void take_request(Relay *relay, const struct fuse_in_header *request)
{
    switch (request->opcode) {
    case FUSE_INIT:
        answer_init(relay, request);
        break;
    case FUSE_INTERRUPT:
        note_interrupt(relay->first, request);
        note_interrupt(relay->blocked, request);
        break;
    /* The host keeps no count of lookups. */
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
        break;
    default:
        queue_request(relay, request);
    }
}

static void retry_locks(Relay *relay)
{
    for (Pending **link = &relay->blocked, *pending; (pending = *link) != NULL;) {
        struct fuse_out_header interrupted = {sizeof interrupted, -EINTR, pending->request.unique};

        if (!pending->is_interrupted && loop_now() < pending->retry_at) {
            loop_wake_at(pending->retry_at);
            link = &pending->next;
            continue;
        }
        *link = pending->next;
        if (pending->is_interrupted) {
            tell_kernel(relay, &interrupted, sizeof interrupted);
            free(pending);
        } else {
            pending->header.kind = CROFT_VOLUME_REQUEST;
            queue(relay, pending);
        }
    }
}

static void read_requests(Relay *relay)
{
    static union {
        struct fuse_in_header header;
        uint8_t bytes[CROFT_FUSE_MESSAGE_MAX];
    } request;

    while (relay->device.open && relay->device.readable) {
        ssize_t n = read(relay->device.fd, &request, sizeof request);

        if (n < 0 && errno == EAGAIN)
            relay->device.readable = false;
        else if (n < 0 && errno != ENOENT && errno != EINTR)
            stop(relay);
        else if (n > 0)
            take_request(relay, &request.header);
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
    retry_locks(relay);
    while (relay->stream != NULL && (relay->greeting.size > 0 || relay->unsent != NULL) &&
           stream_can_send(relay->stream))
        send_some(relay);
}
