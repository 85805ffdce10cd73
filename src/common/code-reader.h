/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads the messages of a guest's interpreter (docs/channel.md). A guest may send anything, so each
 * is rebuilt from the members that we know, and held to the limits that the guest was given.
 */
#pragma once

#include "api/limits.h"
#include "common/error.h"

typedef enum {
    CROFT_CODE_NONE, /* more bytes are needed */
    CROFT_CODE_STARTED,
    CROFT_CODE_STDOUT, /* s, or ay if it holds a NUL */
    CROFT_CODE_STDERR,
    CROFT_CODE_RESULT,   /* a{sv}: the API's CodeResult */
    CROFT_CODE_END,      /* a{sv}: its Execution, without stdout, stderr and results */
    CROFT_CODE_CONTEXTS, /* aa{sv}: its CodeContexts */
} CroftCodeType;

typedef struct {
    gsize stream_bytes; /* of stdout, and of stderr */
    gsize result_bytes;
} CroftCodeLimits;

#define CROFT_CODE_STREAM_LIMITS                                                                   \
    {                                                                                              \
        CROFT_COMMAND_OUTPUT_MAX, CROFT_CODE_RESULTS_BYTES_MAX                                     \
    }

/* Is asked before a message of that size is parsed, and while its @bytes gather. */
typedef gboolean (*CroftCodeReserveFunc)(gsize bytes, gsize values, gboolean is_whole,
                                         gpointer data, GError **error);

typedef struct CroftCodeReader CroftCodeReader;

/* @reserve may be NULL. */
CroftCodeReader *croft_code_reader_new(CroftCodeLimits limits, CroftCodeReserveFunc reserve,
                                       gpointer data);
void croft_code_reader_free(CroftCodeReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftCodeReader, croft_code_reader_free)

/* Call it only after CROFT_CODE_NONE. */
void croft_code_reader_feed(CroftCodeReader *reader, const void *bytes, gsize size);

/* A refusal is a failure, as is a message out of order. @value is a new reference, or NULL. */
CROFT_MUST_USE gboolean croft_code_reader_next(CroftCodeReader *reader, CroftCodeType *type,
                                               GVariant **value, GError **error);

/* For a stream that ended before its last message. Returns FALSE. */
gboolean croft_code_fail_cut(gboolean timed_out, GError **error);

/* The bytes of a value of type s or ay. */
const char *croft_code_get_text(GVariant *text, gsize *size);
