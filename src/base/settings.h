/*
 * Settings that more than one layer reads.  A setting that one module reads is defined there.
 */
#ifndef TD_BASE_SETTINGS_H
#define TD_BASE_SETTINGS_H

typedef enum TdDialect
{
	TD_DIALECT_POSTGRES,
	TD_DIALECT_TERADATA
} TdDialect;

extern int td_settings_dialect;	   /* tdext.dialect, a TdDialect */
extern bool td_settings_vectorize; /* tdext.vectorize */
extern int td_settings_amp_workers;

/* Called whenever tdext.dialect is about to become 'teradata'; must not raise an error. */
extern void (*td_settings_teradata_dialect_hook)(void);

extern void td_settings_init(void);

/* How many processes, the leader included, may work on one query or load. */
extern int td_settings_amp_count(void);

#endif
