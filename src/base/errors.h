/*
 * Teradata's error numbers, carried in the detail of an error beside its SQLSTATE.
 */
#ifndef TD_BASE_ERRORS_H
#define TD_BASE_ERRORS_H

/*
 * Use these in ereport() in place of errdetail().  The detail always opens with
 * "Teradata error NNNN.", which clients may parse.
 */
#define td_errnumber(number) errdetail("Teradata error %d.", (number))
#define td_errnumber_detail(number, format, ...)                                                   \
	errdetail("Teradata error %d. " format, (number), ##__VA_ARGS__)

/* That opening of a detail, or NULL if it has none. */
static inline char *
td_errnumber_prefix(const char *detail)
{
	const char *stop = strchr(detail, '.');

	return stop && strncmp(detail, "Teradata error ", strlen("Teradata error ")) == 0
			   ? pnstrdup(detail, stop - detail + 1)
			   : NULL;
}

/* Core's message for a MERGE that finds a row twice, by which the dialect knows it from a node. */
#define TD_CHANGED_TWICE "MERGE command cannot affect row a second time"

#endif
