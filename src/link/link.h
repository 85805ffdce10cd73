/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One machine's link: callers on one side, the guest's channel on the other, in one poll loop.
 *
 * The channel is always read, and the windows bound what that can leave queued for a caller.
 * Callers are read only while their window and the channel's queue have room.
 */
#pragma once

#include <libintl.h>

#include "channel/door.h"
#include "channel/frame.h"

#define _(text) gettext(text)

#define LINK_STREAMS_MAX 256
/* Apart from those, so that a port's visitors cannot keep its owner out. */
#define LINK_TUNNELS_MAX 512
#define LINK_SERVICE_CONNECTIONS_MAX 64 /* to each service */
/* More than all, so that croft-machined gets through when others have taken every stream. */
#define LINK_CALLERS_MAX                                                                           \
    (LINK_STREAMS_MAX + LINK_TUNNELS_MAX + CROFT_N_DOORS * LINK_SERVICE_CONNECTIONS_MAX + 64)
#define LINK_REQUEST_TIMEOUT_MS 10000
/* How long past a command's timeout the agent has to report it, and how much it may still send. */
#define LINK_TIMEOUT_GRACE_MS 5000
#define LINK_LATE_BYTES_MAX (4 * 1024 * 1024)
#define LINK_NEVER INT64_MAX

typedef enum {
    CALLER_ASKING,  /* its request is not all here */
    CALLER_WAITING, /* accepted; the agent knows nothing of it yet */
    CALLER_OPEN,
    CALLER_STATUS, /* link.status, until the count of jobs is known */
    CALLER_ENDING, /* its END is queued */
    CALLER_GONE,
} CallerState;

typedef enum {
    KIND_SYSTEM,   /* croft-machined's own, and one that has yet to say */
    KIND_COMMAND,  /* an owner's command or transfer */
    KIND_TUNNEL,   /* an owner's connection */
    KIND_LISTENER, /* ours, for a service; it has no socket */
    KIND_BARE,     /* a guest's connection to a service */
    KIND_VISITS,   /* ours, which lets dials be deferred; it has no socket */
} CallerKind;

typedef struct {
    int fd;
    int passed_fd;
    CallerState state;
    CallerKind kind;
    bool input_ended, output_ended; /* an EOF has gone to the agent; one has come from it */
    int64_t request_deadline;
    /* Of a command with a timeout; otherwise 0. */
    int64_t timeout_at, give_up_at;
    size_t late_bytes;
    bool is_held_back; /* by a reader that is slow */
    bool has_status;   /* its END would have one */
    uint32_t stream;
    CroftBuffer in, out;
    size_t request_left, data_left; /* of the record at the head of @in */
    size_t window;                  /* what we may still send to the agent */
    size_t uncredited;              /* what the agent has sent since our last credit */
    const CroftDoor *door;          /* of a listener or a bare one */
    bool is_deferred;               /* a waiting dial that the agent is not to hear of yet */
    uint64_t deferred_in;           /* the epoch in which its caller was told so, or 0 */
    /* Of a bare one's socket. */
    bool read_ended, write_ended, write_failed, hung_up;
    int64_t reset_at;
} Caller;

typedef enum {
    CHANNEL_DETACHED,
    CHANNEL_GREETING,
    CHANNEL_READY,
    CHANNEL_REFUSED, /* the agent speaks another version */
} ChannelState;

typedef struct {
    int fd;
    ChannelState state;
    uint64_t epoch;
    unsigned agent_version;
    int64_t greeted_at;
    int64_t welcome_deadline;
    size_t skipped;
    CroftBuffer in, out;
} Channel;

typedef struct {
    bool wanted;
    uint64_t asked_in; /* the epoch in which the agent was asked to listen */
} Service;

typedef struct {
    uint64_t asked_in; /* an epoch */
    bool is_promised;
} Visits;

typedef struct {
    Channel channel;
    Service services[CROFT_N_DOORS];
    Visits visits;
    char ticket[CROFT_TICKET_MAX + 1];
    Caller *callers[LINK_CALLERS_MAX];
    size_t n_callers;
    uint32_t last_stream;
    uint32_t jobs;
    int64_t now, busy_at; /* monotonic milliseconds */
} Link;

/* Serves the listening socket. Returns only if poll fails. */
void croft_link_serve(int listener);

unsigned croft_link_count(const Link *link, CallerKind kind);
/* Those of owners, which keep a sandbox awake. */
unsigned croft_link_count_streams(const Link *link);

/* Takes @fd. */
void croft_channel_attach(Link *link, int fd);
void croft_channel_read(Link *link);
void croft_channel_write(Link *link);
bool croft_channel_has_room(const Channel *channel);
/* Fails the streams that wait for an agent that will not come. Returns when to look again. */
int64_t croft_channel_check_waiting(Link *link);

Caller *croft_caller_new(int fd, int64_t now);
void croft_caller_free(Caller *caller);
bool croft_caller_wants_input(const Caller *caller);
void croft_caller_read(Link *link, Caller *caller);
void croft_caller_leave(Link *link, Caller *caller);
/* Does all that can be done without waiting. Returns when to call again at the latest. */
int64_t croft_caller_advance(Link *link, Caller *caller);
void croft_caller_send(Caller *caller, CroftRecordType type, const void *payload, size_t size);
void croft_caller_fail(Link *link, Caller *caller, const char *code, const char *message);
/* Fails every caller in @state. */
void croft_callers_fail(Link *link, CallerState state, const char *code, const char *message);

/* A stream of the link's own. Write its request's fields to its input, and then start it. */
Caller *croft_own_caller_new(Link *link, CallerKind kind, const CroftDoor *door, int fd);
void croft_own_caller_start(Link *link, Caller *caller);

/* Takes the agent's answer to "visits". */
void croft_visits_drain(Link *link);
/* Tells a deferred dial that it may wait, or lets it go ahead. */
void croft_visits_consider(Link *link, Caller *caller);

/* Returns NULL, or what is wrong with the request. */
const char *croft_services_set(Link *link, CroftFields request);
/* Asks the agent for the listeners that this epoch lacks. */
void croft_services_listen(Link *link);
/* Takes up the connections that the agent has announced. */
void croft_listener_drain(Link *link, Caller *listener);
void croft_bare_read(Caller *caller);
/* Writes to the service. Returns when to call again at the latest. */
int64_t croft_bare_drain(Link *link, Caller *caller);
