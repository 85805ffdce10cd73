/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/cpio.h"

static void append_padded(GString *cpio, const char *bytes, gsize length)
{
    g_string_append_len(cpio, bytes, (gssize)length);
    while (cpio->len % CROFT_CPIO_ALIGNMENT != 0)
        g_string_append_c(cpio, '\0');
}

void croft_cpio_append(GString *cpio, const char *name, guint mode, const char *bytes, gsize length)
{
    /* inode, mode, user, group, links, time, size, four device numbers, name's size, checksum */
    const guint fields[] = {1, mode, 0, 0, 1, 0, length, 0, 0, 0, 0, strlen(name) + 1, 0};

    g_string_append(cpio, "070701");
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++)
        g_string_append_printf(cpio, "%08X", fields[i]);
    append_padded(cpio, name, strlen(name) + 1);
    append_padded(cpio, bytes, length);
}

void croft_cpio_finish(GString *cpio)
{
    croft_cpio_append(cpio, "TRAILER!!!", 0, "", 0);
}
