#include "src/config/usage.h"

#include <string.h>

#include "src/util/strv.h"

static void print_option(FILE *out, const struct option_spec *option)
{
    if (option->heading)
        fprintf(out, "\n%s:\n", option->heading);
    fputs("  ", out);
    if (option->letter)
        fprintf(out, "-%c, ", option->letter);
    fprintf(out, "--%s", option->name);
    if (option->implied)
        fprintf(out, "[=%s]", option->placeholder);
    else if (option->placeholder)
        fprintf(out, " %s", option->placeholder);
    if (option->type == VALUE_CHOICE)
        fprintf(out, "  (one of: %s)", option_choice_words(option).text);
    if (option->default_value)
        fprintf(out, "  (default: %s)", option->default_value);
    fprintf(out, "\n        %s\n", option->help);
}

void usage_print_help(FILE *out)
{
    fputs("usage: rankrun [FLAGS] SCRIPT [ARGUMENTS...]\n"
          "\n"
          "Starts the workers of a distributed training job and watches them.\n"
          "It takes torchrun's flags, and under Slurm it needs none.\n",
          out);
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        print_option(out, &options[id]);
    fputs("\n"
          "--nproc-per-node can also be given as --nproc_per_node, as the "
          "variable\n"
          "PET_NPROC_PER_NODE, or as nproc_per_node under launch: in the "
          "config.\n"
          "See rankrun(1) and rankrun.yaml(5).\n",
          out);
}

static struct strv spellings_of(enum option_id id)
{
    struct strv spellings = {0};

    strv_pushf(&spellings, "--%s", options[id].name);
    if (strchr(options[id].name, '-'))
        strv_pushf(&spellings, "--%s", option_key(id).text);
    if (options[id].letter)
        strv_pushf(&spellings, "-%c", options[id].letter);
    return spellings;
}

static void print_flags(FILE *out, const char *dashes)
{
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        fprintf(out, "%s%s%s", id ? " " : "", dashes, options[id].name);
}

static void print_bash_case(FILE *out, enum option_id id)
{
    const struct option_spec *option = &options[id];
    struct strv spellings = spellings_of(id);

    for (size_t i = 0; i < spellings.count; i++)
        fprintf(out, "%s%s", i ? "|" : "        ", spellings.items[i]);
    if (option->choices)
        fprintf(out, ") values=(-W '%s') ;;\n",
                option_choice_words(option).text);
    else
        fprintf(out, ") values=(%s) ;;\n",
                option->type == VALUE_FILE     ? "-f"
                : option->type == VALUE_FOLDER ? "-d"
                                               : "-W ''");
    strv_clear(&spellings);
}

/* Bash makes three words of --flag=value, and of host:port. */
static void print_bash(FILE *out)
{
    fputs("_rankrun()\n"
          "{\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} i values=()\n"
          "    [[ $word == = ]] && word=\n"
          "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
          "        case ${COMP_WORDS[i]} in\n"
          "        =) continue ;;\n"
          "        :) values=(-W ''); continue ;;\n"
          "        esac\n"
          "        if ((${#values[@]})); then values=(); continue; fi\n"
          "        case ${COMP_WORDS[i]} in\n",
          out);
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        if (options[id].type != VALUE_SWITCH && !options[id].implied)
            print_bash_case(out, id);
    fputs("        --|[!-]*) values=(-f); break ;;\n"
          "        esac\n"
          "    done\n"
          "    if ((${#values[@]} == 0)); then\n"
          "        values=(-f)\n"
          "        [[ $word == -* ]] && values=(-W '",
          out);
    print_flags(out, "--");
    fputs(
        "')\n"
        "    fi\n"
        "    mapfile -t COMPREPLY < <(compgen \"${values[@]}\" -- \"$word\")\n"
        "}\n"
        "complete -o filenames -F _rankrun rankrun\n",
        out);
}

static void print_zsh_spec(FILE *out, const struct option_spec *option,
                           const char *spelling)
{
    bool takes_value = option->type != VALUE_SWITCH && !option->implied;

    /* ! accepts a spelling without offering it. */
    fprintf(out, "  '%s%s%s[", strchr(spelling, '_') ? "!" : "", spelling,
            !takes_value         ? ""
            : spelling[1] == '-' ? "="
                                 : "+");
    for (const char *at = option->help; *at; at++) {
        if (*at == '\'')
            fputs("'\\'", out);
        fputc(*at, out);
    }
    fputc(']', out);
    if (takes_value && option->choices)
        fprintf(out, ":value:(%s)", option_choice_words(option).text);
    else if (takes_value)
        fprintf(out, ":value:%s",
                option->type == VALUE_FILE     ? "_files"
                : option->type == VALUE_FOLDER ? "_files -/"
                                               : " ");
    fputs("' \\\n", out);
}

static void print_zsh(FILE *out)
{
    fputs("#compdef rankrun\n_arguments -S -A '-*' \\\n", out);
    for (enum option_id id = 0; id < OPT_COUNT; id++) {
        struct strv spellings = spellings_of(id);

        for (size_t i = 0; i < spellings.count; i++)
            print_zsh_spec(out, &options[id], spellings.items[i]);
        strv_clear(&spellings);
    }
    fputs("  '*:script and its arguments:_files'\n", out);
}

static void print_tcsh(FILE *out)
{
    fputs("complete rankrun 'c/--/(", out);
    print_flags(out, "");
    fputs(")/'", out);
    for (enum option_id id = 0; id < OPT_COUNT; id++)
        if (options[id].choices)
            fprintf(out, " 'n/--%s/(%s)/'", options[id].name,
                    option_choice_words(&options[id]).text);
    fputs(" 'p/*/f/'\n", out);
}

void usage_print_completion(FILE *out, enum shell shell)
{
    static void (*const printers[])(FILE *) = {
        [SHELL_BASH] = print_bash,
        [SHELL_ZSH] = print_zsh,
        [SHELL_TCSH] = print_tcsh,
    };

    printers[shell](out);
}
