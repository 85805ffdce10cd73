/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/prompt-output.h"

#include "client/attach.h"
#include "croft/output.h"

/* A longer line is shown in pieces. */
#define LINE_BYTES_MAX (4 << 20)

typedef struct {
    const CroftProvider *provider;
    GString *unfinished[2]; /* of stdout and stderr */
} Follower;

static void show_lines(const Follower *follower, gboolean is_stderr, gboolean is_last)
{
    GString *text = follower->unfinished[is_stderr];
    gsize done = 0;

    while (done < text->len) {
        const char *line = text->str + done, *end = memchr(line, '\n', text->len - done);
        gsize length = end != NULL ? (gsize)(end - line) : text->len - done;

        if (end == NULL && !is_last && length < LINE_BYTES_MAX)
            break;

        g_autoptr(GString) shown = croft_provider_render(follower->provider, line, length);
        g_autofree char *safe = croft_output_safe_console(shown->str, shown->len);
        fputs(safe, is_stderr ? stderr : stdout);
        done += length + (end != NULL);
    }
    fflush(stdout);
    g_string_erase(text, 0, (gssize)done);
}

static gboolean take_output(gboolean is_stderr, const void *bytes, gsize size, gpointer data)
{
    Follower *follower = data;

    g_string_append_len(follower->unfinished[is_stderr], bytes, (gssize)size);
    show_lines(follower, is_stderr, FALSE);
    return TRUE;
}

GVariant *croft_prompt_show(const char *sandbox, const char *pid, const CroftProvider *provider,
                            GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL), err = g_string_new(NULL);
    Follower follower = {provider, {out, err}};
    GVariant *result = croft_attach_follow(sandbox, pid, NULL, take_output, &follower, error);

    show_lines(&follower, FALSE, TRUE);
    show_lines(&follower, TRUE, TRUE);
    return result;
}
