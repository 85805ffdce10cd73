/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the fuzz targets share. A property that does not hold is a failed g_assert. */
#pragma once

#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Hands out an input whole, or in pieces whose sizes follow from its bytes. */
typedef struct {
    const guint8 *rest;
    gsize left;
    guint32 state; /* 0 gives it whole */
} FuzzPieces;

FuzzPieces fuzz_pieces(const guint8 *data, gsize size, gboolean split);

/* FALSE at the end. No piece is empty. */
gboolean fuzz_pieces_next(FuzzPieces *pieces, const guint8 **piece, gsize *size);

/* Reads all of @input, and writes down in @log what it made of it. */
typedef void (*FuzzReader)(FuzzPieces *input, GString *log);

/* Asserts that it makes no difference how the input is cut up. */
void fuzz_read_whole_and_split(const guint8 *data, gsize size, FuzzReader reader);

void fuzz_assert_same(const GString *a, const GString *b);

/* A failure has an error whose message can go into JSON and over D-Bus; a success has none. */
void fuzz_assert_outcome(gboolean succeeded, const GError *error);

/* A copy whose tar headers have the right checksums, which no mutation would keep. */
guint8 *fuzz_mend_tar(const guint8 *data, gsize size);

/* A file in memory with these contents. */
int fuzz_file_new(const void *data, gsize size);
