/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An application's answer on its way to the visitor: the head is edited, and the end is found. */
#pragma once

#include "proxy/body.h"
#include "proxy/request.h"

/* How many answers of the 1xx kind may come first. */
#define CROFT_ANSWER_INTERIM_MAX 16

typedef enum {
    CROFT_ANSWER_HEAD, /* Croft can still answer in the application's place */
    CROFT_ANSWER_BODY,
    CROFT_ANSWER_TUNNEL,
    CROFT_ANSWER_COMPLETE,
} CroftAnswerState;

typedef struct {
    const CroftRequest *request;
    CroftAnswerState state;
    gboolean has_begun; /* a byte has come */
    gboolean keeps_alive;
    guint interim;
    GByteArray *head;
    CroftBody body;
} CroftAnswer;

CroftAnswer *croft_answer_new(const CroftRequest *request);
void croft_answer_free(CroftAnswer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftAnswer, croft_answer_free)

/* Appends to @out what the visitor is to get. FALSE if the bytes are not HTTP. */
gboolean croft_answer_feed(CroftAnswer *answer, const guint8 *bytes, gsize size, GByteArray *out);

/* The application has closed its side. FALSE if that was too early. */
gboolean croft_answer_end(CroftAnswer *answer, GByteArray *out);
