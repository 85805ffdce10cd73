/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/console.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "common/file.h"
#include "common/paths.h"
#include "machine/base/host.h"
#include "machine/node/files.h"

static char *sandbox_log(const char *sandbox)
{
    return croft_path(CROFT_STATE_DIR "/logs/sandbox-%s.log", sandbox);
}

static void append_file(GByteArray *text, const char *path)
{
    croft_autofd int fd = croft_file_open(path, O_RDONLY, 0, NULL);
    off_t size = fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
    gsize wanted = CLAMP(size, 0, CROFT_CONSOLE_BYTES_MAX), had = text->len;

    if (wanted == 0)
        return;
    g_byte_array_set_size(text, had + wanted);

    gssize got = pread(fd, text->data + had, wanted, size - (off_t)wanted);
    g_byte_array_set_size(text, had + MAX(got, 0));
    if (text->len > CROFT_CONSOLE_BYTES_MAX)
        g_byte_array_remove_range(text, 0, text->len - CROFT_CONSOLE_BYTES_MAX);
}

GBytes *croft_console_read_file(const char *path)
{
    GByteArray *text = g_byte_array_new();

    append_file(text, path);
    return g_byte_array_free_to_bytes(text);
}

GBytes *croft_console_read(const char *sandbox, const char *machine)
{
    GByteArray *text = g_byte_array_new();

    if (sandbox != NULL) {
        g_autofree char *earlier = sandbox_log(sandbox);
        append_file(text, earlier);
    }
    if (machine != NULL) {
        g_autofree char *current = croft_machine_files_console(machine);
        g_autofree char *rolled_over = g_strconcat(current, ".0", NULL);
        append_file(text, rolled_over);
        append_file(text, current);
    }
    return g_byte_array_free_to_bytes(text);
}

void croft_console_write(const char *sandbox, GBytes *text)
{
    g_autofree char *path = sandbox_log(sandbox);
    g_autoptr(GError) error = NULL;

    if (g_bytes_get_size(text) > 0 &&
        !g_file_set_contents_full(path, g_bytes_get_data(text, NULL),
                                  (gssize)g_bytes_get_size(text), G_FILE_SET_CONTENTS_NONE, 0600,
                                  &error))
        g_message("A console log was not kept: %s", error->message);
}

void croft_console_keep(const char *sandbox, const char *machine)
{
    g_autoptr(GBytes) added = croft_console_read(NULL, machine);

    if (g_bytes_get_size(added) == 0)
        return;

    g_autoptr(GBytes) text = croft_console_read(sandbox, machine);
    croft_console_write(sandbox, text);
}

void croft_console_remove(const char *sandbox)
{
    g_autofree char *path = sandbox_log(sandbox);

    unlink(path);
}

void croft_console_explain(const char *machine, GError **error)
{
    g_autoptr(GBytes) text = croft_console_read(NULL, machine);

    if (error == NULL || croft_error_is_interruption(*error) || g_bytes_get_size(text) == 0)
        return;

    g_autofree char *whole =
        g_strchomp(g_utf8_make_valid(g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text)));
    const char *newline = strrchr(whole, '\n');
    g_autofree char *line = croft_quote(newline != NULL ? newline + 1 : whole);
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_set_error(error, cause->domain, cause->code,
                _("The guest did not boot (its console ends with %s): %s"), line, cause->message);
}
