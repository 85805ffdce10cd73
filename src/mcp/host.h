/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * All that MCP's tools need of the program that serves them: a way to call the REST API as the
 * client. "croft mcp" sends the call to a gateway; the gateway runs it in place.
 */
#pragma once

#include "common/error.h"

typedef struct CroftMcpHost CroftMcpHost;
typedef struct CroftMcpTool CroftMcpTool;

typedef struct {
    const char *method;
    const char *pattern;  /* as the gateway's table of routes has it */
    const char *names[2]; /* what its stars stand for */
    const char *query;    /* or NULL */
    GBytes *body;         /* or NULL */
} CroftMcpRequest;

/* Takes the next part of an answer. Returns whether it wants more. */
typedef gboolean (*CroftMcpSink)(const guint8 *bytes, gsize size, gpointer data);

struct CroftMcpHost {
    /* An answer that is an error is a failure. */
    gboolean (*exchange)(const CroftMcpHost *host, const CroftMcpRequest *request,
                         CroftMcpSink sink, gpointer sink_data, GError **error);
    gpointer data;

    /* The rest may be NULL. */
    GVariant *defaults;            /* a{sv}: fields for each new sandbox */
    const CroftMcpTool *own_tools; /* beside the common ones */
};
