/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Pauses the guests that go on taking memory while the host is short, since a guest can fill memory
 * faster than a save frees it. Their records still say "running", and calls on them wait for their
 * lock. So a new croft-machined runs them again, as it does after a copy.
 */
#pragma once

#include "machine/records/sandboxes.h"

typedef struct CroftThrottle CroftThrottle;

CroftThrottle *croft_throttle_new(CroftHost *host);

/* Releases all, and waits for that. */
void croft_throttle_free(CroftThrottle *throttle);

/* Pauses each that has grown by its share of @slack bytes since the first call after a release. */
void croft_throttle_review(CroftThrottle *throttle, gint64 slack);

/* Lets all run again. */
void croft_throttle_release(CroftThrottle *throttle);

/* A paused sandbox with its lock, or NULL. Its machine is marked as to be reconciled. */
CroftSandbox *croft_throttle_take(CroftThrottle *throttle, const char *id);

/*
 * For a shortage that nothing relieves: records the paused as suspended, and releases their locks.
 */
void croft_throttle_suspend(CroftThrottle *throttle);

guint croft_throttle_count(CroftThrottle *throttle);
