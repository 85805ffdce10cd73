/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A cell that runs in a guest's interpreter. Freeing it before its end interrupts it. */
#pragma once

#include "common/code-reader.h"
#include "gateway/backend/guest-stream.h"

typedef struct CroftGuestCell CroftGuestCell;

/*
 * Passes on the request's fields, and waits until the guest has accepted the cell. The request is
 * charged for all messages if it @keeps them, or else for the largest.
 */
CroftGuestCell *croft_guest_cell_start(CroftHttpRequest *request, gboolean keeps, GError **error);
void croft_guest_cell_free(CroftGuestCell *cell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftGuestCell, croft_guest_cell_free)

/* Gives CROFT_CODE_NONE after @timeout_ms, unless that is -1. */
CROFT_MUST_USE gboolean croft_guest_cell_next(CroftGuestCell *cell, int timeout_ms,
                                              CroftCodeType *type, GVariant **value,
                                              GError **error);
