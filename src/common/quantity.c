/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/quantity.h"

#include <glib/gi18n.h>

/* Doubles are exact up to here, and it is 8 PiB or 285 years. */
#define QUANTITY_MAX 9007199254740992.0

typedef struct {
    const char *spellings; /* each between spaces */
    double factor;
} Unit;

static const Unit byte_units[] = {
    {"  b ", 1},
    {" k kb kib ", 1024},
    {" m mb mib ", CROFT_MIB},
    {" g gb gib ", CROFT_GIB},
    {" t tb tib ", 1024.0 * CROFT_GIB},
    {NULL},
};

static const Unit time_units[] = {
    {" ms msec ", G_TIME_SPAN_MILLISECOND},
    {"  s sec secs second seconds ", G_TIME_SPAN_SECOND},
    {" m min mins minute minutes ", G_TIME_SPAN_MINUTE},
    {" h hr hrs hour hours ", G_TIME_SPAN_HOUR},
    {" d day days ", G_TIME_SPAN_DAY},
    {" w week weeks ", 7.0 * G_TIME_SPAN_DAY},
    {NULL},
};

static const char *skip_blanks(const char *p)
{
    return p + strspn(p, " \t");
}

/* Adds one number with its unit to @sum. Returns what follows, or NULL. */
static const char *add_term(const char *p, const Unit *units, gboolean first, double *sum)
{
    gsize digits = strspn(p, "0123456789.");
    g_autofree char *number = g_strndup(p, digits);
    char *end;
    double value = g_ascii_strtod(number, &end);

    if (digits == 0 || *end != '\0')
        return NULL;

    p = skip_blanks(p + digits);
    int letters = 0;
    while (g_ascii_isalpha(p[letters]))
        letters++;
    /* "1h30" and "1 000" could mean several things. */
    if (letters == 0 && (!first || *p != '\0'))
        return NULL;

    g_autofree char *word = g_ascii_strdown(p, letters);
    g_autofree char *spelling = g_strconcat(" ", word, " ", NULL);
    for (const Unit *unit = units; unit->spellings != NULL; unit++) {
        if (strstr(unit->spellings, spelling) != NULL) {
            *sum += value * unit->factor;
            return skip_blanks(p + letters);
        }
    }
    return NULL;
}

static gboolean parse(const char *text, const Unit *units, gint64 *result)
{
    double sum = 0;
    const char *p = add_term(skip_blanks(text), units, TRUE, &sum);

    while (p != NULL && *p != '\0')
        p = add_term(p, units, FALSE, &sum);
    if (p == NULL || sum > QUANTITY_MAX)
        return FALSE;
    *result = (gint64)sum;
    if (sum - (double)*result >= 0.5)
        (*result)++;
    return TRUE;
}

gboolean croft_bytes_parse(const char *text, gint64 *bytes, GError **error)
{
    if (parse(text, byte_units, bytes))
        return TRUE;

    g_autofree char *quoted = croft_quote(text);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not a number of bytes: write it like 512M or 2G"), quoted);
}

gboolean croft_duration_parse(const char *text, GTimeSpan *span, GError **error)
{
    if (parse(text, time_units, span))
        return TRUE;

    g_autofree char *quoted = croft_quote(text);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not a duration: write it like 30s, 5m or 1h30m"), quoted);
}

gboolean croft_count_parse(const char *text, long min, long max, gint64 *count, GError **error)
{
    if (g_ascii_string_to_signed(text, 10, min, max, count, NULL))
        return TRUE;

    g_autofree char *quoted = croft_quote(text);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not a whole number from %ld to %ld"), quoted, min, max);
}

char *croft_bytes_format(gint64 bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)MAX(bytes, 0);
    guint unit = 0;

    for (; value >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1024;
    return g_strdup_printf("%.*f %s", value == (double)(gint64)value ? 0 : 1, value, units[unit]);
}

char *croft_time_format(gint64 time)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time / G_USEC_PER_SEC);
    g_autofree char *seconds = g_date_time_format(date, "%Y-%m-%dT%H:%M:%S");

    return g_strdup_printf("%s.%03dZ", seconds, (int)(time % G_USEC_PER_SEC / 1000));
}
