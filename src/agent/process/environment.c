/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/process/environment.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "agent/base/io.h"

#define FILE_MAX (2 * CROFT_RECORD_REQUEST_MAX + 4096)
#define PATH_ENTRY "PATH="

static void append_text(CroftBuffer *buffer, const char *text)
{
    croft_buffer_append(buffer, text, strlen(text));
}

static void append_escaped(CroftBuffer *text, const char *value, size_t length)
{
    for (const char *end = value + length; value < end;) {
        size_t plain = CROFT_MIN(strcspn(value, CROFT_ASSIGNMENT_ESCAPED), (size_t)(end - value));

        croft_buffer_append(text, value, plain);
        value += plain;
        if (value < end) {
            append_text(text, "\\");
            croft_buffer_append(text, value++, 1);
        }
    }
}

static void append_assignment(CroftBuffer *text, const char *entry)
{
    const char *value = strchr(entry, '=') + 1;

    croft_buffer_append(text, entry, value - entry);
    append_text(text, "\"");
    append_escaped(text, value, strlen(value));
    append_text(text, "\"\n");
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

static bool request_sets(CroftFields request, const char *entry)
{
    CroftField field;

    while (croft_fields_next_named(&request, "env", &field)) {
        if (strncmp(field.value, entry, strcspn(entry, "=") + 1) == 0)
            return true;
    }
    return false;
}

bool environment_save(const char *path, CroftFields request, const char *const *defaults,
                      bool in_place, Failure *failure)
{
    CROFT_AUTO_BUFFER(text);
    CroftField field;

    for (; *defaults != NULL; defaults++) {
        if (!request_sets(request, *defaults) &&
            find(environment_of_image(), *defaults, strcspn(*defaults, "=")) == NULL)
            append_assignment(&text, *defaults);
    }
    while (croft_fields_next_named(&request, "env", &field)) {
        if (croft_assignment_measure_name(field.value) == 0)
            return fail(failure, "invalid_request", "\"%.*s\" is not the name of a variable",
                        (int)strcspn(field.value, "="), field.value);
        append_assignment(&text, field.value);
    }
    path = agent_path(path);
    return (in_place ? io_overwrite : io_replace)(path, text.data, text.size, 0644) ||
           fail_errno(failure, "write", path);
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

static char *read_file(Environment *environment, const char *path)
{
    if (!io_read_file(AT_FDCWD, agent_path(path), &environment->file, FILE_MAX))
        environment->file.size = 0;
    return croft_buffer_text(&environment->file);
}

bool environment_overrides(const Environment *environment, const char *entry)
{
    char **slot = find(environment, entry, strcspn(entry, "="));

    return slot != NULL &&
           (uintptr_t)*slot - (uintptr_t)environment->file.data < environment->file.size;
}

/* Appends @path, with @below for the first folder in it that is $PATH or ${PATH}. */
static void extend_path(CroftBuffer *text, const char *path, const char *below, bool escape)
{
    for (size_t length;; path += length + 1) {
        length = strcspn(path, ":");
        if (below != NULL && ((length == strlen("$PATH") && text_starts_with(path, "$PATH")) ||
                              (length == strlen("${PATH}") && text_starts_with(path, "${PATH}")))) {
            append_text(text, below);
            below = NULL;
        } else if (escape) {
            append_escaped(text, path, length);
        } else {
            croft_buffer_append(text, path, length);
        }
        if (path[length] == '\0')
            return;
        append_text(text, ":");
    }
}

/* But for PATH, a value that the shell already has came from the sandbox or the command. */
static void write_image_script(const Environment *image)
{
    CROFT_AUTO_BUFFER(text);

    for (size_t i = 0; i < image->count; i++) {
        const char *entry = image->entries[i];

        if (text_starts_with(entry, PATH_ENTRY)) {
            append_text(&text, PATH_ENTRY "\"");
            extend_path(&text, entry + strlen(PATH_ENTRY), "$PATH", true);
            append_text(&text, "\"\n");
        } else {
            append_text(&text, "[ \"${");
            croft_buffer_append(&text, entry, strcspn(entry, "="));
            append_text(&text, "+set}\" ] || export ");
            append_assignment(&text, entry);
        }
    }
    io_replace(agent_path(ENVIRONMENT_IMAGE_SCRIPT), text.data, text.size, 0644);
}

static bool image_is_loaded;

void environment_reload_image(void)
{
    image_is_loaded = false;
    environment_of_image();
}

const Environment *environment_of_image(void)
{
    static Environment image;
    static CroftBuffer path;

    if (image_is_loaded)
        return &image;
    image_is_loaded = true;
    environment_clear(&image);
    image = (Environment){0};
    char *rest = read_file(&image, CROFT_IMAGE_ENV_FILE);
    for (const char *entry; (entry = croft_assignment_next(&rest)) != NULL;) {
        /* Each recipe may add a line that extends the one before. */
        CroftBuffer extended = {0};

        if (text_starts_with(entry, PATH_ENTRY)) {
            append_text(&extended, PATH_ENTRY);
            extend_path(&extended, entry + strlen(PATH_ENTRY), environment_get(&image, "PATH"),
                        false);
            entry = croft_buffer_text(&extended);
        }
        environment_set(&image, entry);
        if (extended.size > 0) {
            croft_buffer_free(&path);
            path = extended;
        }
    }
    write_image_script(&image);
    return &image;
}

void environment_load(Environment *environment)
{
    const Environment *image = environment_of_image();
    char *rest = read_file(environment, ENVIRONMENT_FILE);

    environment_set(environment, "LANG=C.UTF-8");
    for (size_t i = 0; i < image->count; i++)
        environment_set(environment, image->entries[i]);
    for (const char *entry; (entry = croft_assignment_next(&rest)) != NULL;)
        environment_set(environment, entry);
}

const char *environment_make_path(const Environment *environment, const char *home,
                                  CroftBuffer *text)
{
    const char *path = environment_get(environment, "PATH");
    const char *set_home = environment_get(environment, "HOME");
    CROFT_AUTO_BUFFER(usual);

    if (path != NULL && path != environment_get(environment_of_image(), "PATH"))
        return text_join(text, PATH_ENTRY, path, NULL);
    text_join(&usual, set_home != NULL ? set_home : home, ENVIRONMENT_PATH_AFTER_HOME, NULL);
    text_join(text, PATH_ENTRY, NULL);
    extend_path(text, path != NULL ? path : "$PATH", croft_buffer_text(&usual), false);
    return croft_buffer_text(text);
}

void environment_clear(Environment *environment)
{
    free(environment->entries);
    croft_buffer_free(&environment->file);
}
