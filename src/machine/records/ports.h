/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ports that have a URL. */
#pragma once

#include "machine/base/host.h"

#define CROFT_PORT_EVERY 0

#define CROFT_PORT_UNCHANGED (-1)

typedef struct {
    gint64 port;
    int public; /* these two are TRUE, FALSE or CROFT_PORT_UNCHANGED */
    int localhost;
    gboolean rotate;
    /* NULL leaves one of these as it is, and an empty one removes it. */
    const char *host_header;
    const char *https_ports;
} CroftPortChange;

typedef struct {
    const char *id; /* changes whenever those who were let in must be cut off */
    const char *sandbox;
    const char *owner; /* its id, as text */
    gint64 port;
    const char *token;
    gboolean public;
    gboolean localhost;
    const char *host_header; /* or NULL */
    const char *https_ports; /* numbers with commas between them, or NULL */
} CroftPortRecord;

/* The record that holds for @port: its own, or else that of CROFT_PORT_EVERY. */
CroftPortRecord *croft_records_find_port(CroftHost *host, const char *sandbox, gint64 port,
                                         GError **error);

GPtrArray *croft_records_list_ports(CroftHost *host, const char *sandbox, GError **error);

/* The count of those beside @port, or -1. */
gint64 croft_records_count_other_ports(CroftHost *host, const char *sandbox, gint64 port,
                                       GError **error);

/* The tokens on this host that begin with the same few digits as @token. */
GStrv croft_records_list_similar_tokens(CroftHost *host, const char *token, GError **error);

/* Both return the ids whose connections must end. The first belongs in a transaction. */
GStrv croft_records_put_port(CroftHost *host, const char *sandbox, const CroftPortChange *change,
                             GError **error);
GStrv croft_records_delete_port(CroftHost *host, const char *sandbox, gint64 port, GError **error);
