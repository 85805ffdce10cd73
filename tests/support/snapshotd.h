/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fixture: the real croft-snapshotd on a private bus, and short ways to call it. */
#pragma once

#include <gio/gunixfdlist.h>

#include "common/database.h"
#include "common/quantity.h"
#include "support/bus.h"
#include "support/disks.h"

extern CroftTestBus croft_test_bus;
extern GSubprocess *croft_test_snapshotd;

/* The scratch root, where the tests' own files go too. It has image.tar, made from image/. */
#define ROOT (croft_test_bus.root)
#define STORE "var/lib/croft/store"
#define IMAGE_BYTES (8 * CROFT_MIB)

void snapshotd_up(void);
void snapshotd_down(void);
void snapshotd_start(void);

/* The parameters are as for g_variant_new_parsed(). @fd, unless it is -1, is handle 0. */
GVariant *snapshotd_try(GError **error, int fd, const char *method, const char *format, ...);

/* These fail the test on an error. They return the first result, or the empty tuple. */
GVariant *snapshotd_call(const char *method, const char *format, ...);
#define snapshotd_do(...) g_variant_unref(snapshotd_call(__VA_ARGS__))

#define snapshotd_assert_refuses(code, part, ...)                                                  \
    do {                                                                                           \
        g_autoptr(GError) error_ = NULL;                                                           \
        g_autoptr(GVariant) reply_ = snapshotd_try(&error_, __VA_ARGS__);                          \
        croft_assert_error(error_, code, part);                                                    \
    } while (0)

/* Strings that these return are interned, and never freed. */
const char *snapshotd_import_image(const char *name, const char *file);
const char *snapshotd_create_disk(const char *holder, const char *parent, gint64 size);
const char *snapshotd_create_memory(const char *holder, const char *parent);
const char *snapshotd_text(const char *id, const char *field);

/* The item's chain as qemu-img and qemu-io take it. */
const char *snapshotd_chain(const char *id);

guint snapshotd_chain_length(const char *id);

void snapshotd_seal(const char *id);

/* How many folders the store has. */
guint snapshotd_count_items(void);
void snapshotd_wait_for_items(guint count);
