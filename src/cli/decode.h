/*
 * Cutting a record into the values of its fields.
 */
#ifndef TD_CLI_DECODE_H
#define TD_CLI_DECODE_H

#include "src/cli/record.h"

#define TD_ERROR_RECORD_LENGTH 2673
#define TD_ERROR_BAD_DATE 2665
#define TD_ERROR_BAD_CHARACTER 6706

typedef struct TdDecoder
{
	const TdLayout *layout;
	TdRecordFormat format;
	TdValue *values; /* of the last record, by field; they point into it or into `room` */
	TdText room;
} TdDecoder;

/* Fails if the format cannot hold the layout's types. */
extern TdDecoder td_decode_begin(const TdLayout *layout, const TdRecordFormat *format);
extern TdProblem td_decode_record(TdDecoder *decoder, const TdRecord *record);

/*
 * Cuts a line of VARTEXT into at most `most` values and returns how many it has, or -1 if its
 * quotes are wrong.  `room` must be as long as the line.
 */
extern int td_decode_split(const TdRecordFormat *format, const TdRecord *record, char *room,
						   TdValue *values, int most);

/* For the reader: the newline that ends a record with quoted fields, or NULL. */
extern const char *td_decode_quoted_line_end(const TdRecordFormat *format, const char *start,
											 const char *limit);

/* For the reader: the size of the unframed record in `bytes`; more than `available` if it is cut.
 */
extern size_t td_decode_record_size(const TdLayout *layout, const TdRecordFormat *format,
									const char *bytes, size_t available);

extern size_t td_decode_indicator_bytes(const TdLayout *layout, const TdRecordFormat *format);

#endif
