/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The link's state and limits, which all its parts share. */
#pragma once

#include <libintl.h>

#include "channel/frame.h"
#include "channel/host-service.h"

#define _(text) gettext(text)

#define LINK_STREAMS_MAX 256
/* Apart from those, so that a hosted port's clients cannot keep its owner out. */
#define LINK_TUNNELS_MAX 512
#define LINK_SERVICE_CONNECTIONS_MAX 64 /* to each service */
/* More than all, so that croft-machined gets through when others have taken every stream. */
#define LINK_CALLERS_MAX                                                                           \
    (LINK_STREAMS_MAX + LINK_TUNNELS_MAX + CROFT_N_HOST_SERVICES * LINK_SERVICE_CONNECTIONS_MAX +  \
     64)
#define LINK_REQUEST_TIMEOUT_MS 10000
/* How long past a command's timeout the agent has to report it, and how much it may still send. */
#define LINK_TIMEOUT_GRACE_MS 5000
#define LINK_LATE_BYTES_MAX (4 * 1024 * 1024)
#define LINK_NEVER INT64_MAX

typedef enum {
    CALLER_REQUESTING, /* its request is not all here */
    CALLER_WAITING,    /* accepted; the agent knows nothing of it yet */
    CALLER_OPEN,
    CALLER_STATUS, /* link.status, until the count of jobs is known */
    CALLER_ENDING, /* its END is queued */
    CALLER_GONE,
} CallerState;

typedef enum {
    KIND_SYSTEM,   /* croft-machined's own, or one whose request has not arrived */
    KIND_COMMAND,  /* an owner's command or transfer */
    KIND_TUNNEL,   /* an owner's connection */
    KIND_VOLUME,   /* from croft-volume. Processes need it until they are frozen */
    KIND_LISTENER, /* ours, for a service; it has no socket */
    KIND_RAW,      /* a guest's connection to a service: bytes, not records */
    KIND_HOSTED,   /* ours, of the operation "visits": see deferred.h. No socket */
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
    size_t request_left, data_left;  /* of the record at the head of @in */
    size_t window;                   /* what we may still send to the agent */
    size_t uncredited;               /* what the agent has sent since our last credit */
    const CroftHostService *service; /* of a listener or a raw one */
    bool is_deferred;                /* a waiting dial that is not sent to the agent yet */
    uint64_t deferred_in;            /* the epoch in which its caller was told so, or 0 */
    /* Of a raw one's socket. */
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
} ServiceState;

typedef struct {
    uint64_t asked_in; /* an epoch */
    bool is_confirmed;
} HostedState;

typedef struct {
    Channel channel;
    ServiceState services[CROFT_N_HOST_SERVICES];
    HostedState hosted;
    char ticket[CROFT_TICKET_MAX + 1];
    Caller *callers[LINK_CALLERS_MAX];
    size_t n_callers;
    uint32_t last_stream;
    uint32_t jobs;
    int64_t now, busy_at; /* monotonic milliseconds */
} Link;

/* Callers of that kind that have not gone. */
unsigned croft_link_count(const Link *link, CallerKind kind);
/* Owners' commands, transfers and connections, which keep a sandbox awake. */
unsigned croft_link_count_streams(const Link *link);

/* Whether the agent is there, and more may be queued for it. */
bool croft_channel_has_room(const Channel *channel);
