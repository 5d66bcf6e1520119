/*
 * Finding groups without hashing, when keys are dictionary codes or integers in a narrow range.
 */
#ifndef TD_EXEC_GROUP_SHORTCUT_H
#define TD_EXEC_GROUP_SHORTCUT_H

#include "src/exec/memory.h"
#include "src/vector/vector.h"

#define TD_SHORTCUT_UNKNOWN PG_UINT32_MAX

typedef struct TdShortcut TdShortcut;

extern TdShortcut *td_shortcut_create(int key_count, TdMemory *memory);
extern void td_shortcut_free(TdShortcut *shortcut);

/* To be called when the groups are renumbered. */
extern void td_shortcut_forget(TdShortcut *shortcut);

/*
 * If the keys allow, gives each row a code, which is equal only for equal keys, and returns an
 * array that maps codes to groups or to TD_SHORTCUT_UNKNOWN; the caller fills those in.  Else NULL.
 */
extern uint32 *td_shortcut_encode(TdShortcut *shortcut, const TdVector *const *keys, int count,
								  uint32 *codes, TdArena *arena);

#endif
