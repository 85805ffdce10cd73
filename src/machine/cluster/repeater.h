/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a function again and again, on a thread of its own. */
#pragma once

#include <glib.h>

typedef struct CroftRepeater CroftRepeater;

/* Sets *@pause, the least time until its next run. After a failure it gets a longer one. */
typedef gboolean (*CroftRepeatFunc)(gpointer data, GTimeSpan *pause, GError **error);

/* After each pause it waits for a wake, but for no longer than @period. */
CroftRepeater *croft_repeater_new(const char *name, GTimeSpan period, CroftRepeatFunc func,
                                  gpointer data);
/* @func is not running when this returns. */
void croft_repeater_free(CroftRepeater *repeater);

/* It runs a moment later, when the operation that woke it has replied. This does not block. */
void croft_repeater_wake(CroftRepeater *repeater);
