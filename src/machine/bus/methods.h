/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the handlers of org.croft.Machine1 share. api/methods.h, which is generated, declares each
 * handler and its options. A handler makes one call and replies.
 */
#pragma once

#include "common/bus-names.h"
#include "common/options.h"
#include "machine/account/rights.h"
#include "machine/bus/caller.h"

#define CROFT_SANDBOXES_PATH CROFT_MANAGER_PATH "/sandbox"

/* A call that has been authorised. */
typedef struct {
    CroftHost *host;
    CroftCall *call;
    const struct CroftMethod *method;
    const char *path;
    const char *origin; /* the host that passed it on, or NULL */
    const CroftCaller *caller;
    CroftRights rights;
    CroftOwner owner; /* that of the rights */
    GVariant *options;
    const char *sandbox; /* the id of the object called, which the owner may see; or NULL */
} CroftBusRequest;

typedef struct CroftMethod {
    const char *name;
    const char *action;
    GVariant *(*handle)(CroftBusRequest *request, GError **error);
} CroftMethod;

/* Generated. It ends with a NULL name, and a method that it does not list is refused. */
extern const CroftMethod croft_methods[];

/* Or NULL. No two interfaces share a method's name. */
const CroftMethod *croft_bus_find_method(const char *name);

/* How one option is stored in its method's struct. A table of them ends with a NULL name. */
typedef struct {
    const char *name;
    CroftOptionType type;
    gsize offset;
    gsize has_offset; /* of the flag that says that it was given */
    gint64 min, max;
    gboolean required;
} CroftMethodOption;

/* Fills in the struct @parsed, whose pointers are good until the call has been answered. */
CROFT_MUST_USE gboolean croft_bus_request_parse(const CroftBusRequest *request,
                                                const CroftMethodOption *table, gpointer parsed,
                                                GError **error);

/* Adds the options that were given to the fields of a stream's request. */
void croft_bus_add_fields(GByteArray *fields, const CroftMethodOption *table, gconstpointer parsed);

/* The first argument, of type s. */
const char *croft_bus_request_get_name(const CroftBusRequest *request);

/* The argument of type h at @position, or -1. */
CROFT_MUST_USE int croft_bus_request_get_fd(const CroftBusRequest *request, gsize position,
                                            GError **error);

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

/* The size in the options of Create or Resume. */
#define CROFT_BUS_SIZE(options)                                                                    \
    {                                                                                              \
        (options)->size,                                                                           \
        {                                                                                          \
            .cpus = (options)->cpus, .memory = (options)->memory, .disk = (options)->disk          \
        }                                                                                          \
    }

/* Answers a call whose caller is known. */
typedef GVariant *(*CroftRouteFunc)(CroftBusRequest *request, GError **error);

/* Puts the objects on the bus. */
CROFT_MUST_USE gboolean croft_bus_export(CroftHost *host, CroftRouteFunc route, GError **error);
