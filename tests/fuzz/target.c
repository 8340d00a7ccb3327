/* libFuzzer's target: lays an input out as files, runs one command line on them, and checks what it printed.
 * With FUZZ_SHOW set, it shows the command and its output, and leaves the files. */
#include "input.h"
#include "sandbox.h"

#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_WORDS = 24, MOST_OPEN_FOLDERS = 4, MOST_SECONDS = 10 };

static const char *const command_lines[] = {
#include "commands.def"
};

static char scratch[PATH_MAX], project[PATH_MAX];
static bool shows;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    dprintf(STDERR_FILENO, "FAILED: %s\n", what);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind;
    return place->level ? remove(path) : 0;
}

static void empty_scratch(void)
{
    nftw(scratch, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void remove_scratch(void)
{
    empty_scratch();
    rmdir(scratch);
}

/* libFuzzer's own timeout goes by the clock, and so would blame an input for a busy machine. */
static void on_timeout(int signal)
{
    (void)signal;
    require(false, "an input takes little processor time");
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    snprintf(scratch, sizeof scratch, "%s/graphwatch-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    require(mkdtemp(scratch) && getcwd(project, sizeof project), "making a folder");
    if (!(shows = getenv("FUZZ_SHOW")))
        atexit(remove_scratch);
    setenv("GITHUB_STEP_SUMMARY", "out/summary.md", true);
    setenv("GITHUB_WORKSPACE", project, true);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timeout}, NULL);
    sandbox_open(scratch, project);
    return 0;
}

static void write_file(const char *path, struct text contents)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(write(descriptor, contents.bytes, contents.length) == (ssize_t)contents.length, "writing a file");
    close(descriptor);
}

static void lay_out(const struct input *input)
{
    static const char summary_mark[] = "graphwatch summary";
    mkdir("job", 0700);
    char path[32] = "";
    for (size_t i = 0; i < input->count; i++) {
        struct text file = input->files[i];
        if (!is_trace(file) && !memmem(file.bytes, file.length, summary_mark, strlen(summary_mark))) {
            write_file("baseline.json", file);
            continue;
        }
        bool is_first = !*path;
        snprintf(path, sizeof path, "job/%zu%s", i, is_trace(file) ? TRACE_SUFFIX : ".gws");
        write_file(path, file);
        require(!is_first || !link(path, "first"), "linking a file");
    }
    require(!*path || !link(path, "last"), "linking a file");
}

static void check_output(const char *line, int status, struct text printed, struct text complaints)
{
    if (shows)
        printf("$ cd %s && graphwatch %s\n%s%sexit %d\n", scratch, line, printed.bytes, complaints.bytes, status);
    require(status >= STATUS_PASS && status <= STATUS_INCONCLUSIVE, "the exit status is graphwatch's own");
    require(status != STATUS_USAGE || complaints.length, "a refusal says why");
    require(!strstr(complaints.bytes, "graphwatch: out of memory\n"), "a small input needs little memory");
    require(strlen(printed.bytes) == printed.length, "the output is text");
    require(!strpbrk(printed.bytes, "\033\r\b\a") && !strpbrk(complaints.bytes, "\033\r\b\a"),
            "an input cannot steer the terminal");
    if (status == STATUS_USAGE || !strstr(line, "--json") || starts_with(line, "dump"))
        return;
    json_t *document = json_loadb(printed.bytes, printed.length, 0, NULL);
    require(document, "--json prints JSON");
    json_decref(document);
}

static void run_line(char *line)
{
    char *whole = strdupa(line), *arguments[MOST_WORDS] = {"graphwatch"}, *printed, *complaints;
    int count = 1;
    while (line)
        arguments[count++] = strsep(&line, " ");
    size_t printed_length, complaints_length;
    FILE *real_output = stdout, *real_errors = stderr;
    stdout = open_memstream(&printed, &printed_length);
    stderr = open_memstream(&complaints, &complaints_length);
    int status = sandbox_run(count, arguments);
    fclose(stdout);
    fclose(stderr);
    stdout = real_output;
    stderr = real_errors;
    check_output(whole, status, (struct text){printed, printed_length}, (struct text){complaints, complaints_length});
    free(printed);
    free(complaints);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = split_input(data, size);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS}, NULL);
    empty_scratch();
    require(!chdir(scratch), "entering the folder");
    lay_out(&input);
    char *line = strdupa(command_lines[input.command % COUNT_OF(command_lines)]);
    if (shows)
        fprintf(stderr, "in %s: %s\n", scratch, line);
    for (char *next; (next = strstr(line, " ; ")); line = next + strlen(" ; ")) {
        *next = '\0';
        run_line(line);
    }
    run_line(line);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    require(!chdir(project), "leaving the folder");
    return 0;
}
