#include "progress.h"

#include "base.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* A read is long if it is large, or if it turns out to be slow. */
enum { LONG_BYTES = 32 << 20, LONG_MILLISECONDS = 500, REDRAW_MILLISECONDS = 100 };
enum { MOST_CELLS = 30, COLUMNS_BESIDE_CELLS = 36, USUAL_COLUMNS = 80 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool on, visible;
    unsigned depth;
    uint64_t total, done, began, next_draw;
} bar;

static uint64_t milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000ull + now.tv_nsec / 1000000;
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* A line that wraps cannot be erased. */
static int columns(void)
{
    struct winsize window = {0};
    return !ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col ? window.ws_col : USUAL_COLUMNS;
}

static void draw(uint64_t now)
{
    int width = MIN(MOST_CELLS, columns() - COLUMNS_BESIDE_CELLS);
    if (width < 1 || is_in_background())
        return;
    double share = MIN((double)bar.done / (double)MAX(bar.total, 1), 0.99);
    char cells[MOST_CELLS + 1] = "", left[32] = "";
    memset(cells, '#', (size_t)(share * width));
    if (now - bar.began >= LONG_MILLISECONDS && share > 0.01)
        snprintf(left, sizeof left, ", %.0f s left", 0.5 + (double)(now - bar.began) * (1 - share) / share / 1000);
    fprintf(stderr, "\rreading [%-*s] %2.0f%%%s\033[K", width, cells, 100 * share, left);
    bar.visible = true;
}

static void erase(void)
{
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
}

void progress_allow(bool allowed)
{
    const char *terminal = getenv("TERM");
    before_complaint = progress_erase;
    bar.on = allowed && isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

void progress_begin(uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    if (!bar.depth++) {
        bar.total = bytes;
        bar.done = 0;
        bar.began = milliseconds();
        bar.next_draw = bar.began + (bytes >= LONG_BYTES ? 0 : LONG_MILLISECONDS);
    }
    pthread_mutex_unlock(&lock);
}

void progress_advance(uint64_t bytes)
{
    if (!bar.on)
        return;
    pthread_mutex_lock(&lock);
    uint64_t now = milliseconds();
    bar.done += bytes;
    if (bar.depth && now >= bar.next_draw) {
        draw(now);
        bar.next_draw = now + REDRAW_MILLISECONDS;
    }
    pthread_mutex_unlock(&lock);
}

void progress_end(void)
{
    pthread_mutex_lock(&lock);
    if (!--bar.depth)
        erase();
    pthread_mutex_unlock(&lock);
}

void progress_erase(void)
{
    pthread_mutex_lock(&lock);
    erase();
    pthread_mutex_unlock(&lock);
}
