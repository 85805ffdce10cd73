/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Work that may block, done in a child with the user's rights. It is never killed: when the caller
 * leaves, its input or output fails, and it cleans up.
 *
 * Its stdout goes to the caller, by splicing. Its input comes through a ring of slots that it
 * shares with the agent, and that the disk can write from directly: a pipe would copy each page
 * twice more.
 */
#pragma once

#include "agent/transport/stream.h"

/* The deepest entry of a listing, with its link's target and its metadata. */
#define WORKER_INFO_MAX (36 * 1024)

typedef enum {
    WORKER_READS,  /* as the request's user, in account_folder() */
    WORKER_WRITES, /* the same, and it takes input */
    WORKER_SYSTEM, /* as root, and never frozen */
} WorkerKind;

typedef bool (*WorkerFunc)(CroftFields request, CroftBuffer *result, Failure *failure);

bool worker_start(Stream *stream, CroftFields request, WorkerFunc func, WorkerKind kind,
                  Failure *failure);

/* The same for a request that must have a "path". */
bool worker_start_on_path(Stream *stream, CroftFields request, WorkerFunc func, WorkerKind kind,
                          Failure *failure);

/* The rest is for the child. An INFO arrives before any output that is written after it.
 * False if the caller has left. */
bool worker_send_info(const CroftBuffer *fields);

/*
 * The next piece of input, which is valid until the next call. It starts on a page, and all but the
 * last are whole pages. @size is 0 after the caller's EOF. NULL if the upload was cut off.
 */
const uint8_t *worker_take_input(size_t *size, Failure *failure);

/* The home of the request's user. */
const char *worker_home(void);

/* For a process that the child has forked to outlive the stream: lets go of that. */
bool worker_detach(void);

bool worker_is_abandoned(int wait_ms);
/* Until @fd can be read. False if the caller has left. */
bool worker_await(int fd);
