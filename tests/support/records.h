/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-machined's records in a scratch folder, with nothing else of the service. */
#pragma once

#include "machine/account/owner.h"
#include "support/suite.h"

extern CroftHost test_host;
extern const CroftOwner test_ann, test_ben;

/* The fixture. It has those two owners, and the default settings. */
void records_up(void);
void records_down(void);

/* Starts afresh with empty records of that version, or opens them as the latest. */
void records_make_version(guint version);
void records_upgrade(void);

/* Both format one statement. The second returns its one column of its first row, or 0. */
void records_write(const char *format, ...) G_GNUC_PRINTF(1, 2);
double records_read(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Records a tiny sandbox named sNUMBER, whose id is the number in 20 digits. */
void records_add_sandbox(const CroftOwner *owner, int number, const char *state);
void records_set_state(int number, const char *state);
