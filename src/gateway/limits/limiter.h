/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Hands out a resource that requests may wait for. They are served in the order of their coming,
 * but one whose share is full holds up nobody behind it. Any thread may call.
 */
#pragma once

#include <poll.h>

#include "gateway/limits/group.h"

#define CROFT_LIMITER_WAIT_SECONDS 60

typedef struct CroftLimiter CroftLimiter;

/* What one request has. It must not move while its amount is above 0. */
typedef struct {
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS];
    gint64 amount;
} CroftAllocation;

CroftLimiter *croft_limiter_new(CroftLimitedResource resource);
void croft_limiter_free(CroftLimiter *limiter);

/*
 * Adds @amount to @allocation. FALSE if there was no room in time, or if poll() reported anything
 * for
 * @client meanwhile; its descriptor may be -1.
 *
 * Requests that have some and need more could all wait for each other. So in each share one of them
 * at a time may pass the share's limit.
 */
gboolean croft_limiter_take(CroftLimiter *limiter, CroftAllocation *allocation, gint64 amount,
                            struct pollfd client);

/* Gives all of it back. */
void croft_limiter_release(CroftLimiter *limiter, CroftAllocation *allocation);
