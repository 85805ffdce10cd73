/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "channel/assignment.h"

#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"

size_t croft_assignment_measure_name(const char *entry)
{
    size_t length = strspn(entry, LETTERS DIGITS);

    return entry[length] == '=' && strchr(DIGITS, entry[0]) == NULL ? length : 0;
}

static char *skip_line(char *text)
{
    text = strchrnul(text, '\n');
    return text + (*text != '\0');
}

/* Returns the next line. It also reads what root may add by hand. */
static char *unquote(char *value)
{
    char *in = value, *out = value;
    char quote = *in == '"' || *in == '\'' ? *in++ : '\n';

    for (; *in != '\0' && *in != quote; in++) {
        if (quote == '"' && *in == '\\' && in[1] != '\0' &&
            strchr(CROFT_ASSIGNMENT_ESCAPED, in[1]) != NULL)
            in++;
        *out++ = *in;
    }
    in = skip_line(in);
    *out = '\0';
    return in;
}

char *croft_assignment_next(char **text)
{
    for (; **text != '\0'; *text = skip_line(*text)) {
        char *line = *text;
        size_t name = croft_assignment_measure_name(line);

        if (name > 0) {
            *text = unquote(line + name + 1);
            return line;
        }
    }
    return NULL;
}
