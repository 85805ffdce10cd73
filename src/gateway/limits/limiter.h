/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Allocates a resource that requests may wait for. Waiters are served first come, first served,
 * except that one whose group is at its limit does not block the rest. Thread-safe.
 */
#pragma once

#include <poll.h>

#include "gateway/limits/group.h"

#define CROFT_LIMITER_WAIT_SECONDS 60

typedef struct CroftLimiter CroftLimiter;

/* What one request holds. Its address must not change while its amount is above 0. */
typedef struct {
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS];
    gint64 amount;
} CroftAllocation;

CroftLimiter *croft_limiter_new(CroftLimitedResource resource);
void croft_limiter_free(CroftLimiter *limiter);

/*
 * Adds @amount to @allocation. FALSE on a timeout, or if poll() reported anything for @client
 * meanwhile; its descriptor may be -1.
 *
 * Requests that hold some and need more could deadlock. To prevent that, one of them at a time in
 * each group may exceed the group's limit.
 */
gboolean croft_limiter_take(CroftLimiter *limiter, CroftAllocation *allocation, gint64 amount,
                            struct pollfd client);

/* Releases the whole allocation. */
void croft_limiter_release(CroftLimiter *limiter, CroftAllocation *allocation);
