/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/environment.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/io.h"

#define ESCAPED "\"\\$`"
#define FILE_MAX (2 * CROFT_RECORD_REQUEST_MAX + 4096)

const char environment_profile_script[] =
    "# The sandbox's variables, but for those that the command was given itself.\n"
    "# croft-agent writes this file at each boot.\n"
    "if [ -r " ENVIRONMENT_FILE " ]; then\n"
    "    for _croft in ${" ENVIRONMENT_OWN "-}; do\n"
    "        eval \"[ -z \\\"\\${$_croft+set}\\\" ] || _croft_$_croft=\\$$_croft\"\n"
    "    done\n"
    "    set -a\n"
    "    . " ENVIRONMENT_FILE "\n"
    "    set +a\n"
    "    for _croft in ${" ENVIRONMENT_OWN "-}; do\n"
    "        eval \"$_croft=\\${_croft_$_croft-\\${$_croft-}}; unset _croft_$_croft\"\n"
    "    done\n"
    "    unset _croft\n"
    "fi\n";

/* 0 unless @entry starts with a name that a shell accepts, and an equals sign. */
static size_t measure_name(const char *entry)
{
    size_t length = 0;

    while (isalnum((unsigned char)entry[length]) || entry[length] == '_')
        length++;
    return entry[length] == '=' && !isdigit((unsigned char)entry[0]) ? length : 0;
}

static void append_quoted(CroftBuffer *text, const char *value)
{
    croft_buffer_append(text, "\"", 1);
    while (*value != '\0') {
        size_t plain = strcspn(value, ESCAPED);

        croft_buffer_append(text, value, plain);
        value += plain;
        if (*value != '\0') {
            croft_buffer_append(text, "\\", 1);
            croft_buffer_append(text, value++, 1);
        }
    }
    croft_buffer_append(text, "\"\n", 2);
}

bool environment_save(const char *path, CroftFields request, bool in_place, Failure *failure)
{
    CROFT_AUTO_BUFFER(text);
    CroftField field;

    while (croft_fields_next_named(&request, "env", &field)) {
        size_t name = measure_name(field.value);

        if (name == 0)
            return fail(failure, "invalid_request", "\"%.*s\" is not the name of a variable",
                        (int)strcspn(field.value, "="), field.value);
        croft_buffer_append(&text, field.value, name + 1);
        append_quoted(&text, field.value + name + 1);
    }
    return (in_place ? io_overwrite : io_replace)(path, text.data, text.size, 0644) ||
           fail_errno(failure, "write", path);
}

static char **find(const Environment *environment, const char *name, size_t length)
{
    for (size_t i = 0; i < environment->count; i++) {
        char *entry = environment->entries[i];

        if (entry[0] == name[0] && strncmp(entry, name, length) == 0 && entry[length] == '=')
            return &environment->entries[i];
    }
    return NULL;
}

void environment_set(Environment *environment, const char *entry)
{
    char **slot = find(environment, entry, strcspn(entry, "="));

    if (slot == NULL) {
        environment->entries =
            croft_reallocate(environment->entries, (environment->count + 2) * sizeof *slot);
        slot = &environment->entries[environment->count++];
        slot[1] = NULL;
    }
    *slot = (char *)entry;
}

const char *environment_get(const Environment *environment, const char *name)
{
    char **slot = find(environment, name, strlen(name));

    return slot != NULL ? *slot + strlen(name) + 1 : NULL;
}

/* Unquotes in place, and returns the next line. It also reads what root may add by hand. */
static char *unquote(char *value)
{
    char *in = value, *out = value;
    char quote = *in == '"' || *in == '\'' ? *in++ : '\n';

    for (; *in != '\0' && *in != quote; in++) {
        if (quote == '"' && *in == '\\' && in[1] != '\0' && strchr(ESCAPED, in[1]) != NULL)
            in++;
        *out++ = *in;
    }
    in = strchrnul(in, '\n');
    in += *in != '\0';
    *out = '\0';
    return in;
}

static void load_file(Environment *environment, const char *path)
{
    if (!io_read_file(AT_FDCWD, agent_path(path), &environment->file, FILE_MAX))
        return;
    for (char *line = croft_buffer_text(&environment->file), *next; *line != '\0'; line = next) {
        size_t name = measure_name(line);

        if (name > 0) {
            next = unquote(line + name + 1);
            environment_set(environment, line);
        } else {
            next = strchrnul(line, '\n');
            next += *next != '\0';
        }
    }
}

bool environment_overrides(const Environment *environment, const char *entry)
{
    char **slot = find(environment, entry, strcspn(entry, "="));

    return slot != NULL &&
           (uintptr_t)*slot - (uintptr_t)environment->file.data < environment->file.size;
}

const Environment *environment_of_image(void)
{
    static Environment image;
    static bool loaded;

    if (!loaded)
        load_file(&image, ENVIRONMENT_IMAGE_FILE);
    loaded = true;
    return &image;
}

void environment_load(Environment *environment)
{
    const Environment *image = environment_of_image();

    for (size_t i = 0; i < image->count; i++)
        environment_set(environment, image->entries[i]);
    load_file(environment, ENVIRONMENT_FILE);
}

void environment_clear(Environment *environment)
{
    free(environment->entries);
    croft_buffer_free(&environment->file);
}
