/*
 * BTEQ's reports: rows laid out under their titles.
 */
#ifndef TD_CLI_REPORT_H
#define TD_CLI_REPORT_H

#include <libpq-fe.h>

#include "src/cli/record.h"

/* For each column, from 0: is an option on? */
typedef bool TdColumnSet[TD_RECORD_MAX_FIELDS];

typedef struct TdReportStyle
{
	int width;
	int page_length;
	bool paged; /* FORMAT ON */
	bool title_dashes;
	bool side_titles;
	TdText separator;
	TdText null_text;
	TdText heading;
	TdText footing;
	TdColumnSet fold_after;
	TdColumnSet omitted;
	TdColumnSet suppressed;
	TdColumnSet skip_line;
	TdColumnSet underline;
	TdColumnSet page_break;
} TdReportStyle;

typedef struct TdReport TdReport;

extern void td_report_defaults(TdReportStyle *style);

/* Takes the rest of a SET command if it is about reports. */
extern bool td_report_set(TdReportStyle *style, TdWords *words);

/* The first result gives the columns, and the widths of those whose type has none.  In the pool. */
extern TdReport *td_report_begin(const TdReportStyle *style, const PGresult *first, FILE *out);
extern void td_report_row(TdReport *report, const PGresult *rows, int row);
extern void td_report_end(TdReport *report);

#endif
