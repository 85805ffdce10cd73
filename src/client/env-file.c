/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/env-file.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "common/file.h"
#include "common/names.h"
#include "common/text.h"

#define BLANKS " \t"

typedef struct {
    const char *text, *at;
    GError **error;
} Reader;

static gboolean fail_at(const Reader *reader, const char *position, const char *problem)
{
    guint line = 1;

    for (const char *p = reader->text; p < position; p++)
        line += *p == '\n';
    return croft_fail(reader->error, CROFT_ERROR_INVALID_REQUEST, _("line %u: %s"), line, problem);
}

/* Makes every line end in a newline alone. */
static void normalize_line_ends(char *text)
{
    char *kept = text;

    for (const char *p = text; *p != '\0'; p++) {
        if (*p != '\r')
            *kept++ = *p;
        else if (p[1] != '\n')
            *kept++ = '\n';
    }
    *kept = '\0';
}

static void skip_blanks(Reader *reader)
{
    reader->at += strspn(reader->at, BLANKS);
}

/* Moves to the next line if nothing but a comment is left of this one. */
static gboolean take_line_end(Reader *reader)
{
    skip_blanks(reader);
    if (*reader->at == '#')
        reader->at = strchrnul(reader->at, '\n');
    if (*reader->at == '\n') {
        reader->at++;
        return TRUE;
    }
    return *reader->at == '\0';
}

static gboolean read_quoted(Reader *reader, GString *value)
{
    static const char escaped[] = "nrt\"\\$`", literal[] = "\n\r\t\"\\$`";
    const char *opening = reader->at++;

    for (; *reader->at != *opening; reader->at++) {
        const char *known = NULL;

        if (*reader->at == '\0')
            return fail_at(reader, opening, _("the quote is never closed"));
        if (*opening == '"' && *reader->at == '\\' && reader->at[1] != '\0')
            known = strchr(escaped, reader->at[1]);
        g_string_append_c(value, known != NULL ? literal[known - escaped] : *reader->at);
        reader->at += known != NULL;
    }
    reader->at++;
    return take_line_end(reader) ||
           fail_at(reader, opening, _("there is more text after the closing quote"));
}

/* A # begins a comment only after a blank, so that colours and URLs stay whole. */
static void read_bare(Reader *reader, GString *value)
{
    const char *start = reader->at, *end = start;

    for (; *reader->at != '\0' && *reader->at != '\n'; reader->at++) {
        if (*reader->at == '#' && strchr(BLANKS, reader->at[-1]) != NULL)
            break;
        if (strchr(BLANKS, *reader->at) == NULL)
            end = reader->at + 1;
    }
    g_string_append_len(value, start, end - start);
    take_line_end(reader);
}

static gboolean read_value(Reader *reader, const char *name, GString *value)
{
    const char *line = reader->at;

    if (take_line_end(reader)) {
        if (g_getenv(name) == NULL)
            return fail_at(reader, line, _("a name without = must be set in your environment"));
        g_string_append(value, g_getenv(name));
        return TRUE;
    }
    if (*reader->at++ != '=')
        return fail_at(reader, line, _("expected NAME=value"));
    skip_blanks(reader);
    if (*reader->at == '"' || *reader->at == '\'')
        return read_quoted(reader, value);
    read_bare(reader, value);
    return TRUE;
}

static gboolean read_assignment(Reader *reader, GHashTable *variables)
{
    const char *line = reader->at;
    g_autoptr(GString) value = g_string_new(NULL);

    if (g_str_has_prefix(line, "export ") || g_str_has_prefix(line, "export\t")) {
        const char *after = line + strlen("export");

        after += strspn(after, BLANKS);
        if (*after != '=')
            reader->at = after;
    }

    g_autofree char *name = g_strndup(reader->at, strcspn(reader->at, "=\n" BLANKS));
    if (!croft_variable_name_is_valid(name))
        return fail_at(reader, line,
                       _("expected NAME=value, with a name of letters, digits and _ that does not "
                         "start with a digit"));
    reader->at += strlen(name);
    if (!read_value(reader, name, value))
        return FALSE;
    /* It may have come from the environment. */
    if (!g_utf8_validate(value->str, -1, NULL))
        return fail_at(reader, line, _("the value is not UTF-8"));
    g_hash_table_insert(variables, g_steal_pointer(&name), g_strdup(value->str));
    if (g_hash_table_size(variables) > CROFT_VARIABLES_MAX)
        return fail_at(reader, line, _("there are too many variables"));
    return TRUE;
}

gboolean croft_env_file_parse(const char *bytes, gsize length, GHashTable *variables,
                              GError **error)
{
    guint line;
    g_autofree char *text = croft_text_decode(bytes, length, &line, error);
    Reader reader = {text, text, error};

    if (text == NULL) {
        g_prefix_error(error, _("line %u: "), line);
        return FALSE;
    }
    normalize_line_ends(text);
    for (const char *end = strchr(text, '\0'); reader.at < end;) {
        /* Files that were concatenated have a mark each. */
        reader.at = croft_text_skip_bom(reader.at, end - reader.at);
        if (!take_line_end(&reader) && !read_assignment(&reader, variables))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_env_file_read(const char *path, GHashTable *variables, GError **error)
{
    g_autoptr(GString) bytes = croft_file_read(path, 0, CROFT_ENV_FILE_BYTES_MAX);

    if (bytes == NULL && errno == EFBIG)
        croft_fail(error, CROFT_ERROR_TOO_LARGE, _("an env file may have %d MiB"),
                   CROFT_ENV_FILE_BYTES_MAX >> 20);
    else if (bytes == NULL)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", g_strerror(errno));
    else if (croft_env_file_parse(bytes->str, bytes->len, variables, error))
        return TRUE;
    g_prefix_error(error, "%s: ", path);
    return FALSE;
}
