/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/completion.h"

#include <glib/gi18n.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/:@"

static void on_timeout(int number)
{
    _exit(EXIT_SUCCESS);
}

void croft_completion_begin(void)
{
    /* So that what was offered before the time ran out still counts. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGALRM, on_timeout);
    alarm(CROFT_COMPLETION_SECONDS_MAX);
}

static const char *get_last_word(const CroftCompletion *completion)
{
    return completion->words[g_strv_length(completion->words) - 1];
}

/* A colon in front would make it an order to the shell, as ":files" is. */
static gboolean is_plain(const char *text)
{
    return text[0] != '\0' && text[0] != ':' && text[strspn(text, PLAIN_CHARACTERS)] == '\0';
}

void croft_completion_offer(const CroftCompletion *completion, const char *name,
                            const char *description)
{
    g_autofree char *word = g_strconcat(completion->prefix != NULL ? completion->prefix : "", name,
                                        completion->suffix, NULL);

    if (is_plain(name) && g_str_has_prefix(word, get_last_word(completion)))
        printf("%s%s%s\n", word, description != NULL ? "\t" : "",
               description != NULL ? description : "");
}

void croft_completion_offer_rows(const CroftCompletion *completion, GVariant *rows,
                                 const char *field, const char *detail)
{
    for (gsize i = 0; rows != NULL && i < g_variant_n_children(rows); i++) {
        g_autoptr(GVariant) child = g_variant_get_child_value(rows, i);
        g_autoptr(GVariant) row = g_variant_is_of_type(child, G_VARIANT_TYPE_VARIANT)
                                      ? g_variant_get_variant(child)
                                      : g_variant_ref(child);
        g_autofree char *name = NULL;
        g_autofree char *description = NULL;

        if (!g_variant_is_of_type(row, G_VARIANT_TYPE_VARDICT) ||
            !g_variant_lookup(row, field, "s", &name))
            continue;

        gboolean is_described = detail != NULL &&
                                g_variant_lookup(row, detail, "s", &description) &&
                                is_plain(description);
        croft_completion_offer(completion, name, is_described ? description : NULL);
    }
}

void croft_completion_offer_files(void)
{
    puts(":files");
}

/* The flag whose value is the word after @word, or NULL. In -tu, that is the last letter's. */
static const GOptionEntry *find_flag_with_value(const GOptionEntry *const *groups, const char *word)
{
    if (word[0] != '-' || word[1] == '\0')
        return NULL;
    for (; *groups != NULL; groups++) {
        for (const GOptionEntry *flag = *groups; flag->long_name != NULL; flag++) {
            if (flag->long_name[0] != '\0' &&
                (word[1] == '-' ? g_str_equal(word + 2, flag->long_name)
                                : word[strlen(word) - 1] == flag->short_name))
                return flag->arg != G_OPTION_ARG_NONE ? flag : NULL;
        }
    }
    return NULL;
}

static void offer_flags(const CroftCompletion *completion, const GOptionEntry *const *groups)
{
    for (; *groups != NULL; groups++) {
        for (const GOptionEntry *flag = *groups; flag->long_name != NULL; flag++) {
            g_autofree char *name = g_strconcat("--", flag->long_name, NULL);

            if (!(flag->flags & G_OPTION_FLAG_HIDDEN) && flag->description != NULL)
                croft_completion_offer(completion, name, _(flag->description));
        }
    }
    croft_completion_offer(completion, "--help", NULL);
}

/* @choices is like "TIME|off". */
static void offer_choices(CroftCompletion *completion, const char *choices)
{
    g_auto(GStrv) each = g_strsplit(choices, "|", -1);

    for (char **choice = each; *choice != NULL; choice++) {
        if (g_ascii_islower(**choice))
            croft_completion_offer(completion, *choice, NULL);
        else if (g_str_equal(*choice, "FILE"))
            croft_completion_offer_files();
        else
            completion->offer_names(completion, *choice);
    }
}

static void offer_values(CroftCompletion *completion, const GOptionEntry *flag)
{
    /* The NAME after --secret is a SECRET. */
    g_autofree char *choices = g_strcmp0(flag->arg_description, "NAME") == 0
                                   ? g_ascii_strup(flag->long_name, -1)
                                   : g_strdup(flag->arg_description);

    if (choices != NULL)
        offer_choices(completion, choices);
}

/* The choices for the operand at @index, or NULL. */
static char *find_operand(const char *usage, const GOptionEntry *const *groups, guint index)
{
    g_autoptr(GRegex) noise =
        g_regex_new("\\[[A-Z]+[@:]\\]|[][]| (?=\\|)|(?<=\\|) (?!-)", 0, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(noise, usage, -1, 0, "", 0, NULL);
    g_auto(GStrv) parts = g_strsplit(bare, " ", -1);

    for (char **part = parts; *part != NULL && !g_str_equal(*part, "--"); part++) {
        char *dots = strstr(*part, "...");

        if (find_flag_with_value(groups, *part) != NULL && part[1] != NULL) {
            part++;
        } else if (**part != '-' && !g_str_has_prefix(*part, "FLAG")) {
            if (dots != NULL)
                return g_strndup(*part, dots - *part);
            if (index-- == 0)
                return g_strdup(*part);
        }
    }
    return NULL;
}

void croft_completion_offer_arguments(CroftCompletion *completion, const char *usage,
                                      const GOptionEntry *const *groups)
{
    const char *last = get_last_word(completion);
    const GOptionEntry *flag = NULL;
    guint operands = 0;

    for (char **word = completion->words; word[1] != NULL; word++) {
        /* What follows is a command for the sandbox, which only waking it could complete. */
        if (g_str_equal(*word, "--"))
            return;
        operands += flag == NULL && ((*word)[0] != '-' || (*word)[1] == '\0');
        flag = flag == NULL ? find_flag_with_value(groups, *word) : NULL;
    }

    const char *equals = g_str_has_prefix(last, "--") ? strchr(last, '=') : NULL;
    if (flag != NULL) {
        offer_values(completion, flag);
    } else if (equals != NULL) {
        g_autofree char *name = g_strndup(last, equals - last);
        g_autofree char *prefix = g_strconcat(name, "=", NULL);
        CroftCompletion joined = {completion->offer_names, completion->words, prefix};

        if ((flag = find_flag_with_value(groups, name)) != NULL)
            offer_values(&joined, flag);
    } else if (last[0] == '-') {
        offer_flags(completion, groups);
    } else {
        g_autofree char *choices = find_operand(usage, groups, operands);

        if (choices != NULL)
            offer_choices(completion, choices);
    }
}
