/*
 * A progress bar on standard error.
 */
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "src/cli/progress.h"

#define BAR "##############################"
#define REDRAW_SECONDS 0.25

static double last_drawn; /* or first asked for; 0 between jobs */
static bool visible;

double
td_progress_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

void
td_progress_show(int64_t records, double fraction)
{
	const int width = sizeof(BAR) - 1;
	double now = td_progress_clock();

	if (last_drawn == 0)
		last_drawn = now;
	if (now - last_drawn < REDRAW_SECONDS || !isatty(STDERR_FILENO))
		return;
	last_drawn = now;
	visible = true;
	fputc('\r', stderr);
	if (fraction >= 0)
		fprintf(stderr, "[%-*.*s] %3.0f%%  ", width, (int) (fraction * width), BAR, fraction * 100);
	fprintf(stderr, "%lld records", (long long) records);
}

void
td_progress_end(void)
{
	if (visible)
		fputs("\r\033[K", stderr);
	visible = false;
	last_drawn = 0;
}
