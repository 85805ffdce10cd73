/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The few things that croft-machined asks of systemd. */
#pragma once

#include "machine/base/host.h"

/* Both return when the job is queued. */
CROFT_MUST_USE gboolean croft_unit_start(CroftHost *host, const char *unit, GError **error);
CROFT_MUST_USE gboolean croft_unit_stop(CroftHost *host, const char *unit, GError **error);

/* Starts a oneshot service, and waits for it. Its own timeout bounds the wait. */
CROFT_MUST_USE gboolean croft_unit_run(CroftHost *host, const char *unit, GError **error);

typedef enum {
    CROFT_UNIT_INACTIVE,
    CROFT_UNIT_CHANGING,
    CROFT_UNIT_ACTIVE,
    CROFT_UNIT_FAILED,
} CroftUnitState;

CROFT_MUST_USE gboolean croft_unit_get_state(CroftHost *host, const char *unit,
                                             CroftUnitState *state, GError **error);

/* The instance names of the loaded units TEMPLATE@*. */
GPtrArray *croft_unit_list_instances(CroftHost *host, const char *template, GError **error);

/* Both take a floating a(sv). */
CROFT_MUST_USE gboolean croft_unit_set_properties(CroftHost *host, const char *unit,
                                                  GVariant *properties, GError **error);
CROFT_MUST_USE gboolean croft_unit_start_transient(CroftHost *host, const char *unit,
                                                   GVariant *properties, GError **error);
