/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/ssh-key.h"

#include <glib/gi18n.h>

#include "common/text.h"

#define KEY_LINE                                                                                   \
    "^((?:ssh|ecdsa|sk)-[a-z0-9@.-]+)[ \\t]+([A-Za-z0-9+/]+={0,2})(?:[ \\t][^\\r\\n]*)?\\z"

/* The key's bytes begin with its type, after that one's length. */
static gboolean is_of_type(const char *base64, const char *type)
{
    gsize size = 0, length = strlen(type);
    g_autofree guchar *bytes = g_base64_decode(base64, &size);
    guint32 declared = GUINT32_TO_BE(length);

    return strlen(base64) % 4 == 0 && size > sizeof declared + length &&
           memcmp(bytes, &declared, sizeof declared) == 0 &&
           memcmp(bytes + sizeof declared, type, length) == 0;
}

char *croft_ssh_key_clean(const char *text, GError **error)
{
    text = croft_text_skip_bom(text, strlen(text));

    g_autofree char *line = g_strstrip(g_strndup(text, CROFT_SSH_KEY_BYTES_MAX));
    g_autoptr(GRegex) pattern = g_regex_new(KEY_LINE, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (strlen(text) <= CROFT_SSH_KEY_BYTES_MAX && g_regex_match(pattern, line, 0, &match)) {
        g_autofree char *type = g_match_info_fetch(match, 1),
                        *base64 = g_match_info_fetch(match, 2);

        if (is_of_type(base64, type))
            return g_strconcat(type, " ", base64, NULL);
    }
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s",
               strstr(line, "PRIVATE KEY") != NULL
                   ? _("That is a private key: give the file that ends in .pub")
                   : _("That is not one OpenSSH public key, such as \"ssh-ed25519 AAAA... note\""));
    return NULL;
}
