/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A real croft-link, started as systemd would start it, and what its callers do. */
#pragma once

#include <sys/types.h>

#include "channel/stream.h"
#include "common/file.h"
#include "support/suite.h"

typedef struct {
    char *folder; /* removed with all in it by croft_test_link_tear_down() */
    char *socket;
    int listener;
    pid_t pid;
} CroftTestLink;

extern CroftTestLink test_link;

/* A stream, read to its END. */
typedef struct {
    GString *out, *err;
    GPtrArray *infos; /* CroftRecord */
    CroftRecord *end;
} Outcome;

void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

void croft_test_link_set_up(void);
/* Fails if the link has died. */
void croft_test_link_tear_down(void);
/* Kills it, and starts another on the same socket. */
void croft_test_link_restart(void);
void croft_test_link_attach(int channel);

gint64 croft_test_deadline(void);
GBytes *croft_test_noise(GRand *rand, gsize size);

/* After the operation come pairs of a field's name and value, and a NULL. */
G_GNUC_NULL_TERMINATED int open_stream(const char *operation, ...);
#define CALL(...) collect(open_stream(__VA_ARGS__, NULL))

CroftRecord *receive(int stream);
void send_record(int stream, CroftRecordType type, const void *payload, gsize size);
void send_number(int stream, CroftRecordType type, const char *name, gint64 value);

/* Closes @stream. */
Outcome *collect(int stream);

/* A field of the END; -1 if it is absent. */
gint64 result_of(const Outcome *outcome, const char *name);

/* These take @outcome. The second checks the error's code and a part of its message. */
#define assert_done(outcome) croft_test_check_end(outcome, NULL, NULL, __LINE__)
#define assert_fails(outcome, code, part) croft_test_check_end(outcome, code, part, __LINE__)
void croft_test_check_end(Outcome *outcome, const char *code, const char *part, int line);
