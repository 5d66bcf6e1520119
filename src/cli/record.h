/*
 * Record formats and layouts, and finding the records of a file.
 */
#ifndef TD_CLI_RECORD_H
#define TD_CLI_RECORD_H

#include <stdio.h>

#include "src/cli/field.h"

typedef enum TdRecordKind
{
	TD_RECORD_FORMATTED,
	TD_RECORD_BINARY,
	TD_RECORD_UNFORMATTED,
	TD_RECORD_TEXT,
	TD_RECORD_VARTEXT
} TdRecordKind;

typedef struct TdRecordFormat
{
	TdRecordKind kind;
	bool indicators;
	char delimiter[12]; /* VARTEXT */
	char quote;			/* VARTEXT; 0 if fields are not quoted */
	bool quote_required;
	bool trim_leading; /* VARTEXT: blanks around a value are dropped */
	bool trim_trailing;
} TdRecordFormat;

typedef struct TdField
{
	const char *name;
	TdFieldType type;
	int position;			  /* of its first byte, from 1; 0 if it follows the field before */
	const char *null_if;	  /* a condition on the fields, or NULL */
	const char *expression;	  /* if set, the field is computed and not in the record */
	const char *drop_leading; /* the byte that is dropped there, or NULL */
	const char *drop_trailing;
} TdField;

typedef struct TdLayout
{
	const char *name;
	TdField *fields;
	int count;
	bool indicators;
} TdLayout;

/* A record without its framing; valid until the reader's next call. */
typedef struct TdRecord
{
	int64_t number; /* from 1, counting blank lines */
	const char *bytes;
	size_t length;
} TdRecord;

/* Why a record was turned down. */
typedef struct TdProblem
{
	int number;		   /* Teradata's error number; 0 if there is no problem */
	const char *field; /* or NULL */
	const char *cause;
} TdProblem;

typedef struct TdReader TdReader;

#define TD_RECORD_MAX_BYTES (16 << 20)
#define TD_RECORD_MAX_FIELDS 2048

/* Parses the name of a format, with VARTEXT's delimiter and options; false if there is none. */
extern bool td_record_parse_format(TdWords *words, TdRecordFormat *format);

/* Adds a zeroed field; fails if the name is taken. */
extern TdField *td_record_add_field(TdLayout *layout, const char *name);
extern int td_record_find_field(const TdLayout *layout, const char *name, size_t length);

/* The reader takes over the file, and is not in the pool. */
extern TdReader *td_record_open(const char *path, const TdRecordFormat *format);
extern TdReader *td_record_open_file(FILE *file, const char *name, const TdRecordFormat *format);
extern void td_record_close(TdReader *reader);

/* False at the end.  Fails on broken framing, after which no record can be found. */
extern bool td_record_next(TdReader *reader, const TdLayout *layout, TdRecord *record);

/* A place between records. */
typedef struct TdReaderPlace
{
	int64_t offset;
	int64_t number;
} TdReaderPlace;

/* Only a regular file can go back to an earlier place. */
extern bool td_record_can_seek(const TdReader *reader);
extern TdReaderPlace td_record_tell(const TdReader *reader);
extern void td_record_seek(TdReader *reader, TdReaderPlace place);

/* How much of the file has been read; negative if its size is unknown. */
extern double td_record_fraction(const TdReader *reader);

#endif
