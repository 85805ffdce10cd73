/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which ports have a URL, and who may use them. */
#pragma once

#include <gio/gunixfdlist.h>

#include "api/limits.h"
#include "machine/records/ports.h"

#define CROFT_PORTS_MAX 256

/* A floating a{sv}. */
GVariant *croft_port_host(CroftHost *host, const char *sandbox, const CroftPortChange *change,
                          GError **error);
CROFT_MUST_USE gboolean croft_port_unhost(CroftHost *host, const char *sandbox, gint64 port,
                                          GError **error);

/* A floating aa{sv}. */
GVariant *croft_ports_list(CroftHost *host, const char *sandbox, gboolean with_tokens,
                           GError **error);

typedef struct {
    const char *subdomain;
    gint64 port;
    GVariant *tokens;     /* an as, or NULL */
    gboolean use_nic;     /* rather than the channel */
    gboolean is_remote;   /* the request came to another host */
    GVariant *candidates; /* an as of values that may be tokens or the application's own, or NULL */
} CroftPortAccess;

/* Returns an a{sv}, which is not floating, as CheckVisit gives it. */
GVariant *croft_port_check_access(CroftHost *host, const CroftPortAccess *access, GError **error);
