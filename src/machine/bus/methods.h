/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The handlers of org.croft.Machine1. Each decodes, makes one call and replies. */
#pragma once

#include "common/options.h"
#include "machine/account/rights.h"
#include "machine/bus/caller.h"

#define CROFT_BUS_NAME "org.croft.Machine1"
#define CROFT_MANAGER_PATH "/org/croft/Machine1"
#define CROFT_SANDBOXES_PATH CROFT_MANAGER_PATH "/sandbox"

/* A call that has been authorised. */
typedef struct {
    CroftHost *host;
    CroftCall *call;
    const CroftCaller *caller;
    CroftRights rights;
    CroftOwner owner; /* that of the rights */
    GVariant *options;
    const char *sandbox; /* the id of the object called, which the owner may see; or NULL */
} CroftBusRequest;

typedef struct {
    const char *name;
    const char *action;
    GVariant *(*handle)(CroftBusRequest *request, GError **error);
    gboolean has_options; /* if not, any option is an error */
} CroftMethod;

/* Each ends with a NULL name. A method that none of them lists is refused. */
extern const CroftMethod croft_manager_methods[];
extern const CroftMethod croft_snapshot_methods[];
extern const CroftMethod croft_sandbox_methods[];
extern const CroftMethod croft_stream_methods[];
extern const CroftMethod croft_network_methods[];
extern const CroftMethod croft_key_methods[];
extern const CroftMethod croft_env_methods[];
extern const CroftMethod croft_port_methods[];
extern const CroftMethod croft_fleet_methods[];

/* The first argument, of type s. */
const char *croft_bus_request_get_name(const CroftBusRequest *request);

/* The reply of one value, or NULL for NULL. */
GVariant *croft_reply_one(GVariant *value);
/* The empty reply, or NULL unless @done. */
GVariant *croft_reply_done(gboolean done);
/* Takes @stream, or returns NULL for -1. */
GVariant *croft_reply_stream(CroftBusRequest *request, int stream);

CROFT_MUST_USE gboolean croft_bus_require(gboolean given, const char *option, GError **error);

/* @labels may be NULL. */
CROFT_MUST_USE gboolean croft_bus_check_labels(GVariant *labels, GError **error);
CROFT_MUST_USE gboolean croft_bus_check_variables(GVariant *variables, GError **error);

/* Puts the objects on the bus. */
CROFT_MUST_USE gboolean croft_bus_export(CroftHost *host, GError **error);
