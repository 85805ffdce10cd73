/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/mask.h"

#include <string.h>

struct CroftMask {
    GPtrArray *forms;
};

/* Takes @form. */
static void add(CroftMask *mask, char *form)
{
    if (g_ptr_array_find_with_equal_func(mask->forms, form, g_str_equal, NULL))
        g_free(form);
    else
        g_ptr_array_add(mask->forms, form);
}

static char *escape(const char *value, const char *special)
{
    GString *text = g_string_new(NULL);

    for (; *value != '\0'; value++) {
        if (strchr(special, *value) != NULL)
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value);
    }
    return g_string_free(text, FALSE);
}

CroftMask *croft_mask_new(const char *value)
{
    CroftMask *mask = g_new(CroftMask, 1);

    mask->forms = g_ptr_array_new_with_free_func(g_free);
    add(mask, g_strdup(value));
    add(mask, escape(value, "\"\\"));
    add(mask, escape(value, "\"\\/"));
    add(mask, g_uri_escape_string(value, NULL, FALSE));
    add(mask, g_uri_escape_string(value, "/", FALSE));
    add(mask, g_markup_escape_text(value, -1));
    return mask;
}

void croft_mask_free(CroftMask *mask)
{
    g_ptr_array_unref(mask->forms);
    g_free(mask);
}

void croft_mask_text(const CroftMask *mask, char *text)
{
    croft_mask_bytes(mask, (guint8 *)text, strlen(text));
}

gsize croft_mask_bytes(const CroftMask *mask, guint8 *bytes, gsize size)
{
    gsize safe = size;

    for (guint i = 0; size > 0 && i < mask->forms->len; i++) {
        const char *form = mask->forms->pdata[i];
        gsize length = strlen(form);

        for (guint8 *at = bytes; (at = memmem(at, bytes + size - at, form, length)) != NULL;
             at += length)
            memset(at, '*', length);
    }
    for (guint i = 0; i < mask->forms->len; i++) {
        const char *form = mask->forms->pdata[i];

        for (gsize at = size - MIN(size, strlen(form) - 1); at < safe; at++) {
            if (memcmp(bytes + at, form, size - at) == 0)
                safe = at;
        }
    }
    return safe;
}
