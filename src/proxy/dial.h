/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Connections to hosted ports. Making one costs a call to croft-machined and a TCP handshake in the
 * guest, so one that has served is kept briefly for a request that shows the same tokens. One
 * that goes over the network card is kept after it has closed too, and then connects again.
 */
#pragma once

#include "channel/stream.h"
#include "proxy/card.h"
#include "proxy/proxy.h"
#include "proxy/request.h"

#define CROFT_DIAL_KEPT_MAX 32 /* for one sandbox */
#define CROFT_DIAL_KEPT_SPAN G_TIME_SPAN_SECOND
/* A server that takes one connection at a time must get to the others. */
#define CROFT_DIAL_REUSE_SPAN (10 * G_TIME_SPAN_SECOND)
/* How long a port is left to the channel after the network card has failed. */
#define CROFT_DIAL_CHANNEL_SPAN (10 * G_TIME_SPAN_SECOND)
#define CROFT_DIAL_CHANNEL_PORTS_MAX 4096

typedef struct CroftDials CroftDials;

typedef struct {
    int stream;
    CroftCard card; /* its socket is -1 if the stream carries the bytes */
    CroftDecoder *decoder;
    CroftPermit *permit;

    guint port;
    GStrv tokens;
    gint64 opened_at, kept_at;
    gboolean is_retired; /* it has been sent EOF */
    gboolean is_reused;  /* its connection has served a request before */
} CroftDial;

CroftDials *croft_dials_new(CroftProxy *proxy);
void croft_dials_free(CroftDials *dials);
guint croft_dials_count_kept(CroftDials *dials);

/* The parameters of CheckVisit, floating. */
GVariant *croft_visit_parameters(const CroftRequest *request);

/* A new connection, or a kept one or NULL. @socket is the visitor's. */
CroftDial *croft_dials_open(CroftDials *dials, const CroftRequest *request, int socket,
                            GError **error);
CroftDial *croft_dials_take(CroftDials *dials, const CroftRequest *request, int socket);

/* Takes @dial, which has carried a whole answer. */
void croft_dials_keep(CroftDials *dials, const CroftRequest *request, CroftDial *dial,
                      gboolean keeps_alive);

void croft_dial_free(CroftDial *dial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftDial, croft_dial_free)
