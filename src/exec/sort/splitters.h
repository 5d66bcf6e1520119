/*
 * Finding which range of a sample sort each row belongs to.
 */
#ifndef TD_EXEC_SORT_SPLITTERS_H
#define TD_EXEC_SORT_SPLITTERS_H

#include "src/exec/pages.h"
#include "src/exec/sort/keys.h"

#define TD_MOST_RANGES 128

typedef struct TdSplitters TdSplitters;

/* From fewer than TD_MOST_RANGES sorted rows, in pages that are not spilled. */
extern TdSplitters *td_splitters_create(const TdRowKeys *keys, const TdPageList *rows);

/* For each of up to a batch of rows, how many splitters come before it. */
extern const uint8 *td_splitters_find(const TdSplitters *splitters, char **rows, int count,
									  TdArena *arena);

#endif
