/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* E2B's uploads. The boundary is fixed, and repeats itself so that near misses are common. */
#include "fuzz/support.h"
#include "gateway/e2b/multipart.h"

#define BOUNDARY "-b-b"

static gboolean take_events(CroftMultipart *multipart, GString *part, gboolean *in_part,
                            GString *log, GError **error)
{
    CroftMultipartEvent event;

    while (croft_multipart_next(multipart, &event, error)) {
        if (event.kind == CROFT_MULTIPART_NONE)
            return TRUE;
        g_assert_true(*in_part == (event.kind != CROFT_MULTIPART_BEGIN));
        *in_part = event.kind != CROFT_MULTIPART_END;
        if (event.kind == CROFT_MULTIPART_BEGIN) {
            g_string_append_printf(log, "\nbegin %s %s\n", event.name != NULL ? event.name : "-",
                                   event.filename != NULL ? event.filename : "-");
            g_string_truncate(part, 0);
        } else if (event.kind == CROFT_MULTIPART_DATA) {
            g_string_append_len(part, (const char *)event.data, (gssize)event.size);
        } else {
            g_assert_null(memmem(part->str, part->len, "\r\n--" BOUNDARY, 4 + strlen(BOUNDARY)));
            g_string_append_len(log, part->str, (gssize)part->len);
        }
    }
    return FALSE;
}

static void read_form(FuzzPieces *input, GString *log)
{
    g_autoptr(CroftMultipart) multipart = croft_multipart_new(BOUNDARY, NULL);
    g_autoptr(GString) part = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    gboolean in_part = FALSE, sound = TRUE;
    const guint8 *piece;

    for (gsize size; sound && fuzz_pieces_next(input, &piece, &size);) {
        croft_multipart_feed(multipart, piece, size);
        sound = take_events(multipart, part, &in_part, log, &error);
    }
    sound = sound && croft_multipart_finish(multipart, &error);
    fuzz_assert_outcome(sound, error);
    g_assert_false(sound && in_part);
    g_string_append(log, sound ? "whole" : error->message);
}

/* Whatever a file holds, short of the delimiter, arrives as it was sent. */
static void check_round_trip(const guint8 *data, gsize size)
{
    g_autoptr(GString) form = g_string_new(
        "--" BOUNDARY "\r\nContent-Disposition: form-data; name=n; filename=f\r\n\r\n");
    g_autoptr(GString) expected = g_string_new("\nbegin n f\n");
    g_autoptr(GString) log = g_string_new(NULL);

    if (memmem(data, size, "\r\n--" BOUNDARY, 4 + strlen(BOUNDARY)) != NULL)
        return;
    g_string_append(g_string_append_len(form, (const char *)data, (gssize)size),
                    "\r\n--" BOUNDARY "--");
    g_string_append(g_string_append_len(expected, (const char *)data, (gssize)size), "whole");

    FuzzPieces input = fuzz_pieces((const guint8 *)form->str, form->len, TRUE);
    read_form(&input, log);
    fuzz_assert_same(log, expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_read_whole_and_split(data, size, read_form);
    check_round_trip(data, size);
    return 0;
}
