/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The words are joined by NULs, so that one pattern finds a flag and its value both in a list of
 * arguments and in a line for the shell.
 */
#include "machine/account/redact.h"

/* Read past the cut, since what shows a password to be one may follow it. */
#define LOOKAHEAD_BYTES 4096

#define END "\\s\\x00\"'"
#define GAP "[ \\t\\x00]"
#define START "(?<![^\\s\\x00\"'])"
#define QUOTED "\"([^\"\\x00]+)|'([^'\\x00]+)"
#define SHELL_WORD "(?|" QUOTED "|([^" END ";&|]+))"
#define FLAG_VALUE "(?|\\x00([^\\x00]+)|[ \\t]++" SHELL_WORD ")"
/* Up to the end of the same command. Bounds keep the time near linear. */
#define LATER "\\b[^\\n;|]{0,512}?" GAP
#define SECRET_NAME                                                                                \
    "(?i:pass(?:word|wd|phrase)|[_-]p(?:ass|wd)|secret|token|(?:api|access|secret|private)[_-]?"   \
    "key)"

/* In each, group 1 is the secret. */
static const char *const patterns[] = {
    /* A URL's password, which may hold an @ or a slash. Digits alone before a slash are a port. */
    "://[^" END "/:@\\[]*+:(?![0-9]*+[/?#])([^\\s\\x00/]{1,2048}(?=@)|[^\\s\\x00@]{1,2048}+(?=@))",
    /* A token in place of a URL's user. */
    "(?i:https?)://([^" END "/:@]++(?:@[^" END "/]*)?(?=@)|[^" END "/:@]{20,}+(?=:[^" END "/]*@))",
    /* NAME=VALUE, as a variable, a flag or in a query. */
    SECRET_NAME "=" SHELL_WORD,
    /* The same in JSON, or in a program. */
    SECRET_NAME "\\\\?[\"']? *+[:=] *+\\\\?(?|" QUOTED ")",
    START "--?[\\w-]{0,64}?" SECRET_NAME FLAG_VALUE,
    "(?i:authorization|cookie|-key|-token): *+(?i:bearer +|basic +|token +)?+([^\\n\\x00\"']+)",
    "\\bcurl" LATER "(?:-[a-zA-Z]{0,8}[uU]|--(?:proxy-)?user)[ =\\x00]?[^\\s\\x00:]*+:([^" END
    "]+)",
    "\\b(?:mysql|mysqldump|mariadb)" LATER "-p" SHELL_WORD,
    "\\b(?:sshpass|login)" LATER "-p(?|" FLAG_VALUE "|" SHELL_WORD ")",
    /* Tokens that name their issuer. */
    "\\b(?:croft_|e2b_|gh[opsur]_|github_pat_|glpat-|hf_|npm_|pypi-|sk-|xox[a-z]-)"
    "(?=[\\w-]{0,64}[0-9])([\\w-]{20,})",
};

static gpointer compile(gpointer unused)
{
    static GRegex *compiled[G_N_ELEMENTS(patterns)];

    for (gsize i = 0; i < G_N_ELEMENTS(patterns); i++) {
        compiled[i] = g_regex_new(patterns[i], G_REGEX_RAW, 0, NULL);
        g_assert(compiled[i] != NULL);
    }
    return compiled;
}

/* Returns a flag for each byte of @line. */
static guint8 *find_secrets(const GString *line)
{
    static GOnce once = G_ONCE_INIT;
    GRegex *const *compiled = g_once(&once, compile, NULL);
    guint8 *is_secret = g_malloc0(line->len + 1);

    for (gsize i = 0; i < G_N_ELEMENTS(patterns); i++) {
        g_autoptr(GMatchInfo) match = NULL;
        g_autoptr(GError) error = NULL;
        int start, end;

        g_regex_match_full(compiled[i], line->str, (gssize)line->len, 0, 0, &match, &error);
        for (; error == NULL && g_match_info_matches(match); g_match_info_next(match, &error)) {
            if (g_match_info_fetch_pos(match, 1, &start, &end) && start >= 0)
                memset(is_secret + start, TRUE, end - start);
        }
        /* What could not be searched is not shown. */
        if (error != NULL)
            memset(is_secret, TRUE, line->len);
    }
    return is_secret;
}

GStrv croft_redact_command(const char *const *argv, gsize most, gboolean *truncated)
{
    g_autoptr(GString) line = g_string_new(NULL), word = g_string_new(NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    gsize room = most + LOOKAHEAD_BYTES;

    for (; *argv != NULL && line->len < room; argv++) {
        g_string_append_len(line, *argv, (gssize)strnlen(*argv, room - line->len));
        g_string_append_c(line, '\0');
    }
    *truncated = line->len > most + 1 || (line->len > most && most > 0 && !line->str[most - 1]);

    g_autofree guint8 *is_secret = find_secrets(line);
    gsize length = MIN(line->len, most);
    for (gsize i = 0; i < length; i++) {
        if (line->str[i] != '\0' && !is_secret[i])
            g_string_append_c(word, line->str[i]);
        else if (line->str[i] != '\0' && (word->len == 0 || !is_secret[i - 1]))
            g_string_append(word, CROFT_REDACTED);
        if (line->str[i] == '\0' || i + 1 == length) {
            g_autofree char *valid = g_utf8_make_valid(word->str, (gssize)word->len);

            g_strv_builder_add(words, valid);
            g_string_truncate(word, 0);
        }
    }
    return g_strv_builder_end(words);
}
