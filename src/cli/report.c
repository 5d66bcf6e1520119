/*
 * BTEQ's reports.  In Field Mode the server sends each value as its FORMAT prints it, in a column
 * that is named by its TITLE, and whose type gives the width and the side that it is aligned to.
 */
#include <string.h>
#include <time.h>

#include "src/cli/failure.h"
#include "src/cli/report.h"
#include "src/cli/server.h"

#define DEFAULT_WIDTH 75
#define DEFAULT_PAGE_LENGTH 55
#define MAX_WIDTH 1048575
#define TYPMOD_HEADER 4
#define BPCHAR_OID 1042
#define VARCHAR_OID 1043

typedef struct Column
{
	const char *title; /* "//" starts another line */
	int title_lines;
	int width;
	bool to_the_right;
	TdText last_value;
	bool changed;
} Column;

struct TdReport
{
	const TdReportStyle *style;
	FILE *out;
	Column *columns;
	int count;
	int title_lines;
	int longest_title;
	int page;
	int line_number; /* on this page */
	TdText line;
};

static void
set_text(TdText *text, const char *value)
{
	td_text_clear(text);
	td_text_add(text, value);
}

void
td_report_defaults(TdReportStyle *style)
{
	*style = (TdReportStyle){DEFAULT_WIDTH,
							 DEFAULT_PAGE_LENGTH,
							 .title_dashes = true,
							 .separator = style->separator,
							 .null_text = style->null_text,
							 .heading = style->heading,
							 .footing = style->footing};
	set_text(&style->separator, "  ");
	set_text(&style->null_text, "?");
	set_text(&style->heading, "");
	set_text(&style->footing, "");
}

static int
parse_in_range(TdWords *words, int least, int most)
{
	int64_t number = td_words_number(words);

	if (number < least || number > most)
		td_fail("the number must be from %d to %d", least, most);
	return (int) number;
}

/* [ON | OFF] [ALL | n, ...] */
static void
set_columns(bool *set, TdWords *words)
{
	bool on = td_words_switch(words);

	if (td_words_accept(words, "ALL") || td_words_done(words))
		memset(set, on, sizeof(TdColumnSet));
	for (; td_words_at_number(words); td_words_accept(words, ","))
		set[parse_in_range(words, 1, TD_RECORD_MAX_FIELDS) - 1] = on;
}

bool
td_report_set(TdReportStyle *style, TdWords *words)
{
	const struct
	{
		const char *name;
		bool *columns;
		TdText *text;
	} settings[] = {
		{"FOLDLINE", style->fold_after},		   {"OMIT", style->omitted},
		{"SUPPRESS", style->suppressed},		   {"SKIPLINE", style->skip_line},
		{"UNDERLINE", style->underline},		   {"PAGEBREAK", style->page_break},
		{"NULL", NULL, &style->null_text},		   {"HEADING|HEADER|RTITLE", NULL, &style->heading},
		{"FOOTING|FOOTER", NULL, &style->footing}, {"SEPARATOR", NULL, &style->separator},
	};

	for (int i = 0; i < TD_COUNT(settings); i++)
	{
		if (!td_words_accept(words, settings[i].name))
			continue;
		td_words_accept(words, "AS");
		if (settings[i].columns != NULL)
			set_columns(settings[i].columns, words);
		else if (settings[i].text == &style->separator && td_words_at_number(words))
			set_text(settings[i].text, td_pool_printf("%*s", parse_in_range(words, 0, 254), ""));
		else
			set_text(settings[i].text, td_words_done(words) ? "" : td_words_value(words));
		td_words_accept(words, "ALL");
		return true;
	}
	if (td_words_accept(words, "WIDTH"))
		style->width = parse_in_range(words, 20, MAX_WIDTH);
	else if (td_words_accept(words, "PAGELENGTH"))
		style->page_length = parse_in_range(words, 1, INT32_MAX);
	else if (td_words_accept(words, "FORMAT"))
		style->paged = td_words_switch(words);
	else if (td_words_accept(words, "TITLEDASHES"))
		style->title_dashes = td_words_switch(words);
	else if (td_words_accept(words, "SIDETITLES"))
		style->side_titles = td_words_switch(words);
	else
		return false;
	td_words_accept(words, "ALL");
	return true;
}

/* The bytes in the first `most` characters of a text; *characters is how many those are. */
static size_t
measure(const char *text, size_t length, int most, int *characters)
{
	int encoding = PQclientEncoding(td_server);
	size_t bytes = 0;

	for (*characters = 0; bytes < length && *characters < most; (*characters)++)
		bytes += PQmblenBounded(text + bytes, encoding);
	return bytes;
}

static int
width_of(const char *text, size_t length)
{
	int characters;

	measure(text, length, INT32_MAX, &characters);
	return characters;
}

/* The nth line of a title; its length is returned.  Past the last, *line is NULL. */
static size_t
title_line(const char *title, int n, const char **line)
{
	const char *end = strstr(title, "//");

	for (; n > 0 && end != NULL; n--)
		end = strstr(title = end + 2, "//");
	*line = n > 0 ? NULL : title;
	return n > 0 ? 0 : end ? (size_t) (end - title) : strlen(title);
}

static int
larger(int a, int b)
{
	return a > b ? a : b;
}

static bool
is_number_type(Oid type)
{
	return type == 20 || type == 21 || type == 23 || type == 700 || type == 701 || type == 1700;
}

static void
lay_out_column(TdReport *report, const PGresult *first, int index)
{
	Column *column = &report->columns[index];
	Oid type = PQftype(first, index);
	const char *line;

	column->title = td_pool_printf("%s", PQfname(first, index));
	column->to_the_right = type == BPCHAR_OID || is_number_type(type);
	if (type == BPCHAR_OID || type == VARCHAR_OID)
		column->width = PQfmod(first, index) - TYPMOD_HEADER;
	for (int row = 0; row < PQntuples(first); row++)
		column->width = larger(
			column->width, width_of(PQgetvalue(first, row, index), PQgetlength(first, row, index)));
	column->width = larger(column->width, 1);

	report->longest_title =
		larger(report->longest_title, width_of(column->title, strlen(column->title)));
	for (int n = 0; !report->style->side_titles; n++)
	{
		size_t length = title_line(column->title, n, &line);

		if (line == NULL)
			break;
		column->width = larger(column->width, width_of(line, length));
		if (column->title[strspn(column->title, " ")] != '\0')
			column->title_lines = n + 1;
		report->title_lines = larger(report->title_lines, column->title_lines);
	}
}

TdReport *
td_report_begin(const TdReportStyle *style, const PGresult *first, FILE *out)
{
	TdReport *report = td_pool_alloc(sizeof(TdReport));

	*report =
		(TdReport){style, out, td_pool_alloc(PQnfields(first) * sizeof(Column)), PQnfields(first)};
	for (int i = 0; i < report->count; i++)
		lay_out_column(report, first, i);
	td_text_clear(&report->line);
	return report;
}

/* Writes the line that has been built, cut to the width and without blanks at its end. */
static void
end_line(TdReport *report)
{
	TdText *line = &report->line;
	int characters;
	size_t length = line->length;

	/* The text of SHOW has lines of its own. */
	if (length > (size_t) report->style->width && memchr(line->data, '\n', length) == NULL)
		length = measure(line->data, length, report->style->width, &characters);
	while (length > 0 && line->data[length - 1] == ' ')
		length--;
	fwrite(line->data, 1, length, report->out);
	fputc('\n', report->out);
	td_text_clear(line);
	report->line_number++;
}

static void
append_cell(TdReport *report, int index, const char *text, size_t length)
{
	const Column *column = &report->columns[index];
	int padding = larger(column->width - width_of(text, length), 0);

	td_text_repeat(&report->line, ' ', column->to_the_right ? padding : 0);
	td_text_append(&report->line, text, length);
	td_text_repeat(&report->line, ' ', column->to_the_right ? 0 : padding);
}

static void
end_cell(TdReport *report, int index)
{
	int next = index + 1;

	while (next < report->count && report->style->omitted[next])
		next++;
	if (next == report->count || report->style->fold_after[index])
		end_line(report);
	else
		td_text_add(&report->line, report->style->separator.data);
}

static void
print_dashes(TdReport *report)
{
	for (int i = 0; i < report->count; i++)
	{
		if (report->style->omitted[i])
			continue;
		td_text_repeat(&report->line, report->columns[i].title_lines > 0 ? '-' : ' ',
					   report->columns[i].width);
		if (i + 1 == report->count || report->style->fold_after[i])
			end_line(report);
		else
			td_text_repeat(
				&report->line, ' ',
				width_of(report->style->separator.data, report->style->separator.length));
	}
	if (report->line.length > 0)
		end_line(report);
}

/* A heading or footing: centred lines, with &DATE, &TIME and &PAGE filled in. */
static void
print_banner(TdReport *report, const char *banner)
{
	TdText text = {0};
	time_t now = time(NULL);
	const char *line;

	while (*banner != '\0')
	{
		bool is_date = strncasecmp(banner, "&DATE", 5) == 0;
		bool is_page = strncasecmp(banner, "&PAGE", 5) == 0;
		bool is_variable = is_date || is_page || strncasecmp(banner, "&TIME", 5) == 0;

		if (is_page)
			td_text_printf(&text, "%d", report->page);
		else if (is_variable)
			text.length += strftime(td_text_reserve(&text, 16), 16, is_date ? "%y/%m/%d" : "%H:%M",
									localtime(&now));
		else
			td_text_append(&text, banner, 1);
		banner += is_variable ? 5 : 1;
	}
	for (int n = 0; text.length > 0; n++)
	{
		size_t length = title_line(text.data, n, &line);

		if (line == NULL)
			break;
		td_text_repeat(&report->line, ' ',
					   larger(report->style->width - width_of(line, length), 0) / 2);
		td_text_append(&report->line, line, length);
		end_line(report);
	}
	td_text_free(&text);
}

static void
start_page(TdReport *report)
{
	if (report->page > 0)
	{
		print_banner(report, report->style->footing.data);
		fputc('\f', report->out);
	}
	report->page++;
	report->line_number = 0;
	print_banner(report, report->style->heading.data);
	for (int n = 0; n < report->title_lines; n++)
	{
		for (int i = 0; i < report->count; i++)
		{
			const Column *column = &report->columns[i];
			int own =
				n - (report->title_lines - column->title_lines); /* titles stand on the dashes */
			const char *line = NULL;
			size_t length = own < 0 ? 0 : title_line(column->title, own, &line);

			if (report->style->omitted[i])
				continue;
			append_cell(report, i, line, length);
			end_cell(report, i);
		}
	}
	if (report->title_lines > 0 && report->style->title_dashes)
		print_dashes(report);
}

/* Has a column of the set changed since the last row? */
static bool
breaks_on(const TdReport *report, const bool *set)
{
	for (int i = 0; i < report->count; i++)
		if (set[i] && report->columns[i].changed)
			return true;
	return false;
}

void
td_report_row(TdReport *report, const PGresult *rows, int row)
{
	const TdReportStyle *style = report->style;

	for (int i = 0; i < report->count; i++)
	{
		Column *column = &report->columns[i];
		const char *value =
			PQgetisnull(rows, row, i) ? style->null_text.data : PQgetvalue(rows, row, i);

		column->changed = report->page == 0 || strcmp(column->last_value.data, value) != 0;
		set_text(&column->last_value, value);
	}
	if (report->page == 0 || (style->paged && (report->line_number >= style->page_length ||
											   breaks_on(report, style->page_break))))
		start_page(report);
	else if (breaks_on(report, style->underline))
		print_dashes(report);
	else if (breaks_on(report, style->skip_line))
		end_line(report);

	for (int i = 0; i < report->count; i++)
	{
		const Column *column = &report->columns[i];

		if (style->omitted[i])
			continue;
		if (style->side_titles)
			td_text_printf(&report->line, "%*s ", report->longest_title, column->title);
		append_cell(report, i, column->last_value.data,
					style->suppressed[i] && !column->changed ? 0 : column->last_value.length);
		end_cell(report, i);
	}
}

void
td_report_end(TdReport *report)
{
	if (report->page > 0)
		print_banner(report, report->style->footing.data);
	for (int i = 0; i < report->count; i++)
		td_text_free(&report->columns[i].last_value);
	td_text_free(&report->line);
}
