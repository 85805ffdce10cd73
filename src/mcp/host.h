/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What MCP's tools need from the program that serves them: a way to call the REST API as the
 * client. "croft mcp" sends the call to a gateway; the gateway runs it in-process.
 */
#pragma once

#include "common/error.h"

typedef struct CroftMcpHost CroftMcpHost;
typedef struct CroftMcpTool CroftMcpTool;

typedef struct {
    const char *method;
    const char *pattern;  /* as the gateway's table of routes has it */
    const char *names[2]; /* the values of its wildcards */
    const char *query;    /* or NULL */
    GBytes *body;         /* or NULL */
} CroftMcpRequest;

/* Receives the next part of a response. Returns whether it wants more. */
typedef gboolean (*CroftMcpSink)(const guint8 *bytes, gsize size, gpointer data);

struct CroftMcpHost {
    /* Fails if the response has an error status. */
    gboolean (*exchange)(const CroftMcpHost *host, const CroftMcpRequest *request,
                         CroftMcpSink sink, gpointer sink_data, GError **error);
    gpointer data;

    /* The rest may be NULL. */
    GVariant *defaults;            /* a{sv}: fields for each new sandbox */
    const CroftMcpTool *own_tools; /* beside the common ones */
    const char *choice;            /* the only tools and groups to serve, with commas between */
    /* Sends the client a notification, and consumes it. It is called from another thread. */
    void (*notify)(const CroftMcpHost *host, GVariant *notification);
};
